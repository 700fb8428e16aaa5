"""Arrays as the kernel wants them: aligned, padded to blocks, and bits packed into words."""

import math
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
BLOCK = 64  # bits in a word, and neurons in a block


def blocks(count: int) -> int:
    return -(-count // BLOCK)


def padded(count: int) -> int:
    return blocks(count) * BLOCK


def allocate(size: int) -> Array:
    """Zeroed bytes that start on a cache line."""
    raw = np.zeros(size + 63, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size]


def zeros(dtype: type[np.generic], *shape: int) -> Array:
    return allocate(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)


def pad(values: Array, dtype: type[np.generic], fill: float = 0) -> Array:
    """A vector filled up to whole blocks."""
    result = zeros(dtype, padded(len(values)))
    result[: len(values)] = values
    result[len(values) :] = fill
    return result


def pack_bits(flags: Array) -> Array:
    """(rows, width) truth values as uint64 (rows, words)."""
    rows, width = flags.shape
    packed = zeros(np.uint8, rows, blocks(width) * 8)
    packed[:, : -(-width // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack_bits(bits: Array, width: int) -> Array:
    """uint64 (rows, words) as uint8 (rows, width) of 0 and 1."""
    return np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=1, count=width, bitorder="little")
