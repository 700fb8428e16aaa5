"""Loads the C kernel, chooses its back end, and checks what is passed to it."""

import os
from itertools import count, takewhile
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError, whole_number
from bitfinch.kernels.arrays import Array

try:
    from bitfinch.kernels._native import ffi, lib
except ImportError as error:
    raise ImportError(f"bitfinch's C kernel does not load ({error}). After a Python upgrade, reinstall it.") from error

__all__ = ["BACKENDS", "BadValueError", "backend", "backend_name", "check", "ffi", "lib", "pointer", "thread_count"]

BACKENDS = {
    ffi.string(lib.bf_backend_name(one)).decode(): one for one in takewhile(bool, map(lib.bf_backend_at, count()))
}
MAX_THREADS = 1024

_DTYPES = {
    "float": np.float32,
    "int8_t": np.int8,
    "uint8_t": np.uint8,
    "int16_t": np.int16,
    "int32_t": np.int32,
    "uint32_t": np.uint32,
    "uint64_t": np.uint64,
}


def backend_name() -> str:
    """The fastest instruction set that this processor has, unless BITFINCH_ISA names another."""
    name = os.environ.get("BITFINCH_ISA", "").lower() or next(iter(BACKENDS))
    if name not in BACKENDS:
        raise BitfinchError(f"BITFINCH_ISA is {name!r}, but this processor can run only: {', '.join(BACKENDS)}")
    return name


def backend() -> Any:
    return BACKENDS[backend_name()]


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return whole_number("threads", threads, 1, MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def pointer(ctype: str, array: Array, *shape: int) -> Any:
    """A C pointer to an array that has exactly this type and shape. The pointer keeps the array alive."""
    if array.dtype != _DTYPES[ctype] or array.shape != shape or not (array.flags.c_contiguous and array.flags.aligned):
        raise ValueError(f"the kernel needs contiguous {ctype} {shape}, not {array.dtype} {array.shape}")
    return ffi.from_buffer(f"{ctype}[]", array)


class BadValueError(ValueError):
    """A row holds an infinity, or NaN in a column that may not be missing."""


def check(status: int) -> None:
    if status:
        raise BadValueError if status == lib.BF_BAD_VALUE else MemoryError
