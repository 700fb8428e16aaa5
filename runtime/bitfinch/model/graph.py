"""What is known of each tensor that a list of operations makes, and the check that they fit together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.window import Shape, Window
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

MAX_OPERATIONS = 4096
MAX_VALUES = 1 << 24  # in one tensor of one row
MAX_ALL_VALUES = 1 << 28
MAX_LEVELS = 255
MAX_ROUNDED = 2.0**22


class Tensor(NamedTuple):
    shape: Shape
    steps: int = 0  # 1 if every value is -1 or +1, 2 if also 0; else 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def cuts(self) -> Array:
        """The thresholds between its steps."""
        return np.array([0.0] if self.steps == 1 else [-0.5, 0.5])


def input_tensor(width: int, is_bits: bool) -> Tensor:
    return Tensor((1, 1, width), int(is_bits))


def tensors(first: Tensor, operations: Sequence[Operation]) -> list[Tensor]:
    _need(len(operations) <= MAX_OPERATIONS, f"there are more than {MAX_OPERATIONS:,} operations")
    known = [first]
    for operation in operations:
        known.append(result(operation, known))
    _need(sum(tensor.size for tensor in known) <= MAX_ALL_VALUES, "the tensors are too large")
    return known


def result(operation: Operation, known: Sequence[Tensor]) -> Tensor:
    _need(all(0 <= source < len(known) for source in sources(operation)), "an operation has no source")
    source = known[operation.source]
    shape, channels = source.shape, source.shape[2]
    match operation:
        case Linear(_, inputs, weights, window, groups, fill):
            _need(weights.ndim == 2 and len(weights) > 0 and groups > 0 and len(weights) % groups == 0)
            _need(operation.is_binary or (weights.shape[1] == inputs and np.isfinite(weights).all()))
            _need(abs(fill) < 1e30)
            _need(inputs * groups == (math.prod(window.kernel) * channels if window else source.size))
            _need(channels % groups == 0 if window else groups == 1)
            return Tensor(_windowed(window, shape, len(weights)) if window else (1, 1, len(weights)))
        case Threshold(_, thresholds):
            rows = np.atleast_2d(thresholds)
            _need(rows.ndim == 2 and 0 < len(rows) <= MAX_LEVELS)
            _fit(rows, channels, rank=2)
            return Tensor(shape, len(rows) if len(rows) <= 2 else 0)
        case Affine(_, scale, bias):
            _need(max(abs(scale).max(initial=0), abs(bias).max(initial=0)) < 1e30, "a scale or a bias is too large")
            _fit(scale, channels)
            _fit(bias, channels)
            return Tensor(shape, source.steps if (abs(scale) == 1).all() and not bias.any() else 0)
        case Leak(_, slope):
            _fit(slope, channels)
        case Clamp(_, low, high, rounds):
            limit = MAX_ROUNDED if rounds else float(np.finfo(np.float32).max)
            _need(-limit <= low <= high <= limit)
        case Pool(_, window, is_max, before, after):
            output = _windowed(window, shape, channels)
            _need(len(before) == len(after) == 2 and all(0 <= size <= MAX_VALUES for size in before + after))
            _need(all(window.inside(shape, axis).any(axis=1).all() for axis in (0, 1)), "a window holds only padding")
            return Tensor(output, source.steps if is_max else 0)
        case Arrange(_, down, across, own, fill):
            parts = down, across, own
            _need(all(part.ndim == 1 and len(part) for part in parts) and abs(fill) < 3e38)
            _need(math.prod(map(len, parts)) <= MAX_VALUES and sum(max(int(p.max()), 0) for p in parts) < source.size)
            filled = abs(fill) != 1 and min(part.min() for part in parts) < 0
            steps = 2 if filled and fill == 0 and source.steps else 0 if filled else source.steps
            return Tensor((len(down), len(across), len(own)), steps)
        case Combine(_, other, function):
            _need(known[other].shape == shape and function in ("add", "multiply"))
        case Normalise(_, function):
            _need(function in ("softmax", "log softmax", "sigmoid"))
    return Tensor(shape)


def _need(holds: object, problem: str = "the layers do not fit together") -> None:
    if not holds:
        raise BitfinchError(problem)


def _fit(values: Array, channels: int, rank: int = 1) -> None:
    _need(values.ndim == rank and values.shape[-1] in (1, channels))
    _need(np.isfinite(values).all(), "a parameter is infinite or not a number")


def _windowed(window: Window, shape: Shape, channels: int) -> Shape:
    _need(all(len(pair) == 2 and 0 <= min(pair) <= max(pair) <= MAX_VALUES for pair in window))
    _need(min(window.kernel + window.strides + window.dilations) > 0)
    output = window.output(shape, channels)
    _need(min(output) > 0, "a window is larger than its input")
    sizes = math.prod(output), math.prod(window.padded(shape)), output[0] * output[1] * math.prod(window.kernel)
    _need(max(sizes) <= MAX_VALUES, f"a tensor has more than {MAX_VALUES:,} values")
    return output


def leading_to(operations: Sequence[Operation], last: int) -> list[Operation]:
    """Those that tensor number `last` needs, numbered anew."""
    needed = {0, last}
    for number in range(last, 0, -1):
        needed.update(sources(operations[number - 1]) if number in needed else ())
    numbers = {old: new for new, old in enumerate(sorted(needed))}
    kept = [operations[number - 1] for number in sorted(needed)[1:]]
    kept = [replace(one, other=numbers[one.other]) if isinstance(one, Combine) else one for one in kept]
    return [replace(one, source=numbers[one.source]) for one in kept]


def describe(operation: Linear, source: Tensor) -> str:
    """Such as "3x3 convolution, 1-bit weights, ternary input"."""
    form = f"{'x'.join(map(str, operation.window.kernel))} convolution" if operation.window else "dense"
    given = ("real", "1-bit", "ternary")[source.steps]
    return f"{form}, {'1-bit' if operation.is_binary else 'float'} weights, {given} input"
