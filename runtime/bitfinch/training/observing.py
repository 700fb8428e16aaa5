"""Keeping a distribution's units true: each neuron's deviation, and each deeper layer's mean input."""

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.kernels.network import sums
from bitfinch.training.distribution import Distribution


def observe(distribution: Distribution, bits: Array, weight: float) -> None:
    """Move them by this share towards what the most likely network shows on these rows."""
    for index, deviation in enumerate(distribution.deviations):
        layer, mean = distribution.layers[index], distribution.layers[index + 1].input_mean
        weights, centres = layer.signs()
        distance = sums(bits, weights, layer.inputs, layer.threads) - centres
        deviation += (np.sqrt(np.square(distance).mean(axis=0) + 1) - deviation) * weight
        fired = distance > -distribution.layer_shifts[index] * deviation
        mean += (fired.mean(axis=0) * 2 - 1 - mean) * weight
        bits = pack_bits(fired)
