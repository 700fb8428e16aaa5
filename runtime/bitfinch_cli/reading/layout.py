"""Finding a table's separator, first row and header from its opening lines."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from bitfinch import BitfinchError
from bitfinch.inputs.cells import is_number, is_plain_number, number, word
from bitfinch.inputs.encoder import MAX_COLUMNS
from bitfinch.inputs.rows import name_key
from bitfinch_cli.reading.spelling import is_value
from bitfinch_cli.reading.text import MAX_LINE_CHARACTERS

SEPARATORS = "\t;|, "  # on a tie the earlier wins: commas and spaces also occur inside cells
SPARE_COLUMNS = 16  # beside a model's: for the label, an index and the like


class Layout(NamedTuple):
    separator: str
    width: int
    header: list[str] | None
    skipped_lines: int  # titles and the header
    ends_in_text: bool  # whether the last real column is no number, as far as the opening lines show
    empty_at_end: int  # nameless columns that closing separators make
    header_line: str  # as the file spells it

    def is_header(self, cells: list[str]) -> bool:
        names = self.header
        return bool(names and cells[-1].strip() == names[-1] and [one.strip('\ufeff" ') for one in cells] == names)


def row_reader(lines: Iterable[str], separator: str) -> Any:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with the number of its last line."""
    reader = row_reader(lines, separator)
    for cells in reader:
        if "".join(cells).strip():
            yield reader.line_num, cells


def find_layout(lines: Sequence[str], header: bool | None, known_names: Collection[str], all_text: bool) -> Layout:
    """`known_names` are a model's columns, and `all_text` says that it has no numeric ones."""
    hint_lines = int(lines[0].lower().startswith("sep="))  # which Excel reads
    lines = ["\n" if line.lower().startswith("sep=") else line for line in lines]
    separator, rows, width = _best_split(lines)
    if width > MAX_COLUMNS + SPARE_COLUMNS:
        raise BitfinchError(f"the table has {width:,} columns; a model reads {MAX_COLUMNS:,} at most")
    known = {name_key(name) for name in known_names}

    @cache
    def is_header(index: int) -> bool:
        body = [cells for _, cells in rows[index + 1 :] if len(cells) == width]
        return _is_header(rows[index][1], body, known, all_text) if header is None else header

    # Titles are short or mostly empty. Above data with no header, only a lone text can be told from a faulty row.
    filled = [len(cells) - list(map(str.strip, cells)).count("") for _, cells in rows]
    full = [
        len(cells) == width and count >= min(2, width) and count > max(filled) / 2
        for (_, cells), count in zip(rows, filled, strict=True)
    ]
    first = full.index(True) if True in full else 0
    if not is_header(first):
        first = next(i for i, (_, cells) in enumerate(rows) if i == first or len(cells) > 1 or is_value(cells[0]))
    names = [name.strip() for name in rows[first][1]] if len(rows[first][1]) == width and is_header(first) else None
    start = first + (names is not None)
    used = max((_last_filled(cells[:width]) for _, cells in rows[first:]), default=0)
    # With no header, the last of few rows' cells may simply be missing.
    empty_at_end = width - 1 - used if names or len(rows) > 8 else 0
    ends_in_text = not all(is_plain_number(one) for _, cells in rows[start:] for one in cells[used : used + 1])
    skipped = rows[start - 1][0] if start else hint_lines
    return Layout(separator, width, names, skipped, ends_in_text, empty_at_end, lines[skipped - 1] if names else "")


def _last_filled(cells: list[str]) -> int:
    return next((index for index in reversed(range(len(cells))) if cells[index].strip()), 0)


def _best_split(lines: Sequence[str]) -> tuple[str, list[tuple[int, list[str]]], int]:
    """The separator that gives most rows one width. Spaces must be convincing, or the table has a single column."""
    choices = []
    for separator in SEPARATORS:
        if any(separator in line for line in lines):
            rows = list(split(lines, separator))
            widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
            width = max(widths, key=lambda width: (widths[width], width), default=1)
            if widths[width] >= len(rows) * (0.75 if separator == " " else 0.3) and rows:
                choices.append((widths[width], separator, rows, width))
    marked = [choice for choice in choices if choice[1] != " "]
    if not choices:
        return ",", list(split(lines, ",")) or [(0, [""])], 1
    return max(marked or choices, key=lambda choice: choice[0])[1:]


def _is_header(first: list[str], body: list[list[str]], known: set[str], all_text: bool) -> bool:
    if known and 2 * len(known.intersection(name_key(cell) for cell in first if not is_number(cell))) > len(known):
        return True
    worded = [not is_value(cell) for cell in first]
    counted = [cell.strip() for cell, is_word in zip(first, worded, strict=True) if cell.strip() and not is_word]
    if len(counted) > 2 and counted == [str(number) for number in range(len(counted))]:
        return True  # how pandas names the columns of an array
    if not body:
        return not counted and not all_text
    plain = [number(cell) for cell in counted if is_number(cell)]
    if len(plain) > 2 * sum(worded) and plain not in (sorted(plain), sorted(plain, reverse=True)):
        return False  # numbers that name columns, such as years, are in order
    recurs = []
    for cell, is_word, column in zip(first, worded, zip(*body, strict=True), strict=True):
        distinct = set(column)
        if is_word and any(map(word, distinct)) and sum(map(is_value, column)) > 0.75 * len(column):
            return True
        if is_word:
            recurs.append(word(cell) in set(map(word, distinct)))
    return len(counted) < len(recurs) and not any(recurs) and (not all_text or len(body) > 20)
