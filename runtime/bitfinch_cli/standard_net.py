"""Networks of random weights. Half of their bits are set, which is the slowest case."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bitfinch import Model
from bitfinch.inputs.encoder import Encoder
from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.model.chain import Chain

WIDTHS = (784, 1024, 1024, 1024, 10)  # what `bench` times without a model, so that owners can compare figures
LEVEL = 128  # the value that sets an input bit


def random_model(widths: Sequence[int], threads: int | None) -> Model:
    rng = np.random.default_rng(0)
    weights = [pack_bits(rng.integers(2, size=shape[::-1], dtype=bool)) for shape in pairwise(widths)]
    thresholds: list[Array] = [rng.integers(-3, 4, neurons, np.int32) for neurons in widths[1:-1]]
    scale, bias = rng.normal(size=(2, widths[-1])).astype(np.float32)
    encoder = Encoder.of_levels((widths[0],), np.full(1, LEVEL, np.float32))
    operations = Chain(widths, weights, thresholds, scale, bias).operations()
    return Model(encoder, operations, np.arange(widths[-1]), threads=threads)
