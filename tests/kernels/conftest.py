import ctypes
import mmap

import numpy as np
import pytest

from bitfinch.kernels import arrays, native

_libc = ctypes.CDLL(None)


def _fenced(size, at_end):
    """Zeroed bytes that touch a page which faults."""
    page = mmap.PAGESIZE
    inner = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for offset in (0, page + inner):
        assert _libc.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(page), 0) == 0
    start = page + (inner - size if at_end else 0)
    return memory[start : start + size]


@pytest.fixture(params=native.BACKENDS)
def backend(request, monkeypatch):
    monkeypatch.setenv("BITFINCH_ISA", request.param)
    return request.param


@pytest.fixture(params=["page after", "page before"])
def fenced(request, monkeypatch):
    """Puts every buffer that the library allocates against a guard page. Returns a function that copies to one."""
    monkeypatch.setattr(arrays, "allocate", lambda size: _fenced(size, request.param == "page after"))

    def copy(array):
        result = arrays.zeros(array.dtype.type, *array.shape)
        result[...] = array
        return result

    return copy
