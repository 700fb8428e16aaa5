"""The operations that a model is made of, on tensors of (height, width, channels).

`source` names an operation's input: 0 is what the encoder gives, and i the result of operation i, counting from 1.
An array of parameters has one entry, or one for each channel."""

from dataclasses import dataclass

import numpy as np

from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.kernels.window import Shape, Window


@dataclass(frozen=True, eq=False)
class Linear:
    """Weighted sums: of the whole source, or with a window a convolution, whose padding holds `fill`."""

    source: int
    inputs: int  # of one neuron, in the order down, across, channel
    weights: Array  # +1 and -1 as packed uint64 (neurons, words), or float32 (neurons, inputs)
    window: Window | None = None
    groups: int = 1
    fill: float = 0.0

    @property
    def is_binary(self) -> bool:
        return bool(self.weights.dtype == np.uint64)

    def unpacked(self) -> Array:
        """(groups, neurons, down, across, channels), of truth values or floats."""
        weights = unpack_bits(self.weights, self.inputs).view(bool) if self.is_binary else self.weights
        kernel = self.window.kernel if self.window else (1, 1)
        return weights.reshape(self.groups, len(weights) // self.groups, *kernel, -1)


@dataclass(frozen=True, eq=False)
class Threshold:
    """+1 where a value reaches its threshold, else -1. With several rows of thresholds, even steps in between."""

    source: int
    thresholds: Array


@dataclass(frozen=True, eq=False)
class Affine:
    source: int
    scale: Array
    bias: Array


@dataclass(frozen=True, eq=False)
class Leak:
    """Negative values times a slope."""

    source: int
    slope: Array


@dataclass(frozen=True, eq=False)
class Clamp:
    """Keeps values within limits, and then perhaps rounds them to whole numbers, ties to even."""

    source: int
    low: float
    high: float
    rounds: bool = False


@dataclass(frozen=True, eq=False)
class Pool:
    """The largest or the mean value in a window. A mean counts this much of the padding, as zeros."""

    source: int
    window: Window
    is_max: bool
    counted_before: tuple[int, ...] = (0, 0)
    counted_after: tuple[int, ...] = (0, 0)

    def divisors(self, shape: Shape) -> Array:
        places = (self.window.places(shape, axis) for axis in (0, 1))
        limits = zip(places, shape, self.counted_before, self.counted_after, strict=False)
        counts = [((at >= -before) & (at < size + after)).sum(axis=1) for at, size, before, after in limits]
        return np.asarray(np.outer(*counts))


@dataclass(frozen=True, eq=False)
class Arrange:
    """Result[y, x, c] is the source's value number down[y] + across[x] + channels[c], or `fill` if one is negative."""

    source: int
    down: Array
    across: Array
    channels: Array
    fill: float = 0.0

    def index(self) -> Array:
        down, across, channels = np.ix_(*(part.astype(np.int64) for part in (self.down, self.across, self.channels)))
        return np.asarray(np.where((down < 0) | (across < 0) | (channels < 0), -1, down + across + channels))

    def only_reshapes(self, size: int) -> bool:
        return np.array_equal(self.index().ravel(), np.arange(size))


@dataclass(frozen=True, eq=False)
class Combine:
    source: int
    other: int
    function: str  # "add" or "multiply"


@dataclass(frozen=True, eq=False)
class Normalise:
    source: int
    function: str  # "softmax" or "log softmax" of all values, or "sigmoid" of each


Operation = Linear | Threshold | Affine | Leak | Clamp | Pool | Arrange | Combine | Normalise


def sources(operation: Operation) -> tuple[int, ...]:
    return (operation.source, operation.other) if isinstance(operation, Combine) else (operation.source,)
