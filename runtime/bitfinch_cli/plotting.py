"""The pictures of `train --plot` and `eval --plot`."""

import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from bitfinch import BitfinchError
from bitfinch.files import write_atomically
from bitfinch_cli.output import printable
from bitfinch_cli.scoring import Errors, Tally

DRAWN_CLASSES, DRAWN_ROWS = 40, 4000
BLUE = "#3b7ea1"


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def plotting_library(path: str) -> Any:
    """Also call it before the work, so that a plot which cannot be made wastes none."""
    if _format(path) not in ("png", "svg", "pdf"):
        raise BitfinchError(f"the plot {path} must end in .png, .svg or .pdf")
    try:
        import matplotlib.figure
    except ImportError:
        raise BitfinchError("--plot needs matplotlib: pip install matplotlib") from None
    return matplotlib


def plot(tally: Tally | Errors, path: str, title: str, curve: Sequence[tuple[float, float]] = ()) -> None:
    """`curve` is the accuracy, or R squared, over the seconds of training."""
    matplotlib, content = plotting_library(path), io.BytesIO()
    side = 3.4 + (min(len(tally.labels), DRAWN_CLASSES) / 5 if isinstance(tally, Tally) else 0.5)
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = matplotlib.figure.Figure((side * (2 + bool(curve)), side + 0.4), layout="constrained")
        first, second, *rest = figure.subplots(1, 2 + bool(curve))
        headline = next(iter(tally.lines().items()))
        figure.suptitle(f"{printable(title)}: {' '.join(headline)}")
        if isinstance(tally, Tally):
            _classes(tally, first, second)
        else:
            _values(tally, first, second)
        for axes in rest:
            axes.plot(*np.array(curve).T, ".-", color=BLUE)
            axes.set(title="Training", xlabel="seconds", ylabel="accuracy" if isinstance(tally, Tally) else "R squared")
        figure.savefig(content, format=_format(path), dpi=110)
    write_atomically(path, content.getvalue())


def _classes(tally: Tally, bars: Any, matrix: Any) -> None:
    shown = tally.shown(DRAWN_CLASSES)
    names, places = tally.names(shown, 20), np.arange(len(shown))
    drawn = bars.barh(places, 100 * tally.recall[shown], color=BLUE)
    bars.bar_label(drawn, [f" {tally.recall[index]:.0%}" if tally.sizes[index] else " no rows" for index in shown])
    bars.axvline(100 * tally.baseline, color="grey", linestyle="--")
    bars.set(title="Recall", xlabel=f"%; dashed: the majority baseline, {tally.baseline:.1%}")
    bars.set(xlim=(0, 115), xticks=range(0, 101, 25), ylim=(len(shown) - 0.5, -0.5))
    counts = tally.confusion[np.ix_(shown, shown)]
    shares = counts / np.maximum(tally.sizes[shown, None], 1)
    matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    matrix.set(title="Confusion", xlabel="answer", ylabel="label")
    matrix.set_xticks(places, names, rotation=45, ha="right")
    for axes in (bars, matrix):
        axes.set_yticks(places, names)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        matrix.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=7)


def _values(errors: Errors, scatter: Any, histogram: Any) -> None:
    some = slice(None, None, 1 + len(errors.wanted) // DRAWN_ROWS)
    scatter.plot(errors.wanted[some], errors.given[some], ".", color=BLUE, markersize=3, alpha=0.5)
    scatter.axline((errors.wanted[0], errors.wanted[0]), slope=1, color="grey", linestyle="--")
    scatter.set(title="Answers", xlabel="true value", ylabel="answer")
    histogram.hist(errors.given - errors.wanted, 40, color=BLUE)
    histogram.set(title="Errors", xlabel="answer less true value", ylabel="rows")
