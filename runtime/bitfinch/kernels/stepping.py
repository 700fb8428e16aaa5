"""One step of a layer's logits, from credit that was found outside the kernel's own population."""

from typing import Any

import numpy as np

from bitfinch.kernels.arrays import BLOCK, Array, blocks, zeros
from bitfinch.kernels.native import ffi, pointer
from bitfinch.kernels.search import MAX_ROWS, Adam, WeightSearch


def step_logits(layer: WeightSearch, adam: Adam, credit: Array, inputs: Array) -> None:
    """`credit` is (neurons, rows). The inputs are packed bits, uint64 (rows, words), or numbers, (inputs, rows)."""
    rows = credit.shape[1]
    if not 0 < rows <= MAX_ROWS:
        raise ValueError(f"a step takes 1 to {MAX_ROWS} rows")
    bits, activity = ffi.NULL, ffi.NULL
    if inputs.dtype == np.uint64:
        bits = pointer("uint64_t", inputs, rows, blocks(layer.inputs))
    else:
        activity = _blocked(inputs, layer.inputs, rows)
    layer.update(adam, _blocked(credit, layer.neurons, rows), bits, activity, rows)


def _blocked(values: Array, count: int, rows: int) -> Any:
    if values.shape != (count, rows):
        raise ValueError(f"the layer needs {count} values for each of {rows} rows")
    result = zeros(np.float32, blocks(count), rows, BLOCK)
    for block, first in zip(result, range(0, count, BLOCK), strict=True):
        block[:, : count - first] = values[first : first + BLOCK].T
    return pointer("float", result, *result.shape)
