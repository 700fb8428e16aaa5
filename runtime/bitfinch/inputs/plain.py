"""Short ways to an array from rows that hold nothing but numbers. All else, and every error, is left to `as_rows`."""

import struct
from collections.abc import Callable, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any

import numpy as np

from bitfinch.kernels.arrays import Array


def plain_numbers(x: Any, columns: int, names: Sequence[str] | None) -> Array | None:
    """(rows, columns) from a list of flat lists or of dictionaries, or from a frame with just these columns."""
    if type(x) is list and x:
        kinds = set(map(type, x))
        if kinds == {dict} and names and columns > 1:
            try:
                return _packed(list(map(itemgetter(*names), x)), columns)
            except KeyError:
                return None
        return _packed(x, columns) if kinds <= {list, tuple} and x[0] else None
    if names and hasattr(x, "columns") and hasattr(x, "iloc") and tuple(x.columns.tolist()) == tuple(names):
        values: Array = x.to_numpy()
        return values if values.dtype.kind in "biuf" else None
    return None


def _packed(rows: Sequence[Sequence[Any]], columns: int) -> Array | None:
    """Several times as fast as numpy, which looks at every value twice. Small whole numbers stay bytes."""
    for form in {int: "Bd", float: "d"}.get(type(rows[0][0]), ""):
        try:
            content = b"".join(starmap(struct.Struct(f"{columns}{form}").pack, rows))
        except (struct.error, OverflowError, TypeError):
            continue
        return np.frombuffer(content, form).reshape(len(rows), columns)
    return None


def lone_row_packer(columns: int, names: Sequence[str] | None) -> Callable[[list[Any]], bytes | None]:
    """For a list of one row, as a device sends them: its numbers as doubles, with no array made."""
    pack, pick = struct.Struct(f"{columns}d").pack, itemgetter(*names) if names and columns > 1 else None

    def packed(x: list[Any]) -> bytes | None:
        try:
            if (kind := type(row := x[0])) is list or kind is tuple:
                return pack(*row)
            return pack(*pick(row)) if kind is dict and pick else None
        except (struct.error, KeyError, OverflowError, TypeError):
            return None

    return packed
