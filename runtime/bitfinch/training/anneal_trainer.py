"""Annealing a network, one neuron at a time. An epoch visits every neuron once, on rows that it draws anew."""

from collections.abc import Iterator

import numpy as np

from bitfinch.training.annealing import Annealer, Group
from bitfinch.training.checkpoint import State, attributes
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import Examples
from bitfinch.training.neuron_costs import HiddenCost, OutputCost, ScaleCost, Trace
from bitfinch.training.observing import observe

# Each epoch takes more rows: few show the first large gains, but on few, later moves would follow chance.
FIRST_ROWS, ADDED_ROWS, MOST_ROWS = 2048, 512, 1 << 16
TRACED_BYTES = 1 << 26
TEMPERATURE = 1e-3
MOST_FLIPS, SHIFT_REACH, SCALE_REACH = 3, 0.2, 0.2
LEAST_MOVES, MOST_MOVES, SCALE_MOVES = 32, 256, 4


class AnnealTrainer:
    def __init__(self, distribution: Distribution, examples: Examples, rng: np.random.Generator) -> None:
        self._distribution, self._examples, self._rng = distribution, examples, rng
        self._annealer = Annealer(TEMPERATURE, rng)
        row_bytes = distribution.widths[0] + 10 * sum(distribution.widths[1:])
        self._most_rows = max(256, min(MOST_ROWS, 4 * len(examples.rows), TRACED_BYTES // row_bytes))
        self._neurons = [(index, one) for index, width in enumerate(distribution.widths[1:]) for one in range(width)]
        self._sweeps = 0

    @property
    def state(self) -> State:
        counts = [*attributes(self, "_sweeps"), *attributes(self._annealer, "moves")]
        return [*self._distribution.state, self._rng, *counts]

    def epoch(self) -> Iterator[float]:
        for place, number in enumerate(self._rng.permutation(len(self._neurons))):
            self._next = place, *self._neurons[number]
            yield place / len(self._neurons)

    def _take_new_rows(self) -> None:
        distribution, rows = self._distribution, min(FIRST_ROWS + ADDED_ROWS * self._sweeps, self._most_rows)
        batch = self._examples.sample(rows, self._rng)
        self._sweeps += 1
        observe(distribution, batch.bits[:FIRST_ROWS], 1 / self._sweeps)
        self._trace = Trace(distribution, batch)
        scale = Group(distribution.shifts[-1:], 1, SCALE_REACH, least=1)
        self._annealer.run([scale], ScaleCost(self._trace), SCALE_MOVES)

    def step(self, done: float) -> None:
        (place, index, neuron), distribution = self._next, self._distribution
        if place == 0:
            self._take_new_rows()
        cost = (HiddenCost if index < len(distribution.deviations) else OutputCost)(self._trace, index, neuron)
        groups = [Group(cost.weights, MOST_FLIPS), Group(cost.shift, 1, SHIFT_REACH)]
        self._annealer.run(groups, cost, min(max(len(cost.weights), LEAST_MOVES), MOST_MOVES))
        cost.finish()
