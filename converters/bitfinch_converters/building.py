"""Collects a model's operations while a graph is followed.

Moving values about and working on single values make no operation at once. They are noted in a Value, and become
operations only when a layer needs its input, so transposes cancel and batch normalisation folds into thresholds."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch.model import graph
from bitfinch.model.graph import Tensor
from bitfinch.model.operations import Affine, Arrange, Combine, Leak, Operation, Threshold
from bitfinch_converters import expressions
from bitfinch_converters.elementwise import to_float
from bitfinch_converters.expressions import ITSELF, Expression


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the graph, for one row: an expression of each value of a tensor of the model."""

    tensor: int
    index: Array  # in the graph's shape: which of the tensor's values stands there; negative for padding
    expression: Expression = ITSELF
    fill: float = 0.0

    @property
    def ndim(self) -> int:
        return self.index.ndim

    @property
    def dtype(self) -> np.dtype[np.float32]:
        return np.dtype(np.float32)


class Lattice(NamedTuple):
    """The whole numbers that a tensor can hold: from -bound to bound, in these steps."""

    bound: int
    step: int


class Builder:
    def __init__(self, first: Tensor) -> None:
        self.operations: list[Operation] = []
        self.tensors, self.node = [first], ""
        self.nodes = [""]  # the node behind each tensor
        self.lattices = {0: Lattice(1, 2)} if first.steps else {}
        self._settled: dict[tuple[int, Expression], tuple[int, Array, Array]] = {}
        self._arranged: dict[tuple[int, tuple[int, ...], bytes, float], int] = {}

    def add(self, operation: Operation, lattice: Lattice | None = None) -> int:
        self.tensors.append(graph.result(operation, self.tensors))
        self.operations.append(operation)
        self.nodes.append(self.node)
        if lattice:
            self.lattices[len(self.operations)] = lattice
        return len(self.operations)

    def in_order(self, tensor: int) -> Array:
        return np.arange(self.tensors[tensor].size).reshape(self.tensors[tensor].shape)

    def arranged(self, value: Value, index: Array) -> Value:
        """The values that a (height, width, channels) index picks, as a tensor of their own."""
        if np.array_equal(index, self.in_order(value.tensor)):
            return replace(value, index=index)
        is_padded = index.min() < 0
        if is_padded:
            value = self.real(value)
        key = value.tensor, index.shape, index.tobytes(), value.fill
        if key not in self._arranged:
            lattice = None if is_padded else self.lattices.get(value.tensor)
            source, fill = value.tensor, value.fill if is_padded else 0.0
            operation = _arrangement(source, index, fill)
            if not np.array_equal(operation.index(), index.clip(min=-1)):  # a flat one can hold any index
                source = self.add(_arrangement(source, index.reshape(1, 1, -1), fill))
                operation = _arrangement(source, np.arange(index.size).reshape(index.shape), 0.0)
            self._arranged[key] = self.add(operation, lattice)
        tensor, size = self._arranged[key], self.tensors[value.tensor].shape

        def moved(constant: Array) -> Array:
            spread = np.broadcast_to(constant, (size[0] * size[1], size[2])).ravel()
            return constant if constant.size == 1 else _compact(spread[index].reshape(-1, index.shape[2]))

        return Value(tensor, self.in_order(tensor), value.expression.with_constants(moved))

    def whole(self, value: Value) -> Value:
        """The same, on a tensor whose every value it holds once."""
        index = value.index
        size = self.tensors[value.tensor].size
        if index.size == size and index.min() >= 0 and np.bincount(index.ravel()).max() == 1:
            return value
        axes = list(range(index.ndim))
        if index.ndim > 2 and self.tensors[value.tensor].shape[2] != index.shape[-1]:  # channels first, it seems
            axes = [0, *axes[2:], 1]
        turned = index.transpose(axes)
        result = self.arranged(value, turned.reshape(-1, *(1, *turned.shape)[-2:]))
        return replace(result, index=result.index.reshape(turned.shape).transpose(np.argsort(axes)))

    def apply(self, function: Any, *arguments: Any) -> Value:
        """Note a function of single values, of which one or more come from the data."""
        values = [one for one in arguments if isinstance(one, Value)]
        shape = np.broadcast_shapes(
            *(one.index.shape if isinstance(one, Value) else np.shape(one) for one in arguments)
        )
        spread = {id(one): self.whole(replace(one, index=np.broadcast_to(one.index, shape))) for one in values}
        first, *others = spread.values()
        if any(one.tensor != first.tensor or not np.array_equal(one.index, first.index) for one in others):
            return self._combined(function, *(spread.get(id(one), one) for one in arguments))

        def constant(given: Any) -> Array:
            given = np.asarray(given, bool if np.asarray(given).dtype == bool else np.float32)
            if given.size == 1:
                return np.asarray(given.reshape(1, 1))
            placed = np.empty(first.index.size, given.dtype)
            placed[first.index] = given
            return _compact(placed.reshape(-1, self.tensors[first.tensor].shape[2]))

        inputs = tuple(spread[id(one)].expression if isinstance(one, Value) else constant(one) for one in arguments)
        return replace(first, expression=expressions.combine(function, inputs, self.node))

    def _combined(self, function: Any, *pair: Value) -> Value:
        if function is np.subtract:
            function, pair = np.add, (pair[0], self.apply(np.multiply, pair[1], -1))
        if function not in (np.add, np.multiply):
            raise BitfinchError("two different tensors can only be added, subtracted or multiplied")
        main, other = sorted(map(self.real, pair), key=lambda one: self.tensors[one.tensor].shape[2])
        index = np.empty(main.index.size, np.intp)
        index[main.index] = other.index
        other = self.arranged(other, index.reshape(self.tensors[main.tensor].shape))
        return Value(self.add(Combine(main.tensor, other.tensor, function.__name__)), main.index)

    def settled(self, value: Value) -> tuple[Value, Array, Array]:
        """Make operations of all but a last scale and bias, which are returned with one entry or one a channel."""
        key = value.tensor, value.expression
        if key not in self._settled:
            flat = value.expression.shape[0] > 1  # constants that vary with the position need a flat tensor
            source = self.arranged(value, self.in_order(value.tensor).reshape(1, 1, -1)) if flat else value
            self._settled[key] = self._settle(source.tensor, source.expression)
        tensor, scale, bias = self._settled[key]
        return Value(tensor, value.index, fill=value.fill), scale, bias

    def _settle(self, tensor: int, expression: Expression) -> tuple[int, Array, Array]:
        """In one piece if that can be, and else its longest beginning first."""
        for cut in expression.cuts():
            stairs, stages = expressions.staircase(cut), expressions.stages(cut)
            if stairs and (len(stairs.thresholds) <= 2 or stages is None):
                made, scale, bias = self._threshold(tensor, stairs)
            elif stages and (cut is expression or not all(isinstance(stage, Affine) for stage in stages)):
                made, scale, bias = self._stages(tensor, stages)
            else:
                continue
            if cut is expression:
                return made, scale, bias
            return self._settle(made, expression.after(cut, expressions.affine(scale[None], bias[None])))
        if expression is not ITSELF:
            raise expressions.unsupported(expression)
        return tensor, np.ones(1), np.zeros(1)

    def _stages(self, tensor: int, stages: list[expressions.Stage]) -> tuple[int, Array, Array]:
        scale, bias = np.ones(1), np.zeros(1)
        for stage in stages:
            if isinstance(stage, Affine):
                scale, bias = stage.scale.ravel(), stage.bias.ravel()
            else:
                tensor = self._affine(tensor, scale, bias)
                tensor = self.add(
                    Leak(tensor, to_float(stage.slope.ravel()))
                    if isinstance(stage, Leak)
                    else replace(stage, source=tensor)
                )
                scale, bias = np.ones(1), np.zeros(1)
        return tensor, scale, bias

    def _threshold(self, tensor: int, stairs: expressions.Staircase) -> tuple[int, Array, Array]:
        thresholds = stairs.thresholds[:, 0]
        if lattice := self.lattices.get(tensor):  # so a step that no sum can land on is none
            steps = np.ceil((np.ceil(thresholds.astype(np.float64)) + lattice.bound) / lattice.step)
            thresholds = (steps * lattice.step - lattice.bound).clip(-lattice.bound, lattice.bound + 1).astype(np.int32)
        if (thresholds == thresholds[0]).all():
            thresholds = thresholds[0]
        own = Lattice(1, 2) if thresholds.ndim == 1 else Lattice(1, 1) if len(thresholds) == 2 else None
        return self.add(Threshold(tensor, np.ascontiguousarray(thresholds)), own), stairs.scale[0], stairs.bias[0]

    def real(self, value: Value) -> Value:
        """The same, with nothing left to do to its values."""
        return self.scaled(*self.settled(value))

    def scaled(self, value: Value, scale: Array, bias: Array) -> Value:
        return replace(value, tensor=self._affine(value.tensor, scale, bias))

    def _affine(self, tensor: int, scale: Array, bias: Array) -> int:
        if (scale == 1).all() and not bias.any():
            return tensor
        lattice = self.lattices.get(tensor) if (abs(scale) == 1).all() and not bias.any() else None
        return self.add(Affine(tensor, to_float(scale), to_float(bias)), lattice)


def _compact(constant: Array) -> Array:
    constant = constant[:1] if (constant == constant[:1]).all() else constant
    return constant[:, :1] if (constant == constant[:, :1]).all() else constant


def _arrangement(source: int, index: Array, fill: float) -> Arrange:
    """Right if the index is the sum of one along each axis."""
    y, x, c = np.unravel_index(np.where(index < 0, np.inf, index).argmin(), index.shape)
    least = index[y, x, c]
    down, across = (np.where(line < 0, -1, line - least).astype(np.int32) for line in (index[:, x, c], index[y, :, c]))
    return Arrange(source, down, across, index[y, x].clip(min=-1).astype(np.int32), fill)
