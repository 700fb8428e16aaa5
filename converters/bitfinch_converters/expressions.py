"""What a graph does to each value between two layers, and what that amounts to.

A binarisation is recognised by the values that it gives, so it may be spelled in any way."""

import math
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.model.graph import MAX_LEVELS, MAX_ROUNDED
from bitfinch.model.operations import Affine, Clamp, Leak
from bitfinch_converters.elementwise import leak, to_float
from bitfinch_converters.source import NodeError

_STEPPING: set[Any] = {
    np.sign,
    np.rint,
    np.floor,
    np.ceil,
    np.trunc,
    np.greater,
    np.greater_equal,
    np.less,
    np.less_equal,
}
_STEPPING |= {np.equal, np.not_equal}
_TURNING: set[Any] = {np.equal, np.not_equal, np.logical_and, np.logical_or, np.logical_xor, np.power}
FAR = np.float32(1e18)  # no value gets beyond this
_LARGEST = float(np.finfo(np.float32).max)
_SIZES = np.geomspace(1e-6, 1e6, 97, dtype=np.float32)
_PROBES = np.concatenate([-_SIZES[::-1], np.zeros(1, np.float32), _SIZES])[:, None, None]


class Expression:
    """A function of one value of a tensor. Its constants are (1 or positions, 1 or channels)."""

    def __init__(self, function: Any = None, inputs: tuple[Any, ...] = (), node: str = "") -> None:
        self.function, self.inputs, self.node = function, inputs, node
        self.parts: list[Expression] = [one for one in inputs if isinstance(one, Expression)]
        self.is_stepped: bool = function in _STEPPING or (bool(self.parts) and all(p.is_stepped for p in self.parts))
        self.shape: tuple[int, ...] = np.broadcast_shapes((1, 1), *(one.shape for one in inputs))
        self.terms: Counter[Expression] = Counter({self: 1})

    @cached_property
    def ordered(self) -> list["Expression"]:
        """Itself after all that it is made of."""
        done: dict[Expression, None] = {}
        wanted = [self]
        while wanted:
            if missing := [part for part in wanted[-1].parts if part not in done]:
                wanted += missing
            else:
                done[wanted.pop()] = None
        return list(done)

    def __call__(self, x: Array) -> Array:
        values: dict[Expression, Array] = {}
        for one in self.ordered:
            arguments = (values[part] if isinstance(part, Expression) else part for part in one.inputs)
            values[one] = one.function(*arguments) if one.function else x
        return np.broadcast_to(to_float(values[self]), np.broadcast_shapes(x.shape, self.shape))

    def with_constants(self, change: Callable[[Array], Array]) -> "Expression":
        return self._rebuilt(self.ordered[0], self.ordered[0], change)

    def after(self, cut: "Expression", start: "Expression") -> "Expression":
        """With `start` in the place of one of its `cuts`."""
        return self._rebuilt(cut, start, lambda constant: constant)

    def _rebuilt(self, cut: "Expression", start: "Expression", change: Callable[[Array], Array]) -> "Expression":
        new = {cut: start}
        for one in self.ordered[self.ordered.index(cut) + 1 :]:
            inputs = (new[part] if isinstance(part, Expression) else change(part) for part in one.inputs)
            new[one] = combine(one.function, tuple(inputs), one.node)
        return new[self]

    def cuts(self) -> list["Expression"]:
        """Its parts through which all that comes before must pass, the last first; itself too."""
        found, read = [], {self}
        for one in reversed(self.ordered[1:]):
            found += [one] if read == {one} else []
            read = read - {one} | set(one.parts)
        return found

    @property
    def may_turn(self) -> bool:
        """Whether it may rise and then fall, perhaps between two probes."""
        if self.function is leak:
            return isinstance(self.inputs[1], Expression) or bool((self.inputs[1] < 0).any())
        return self.function in _TURNING


ITSELF = Expression()


def combine(function: Any, inputs: tuple[Any, ...], node: str) -> Expression:
    """Terms that cancel are dropped: x + (sign(x) - x), as training writes it, is sign(x)."""
    result = Expression(function, inputs, node)
    if function in (np.add, np.subtract) and len(result.parts) == 2:
        result.terms = inputs[0].terms.copy()
        (result.terms.update if function is np.add else result.terms.subtract)(inputs[1].terms)
        left: list[tuple[Expression, int]] = [(term, times) for term, times in result.terms.items() if times]
        if len(left) == 1 and left[0][1] == 1:
            return left[0][0]
    return result


def affine(scale: Array, bias: Array) -> Expression:
    return Expression(np.add, (Expression(np.multiply, (ITSELF, to_float(scale))), to_float(bias)))


class Staircase(NamedTuple):
    """scale x (what a Threshold gives) + bias"""

    thresholds: Array  # (levels, positions, channels)
    scale: Array
    bias: Array


