"""Keeping a distribution's units true: each neuron's deviation, and each deeper layer's mean input."""

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.kernels.network import sums
from bitfinch.training.distribution import Distribution


def move_mean(mean: Array, observed: Array, weight: float) -> None:
    """In place, by this share of the way."""
    mean += (observed - mean) * weight


def move_deviation(deviation: Array, distances: Array, weight: float, axis: int | tuple[int, ...] = 0) -> None:
    """Towards the spread of each neuron's sums about its centre, which is kept at 1 or more."""
    move_mean(deviation, np.sqrt(np.square(distances).mean(axis=axis) + 1), weight)


def observe(distribution: Distribution, bits: Array, weight: float) -> None:
    """Move them by this share towards what the most likely network shows on these rows."""
    for index, deviation in enumerate(distribution.deviations):
        layer, mean = distribution.layers[index], distribution.layers[index + 1].input_mean
        weights, centres = layer.signs()
        distance = sums(bits, weights, layer.inputs, layer.threads) - centres
        move_deviation(deviation, distance, weight)
        fired = distance > -distribution.layer_shifts[index] * deviation
        move_mean(mean, fired.mean(axis=0) * 2 - 1, weight)
        bits = pack_bits(fired)
