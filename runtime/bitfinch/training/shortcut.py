"""A temporary classifier on a deep net's first layer. Credit that has passed through later layers is noisier."""

import numpy as np

from bitfinch.training.checkpoint import State
from bitfinch.training.cluster import Cluster
from bitfinch.training.distribution import Distribution
from bitfinch.training.nes import Nes

FIRST_SHARE = 0.9  # of the steps; it falls as the budget is used, and the last tenth trains the whole net alone


class Shortcut:
    def __init__(self, whole: Nes, rng: np.random.Generator, cluster: Cluster) -> None:
        deep, first = whole.distribution, whole.distribution.layers[0]
        short = Distribution.fresh((*deep.widths[:2], deep.widths[-1]), first.input_mean, rng, first.threads)
        short.layers[0], short.deviations[0] = first, deep.deviations[0]
        self._whole, self._short, self._last = whole, Nes(short, whole.settings, cluster), whole

    @property
    def state(self) -> State:
        shared = self._whole.state
        return [part for part in self._short.state if not any(part is other for other in shared)]

    def choose(self, done: float, rng: np.random.Generator) -> Nes:
        """Which of the two takes the next step."""
        self._short.distribution.layer_shifts[0][:] = self._whole.distribution.layer_shifts[0]
        self._last = self._short if rng.random() < FIRST_SHARE - done else self._whole
        return self._last

    def settle(self) -> None:
        self._whole.distribution.layer_shifts[0][:] = self._last.distribution.layer_shifts[0]