def staircase(expression: Expression) -> Staircase | None:
    """If the expression only rises or only falls, in even steps. Each threshold is exact to the last bit."""
    if not expression.is_stepped:
        return None
    probes = np.array_split(_PROBES, 1 + math.prod(expression.shape) // 4096)
    if turning := [one for one in expression.ordered if one.may_turn]:
        # After a first step it can turn only where that steps, so probing there is enough.
        firsts = [one for one in expression.ordered if one.is_stepped and not all(p.is_stepped for p in one.parts)]
        if not all(part.is_stepped for one in turning for part in one.parts):
            return None
        for inner in map(staircase, firsts):
            if inner is None:
                return None
            probes += [inner.thresholds, _just_below(inner.thresholds)]
    low, high = (expression(np.full((1, 1, 1), end)).astype(np.float64) for end in (-FAR, FAR))
    flat = low == high
    if not np.isfinite(high - low).all():
        return None

    def height(x: Array) -> Array:
        return np.where(flat, 1, (expression(x) - low) / np.where(flat, 1, high - low))

    count = round(1 / height(_first(lambda x: height(x) > 1e-3, low.shape)).min())
    if not 0 < count <= MAX_LEVELS:
        return None
    marks = (np.arange(count)[:, None, None] + 0.5) / count
    thresholds = _first(lambda x: height(x) > marks, (count, *expression.shape))
    for x in (thresholds, _just_below(thresholds), *probes):
        reached = sum(x >= level for level in thresholds)
        wanted = low + (high - low) * reached / count
        if not (abs(expression(x) - wanted) <= 1e-5 * np.maximum(abs(low), abs(high))).all():
            return None
    # What is constant takes the steps of the others, and stays on the one that has its value, or else on the top one.
    bottom, top = (
        (low.min(), high.max())
        if flat.all()
        else (np.minimum(low, high)[~flat].min(), np.maximum(low, high)[~flat].max())
    )
    rise = top - bottom or 2
    step = (high - bottom) / rise * count
    step = np.where(np.isin(step, np.arange(count)), step, count)
    thresholds = np.where(flat, np.where(np.arange(count)[:, None, None] < step, -FAR, FAR), thresholds)
    scale = np.where(flat, rise, high - low) / 2
    bias = high - scale * np.where(flat, 2 * step / count - 1, 1)
    # 32-bit NEON takes denormals for 0.
    least = np.finfo(np.float32).tiny
    thresholds = np.where(abs(thresholds) < least, np.where(thresholds > 0, least, 0), thresholds)
    return Staircase(to_float(thresholds), scale[0], bias[0])


def _just_below(thresholds: Array) -> Array:
    return np.asarray(np.nextafter(thresholds, -FAR))


def _first(holds: Callable[[Array], Array], shape: tuple[int, ...]) -> Array:
    """The lowest float32 for which something holds that goes on holding above it, by bisection over their order."""

    def floats(ranks: Array) -> Array:
        return np.asarray(np.copysign(abs(ranks).astype(np.int32).view(np.float32), ranks), np.float32)

    low, high = (np.full(shape, sign * int(FAR.view(np.int32)), np.int64) for sign in (-1, 1))
    for _ in range(32):
        middle = (low + high) // 2
        held = holds(floats(middle))
        low, high = np.where(held, low, np.minimum(middle + 1, high)), np.where(held, middle, high)
    return floats(high)


Stage = Affine | Leak | Clamp


def stages(expression: Expression) -> list[Stage] | None:
    """The same as operations in a row, without their sources, if it is that. Those of one kind in a row are merged."""
    result: list[Stage] = []
    for before, one in pairwise(expression.ordered):
        stage = _stage(one) if one.parts == [before] else None
        match result[-1] if result else None, stage:
            case _, None:
                return None
            case Affine(_, scale, bias), Affine(_, factor, shift):
                result[-1] = Affine(0, scale * factor, bias * factor + shift)
            case Clamp(_, low, high, False), Clamp(_, floor, ceiling, rounds):
                result[-1] = Clamp(0, min(max(low, floor), ceiling), max(min(high, ceiling), floor), rounds)
            case _, Affine() | Leak() | Clamp() as other:
                result.append(other)
    return result


def unsupported(expression: Expression) -> NodeError:
    faulty = next(one for one in expression.ordered[1:] if len(one.parts) > 1 or _stage(one) is None)
    return NodeError(
        f"{faulty.node}: this is no binarisation, scaling, clipping, rounding or ReLU, so it is not supported"
    )


def _stage(one: Expression) -> Stage | None:
    function, is_first, unit = one.function, isinstance(one.inputs[0], Expression), np.ones((1, 1))
    value = next((part.astype(np.float64) for part in one.inputs if not isinstance(part, Expression)), unit)
    if function is np.rint:
        return Clamp(0, -MAX_ROUNDED, MAX_ROUNDED, rounds=True)
    if function in (np.maximum, np.minimum) and value.size == 1:
        limit = float(value.clip(-_LARGEST, _LARGEST).item())
        return Clamp(0, limit, _LARGEST) if function is np.maximum else Clamp(0, -_LARGEST, limit)
    if function is leak and is_first:
        return Leak(0, value)
    if function in (np.multiply, to_float) or (function is np.divide and is_first):
        return Affine(0, 1 / value if function is np.divide else value, 0 * unit)
    if function is np.add or function is np.subtract:
        sign = -1 if function is np.subtract else 1
        return Affine(0, unit, sign * value) if is_first else Affine(0, sign * unit, value)
    return None


def never_falls(expression: Expression) -> bool:
    """Then the largest result comes from the largest value."""
    if stairs := staircase(expression):
        return bool((stairs.scale >= 0).all())
    found = stages(expression)
    gains = (getattr(stage, "scale", getattr(stage, "slope", np.ones(1))) for stage in found or [])
    return found is not None and all((gain >= 0).all() for gain in gains)
