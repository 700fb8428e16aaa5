"""NES over a data set: which rows come next, and how rate and noise fall as the budget is used."""

import math
from collections.abc import Iterator

import numpy as np

from bitfinch.training import plan
from bitfinch.training.checkpoint import State, attributes
from bitfinch.training.cluster import Cluster
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import BATCH_ROWS, Examples
from bitfinch.training.nes import Nes, Settings

OBSERVE_EVERY, OBSERVED_ROWS = 16, 64


class NesTrainer:
    def __init__(
        self, distribution: Distribution, examples: Examples, epochs: float, rng: np.random.Generator, cluster: Cluster
    ) -> None:
        self._examples, self._rng, self._room = examples, rng, plan.room(distribution.widths)
        self._planned_steps = epochs * -(-len(examples.rows) // BATCH_ROWS)
        self._nes = Nes(distribution, Settings(plan.MEMBERS, BATCH_ROWS), cluster)

    @property
    def state(self) -> State:
        return [*self._nes.shift_adam.state, self._examples.fitness, self._rng, *attributes(self._nes, "steps")]

    def epoch(self) -> Iterator[float]:
        for part, rows in self._examples.one_pass(self._rng):
            self._rows = rows
            yield part

    def step(self, done: float) -> None:
        nes, examples, rng = self._nes, self._examples, self._rng
        steps = min(self._planned_steps, (nes.steps + 1) / done)  # fewer when rows are skipped or time is short
        decay, noise = (
            (1 + math.cos(math.pi * done)) / 2,
            plan.threshold_noise(examples.learned_share, done, self._room),
        )
        if nes.steps < 4 or nes.steps % OBSERVE_EVERY == 0:  # on rows of its own: a pass favours the hard ones
            sample = examples.sample(OBSERVED_ROWS, rng)
            nes.observe(sample, max(0.1 * decay, 1 / (nes.steps + 1.5)), noise, rng)
        examples.fitness[self._rows] = nes.step(
            examples.batch(self._rows, rng), plan.peak_rate(steps) * decay, noise, rng
        )
