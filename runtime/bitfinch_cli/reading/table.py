"""A text table as columns, a part at a time or whole."""

import itertools
import os
import stat
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TextIO

import numpy as np

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch_cli.reading import limits
from bitfinch_cli.reading.layout import find_layout
from bitfinch_cli.reading.splitting import Rows, Words, split_rows
from bitfinch_cli.reading.text import read_line
from bitfinch_cli.reading.values import Interpreter, Values, Wanted

BLOCK_CHARACTERS = 1 << 18  # its arrays stay in cache
PART_ROWS, PART_TEXT_BYTES = 1 << 16, 1 << 23
LEAST_LINES, LAYOUT_LINES, LAYOUT_CHARACTERS, MOST_LAYOUT_CHARACTERS = 8, 60, 1 << 16, 1 << 22


class Columns(NamedTuple):
    values: dict[int, Array]  # numbers, or else objects that are numbers or words
    verbatim: dict[int, Words]
    lines: Array  # where each row stands in the file


class TextTable:
    def __init__(self, file: TextIO, arguments: Namespace, known: Collection[str], all_text: bool) -> None:
        """`known` are a model's columns, and `all_text` says that it has no numeric ones."""
        self._file, self._arguments, opening = file, arguments, _opening(file)
        if not any(line.strip() for line in opening):
            raise BitfinchError("the file is empty")
        if "\0" in opening[0] or opening[0].startswith("PK\3\4"):
            raise BitfinchError("this is not a text table; save it as CSV")
        self.layout = find_layout(opening, arguments.header, known, all_text)
        self._unread = opening[self.layout.skipped_lines :]

    def whole(self, wanted: Wanted) -> Columns:
        parts = list(self._parts(wanted, self._limited(self._blocks())))
        values = {column: _joined([part.values.pop(column) for part in parts]) for column in list(parts[0].values)}
        verbatim = {column: Words.joined([part.verbatim[column] for part in parts]) for column in parts[0].verbatim}
        return Columns(values, verbatim, _joined([part.lines for part in parts]))

    def parts(self, wanted: Wanted) -> Iterator[Columns]:
        return self._parts(wanted, self._blocks())

    def _blocks(self) -> Iterator[Rows]:
        file, before, unread = self._file, self.layout.skipped_lines, "".join(self._unread)
        more = iter(lambda: read_line(file), "")
        while text := unread + file.read(BLOCK_CHARACTERS) + read_line(file):
            rows = split_rows(text if text.endswith("\n") else text + "\n", more, self.layout, before)
            before, unread = rows.last_line, ""
            yield rows

    def _limited(self, blocks: Iterator[Rows]) -> Iterator[Rows]:
        count, size, descriptor = 0, 0, self._file.fileno()
        is_file = stat.S_ISREG((status := os.fstat(descriptor)).st_mode)
        limits.check_size(0, status.st_size)
        for rows in blocks:
            count, size = count + len(rows.lines), size + rows.characters
            limits.check_size(count, size, os.lseek(descriptor, 0, os.SEEK_CUR) if is_file else 0)
            yield rows

    def _parts(self, wanted: Wanted, blocks: Iterator[Rows]) -> Iterator[Columns]:
        interpreter = Interpreter(self.layout, wanted, self._arguments.decimal, self._arguments.dates)
        held: list[Values] = []
        count = size = 0
        for rows, values in _settled((rows for rows in blocks if len(rows.lines)), interpreter):
            if count >= PART_ROWS or count * len(interpreter.columns) >= limits.PART_VALUES or size >= PART_TEXT_BYTES:
                part, held, count, size = _as_columns(held, interpreter.columns), [], 0, 0
                yield part
            held.append(values)
            count, size = count + len(rows.lines), size + rows.characters
        if not held:
            raise BitfinchError("the data set is empty: there are no rows below the header")
        yield _as_columns(held, interpreter.columns)


def _opening(file: TextIO) -> list[str]:
    lines: list[str] = []
    count = size = 0
    while count < LAYOUT_LINES and size < (MOST_LAYOUT_CHARACTERS if count < LEAST_LINES else LAYOUT_CHARACTERS):
        if not (line := read_line(file)):
            break
        lines.append(line)
        count, size = count + bool(line.strip()), size + max(len(line), 64)
    return lines


def _settled(blocks: Iterator[Rows], interpreter: Interpreter) -> Iterator[tuple[Rows, Values]]:
    """Rows that can be read in two ways wait, with all that follow, for a cell that says which."""
    for rows in blocks:
        values = interpreter.read(rows)
        if not interpreter.is_in_doubt:
            yield rows, values
            continue
        from bitfinch_cli.reading.spool import Spool

        with Spool[Rows]() as waiting:
            for later in itertools.chain([rows], blocks):
                waiting.append(later)
                interpreter.read(later)
                if not interpreter.is_in_doubt:
                    break
            interpreter.close()
            yield from ((later, interpreter.read(later)) for later in waiting.replay())


def _joined(pieces: Sequence[Array]) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _as_columns(blocks: list[Values], columns: Array) -> Columns:
    values = dict(zip(columns.tolist(), _shrunk(_joined([block.numbers for block in blocks])), strict=True))
    for column in {column for block in blocks for column in block.worded}:
        place = np.searchsorted(columns, column)
        values[column] = _joined([block.worded.get(column, block.numbers[:, place]) for block in blocks])
    verbatim = {column: Words.joined([block.verbatim[column] for block in blocks]) for column in blocks[0].verbatim}
    return Columns(values, verbatim, _joined([block.lines for block in blocks]))


def _shrunk(numbers: Array) -> list[Array]:
    """The columns. Most of a large table's fit a smaller type exactly."""
    columns: dict[int, Array] = {}
    left = np.arange(numbers.shape[1])
    for kind in (np.uint8, np.float32, np.float64):
        with np.errstate(all="ignore"):
            opening = numbers[:32, left]
            tried = left if kind is np.float64 else left[(opening.astype(kind) == opening).all(axis=0)]
            exact = np.ascontiguousarray(numbers.T) if len(tried) == numbers.shape[1] else numbers.T[tried]
            small = exact.astype(kind, copy=False)
        if kind is not np.float64 and not (fits := (small == exact).all(axis=1)).all():
            tried, small = tried[fits], small[fits]
        columns |= zip(tried.tolist(), small, strict=True)
        left = np.setdiff1d(left, tried, assume_unique=True)
    return [columns[place] for place in range(len(columns))]
