"""Every feature on a tiny, a usual and a ten-times input, on one thread, beside its fastest peer or a limit.

`python -m benchmarks.paths WORD ...` runs only the rows whose names hold one of the words."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import table

HEADER = ["Path", "Sizes", "Tiny", "Usual", "Ten times", "Beside the usual size", "Peak MB"]


def main(words: Sequence[str] = (), keep: Path | None = None) -> None:
    """`keep` is a folder in which models and files stay for the next run."""
    # Imported here, because numpy must come after the thread settings.
    from benchmarks.paths import answering, commands, compressing, learning, storing
    from benchmarks.paths.material import Material
    from benchmarks.paths.rows import measured

    with tempfile.TemporaryDirectory() as temporary:
        material = Material(keep or Path(temporary))
        rows = [row for part in (answering, learning, storing, commands, compressing) for row in part.rows(material)]
        chosen = [row for row in rows if not words or any(word.lower() in row.name.lower() for word in words)]
        if not chosen:
            raise SystemExit("no row's name holds such a word; they are:\n" + "\n".join(row.name for row in rows))
        table(HEADER, map(measured, chosen))
