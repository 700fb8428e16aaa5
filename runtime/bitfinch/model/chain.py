"""The chain of dense 1-bit layers that the kernel runs fastest and NES trains: a whole model, or the end of one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.kernels.encoding import BitTests, already_encoded
from bitfinch.kernels.network import Network
from bitfinch.model.graph import Tensor, leading_to
from bitfinch.model.operations import Affine, Combine, Linear, Normalise, Operation, Threshold

MAX_NEURONS = 1 << 16
MAX_LAYERS = 64


class Chain(NamedTuple):
    """Each hidden layer ends in integer thresholds, and the last in a scale and a bias."""

    widths: Sequence[int]  # the inputs, then each layer's neurons
    weights: Sequence[Array]
    thresholds: Sequence[Array]
    scale: Array
    bias: Array

    def network(self, threads: int, tests: BitTests | None = None) -> Network:
        tests = tests or already_encoded(self.widths[0])
        return Network(tests, self.weights, self.thresholds, self.scale, self.bias, threads)

    def sums(self, bits: Array, index: int) -> Array:
        """One layer's sums, float32 (rows, neurons), for encoded rows."""
        start = Chain(self.widths, self.weights[: index + 1], self.thresholds[:index], np.ones(1), np.zeros(1))
        return start.network(1).scores(bits)

    @property
    def is_silent(self) -> bool:
        """Whether all scores are always 0, because the hidden neurons are twins that vote against each other."""
        if len(self.weights) != 2 or self.widths[1] % 2 or self.bias.any():
            return False
        half, votes = self.widths[1] // 2, unpack_bits(self.weights[1], self.widths[1])
        twins = all(np.array_equal(part[:half], part[half:]) for part in (self.weights[0], self.thresholds[0]))
        return twins and bool((votes[:, :half] != votes[:, half:]).all())

    def operations(self, source: int = 0, earlier: int = 0) -> tuple[Operation, ...]:
        """To follow this many earlier operations."""
        result: list[Operation] = []
        for index, weights in enumerate(self.weights):
            result.append(Linear(earlier + len(result) if index else source, self.widths[index], weights))
            if index < len(self.thresholds):
                result.append(Threshold(earlier + len(result), self.thresholds[index]))
        return (*result, Affine(earlier + len(result), self.scale, self.bias))


class Tail(NamedTuple):
    """A model as a front, then a chain on one of its tensors, then perhaps another added, then perhaps a softmax."""

    front: tuple[Operation, ...]
    bits: int
    chain: Chain
    prior: int | None
    ending: str | None

    def operations(self) -> tuple[Operation, ...]:
        result = [*self.front, *self.chain.operations(self.bits, len(self.front))]
        if self.prior is not None:
            result.append(Combine(self.prior, len(result), "add"))
        return self._ended(result)

    def without_chain(self) -> tuple[Operation, ...]:
        """Only what the chain is added to."""
        assert self.prior is not None
        return self._ended(leading_to(self.front, self.prior))

    def _ended(self, operations: list[Operation]) -> tuple[Operation, ...]:
        return (*operations, Normalise(len(operations), self.ending)) if self.ending else tuple(operations)


def find_tail(operations: Sequence[Operation], tensors: Sequence[Tensor]) -> Tail | None:
    """The longest chain that ends these checked operations."""
    rest, prior, ending = list(operations), None, None
    if rest and isinstance(last := rest[-1], Normalise) and last.source == len(rest) - 1:
        ending, rest = last.function, rest[:-1]
    if rest and isinstance(last := rest[-1], Combine) and (last.function, last.other) == ("add", len(rest) - 1):
        prior, rest = last.source, rest[:-1]

    def dense_before(operation: Operation) -> Linear | None:
        layer = rest[-2] if len(rest) > max(1, (prior or 0) + 1) and operation.source == len(rest) - 1 else None
        if isinstance(layer, Linear) and layer.is_binary and not layer.window and tensors[layer.source].steps == 1:
            return layer if len(layer.weights) <= MAX_NEURONS else None
        return None

    if not (rest and isinstance(affine := rest[-1], Affine) and (layer := dense_before(affine))):
        return None
    layers, thresholds, rest = [layer], list[Array](), rest[:-2]
    while rest and layers[0].source == len(rest) and len(layers) < MAX_LAYERS:
        gate = rest[-1]
        if not (isinstance(gate, Threshold) and gate.thresholds.dtype == np.int32 and (layer := dense_before(gate))):
            break
        own = np.broadcast_to(gate.thresholds.ravel(), len(layer.weights))
        layers, thresholds, rest = [layer, *layers], [own, *thresholds], rest[:-2]
    widths = [layers[0].inputs, *(len(layer.weights) for layer in layers)]
    bias = np.broadcast_to(affine.bias, widths[-1])
    chain = Chain(widths, [layer.weights for layer in layers], thresholds, affine.scale, bias)
    return Tail(tuple(rest), layers[0].source, chain, prior, ending)
