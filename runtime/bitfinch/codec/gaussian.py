"""A machine's starting point, from treating its fragments as Gaussian."""

import heapq
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array

LEAST_VARIANCE = 0.05
BIT_REACH, BIT_LEAVES = 0.8, 0.3  # of the deviation and of the variance that a component has left
EFFICIENCY = 0.85  # what an annealed bit is worth beside an ideal one


class Start(NamedTuple):
    weights: Array  # (1 + hidden, values), the biases first
    errors: Array  # for each length: the squared error to expect, up to a constant
    temperatures: Array  # for each length: the error left in each component that has bits


def start(fragments: Array, lengths: Array, rng: np.random.Generator) -> Start:
    """Each bit in turn goes to the principal component with most variance left."""
    mean, hidden = fragments.mean(axis=0, dtype=np.float32), int(lengths[-1])
    variances, components = _components(fragments - mean, hidden, rng)
    left, rows = [(-variance, index) for index, variance in enumerate(variances.tolist())], [mean]
    for _ in range(hidden):
        variance, index = heapq.heapreplace(left, (left[0][0] * BIT_LEAVES, left[0][1]))
        rows.append(components[index] * np.float32(BIT_REACH * (-variance) ** 0.5))
    # Reverse water-filling: the level at which the first k components take all the bits, for the k that holds.
    levels = (np.log2(variances).cumsum() - 2 * EFFICIENCY * lengths[:, None]) / np.arange(1, len(variances) + 1)
    water = 2 ** levels.max(axis=1)
    return Start(np.array(rows), np.minimum(variances, water[:, None]).sum(axis=1), water)


def _components(centred: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The largest first. Of wide fragments, only a subspace that holds the `most` which can get bits is searched."""
    basis = None
    if centred.shape[1] > 2 * most:
        basis = rng.standard_normal((centred.shape[1], most + min(most, 8)), np.float32)
        for _ in range(2):
            basis = np.linalg.qr(centred.T @ (centred @ basis) + basis)[0]
        centred = centred @ basis
    variances, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
    vectors = vectors if basis is None else basis @ vectors
    return np.maximum(variances[::-1], LEAST_VARIANCE).astype(float), vectors.T[::-1]
