"""Operations fused into the chain of layers that the kernel runs and NES trains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.encoding import already_encoded
from bitfinch.kernels.network import Network
from bitfinch.model.operations import Affine, Linear, Operation, Threshold

MAX_NEURONS = 1 << 16
MAX_LAYERS = 64


class Chain(NamedTuple):
    """Dense 1-bit layers: each hidden one ends in integer thresholds, and the last in a scale and a bias."""

    widths: Sequence[int]  # the inputs, then each layer's neurons
    weights: Sequence[Array]
    thresholds: Sequence[Array]
    scale: Array
    bias: Array

    def sums(self, bits: Array, index: int) -> Array:
        """One layer's sums, float32 (rows, neurons), for encoded rows."""
        weights, thresholds = self.weights[: index + 1], self.thresholds[:index]
        return Network(already_encoded(self.widths[0]), weights, thresholds, np.ones(1), np.zeros(1), 1).scores(bits)

    def operations(self) -> tuple[Operation, ...]:
        result: list[Operation] = []
        for index, weights in enumerate(self.weights):
            result.append(Linear(len(result), self.widths[index], weights))
            if index < len(self.thresholds):
                result.append(Threshold(len(result), self.thresholds[index]))
        return (*result, Affine(len(result), self.scale, self.bias))


def fuse(operations: Sequence[Operation], inputs: int) -> Chain:
    linears = [one for one in operations[::2] if isinstance(one, Linear)]
    thresholds = [one.thresholds for one in operations[1:-1:2] if isinstance(one, Threshold)]
    in_line = all(one.source == index for index, one in enumerate(operations))
    if not (in_line and len(operations) == 2 * len(linears) == 2 * len(thresholds) + 2):
        raise BitfinchError("the operations are not a chain of layers")
    last, widths = operations[-1], [inputs, *(len(one.weights) for one in linears)]
    if not (
        isinstance(last, Affine)
        and len(linears) <= MAX_LAYERS
        and all(0 < width <= MAX_NEURONS for width in widths[1:])
        and [one.inputs for one in linears] == widths[:-1]
        and [one.shape for one in thresholds] == [(width,) for width in widths[1:-1]]
        and last.scale.shape in ((1,), last.bias.shape)
        and last.bias.shape == (widths[-1],)
        and (np.abs(np.append(last.scale, last.bias)) < 1e30).all()
    ):
        raise BitfinchError("the layers do not fit together")
    return Chain(widths, [one.weights for one in linears], thresholds, last.scale, last.bias)
