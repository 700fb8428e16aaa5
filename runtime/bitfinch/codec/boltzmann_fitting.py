"""Fitting an ensemble of Boltzmann machines to reconstruct their fragments, by annealing or by Adam."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import pairwise
from typing import Protocol

import numpy as np

from bitfinch.codec.boltzmann import PIXEL_UNIT, Boltzmann, ForwardCodes, Layer, signs
from bitfinch.codec.scenes import Sampler
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.search import Adam
from bitfinch.training.annealing import Annealer, Group, Move
from bitfinch.training.shifts import corrected, direction

COMMON_SHARE = 0.7  # of a layer's budget goes to the starting point that all places share
RUNS = 64  # in a sweep, shared out among the machines, though each gets one
TEMPERATURE, MOVES, ANNEALED_ROWS = 1e-5, 64, 2048
REACHES, MOVED_SHARE, LAST_REACH = (0.2, 0.05, 0.4, 0.2), 0.005, 0.2
RATE, ADAM_STEPS, ADAM_ROWS, WINDOW = 0.005, 32, 128, 0.05


class Search(Protocol):
    """Improves one machine in place."""

    rows: int

    def run(self, machine: Boltzmann, visible: Array, done: float) -> None: ...


class _ReconstructionCost:
    def __init__(self, machine: Boltzmann, visible: Array) -> None:
        self._machine, self._visible = machine, visible
        self._error = self._tried = machine.error(visible)

    def change(self, move: Move) -> float:
        candidate = self._machine.copy()
        for part, change in zip(candidate, move, strict=False):
            part.put(change.indices, change.new)
        self._tried = candidate.error(self._visible)
        return self._tried - self._error

    def accept(self) -> None:
        self._error = self._tried


class AnnealingSearch:
    """The groups are the weights, the two kinds of biases and the variances."""

    rows = ANNEALED_ROWS

    def __init__(self, rng: np.random.Generator) -> None:
        self._annealer = Annealer(TEMPERATURE, rng)

    def run(self, machine: Boltzmann, visible: Array, done: float) -> None:
        groups = [
            Group(part.ravel(), math.ceil(MOVED_SHARE * part.size), reach * LAST_REACH**done)
            for part, reach in zip(machine, REACHES, strict=True)
            if part.size
        ]
        self._annealer.run(groups, _ReconstructionCost(machine, visible), MOVES)


def slopes(machine: Boltzmann, visible: Array) -> Boltzmann:
    """Of half the squared error, as if each sign were a tanh as wide as its input's spread, times WINDOW."""
    inputs = machine.inputs(visible)
    width = WINDOW * np.sqrt(np.square(inputs).mean(axis=0)) + np.float32(1e-6)
    steepness = (1 - np.square(np.tanh(inputs / width))) / width
    hidden = signs(inputs)
    means = machine.means(hidden)
    by_sum = (means - visible) / len(visible) * (1 if machine.is_gaussian else 1 - means * means)
    by_input = by_sum @ machine.weights.T * steepness
    by_encoder = by_input.T @ visible * machine.precisions
    by_variance = -(by_encoder * machine.weights).sum(axis=0)[: len(machine.log_variances)]
    return Boltzmann(hidden.T @ by_sum + by_encoder, by_sum.sum(axis=0), by_input.sum(axis=0), by_variance)


class AdamSearch:
    rows = ADAM_STEPS * ADAM_ROWS

    def __init__(self, rng: np.random.Generator) -> None:
        self._moments: list[Array] = []
        self._steps = 0

    def run(self, machine: Boltzmann, visible: Array, done: float) -> None:
        self._moments = self._moments or [np.zeros((2, *part.shape), np.float32) for part in machine]
        for batch in np.split(visible, ADAM_STEPS):
            self._steps += 1
            adam = corrected(Adam(RATE * (1.01 - done) ** 2, 0.9, 0.999, math.inf), self._steps)
            for part, slope, moments in zip(machine, slopes(machine, batch), self._moments, strict=True):
                part -= adam.rate * direction(moments, slope, adam, least_variance=1e-16)


