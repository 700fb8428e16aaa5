"""The whole process of `bitfinch predict`, on one row and on many."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import ONE_THREAD, table

COMMAND = str(Path(sys.executable).with_name("bitfinch"))


def main() -> None:
    compileall.compile_dir(Path(bitfinch.__file__).parents[1], quiet=1)  # as pip does on installing
    source, usual = datasets.FOLDER / "magic04.data", {k: v for k, v in os.environ.items() if k not in ONE_THREAD}
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*words: str, environment: dict[str, str] = usual) -> float:
            started = time.perf_counter()
            subprocess.run(words, check=True, capture_output=True, cwd=folder, env=environment)
            return time.perf_counter() - started

        lines = source.read_text().splitlines(keepends=True)
        for name, part in {"one.csv": lines[:1], "some.csv": lines[::400], "many.csv": lines * 10}.items():
            Path(folder, name).write_text("".join(part))
        seconds(COMMAND, "train", str(source), "-o", "m")
        seconds(COMMAND, "learn", "m", "some.csv", "--all", "--profile", "p")
        jobs = {
            '`python -c "import numpy"`': lambda: seconds(sys.executable, "-c", "import numpy"),
            "The same, with one BLAS thread": lambda: seconds(
                sys.executable, "-c", "import numpy", environment=usual | ONE_THREAD
            ),
            "`bitfinch predict`, one row": lambda: seconds(COMMAND, "predict", "m", "one.csv"),
            "The same, with `--profile`": lambda: seconds(COMMAND, "predict", "m", "one.csv", "--profile", "p"),
            f"`bitfinch predict`, {len(lines) * 10:,} rows": lambda: seconds(COMMAND, "predict", "m", "many.csv"),
        }
        times = [median(runs) for runs in zip(*([job() for job in jobs.values()] for _ in range(21)), strict=True)]
    rows = ([name, f"{one * 1e3:.0f} ms", f"{one / times[0]:.2f}x"] for name, one in zip(jobs, times, strict=True))
    table(["Process", "Time", "Against the first"], rows)
