"""The numbers that a regression is to predict."""

from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError, CellError
from bitfinch.inputs import cells
from bitfinch.inputs.rows import as_array
from bitfinch.kernels.arrays import Array

TARGET = "the target"
LARGEST = 1e30


def target_values(y: Any, rows: int) -> Array:
    """float64 (rows,)."""
    values = as_array(y, "the targets")
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (rows,):
        raise BitfinchError(f"regression needs one number for each of the {rows:,} rows, not the shape {values.shape}")
    if rows == 0:
        raise BitfinchError("the data set is empty")
    values = cells.numbers(values, TARGET).astype(np.float64)
    for row in np.flatnonzero(~(np.abs(values) < LARGEST))[:1]:
        raise CellError(int(row), TARGET, "it is missing" if np.isnan(values[row]) else f"it is beyond {LARGEST:g}")
    return values


def explained_share(wanted: Array, given: Array) -> float:
    return r_squared(float(np.square(wanted - given).mean()), float(wanted.var()))


def r_squared(squared_error: float, variance: float) -> float:
    """1 for perfect answers, and 0 for always answering the mean."""
    return 1 - squared_error / variance if variance else float(squared_error == 0)
