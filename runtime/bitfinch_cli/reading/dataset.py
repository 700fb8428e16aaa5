"""Rows and labels that have been read, and where in their file each row stands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from bitfinch import BitfinchError
from bitfinch.errors import CellError
from bitfinch.inputs.labels import Target
from bitfinch.inputs.rows import Table, take
from bitfinch.kernels.arrays import Array

LINE, ROW, FILE = "line", "row", "file"


class Data(NamedTuple):
    path: str
    x: Any  # an array, a table, the windows of a series, or thumbnails
    y: Array | None
    places: Array  # each row's line in a table, its index in an array, or its picture's file
    unit: str  # which of these
    target: Target | None = None
    shown: Table | None = None  # what tells the user which row an answer is for, as the file spells it
    groups: Array | None = None
    group_column: int | None = None  # in `x`
    file_columns: list[int] | None = None  # where those of `x` stand in the table

    def take(self, rows: Any) -> "Data":
        fields = {name: getattr(self, name) for name in _BY_ROW}
        return self._replace(**{name: take(value, rows) for name, value in fields.items() if value is not None})

    @staticmethod
    def joined(parts: Sequence["Data"]) -> "Data":
        """For tables and arrays."""
        return parts[0]._replace(**{name: _joined([getattr(part, name) for part in parts]) for name in _BY_ROW})

    @contextmanager
    def located(self) -> Iterator[None]:
        """Tells where in the file a value at fault stands."""
        try:
            yield
        except CellError as error:
            place = self.places[error.row] if self.unit == FILE else f"{self.path} {self.unit} {self.places[error.row]}"
            raise BitfinchError(f"{place}, {error.column}: {error.problem}") from None


_BY_ROW = ("x", "y", "places", "shown", "groups")


def _joined(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], Table):
        columns = zip(*(piece.columns for piece in pieces), strict=True)
        return Table([np.concatenate(column) for column in columns], pieces[0].names)
    return None if pieces[0] is None else np.concatenate(pieces)
