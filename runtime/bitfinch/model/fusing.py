"""Operations fused into the steps of a program.

A 1-bit layer takes in the threshold before it, and any layer the affine and the clamp after it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bitfinch.kernels import steps
from bitfinch.kernels.encoding import BitTests
from bitfinch.kernels.program import Program
from bitfinch.kernels.steps import Finish, Step
from bitfinch.kernels.window import DENSE, Shape
from bitfinch.model import graph
from bitfinch.model.operations import (
    Affine,
    Arrange,
    Clamp,
    Combine,
    Leak,
    Linear,
    Normalise,
    Operation,
    Pool,
    Threshold,
    sources,
)


def compile_program(source: int | BitTests, operations: Sequence[Operation], threads: int) -> Program:
    """On so many values, or on an encoder's bits."""
    first = graph.input_tensor(source, False) if isinstance(source, int) else graph.input_tensor(source.width, True)
    return Program(source, _Fuser(first, graph.leading_to(operations, len(operations))).steps, threads)


class _Fuser:
    def __init__(self, first: graph.Tensor, operations: Sequence[Operation]) -> None:
        self._operations = dict(enumerate(operations, 1))
        self._tensors = graph.tensors(first, operations)
        self._readers = Counter(source for one in operations for source in sources(one))
        self.steps: list[tuple[Step, Sequence[int]]] = []
        self._made = {} if first.steps else {0: 0}  # which step's result holds each tensor
        for number, operation in self._operations.items():
            if isinstance(operation, Linear | Pool | Combine):  # all else is made when these ask for it
                self._make(number)
        self._make(len(operations))

    def _add(self, step: Step, *reads: int) -> int:
        self.steps.append((step, reads))
        return len(self.steps)

    def _make(self, number: int) -> int:
        if number not in self._made:
            self._build(number)
        return self._made[number]

    def _build(self, number: int) -> None:
        if number == 0:
            self._made[0] = self._add(steps.unpack(self._tensors[0].size), 0)
            return
        operation = self._operations[number]
        source = self._tensors[operation.source]
        step = None
        match operation:
            case Linear():
                last, finish = self._finish(number, (Affine, Clamp))
                self._made[number] = self._made[last] = self._linear(operation, finish)
                return
            case Affine() | Leak() | Clamp():
                first, finish = self._pointwise(number)
                self._made[number] = self._add(steps.pointwise(source.shape, finish), self._make(first))
                return
            case Threshold(_, thresholds):
                step = steps.levels(source.shape, np.atleast_2d(thresholds))
            case Pool(_, window, is_max):
                step = steps.pool(source.shape, window, None if is_max else operation.divisors(source.shape))
            case Arrange() if not operation.only_reshapes(source.size):
                step = steps.arrange(operation.index(), source.size, operation.fill)
            case Combine(function=function) | Normalise(function=function):
                step = steps.plain(function, source.size)
        reads = [self._make(one) for one in sources(operation)]
        self._made[number] = self._add(step, *reads) if step else reads[0]

    def _finish(self, number: int, kinds: Sequence[type]) -> tuple[int, Finish]:
        """The last tensor that a layer can make in its own step, and how."""
        finish = Finish()
        for kind in kinds:
            later = ((n, one) for n, one in self._operations.items() if one.source == number)
            following, operation = next(later, (0, None))
            if self._readers[number] == 1 and isinstance(operation, kind) and not getattr(operation, "rounds", False):
                number, finish = following, _with(finish, self._operations[following])
        return number, finish

    def _pointwise(self, number: int) -> tuple[int, Finish]:
        """The first tensor from which one step can make this one, and how."""
        finish, last = Finish(), number
        for kind in (Clamp, Leak, Affine):
            operation = self._operations.get(number)
            is_free = number == last or (self._readers[number] == 1 and number not in self._made)
            if operation and isinstance(operation, kind) and is_free:
                number, finish = operation.source, _with(finish, operation)
        return number, finish

    def _linear(self, layer: Linear, finish: Finish) -> int:
        source, weights, window = self._tensors[layer.source], layer.unpacked(), layer.window or DENSE
        shape: Shape = source.shape if layer.window else (1, 1, source.size)
        if layer.is_binary and source.steps and (layer.groups == 1 or weights.shape[-1] % 8 == 0):
            number, signs = layer.source, np.ones(shape[2])
            if isinstance(flip := self._operations.get(number), Affine):  # by +1 and -1, or there would be no steps
                number, signs = flip.source, np.resize(flip.scale, shape[2])
                weights = weights ^ (signs < 0).reshape(layer.groups, 1, 1, 1, -1)
            thresholds = source.cuts[:, None]
            if isinstance(gate := self._operations.get(gated := number), Threshold):
                thresholds, number = np.atleast_2d(gate.thresholds), gate.source
            tiled = np.tile(thresholds, shape[2] // thresholds.shape[1])
            step = steps.bit_linear(shape, window, weights, tiled, layer.fill * signs, finish)
            if gated == 0:  # only an encoder's bits come in steps
                return self._add(steps.on_packed(step), 0)
            read = self._make(number)
            alone = all(self._readers[one] == 1 for one in (number, layer.source, gated))
            if alone and isinstance(self._operations.get(number), Linear):
                steps.pass_bits(self.steps[read - 1][0], step, thresholds)
            return self._add(step, read)
        read = self._make(layer.source)
        if window.is_padded:
            index = np.arange(source.size).reshape(shape)
            index = np.pad(index, [*zip(window.before, window.after, strict=True), (0, 0)], constant_values=-1)
            read = self._add(steps.arrange(index, source.size, layer.fill), read)
            shape, window = window.padded(shape), window._replace(before=(0, 0), after=(0, 0))
        return self._add(steps.real_linear(shape, window, weights, finish), read)


def _with(finish: Finish, operation: Operation) -> Finish:
    return finish._replace(**{name: value for name, value in vars(operation).items() if name != "source"})
