"""How answers compare with the truth, as figures and as text."""

import math
from typing import Any, Self

import numpy as np

from bitfinch.inputs.targets import r_squared
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import printable

SHOWN_CLASSES = 20  # of more, those with the lowest recall
KEPT_ROWS = 1 << 16


class Tally:
    def __init__(self, labels: Array) -> None:
        self.labels, self.rows = labels.tolist(), 0
        self.confusion, self.sizes = np.zeros((len(labels), len(labels)), np.int64), np.zeros(len(labels), np.int64)

    def add(self, wanted: Array, given: Array) -> Self:
        """Both index `labels`. A wanted label that the model lacks is -1, and counts as wrong."""
        known = wanted >= 0
        np.add.at(self.confusion, (wanted[known], given[known]), 1)
        self.sizes += np.bincount(wanted[known], minlength=len(self.labels))
        self.rows += len(wanted)
        return self

    @property
    def correct(self) -> int:
        return int(self.confusion.trace())

    @property
    def present(self) -> Array:
        return np.flatnonzero(self.sizes)

    @property
    def recall(self) -> Array:
        return np.asarray(self.confusion.diagonal() / np.maximum(self.sizes, 1))

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows

    @property
    def baseline(self) -> float:
        return int(self.sizes.max()) / self.rows

    @property
    def balanced_accuracy(self) -> float:
        return float(self.recall[self.present].mean())

    def facts(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("accuracy", "correct", "rows", "balanced_accuracy", "labels")}
        recall = {
            str(self.labels[i]): share
            for i, share in zip(self.present, self.recall[self.present].tolist(), strict=True)
        }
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
    """The same for a regression. `wanted` and `given` keep only evenly spread rows, for a plot."""

    def __init__(self) -> None:
        self.wanted: Array = np.empty(0)
        self.given: Array = np.empty(0)
        self.rows, self._step = 0, 1
        self._squared = self._absolute = self._mean = self._scatter = 0.0

    def add(self, wanted: Array, given: Array) -> Self:
        before, mean, errors = self.rows, float(wanted.mean()), wanted - given
        self.rows += len(wanted)
        self._squared += float(np.square(errors).sum())
        self._absolute += float(np.abs(errors).sum())
        # Chan's update: a plain sum of squares would lose a small spread around a large mean.
        shift = (mean - self._mean) * (len(wanted) / self.rows)
        self._scatter += float(np.square(wanted - mean).sum()) + (mean - self._mean) * shift * before
        self._mean += shift
        kept = np.s_[-before % self._step :: self._step]
        self.wanted, self.given = np.append(self.wanted, wanted[kept]), np.append(self.given, given[kept])
        while len(self.wanted) > KEPT_ROWS:
            self.wanted, self.given, self._step = self.wanted[::2], self.given[::2], 2 * self._step
        return self

    @property
    def error(self) -> float:
        return math.sqrt(self._squared / self.rows)

    def facts(self) -> dict[str, Any]:
        facts = {"rmse": self.error, "mae": self._absolute / self.rows, "r2": r_squared(self._squared, self._scatter)}
        return facts | {"baseline_rmse": math.sqrt(self._scatter / self.rows), "rows": self.rows}

    def lines(self) -> dict[str, str]:
        facts = self.facts()
        return {
            "error": f"{self.error:.4g} root mean square, {facts['mae']:.4g} mean absolute ({self.rows:,} rows)",
            "R squared": f"{facts['r2']:.4f}",
            "baseline": f"{facts['baseline_rmse']:.4g} root mean square, by always answering the mean",
        }
