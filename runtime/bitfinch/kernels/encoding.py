"""Rows of values to rows of bits."""

from functools import lru_cache
from typing import Any

import numpy as np

from bitfinch.kernels import native
from bitfinch.kernels.arrays import Array, blocks, pad, zeros
from bitfinch.kernels.native import ffi, lib, pointer

KINDS = {np.dtype(np.uint8): lib.BF_BYTES, np.dtype(np.float32): lib.BF_FLOATS, np.dtype(np.float64): lib.BF_DOUBLES}


def row_source(x: Array, columns: int) -> tuple[Any, int]:
    """The kernel's view of uint8 or float rows, and their kind. cffi refuses arrays that are not contiguous."""
    if x.size != len(x) * columns:
        raise ValueError(f"the kernel needs {columns} values a row")
    return ffi.from_buffer(x), KINDS[x.dtype]


class BitTests:
    """Bit i says whether low[i] <= row[column[i]] <= high[i]. NaN counts as minus infinity where it is allowed."""

    def __init__(self, column: Array, low: Array, high: Array, may_be_missing: Array) -> None:
        self.columns, self.width = len(may_be_missing), len(column)
        if not (len(low) == len(high) == self.width > 0 and column.min() >= 0 and column.max() < self.columns):
            raise ValueError("each bit must test a column that exists")
        self.words = blocks(self.width)
        size = self.words * 64
        runs = _runs(column)
        byte_low, byte_high = np.ceil(low).clip(0, 256), np.floor(high).clip(-1, 255)
        never = byte_low > byte_high
        self._pointers = {
            "runs": ffi.new("bf_run[]", runs),
            "low": pointer("int32_t", pad(_ordered(low), np.int32, 1), size),
            "high": pointer("int32_t", pad(_ordered(high), np.int32), size),
            "byte_low": pointer("int8_t", pad(np.where(never, 1, byte_low - 128), np.int8, 1), size),
            "byte_high": pointer("int8_t", pad(np.where(never, 0, byte_high - 128), np.int8), size),
            "may_be_missing": pointer("uint8_t", may_be_missing.astype(np.uint8), self.columns),
        }
        sizes = {"columns": self.columns, "words": self.words, "run_count": len(runs)}
        sizes["open_words"] = int(np.append(high < np.inf, [True]).argmax()) // 64
        self.struct = ffi.new("bf_encoder *", sizes | self._pointers)

    def encode(self, x: Array, threads: int) -> Array:
        bits = zeros(np.uint64, len(x), self.words)
        out = pointer("uint64_t", bits, len(x), self.words)
        native.check(lib.bf_encode(native.backend(), self.struct, *row_source(x, self.columns), len(x), out, threads))
        return bits


@lru_cache(maxsize=4)
def already_encoded(width: int) -> BitTests:
    """The encoder of a network that is only ever given bits."""
    return BitTests(np.zeros(width, np.intp), np.zeros(width), np.zeros(width), np.zeros(1, bool))


def _ordered(values: Array) -> Array:
    """Integers that compare as the float32 values do."""
    raw = values.astype(np.float32).view(np.int32)
    return np.where(values == -np.inf, np.iinfo(np.int32).min, np.where(raw < 0, -(raw & 0x7FFFFFFF), raw))


def _runs(column: Array) -> list[tuple[int, int, int]]:
    """Cut the bits into (column, count, step) stretches that test one column, or one column after another."""
    steps = np.append(np.diff(column), -1)
    changes = np.append(np.flatnonzero(np.diff(steps)) + 1, len(column) - 1)
    ends = changes[np.minimum(np.searchsorted(changes, np.arange(len(column)), "right"), len(changes) - 1)]
    runs, start = [], 0
    while start < len(column):
        step = int(steps[start])
        count = int(ends[start]) - start + 1 if step in (0, 1) else 1
        runs.append((int(column[start]), count, int(step == 1)))
        start += count
    return runs
