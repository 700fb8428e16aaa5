"""Adam for the parameters that are not weights: thresholds, biases and the scores' scale."""

from collections.abc import Sequence

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.kernels.search import Adam
from bitfinch.training.distribution import Distribution

# Where a batch holds hardly a row of each class, the first scores are noise for so long that the scale falls towards 0.
# The hidden neurons' credit would vanish with it, and training would never start.
SCARCE_CLASSES, LEAST_LOG_SCALE = 128, -1.0


def corrected(adam: Adam, steps: int) -> Adam:
    """With a rate that makes up for moments which started at 0."""
    return adam._replace(rate=adam.rate * ((1 - adam.variance_decay**steps) ** 0.5 / (1 - adam.momentum_decay**steps)))


def direction(moments: Array, gradient: Array, adam: Adam, least_variance: float = 1e-12) -> Array:
    """Updates the momentum and the variance in place, and returns Adam's step at a rate of 1."""
    momentum, variance = moments
    momentum += (gradient - momentum) * (1 - adam.momentum_decay)
    variance += (gradient * gradient - variance) * (1 - adam.variance_decay)
    return np.asarray(momentum / np.sqrt(variance + least_variance))


class ShiftAdam:
    """The two rates are relative to that of a step."""

    def __init__(self, distribution: Distribution, threshold_rate: float, output_rate: float) -> None:
        self._distribution = distribution
        self._moments = np.zeros((2, len(distribution.shifts)), np.float32)
        self._rates = np.full_like(distribution.shifts, output_rate)
        self._rates[: sum(distribution.widths[1:-1])] = threshold_rate
        self._least_log_scale = LEAST_LOG_SCALE if distribution.widths[-1] >= SCARCE_CLASSES else -np.inf

    @property
    def state(self) -> list[Array]:
        """The distribution, and all of Adam's moments for it."""
        return [*self._distribution.state, *(layer.moments for layer in self._distribution.layers), self._moments]

    def step(self, layer_credit: Sequence[Array], scale_credit: float, adam: Adam) -> None:
        credit = np.concatenate([*layer_credit, [scale_credit]], dtype=np.float32)
        shifts = self._distribution.shifts
        shifts += direction(self._moments, credit, adam) * (self._rates * adam.rate)
        shifts[-1] = max(shifts[-1], self._least_log_scale)
