"""Fitting annealed codes. A sweep anneals the bits of fresh fragments, then solves each machine's weights for them."""

import math
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from bitfinch.codec import gaussian
from bitfinch.codec.codes import AnnealedCodes, Guide, cooling, lengths, nearest_centre, textures
from bitfinch.codec.scenes import Sampler
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.machines import Machines, Weights

USUAL_WEIGHTS = 5_000_000  # more classes would gain a little, but a weight is a byte of the codec
MOST_CLASS_BITS = 6
FRAGMENTS_A_BIT = 4  # the distinct fragments that a machine needs for each of its bits
SWEPT_A_BIT, LEAST_SWEPT, SOLVED_ROWS = 3, 1024, 512
SEARCH_SWEEPS, MEMORY, OVERSHOOT, RIDGE = (20, 50), (0.2, 0.8), (1.7, 1.2), 100


class Layout(NamedTuple):
    groups: int
    class_bits: int
    level_bits: int
    step: int

    @property
    def lengths(self) -> Array:
        return lengths(np.arange(2**self.level_bits), self.level_bits, self.step)

    @property
    def hidden(self) -> int:
        return int(self.lengths[-1])


def plan_layout(sampler: Sampler, shared: bool) -> Layout:
    """Choices cost bits, so fragments with few get few. Large images vary more from fragment to fragment."""
    tiling, bits = sampler.tiling, sampler.tiling.fragment_bits
    groups, level_bits = 1 if shared else tiling.count, 0 if tiling.count == 1 or bits < 24 else 3 if bits < 200 else 4
    usual_level = 2**level_bits * (0.5 if tiling.count <= 16 else 0.4)
    hidden = bits * (2**level_bits - 1) / usual_level if level_bits else bits
    distinct = sampler.pieces * (4 * sampler.per_piece if shared else 1)
    classes = min(distinct / hidden / FRAGMENTS_A_BIT, USUAL_WEIGHTS / (groups * hidden * max(tiling.values, hidden)))
    class_bits = int(min(math.log2(max(classes, 1)), MOST_CLASS_BITS, bits / 12))
    spare = bits - class_bits - level_bits
    if not level_bits:
        return Layout(groups, class_bits, 0, int(spare))
    near, total = spare / usual_level, round(spare * tiling.count)
    steps = range(max(1, round(near * 0.9)), round(near * 1.1) + 1)
    return Layout(
        groups, class_bits, level_bits, min(steps, key=lambda step: (total % step * 200 // total, abs(step - near)))
    )


class _Batch(NamedTuple):
    fragments: Array
    numbers: Array
    levels: Array


class CodeTrainer:
    def __init__(
        self, sampler: Sampler, layout: Layout, shared: bool, rng: np.random.Generator, pool: Executor, threads: int
    ) -> None:
        self.tiling, self.sampler, self._layout, self._shared = sampler.tiling, sampler, layout, shared
        self._rng, self._pool, self._threads = rng, pool, threads
        count = layout.groups << layout.class_bits
        self._pieces = -(-count * max(SWEPT_A_BIT * layout.hidden, LEAST_SWEPT) // sampler.per_piece)
        fragments, found, groups = self._draw(sampler, self._pieces, rng, shared)
        centres = np.array(
            [_cluster(found[group :: layout.groups], 2**layout.class_bits) for group in range(layout.groups)]
        )
        numbers = groups * centres.shape[1]
        for group, own in enumerate(centres):
            numbers[group :: layout.groups] += nearest_centre(found[group :: layout.groups], own)

        def begin(number: int, seed: int) -> gaussian.Start:
            own = np.flatnonzero(numbers == number)[: 2 * max(SWEPT_A_BIT * layout.hidden, LEAST_SWEPT)]
            return gaussian.start(fragments[own if len(own) else [0]], layout.lengths, np.random.default_rng(seed))

        starts = list(pool.map(begin, range(count), rng.integers(1 << 62, size=count)))
        self._weights = [one.weights for one in starts]
        savings = np.array([-np.diff(one.errors) for one in starts], np.float32)
        self._guide = Guide(centres, savings, np.array([one.temperatures for one in starts], np.float32))
        self._sums: list[Array | None] = [None] * count
        self.error = math.nan

    def _draw(self, sampler: Sampler, pieces: int, rng: np.random.Generator, vary: bool) -> tuple[Array, Array, Array]:
        """Fragments, their textures and their groups."""
        size = max(1, (1 << 19) // (sampler.per_piece * self.tiling.values))
        fragments = np.empty((pieces, sampler.per_piece, self.tiling.values), np.int16)

        def draw(first: int, seed: int) -> Array:
            part = fragments[first : first + size]
            part[...] = sampler.draw(len(part), np.random.default_rng(seed), vary)
            return textures(part.reshape(-1, self.tiling.values), self.tiling)

        firsts = range(0, pieces, size)
        found = np.concatenate(list(self._pool.map(draw, firsts, rng.integers(1 << 62, size=len(firsts)))))
        return fragments.reshape(len(found), -1), found, np.arange(len(found)) % self._layout.groups

    def _batch(self, sampler: Sampler, pieces: int, rng: np.random.Generator, vary: bool) -> _Batch:
        """Pieces of large images share their bits as one image would."""
        fragments, found, groups = self._draw(sampler, pieces, rng, vary)
        images, layout = pieces if sampler.are_whole else 1, self._layout
        spare = (self.tiling.fragment_bits - layout.class_bits - layout.level_bits) * len(found) / images
        return _Batch(fragments, *self._guide.choose(found, groups, images, round(spare) // layout.step))

    def _searched(self, batch: _Batch, number: int, sweeps: int) -> tuple[Array, float]:
        """One machine's normal equations, [signs' signs | signs' fragments], and its fragments' summed MSE."""
        weights, threads = self._weights[number], max(1, self._threads // len(self._weights))
        machine = Machines(Weights.rounded(weights[None, 1:], weights[None, 0]), 0, 0, threads)
        own = np.flatnonzero(batch.numbers == number)
        own = own[np.argsort(batch.levels[own], kind="stable")]  # so that a part's products end at its longest code
        sums, squares = np.zeros((len(weights), sum(weights.shape)), np.float32), 0.0
        for part in (own[first : first + SOLVED_ROWS] for first in range(0, len(own), SOLVED_ROWS)):
            levels, fragments = batch.levels[part], batch.fragments[part]
            used, heat = self._layout.lengths[levels], self._guide.temperatures[number, levels]
            signs = np.ones((len(part), used[-1] + 1), np.float32)
            signs[:, 1:] = machine.search(fragments, 0 * part, used, heat, cooling(sweeps))[:, : used[-1]]
            values = fragments.astype(np.float32)
            sums[: used[-1] + 1, : used[-1] + 1] += signs.T @ signs
            sums[: used[-1] + 1, len(weights) :] += signs.T @ values
            squares += np.square(values).sum(dtype=float)
        products, wanted = np.hsplit(sums, [len(weights)])
        return sums, (squares + np.sum((products @ weights - 2 * wanted) * weights, dtype=float)) / weights.shape[1]

    def step(self, done: float) -> None:
        batch = self._batch(self.sampler, self._pieces, self._rng, self._shared)
        sweeps, memory, overshoot = (np.interp(done, (0, 1), ends) for ends in (SEARCH_SWEEPS, MEMORY, OVERSHOOT))

        def improve(number: int) -> float:
            weights, earlier = self._weights[number], self._sums[number]
            sums, error = self._searched(batch, number, round(sweeps))
            if earlier is not None:
                sums += earlier * np.float32(memory)
            self._sums[number] = sums if done else None  # a trial's would only take memory
            products, wanted = np.hsplit(sums, [len(weights)])
            damped = products + np.eye(len(weights), dtype=np.float32) * RIDGE
            self._weights[number] = weights + np.linalg.solve(damped, wanted - products @ weights) * np.float32(
                overshoot
            )
            return error

        self.error = sum(self._pool.map(improve, range(len(self._weights)))) / len(batch.numbers)

    def error_on(self, sampler: Sampler, pieces: int) -> float:
        """On the same pieces, whatever the layout."""
        batch = self._batch(sampler, pieces, np.random.default_rng(0), vary=False)
        errors = self._pool.map(lambda number: self._searched(batch, number, 30)[1], range(len(self._weights)))
        return float(sum(errors)) / len(batch.numbers)

    def coder(self) -> AnnealedCodes:
        parts = [Weights.rounded(weights[None, 1:], weights[None, 0]) for weights in self._weights]
        joined, layout = Weights(*map(np.concatenate, zip(*parts, strict=True))), self._layout
        return AnnealedCodes(Machines(joined, layout.class_bits, layout.level_bits, self._threads), self._guide)


def _cluster(found: Array, classes: int) -> Array:
    """k-means, from fragments of evenly rising contrast."""
    found = found[: 512 * classes]
    centres: Array = found[np.argsort(found.sum(axis=1))[(2 * np.arange(classes) + 1) * len(found) // (2 * classes)]]
    for _ in range(16 if classes > 1 else 1):
        nearest = nearest_centre(found, centres)
        for number in np.unique(nearest):
            centres[number] = found[nearest == number].mean(axis=0)
    return centres
