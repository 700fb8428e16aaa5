"""Estimates how much of its old accuracy a model has lost, so that a damaging update can be held back."""

from statistics import median  # numpy's imports numpy.ma, which costs a small device 2 MB

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.learning.head import Head
from bitfinch.learning.rehearsal import Rehearsal

PROBES = 1024
MOST_LOSS = 0.04
SIDE_SHARE = 0.4  # a side chain's probes have made-up margins, and show more loss than real rows do
MOST_GROUPS = 10  # of classes; with few probes in each, their noise would add up to a loss
LONE_MARGIN = 1.0
SOFTNESS = 0.2  # of the median margin


class Guard:
    """Probes are typical rows, so they keep their answers long after real rows have lost theirs. But their margins
    shrink from the start, and real rows' margins scatter around theirs. So a probe counts as right by degrees."""

    def __init__(self, base: Head, rehearsal: Rehearsal, rng: np.random.Generator) -> None:
        self._probes, self._classes = rehearsal.typical(PROBES, rng)
        margins = self._margins(base)
        alone = len(base.labels) == 1  # and so has no margins
        self._softness = SOFTNESS * (LONE_MARGIN if alone else float(median(np.abs(margins)))) + 1e-9
        self._unit = (SIDE_SHARE if base.has_prior else 1) / len(margins)
        self._base_rightness = self.rightness(margins)

    def _margins(self, head: Head) -> Array:
        scores = head.scores(self._probes)
        return margins(scores, self._classes[:, None] == np.arange(scores.shape[1]))

    def rightness(self, margins: Array) -> Array:
        return np.asarray((1 + np.tanh(margins / (2 * self._softness))) / 2)

    def loss(self, head: Head) -> float:
        """As a share of all rows. A gain in one class does not make up for a loss in another."""
        by_class = np.bincount(self._classes % MOST_GROUPS, self._base_rightness - self.rightness(self._margins(head)))
        return float(by_class.clip(min=0).sum()) * self._unit


def margins(scores: Array, allowed: Array) -> Array:
    """How far the best allowed class is ahead of the best other one."""
    columns, allowed = np.ascontiguousarray(scores.T), np.ascontiguousarray(allowed.T)  # numpy is slow on short rows
    return np.asarray(np.where(allowed, columns, -np.inf).max(axis=0) - np.where(allowed, -np.inf, columns).max(axis=0))


def objection(loss_before: float, loss: float) -> str | None:
    if loss <= max(loss_before, MOST_LOSS):
        return None
    return (
        f"the model would have lost about {100 * loss:.1f} points of accuracy on what it knew, "
        f"{100 * (loss - loss_before):.1f} of them by this update; the limit is {100 * MOST_LOSS:.0f}"
    )
