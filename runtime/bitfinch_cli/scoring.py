"""How answers compare with the truth, as figures and as text."""

from typing import Any

import numpy as np

from bitfinch.inputs.targets import explained_share
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import printable

SHOWN_CLASSES = 20  # of more, those with the lowest recall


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

    def shown(self, most: int) -> Array:
        if len(self.labels) <= most:
            return np.arange(len(self.labels))
        return np.sort(self.present[np.argsort(self.recall[self.present], kind="stable")[:most]])

    def names(self, shown: Array, width: int) -> list[str]:
        names = [printable(str(self.labels[index])) for index in shown]
        return [name if len(name) <= width else name[: width - 2] + ".." for name in names]

    def table(self) -> str:
        shown = self.shown(SHOWN_CLASSES)
        whole = len(shown) == len(self.labels)
        cells = [["label \\ answer" if whole else "lowest recall", "rows", "recall"]]
        cells[0] += self.names(shown, max(5, 80 // len(shown))) if whole else ["most often taken for"]
        for index, name in zip(shown, self.names(shown, 30), strict=True):
            errors = self.confusion[index] * (np.arange(len(self.labels)) != index)
            rest = (
                map(str, self.confusion[index])
                if whole
                else self.names(errors.argmax()[None][: errors.max()], 30) or ["-"]
            )
            cells.append(
                [name, f"{self.sizes[index]:,}", f"{self.recall[index]:.1%}" if self.sizes[index] else "-", *rest]
            )
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells)


class Errors:
    """The same for a regression."""

    def __init__(self, wanted: Array, given: Array) -> None:
        self.wanted, self.given, self.rows = wanted, given, len(wanted)
        self.error = float(np.sqrt(np.square(wanted - given).mean()))

    def facts(self) -> dict[str, Any]:
        wanted, given = self.wanted, self.given
        facts = {"rmse": self.error, "mae": float(np.abs(wanted - given).mean()), "r2": explained_share(wanted, given)}
        return facts | {"baseline_rmse": float(wanted.std()), "rows": self.rows}

    def lines(self) -> dict[str, str]:
        facts = self.facts()
        return {
            "error": f"{self.error:.4g} root mean square, {facts['mae']:.4g} mean absolute ({self.rows:,} rows)",
            "R squared": f"{facts['r2']:.4f}",
            "baseline": f"{facts['baseline_rmse']:.4g} root mean square, by always answering the mean",
        }
