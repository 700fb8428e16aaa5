"""The forms in which callers give rows: an array, nested lists, a mapping of named columns, or a data frame."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.cells import word
from bitfinch.kernels.arrays import Array

ID_NAME = r"(?i:(^|[\W_])(id|uuid|ref|reference)$|^index$)|[a-z]I[dD]$"


class Table(NamedTuple):
    """Columns of equal length, each of its own type."""

    columns: Sequence[Array]
    names: Sequence[str] | None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]) if len(self.columns) else 0, len(self.columns)

    def take(self, rows: Array) -> "Table":
        return Table([column[rows] for column in self.columns], self.names)


def take(x: Any, rows: Array) -> Any:
    """Some rows of an array, a table, or what a source has made of raw input."""
    return x[rows] if isinstance(x, np.ndarray) else x.take(rows)


def as_rows(x: Any) -> Array | Table:
    """A numeric array (rows, ...) where that is what the rows are, else a table."""
    if isinstance(x, Table):
        return x
    if isinstance(x, Mapping) or (hasattr(x, "columns") and hasattr(x, "items")):
        return _named_table(list(x.items()))
    if isinstance(x, list | tuple) and x and all(isinstance(row, Mapping) for row in x):
        names = dict.fromkeys(name for row in x for name in row)
        return _named_table([(name, [row.get(name) for row in x]) for name in names])
    array = as_array(x, "the rows")
    if array.dtype.names:
        return _named_table([(name, array[name]) for name in array.dtype.names])
    if array.ndim == 0:
        hint = ". Read a file first, as with pandas.read_csv, or give it to the `bitfinch` command"
        hint = hint if isinstance(x, str | os.PathLike) else ""
        raise BitfinchError(f"the rows must be an array, a list of rows or a table, not {type(x).__name__}{hint}")
    if array.dtype.kind in "biuf" or array.size == 0:
        return array
    return Table(list(array.reshape(len(array), -1).T), None)


def as_array(values: Any, what: str) -> Array:
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):  # masked cells are missing, whatever they hide
        values = values.tolist()
    if isinstance(values, Iterator):
        raise BitfinchError(f"{what} can be gone through only once; make a list of them")
    if hasattr(values, "toarray"):  # a sparse matrix
        values = values.toarray()
    try:
        # Moments with a time zone would become one object each.
        array = np.asarray(values, "M8[us]" if getattr(getattr(values, "dtype", None), "tz", None) else None)
    except ValueError:
        raise BitfinchError(f"{what} differ in length") from None
    if array.dtype.kind == "O" and not all(map(_is_cell, set(map(type, array.flat)))):
        raise BitfinchError(f"{what} must hold one number or text in each place, and not differ in length")
    if array.dtype.kind == "c":
        raise BitfinchError(f"{what} are complex numbers; give their real and imaginary parts as columns")
    return array


def _is_cell(kind: type) -> bool:
    return issubclass(kind, str | bytes) or not hasattr(kind, "__len__")


def _named_table(items: list[tuple[Any, Any]]) -> Table:
    columns = [as_array(values, f'the values of column "{name}"') for name, values in items]
    for (name, _), column in zip(items, columns, strict=True):
        if column.ndim != 1 or len(column) != len(columns[0]):
            raise BitfinchError(f'column "{name}" must have one value for each row, as the others do')
    named = all(isinstance(name, str) for name, _ in items)  # a frame made from an array only numbers its columns
    return Table(columns, [name for name, _ in items] if named else None)


def name_key(name: str) -> str:
    """Column names match whatever their case, spacing and underscores."""
    spaced = name.replace("_", " ")
    return (word(spaced) or spaced.casefold()).replace(" ", "")


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name stands: spelled exactly so, or else alike."""
    exact: dict[str, list[int]] = {}
    alike: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        exact.setdefault(name, []).append(index)
    if not exact.keys() >= set(wanted):
        for index, name in enumerate(names):
            alike.setdefault(name_key(name), []).append(index)
    found: list[int | None] = []
    for name in wanted:
        places = exact.get(name) or alike.get(name_key(name), [])
        if len(places) > 1:
            raise BitfinchError(f'{len(places)} columns are named "{name}"; rename all but one')
        found.append(places[0] if places else None)
    return found


def require_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    places = find_columns(wanted, names)
    if absent := [f'"{name}"' for name, place in zip(wanted, places, strict=True) if place is None]:
        more = f" and {len(absent) - 5} more" if len(absent) > 5 else ""
        raise BitfinchError(f"the model needs columns that the data lacks: {', '.join(absent[:5])}{more}")
    return [place for place in places if place is not None]


def describe_column(names: Sequence[str] | None, index: int) -> str:
    return f'column "{names[index]}"' if names else f"column {index + 1}"
