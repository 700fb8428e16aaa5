"""All of a model's preprocessing: from a row in the user's own units to bits."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError, CellError
from bitfinch.inputs import cells
from bitfinch.inputs.plain import lone_row_packer, plain_numbers
from bitfinch.inputs.rows import Table, as_rows, describe_column, require_columns
from bitfinch.inputs.source import Source
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.encoding import BitTests
from bitfinch.kernels.native import BadValueError

MOST_LONE_COLUMNS = 128
MAX_COLUMNS = 1 << 18
MAX_BITS = 1 << 20
_CHUNK_VALUES = 1 << 19  # rows that need converting go in pieces of this size, which stay in cache


@dataclass(frozen=True, eq=False)
class Encoder:
    """The bits are, in order: for each of `levels`, whether each column reaches it; for each column, whether it
    reaches each of its own `cuts` (a text column: whether it is that word); whether each of `missing` is; whether
    a value lies in each of `spans`; and
    the buckets of each free text. With a `source`, the columns are the features that it makes of raw input."""

    shape: tuple[int, ...]  # of one row
    levels: Array
    cut_counts: Array  # by column; empty if no column has cuts
    cuts: Array
    missing: Array  # column numbers
    names: tuple[str, ...] | None = None
    vocabularies: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    origins: Mapping[int, float] = field(default_factory=dict)  # subtracted first, where float32 is too coarse
    texts: Mapping[int, int] = field(default_factory=dict)  # the columns of free text, and how many buckets each has
    source: Source | None = None
    spans: Array = field(default_factory=lambda: np.empty((0, 3), np.float32))  # column, lowest and highest value

    def __post_init__(self) -> None:
        columns = self.columns
        if not (self.shape and min(self.shape) > 0 and columns <= MAX_COLUMNS and 0 < self.width <= MAX_BITS):
            raise BitfinchError(f"a row may have 1 to {MAX_COLUMNS:,} values and become 1 to {MAX_BITS:,} bits")
        if not (
            len(self.cut_counts) in (0, columns)
            and self.cut_counts.sum(dtype=np.int64) == len(self.cuts)
            and np.isfinite([*self.origins.values()]).all()
            and np.isfinite(np.append(self.levels, self.cuts)).all()
            and all(0 <= column < columns for column in [*self.missing.tolist(), *self.vocabularies, *self.origins])
            and self.spans.shape[1:] == (3,)
            and np.isfinite(self.spans).all()
            and ((self.spans[:, 0] >= 0) & (self.spans[:, 0] < columns)).all()
            and all(0 <= column < columns and buckets > 0 for column, buckets in self.texts.items())
            and not (
                self.source and (self.source.columns != columns or self.vocabularies or self.origins or self.texts)
            )
            and (self.names is None or len(self.names) == columns)
        ):
            raise BitfinchError("the encoder's parts do not fit together")

    @staticmethod
    def of_levels(shape: tuple[int, ...], levels: Array, source: Source | None = None) -> "Encoder":
        none = np.empty(0, np.float32)
        return Encoder(shape, levels, none.astype(np.uint16), none, none.astype(np.uint32), source=source)

    @cached_property
    def columns(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def inputs(self) -> int:
        """The values in a row as the kernel reads it: the columns, and then the texts' buckets."""
        return self.columns + sum(self.texts.values())

    @property
    def width(self) -> int:
        own = len(self.cuts) + len(self.missing) + len(self.spans)
        return len(self.levels) * self.columns + own + self.inputs - self.columns

    @cached_property
    def bit_columns(self) -> Array:
        """Which of the `inputs` each bit tests."""
        every = np.arange(self.columns)
        own = np.repeat(every[: len(self.cut_counts)], self.cut_counts.astype(np.intp))
        return np.concatenate(
            [
                np.tile(every, len(self.levels)),
                own,
                np.append(self.missing, self.spans[:, 0]).astype(np.intp),
                np.arange(self.columns, self.inputs),
            ]
        )

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and highest value that sets each bit. A missing value counts as minus infinity."""
        low = np.concatenate(
            [
                np.repeat(self.levels, self.columns),
                self.cuts,
                np.full(len(self.missing), -np.inf),
                self.spans[:, 1],
                np.ones(self.inputs - self.columns),
            ]
        )
        is_text = np.zeros(self.inputs, bool)
        is_text[list(self.vocabularies)] = True
        high, end = (
            np.where(is_text[self.bit_columns] | np.isinf(low), low, np.inf),
            self.width - self.inputs + self.columns,
        )
        high[end - len(self.spans) : end] = self.spans[:, 2]
        return low, high

    @cached_property
    def used(self) -> Array:
        """Which columns have bits. The others, such as constants and identifiers, may hold anything."""
        used = np.bincount(self.bit_columns, minlength=self.columns)[: self.columns] > 0
        used[list(self.texts)] = True
        return used

    @cached_property
    def measured(self) -> Array:
        """Which columns hold measurements, and not words, flags, grades, dates or pixels."""
        if not len(self.cut_counts):  # levels are uneven if some lie beyond the range, which pixels do not get
            steps = np.diff(self.levels)
            return np.full(self.columns, not len(self.levels) or steps.max(initial=0) > 1.1 * steps.min(initial=np.inf))
        measured = np.zeros(self.columns, bool)
        for column, cuts in enumerate(np.split(self.cuts, np.cumsum(self.cut_counts, dtype=np.intp)[:-1])):
            if len(cuts) and column not in self.vocabularies:
                ends = cuts[[0, -1]].astype(float) + self.origins.get(column, 0.0)
                repeated = len(cuts) > 1 and (np.unique(cuts, return_counts=True)[1] > 1).all()
                measured[column] = not repeated and not holds_dates(*ends) and (ends[0] < ends[1] or ends[0] % 0.5 > 0)
        return measured

    @cached_property
    def may_be_missing(self) -> Array:
        allowed = np.append(~self.used, np.zeros(self.inputs - self.columns, bool))
        allowed[self.missing] = True
        return allowed

    @cached_property
    def tests(self) -> BitTests:
        return BitTests(self.bit_columns, *self.bounds, self.may_be_missing)

    @cached_property
    def plain_shapes(self) -> tuple[tuple[int, ...], ...]:
        return () if self.vocabularies or self.origins or self.texts or self.source else (self.shape, (self.columns,))

    @cached_property
    def plain_types(self) -> tuple[np.dtype[Any], ...]:
        return np.dtype(np.uint8), np.dtype(np.float32), np.dtype(np.float64)

    def takes_as_is(self, x: Any) -> bool:
        """Whether the kernel can read these rows where they lie."""
        return (
            type(x) is np.ndarray
            and x.dtype in self.plain_types
            and x.shape[1:] in self.plain_shapes
            and x.flags.c_contiguous
        )

    def simplified(self, x: Any) -> Any:
        """The same rows as an array, if there is a short way to one."""
        if isinstance(x, np.ndarray) or not self.plain_shapes:
            return x
        array = plain_numbers(x, self.columns, self._names_if_all_used)
        return x if array is None else array

    @cached_property
    def lone_row(self) -> Callable[[list[Any]], bytes | None]:
        """Packs a list of one short row. Long ones mostly hold bytes, which `simplified` packs faster."""
        is_plain = self.plain_shapes and self.columns <= MOST_LONE_COLUMNS
        return lone_row_packer(self.columns, self._names_if_all_used) if is_plain else lambda _: None

    @cached_property
    def _names_if_all_used(self) -> tuple[str, ...] | None:
        """An unused column may hold text, which would spoil the short way."""
        return self.names if self.used.all() else None

    def rows(self, x: Any, y: Any = None, are_values: bool = False) -> tuple[Any, Any]:
        """The examples in a form that `take` can pick from, and their answers. A series becomes its windows."""
        if self.source is None:
            return as_rows(x), y
        rows, (labels,) = self.source.rows(x, y, are_values=are_values)
        return rows, labels

    def values(self, x: Any) -> Array:
        """The rows as the kernel reads them, (rows, inputs)."""
        return self.apply(lambda chunk: chunk.reshape(len(chunk), self.inputs), x)

    def buckets(self, values: Array) -> Array:
        """The texts' part of such rows."""
        return values.reshape(len(values), self.inputs)[:, self.columns :]

    def encode(self, x: Any, threads: int = 1) -> Array:
        """Packed bits, uint64 (rows, words)."""
        return self.apply(lambda chunk: self.tests.encode(chunk, threads), x)

    def apply(self, kernel: Callable[[Array], Array], x: Any) -> Array:
        """Run a kernel on the rows, converted as it needs them, and join its results."""
        results: list[Array] = []
        x = self.simplified(x)
        is_narrow = self.takes_as_is(x) and x.itemsize < 8  # what works on the rows in numpy must meet the same values
        for chunk in [x] if is_narrow else self.source.features(x) if self.source else self._converted(as_rows(x)):
            try:
                results.append(kernel(chunk))
            except BadValueError:
                raise self._bad_value(chunk, sum(map(len, results))) from None
        if not results:
            return kernel(np.empty((0, self.inputs), np.float32))
        return results[0] if len(results) == 1 else np.concatenate(results)

    def _converted(self, rows: Array | Table) -> Iterator[Array]:
        count, step = rows.shape[0], max(1, _CHUNK_VALUES // self.inputs)
        if count == 0:
            return
        if isinstance(rows, Table) or not self.plain_shapes:
            given = dict(self._used_columns(rows))
            numbers = {
                index: self._as_numbers(index, values) for index, values in given.items() if index not in self.texts
            }
            for part in (slice(start, start + step) for start in range(0, count, step)):
                by_column = np.zeros((self.columns, len(range(count)[part])), np.float32)
                with np.errstate(over="ignore"):  # the kernel reports what becomes infinite
                    for index, values in numbers.items():
                        by_column[index] = values[part]
                yield self._with_texts(by_column.T, [given[index][part] for index in self.texts])
        else:
            self._check_shape(rows.shape)
            for start in range(0, count, step):
                yield narrow(rows[start : start + step])

    def _with_texts(self, numbers: Array, texts: list[Array]) -> Array:
        if not texts:
            return np.ascontiguousarray(numbers)
        from bitfinch.inputs.text import set_flags

        chunk, start = np.zeros((len(numbers), self.inputs), np.float32), self.columns
        chunk[:, :start] = numbers
        for values, buckets in zip(texts, self.texts.values(), strict=True):
            set_flags(values, chunk, start, buckets)
            start += buckets
        return chunk

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        row = [size for size in shape[1:] if size != 1]
        # A flat row fits any shape of its size, but (3, 32, 32) is not (32, 32, 3).
        own = [size for size in self.shape if size != 1]
        if math.prod(row) == self.columns and (len(row) < 2 or len(own) < 2 or row == own):
            return
        hint = "; for one example, pass [row]" if math.prod(shape) == self.columns else ""
        wanted, given = (" x ".join(map(str, sizes)) or "1" for sizes in (self.shape, shape[1:]))
        raise BitfinchError(f"the model takes {wanted} values a row, but these rows have {given}{hint}")

    def _used_columns(self, rows: Array | Table) -> list[tuple[int, Array]]:
        used = self.used.nonzero()[0].tolist()
        if not (isinstance(rows, Table) and rows.names and self.names):
            self._check_shape(rows.shape)
            columns = rows.columns if isinstance(rows, Table) else rows.reshape(len(rows), -1).T
            return [(index, columns[index]) for index in used]
        places = require_columns([self.names[index] for index in used], rows.names)
        return [(index, rows.columns[place]) for index, place in zip(used, places, strict=True)]

    @cached_property
    def _codes(self) -> dict[int, dict[str | None, float]]:
        return {
            column: {None: math.nan} | {text: code for code, text in enumerate(vocabulary)}
            for column, vocabulary in self.vocabularies.items()
        }

    def _as_numbers(self, index: int, values: Array) -> Array:
        if index in self.vocabularies:  # an unknown word sets no bit
            return cells.map_cells(lambda cell: self._codes[index].get(cells.word(cell), -1), values, np.float32)
        values = cells.numbers(values, describe_column(self.names, index))
        return values.astype(np.float64) - self.origins[index] if index in self.origins else values

    def _bad_value(self, chunk: Array, first_row: int) -> CellError:
        values = chunk.reshape(len(chunk), -1)
        row, column = np.argwhere(np.isinf(values) | np.isnan(values) & ~self.may_be_missing)[0].tolist()
        missing = "the value is missing, and the model never saw this column empty in training"
        problem = missing if np.isnan(values[row, column]) else TOO_LARGE
        return CellError(first_row + row, describe_column(self.names, column), problem)


TOO_LARGE = "the value is infinite, or beyond 3e38"


def holds_dates(low: float, high: float) -> bool:
    """Whether a column's range is that of seconds since 1970."""
    return 6e8 < low <= high < 4e9


def narrow(values: Array) -> Array:
    """Contiguous values of a type that the kernel reads."""
    if values.itemsize <= 4:
        return np.ascontiguousarray(values, np.uint8 if values.dtype.char in "B?" else np.float32)
    with np.errstate(over="ignore"):  # the kernel reports what becomes infinite
        return np.ascontiguousarray(values, np.float32)
