"""What the cells of a table's rows mean: numbers in any spelling, dates, gaps or words."""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bitfinch.inputs.cells import is_number, number, word
from bitfinch.inputs.rows import describe_column
from bitfinch.kernels.arrays import Array
from bitfinch_cli.reading.conventions import Convention, DateOrder, DecimalMark, Finder
from bitfinch_cli.reading.dates import read_dates
from bitfinch_cli.reading.digits import COMMA, POINT, Numbers, read_numbers
from bitfinch_cli.reading.layout import Layout
from bitfinch_cli.reading.spelling import amount, is_value
from bitfinch_cli.reading.splitting import Cells, Rows, Words

SAMPLED_CELLS, LONGEST_GAP = 32, len("#n/a")


class Wanted(NamedTuple):
    """The columns to read. One may be wanted both as values and verbatim."""

    numbers: Collection[int]  # that are known to hold them
    unknown: Collection[int]  # numbers if they mostly spell such, and else words
    verbatim: Collection[int]


class Values(NamedTuple):
    numbers: Array  # float64 (rows, the columns that are wanted as values)
    worded: dict[int, Array]  # by column; these take the place of their numbers
    verbatim: dict[int, Words]
    lines: Array


class Interpreter:
    """Takes a table's rows in order. While `is_in_doubt`, what it returns is provisional."""

    def __init__(self, layout: Layout, wanted: Wanted, decimal: str | None, dates: str | None) -> None:
        self.columns = np.array(sorted({*wanted.numbers, *wanted.unknown}), np.intp)
        self._header, self._verbatim, self._numeric = layout.header, wanted.verbatim, set(wanted.numbers)
        self._worded: set[int] = set()  # so far
        self._decimal = DecimalMark(decimal, layout.separator)
        self._orders: dict[int, DateOrder] = defaultdict(lambda: DateOrder(dates))

    @property
    def _conventions(self) -> list[Convention]:
        return [self._decimal, *self._orders.values()]

    @property
    def is_in_doubt(self) -> bool:
        return any(convention.is_open for convention in self._conventions)

    def close(self) -> None:
        for convention in self._conventions:
            convention.close()

    def read(self, rows: Rows) -> Values:
        self._worded = {column for column in self._worded if not self._holds_values(rows.cells, column)}
        is_read = ~np.isin(self.columns, list(self._worded)) if self._worded else slice(None)
        columns = self.columns[is_read]
        # From here on, each column lies together in memory.
        cells = rows.cells._replace(starts=rows.cells.starts.T[columns].T, ends=rows.cells.ends.T[columns].T)
        numbers = read_numbers(cells)
        if self._decimal.given == ".":
            wrong = (numbers.marks == COMMA) & ~numbers.is_doubtful
            numbers.is_odd[wrong], numbers.marks[wrong] = True, 0
        for place in self._odd_places(cells, numbers):
            column, own = int(columns[place]), Numbers(*(part[:, place] for part in numbers))
            if column in self._numeric or self._holds_values(rows.cells, column):
                self._read_odd(rows, column, own)
            else:
                self._worded.add(column)
                own.marks[:], own.is_doubtful[:], own.is_odd[:] = 0, False, False
        self._decimal.settle(numbers, self._finder(rows, np.arange(len(rows.lines)), columns))
        worded = {column: rows.cells.at(np.s_[:, column]).words().column() for column in self._worded}
        for place in np.flatnonzero(numbers.is_odd.any(axis=0)).tolist() if numbers.is_odd.any() else ():
            worded[int(columns[place])] = mixed = numbers.values[:, place].astype(object)
            mixed[numbers.is_odd[:, place]] = cells.at(np.s_[numbers.is_odd[:, place], place]).words().column()
        values = numbers.values
        if len(columns) < len(self.columns):
            values = np.zeros((len(rows.lines), len(self.columns)), order="F")
            values[:, is_read] = numbers.values
        verbatim = {column: rows.cells.at(np.s_[:, column]).words() for column in self._verbatim}
        return Values(values, worded, verbatim, rows.lines)

    def _holds_values(self, cells: Cells, column: int) -> bool:
        """Once a column has mostly spelled values, it stays so."""
        sample = set(cells.at(np.s_[:: 1 + len(cells.starts) // SAMPLED_CELLS, column]).strings())
        if 2 * sum(map(is_value, sample)) > len(sample) and any(re.search(r"\d", cell) for cell in sample):
            self._numeric.add(column)
        return column in self._numeric

    def _odd_places(self, cells: Cells, numbers: Numbers) -> list[int]:
        """Of the columns that hold more than plain numbers and gaps. Gaps such as NA stop being odd."""
        if not numbers.is_odd.any():
            return []
        is_short = numbers.is_odd & (cells.ends - cells.starts <= LONGEST_GAP)
        places, rows = np.divmod(np.flatnonzero(is_short.T), len(is_short))
        texts = cells.at((rows, places)).strings()
        gaps = {text for text in set(texts) if word(text) is None}
        numbers.is_odd[rows, places] = ~np.fromiter(map(gaps.__contains__, texts), bool, len(texts))
        return list(np.flatnonzero(numbers.is_odd.any(axis=0)))

    def _read_odd(self, rows: Rows, column: int, numbers: Numbers) -> None:
        """Dates, and amounts with signs or thousands marks. Words stay odd."""
        odd = np.flatnonzero(numbers.is_odd)
        dates = read_dates(rows.cells.at(np.s_[odd, column]))
        seconds = self._orders[column].seconds(dates, self._finder(rows, odd, np.array([column])))
        numbers.values[odd], numbers.is_odd[odd] = seconds, np.isnan(seconds)
        if len(odd := odd[np.isnan(seconds)]):
            texts = rows.cells.at(np.s_[odd, column]).strings()
            readings = {text: self._read_amount(text) for text in set(texts)}
            for part, found in zip(numbers, zip(*map(readings.__getitem__, texts), strict=True), strict=True):
                part[odd] = found

    def _read_amount(self, text: str) -> tuple[float, bool, int, bool]:
        """One cell's part of `Numbers`."""
        pointed = amount(text, ".")
        # Without a comma, 192.168.100.200 is a number only in a file that is known to have decimal commas.
        is_possible = self._decimal.given != "." and ("," in text or self._decimal.choice == ",")
        commaed = amount(text, ",") if is_possible or pointed is not None else None
        if pointed is None and commaed is None:
            is_read = is_number(text) and (word(text) is None or bool(re.search(r"\d", text)))  # "true" is a word
            return number(text) if is_read else math.nan, not is_read, 0, False
        if pointed is None or commaed is None:
            return pointed or commaed or 0.0, False, COMMA if pointed is None else POINT, False
        mark = 0 if pointed == commaed else POINT if abs(pointed) < abs(commaed) else COMMA
        return min(pointed, commaed, key=abs), False, mark, bool(mark)

    def _finder(self, rows: Rows, among: Array, columns: Array) -> Finder:
        def find(mask: Array) -> str:
            row, place = divmod(int(mask.argmax()), len(columns))
            (text,) = rows.cells.at(np.s_[among[row : row + 1], columns[place]]).strings()
            return f'line {rows.lines[among[row]]}, {describe_column(self._header, columns[place])}: "{text}"'

        return find
