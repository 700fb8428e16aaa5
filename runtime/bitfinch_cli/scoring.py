"""How answers compare with labels, class by class: as figures, as text and as a picture."""

import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from bitfinch import BitfinchError
from bitfinch.files import write_atomically
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import printable

SHOWN_CLASSES, DRAWN_CLASSES = 20, 40  # of more, those with the lowest recall
_PLOT_FORMATS = ("png", "svg", "pdf")


class Tally:
    """`wanted` and `given` index `labels`. A wanted label that the model lacks is -1, and counts as wrong."""

    def __init__(self, labels: Array, wanted: Array, given: Array) -> None:
        count, known = len(labels), wanted >= 0
        self.labels, self.rows = labels.tolist(), len(wanted)
        self.confusion = np.zeros((count, count), np.int32)
        np.add.at(self.confusion, (wanted[known], given[known]), 1)
        self.sizes, self.correct = self.confusion.sum(axis=1), int(self.confusion.trace())
        self.present = np.flatnonzero(self.sizes)
        self.recall = self.confusion.diagonal() / np.maximum(self.sizes, 1)
        self.accuracy, self.baseline = self.correct / self.rows, int(self.sizes.max()) / self.rows
        self.balanced_accuracy = float(self.recall[self.present].mean())

    def facts(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("accuracy", "correct", "rows", "balanced_accuracy", "labels")}
        recall = {str(self.labels[index]): float(self.recall[index]) for index in self.present}
        return facts | {"majority_baseline": self.baseline, "recall": recall, "confusion": self.confusion.tolist()}

    def lines(self) -> dict[str, str]:
        return {
            "accuracy": f"{self.accuracy:.2%} ({self.correct:,} of {self.rows:,} rows)",
            "mean recall": f"{self.balanced_accuracy:.2%}",
            "majority baseline": f'{self.baseline:.2%}, by always answering "{self.labels[int(self.sizes.argmax())]}"',
        }

    def _shown(self, most: int) -> Array:
        if len(self.labels) <= most:
            return np.arange(len(self.labels))
        return np.sort(self.present[np.argsort(self.recall[self.present], kind="stable")[:most]])

    def _names(self, shown: Array, width: int) -> list[str]:
        names = [printable(str(self.labels[index])) for index in shown]
        return [name if len(name) <= width else name[: width - 2] + ".." for name in names]

    def table(self) -> str:
        shown = self._shown(SHOWN_CLASSES)
        whole = len(shown) == len(self.labels)
        cells = [["label \\ answer" if whole else "lowest recall", "rows", "recall"]]
        cells[0] += self._names(shown, max(5, 80 // len(shown))) if whole else ["most often taken for"]
        for index, name in zip(shown, self._names(shown, 30), strict=True):
            errors = self.confusion[index] * (np.arange(len(self.labels)) != index)
            rest = (
                map(str, self.confusion[index])
                if whole
                else self._names(errors.argmax()[None][: errors.max()], 30) or ["-"]
            )
            cells.append(
                [name, f"{self.sizes[index]:,}", f"{self.recall[index]:.1%}" if self.sizes[index] else "-", *rest]
            )
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells)

    def plot(self, path: str, title: str, curve: Sequence[tuple[float, float]] = ()) -> None:
        """`curve` is the accuracy over the seconds of training."""
        matplotlib, shown = plotting_library(path), self._shown(DRAWN_CLASSES)
        names, places, side = self._names(shown, 20), np.arange(len(shown)), 3.4 + len(shown) / 5
        with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
            figure = matplotlib.figure.Figure((side * (2 + bool(curve)), side + 0.4), layout="constrained")
            bars, matrix, *rest = figure.subplots(1, 2 + bool(curve))
            figure.suptitle(f"{printable(title)}: {self.lines()['accuracy']}; majority baseline {self.baseline:.1%}")
            drawn = bars.barh(places, 100 * self.recall[shown], color="#3b7ea1")
            bars.bar_label(drawn, [f" {self.recall[i]:.0%}" if self.sizes[i] else " no rows" for i in shown])
            bars.set(title="Recall", xlim=(0, 115), xticks=range(0, 101, 25), xlabel="%", ylim=(len(shown) - 0.5, -0.5))
            counts = self.confusion[np.ix_(shown, shown)]
            shares = counts / np.maximum(self.sizes[shown, None], 1)
            matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            matrix.set(title="Confusion", xlabel="answer", ylabel="label")
            matrix.set_xticks(places, names, rotation=45, ha="right")
            for axes in (bars, matrix):
                axes.set_yticks(places, names)
            for row, column in np.argwhere(counts):
                colour = "white" if shares[row, column] > 0.5 else "black"
                matrix.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=7)
            for axes in rest:
                axes.plot(*(np.array(curve) * (1, 100)).T, ".-", color="#3b7ea1", label="best model so far")
                axes.axhline(100 * self.baseline, color="grey", linestyle="--", label="majority baseline")
                axes.set(title="Training", xlabel="seconds", ylabel="accuracy, %")
                axes.legend()
            content = io.BytesIO()
            figure.savefig(content, format=_plot_format(path), dpi=110)
        write_atomically(path, content.getvalue())


def _plot_format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def plotting_library(path: str) -> Any:
    """Also call it before the work, so that a plot which cannot be made wastes none."""
    if _plot_format(path) not in _PLOT_FORMATS:
        raise BitfinchError(f"the plot {path} must end in .png, .svg or .pdf")
    try:
        import matplotlib.figure
    except ImportError:
        raise BitfinchError(
            "--plot needs matplotlib: pip install matplotlib (in Termux: pkg install matplotlib)"
        ) from None
    return matplotlib