SEARCHES: dict[str, Callable[[np.random.Generator], Search]] = {"anneal": AnnealingSearch, "adam": AdamSearch}


class BoltzmannTrainer:
    """Layer by layer: first one machine on all fragments, then each place's copy of it on that place's own."""

    def __init__(
        self,
        sampler: Sampler,
        method: str,
        stack: Sequence[int],
        shared: bool,
        rng: np.random.Generator,
        pool: Executor,
        threads: int,
    ) -> None:
        self.tiling, self._sampler, self._search = sampler.tiling, sampler, SEARCHES[method]
        self._rng, self._pool, self._threads = rng, pool, threads
        self._groups = 1 if shared else self.tiling.count
        widths = pairwise([self.tiling.values, *stack, int(self.tiling.fragment_bits)])
        self._layers = [[Boltzmann.fresh(*sizes, index == 0, rng)] for index, sizes in enumerate(widths)]
        self._stage, self.error = (-1, False), math.nan

    def _visible(self, depth: int, place: int | None, rows: int, rng: np.random.Generator) -> Array:
        places = rng.integers(self._sampler.per_piece, size=rows) if place is None else np.full(rows, place)
        values = self._sampler.draw(rows, rng, self._groups == 1, places)[:, 0] * np.float32(1 / PIXEL_UNIT)
        for ensemble in self._layers[:depth]:
            values = signs(ensemble[(place or 0) % len(ensemble)].inputs(values))
        return values

    def step(self, done: float) -> None:
        depth, part = divmod(min(done, 1 - 1e-9) * len(self._layers), 1)
        self._catch_up(int(depth))
        self._sweep((int(depth), self._groups > 1 and part >= COMMON_SHARE), part)

    def _catch_up(self, depth: int) -> None:
        """However short the budget, each layer below this one gets a sweep."""
        for unbegun in range(self._stage[0] + 1, depth):
            self._sweep((unbegun, False), 0.5)

    def _sweep(self, stage: tuple[int, bool], part: float) -> None:
        """`stage` is the layer, and whether its places have their own machines yet."""
        ensemble, apart = self._layers[stage[0]], stage[1]
        if stage != self._stage:
            ensemble[:] = [ensemble[0].copy() for _ in range(self._groups if apart else 1)]
            self._rngs = [np.random.default_rng(seed) for seed in self._rng.integers(1 << 62, size=len(ensemble))]
            self._stage, self._searches = stage, list(map(self._search, self._rngs))

        def improve(place: int) -> None:
            search = self._searches[place]
            for _ in range(max(1, RUNS // len(ensemble))):
                visible = self._visible(stage[0], place if apart else None, search.rows, self._rngs[place])
                search.run(ensemble[place], visible, part)

        list(self._pool.map(improve, range(len(ensemble))))
        self.error = self._pixel_error()

    def _pixel_error(self) -> float:
        """Of some places, through the layers that are begun."""
        errors, rng = [], np.random.default_rng(0)
        for place in range(0, self._groups, 1 + self._groups // 8):
            machines = [ensemble[place % len(ensemble)] for ensemble in self._layers[: self._stage[0] + 1]]
            values = visible = self._visible(0, place if self._groups > 1 else None, 512, rng)
            for machine in machines:
                values = signs(machine.inputs(values))
            for machine in machines[:0:-1]:
                values = signs(machine.means(values))
            errors.append(np.square(machines[0].means(values) - visible).mean() * PIXEL_UNIT**2)
        return float(np.mean(errors))

    def coder(self) -> ForwardCodes:
        self._catch_up(len(self._layers))
        return ForwardCodes([Layer.of(one * (self._groups // len(one)), self._threads) for one in self._layers])
