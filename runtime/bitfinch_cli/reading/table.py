"""A text table as columns: numbers where a column is plainly numeric, else its cells' text."""

import io
import itertools
import json
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np

from bitfinch import BitfinchError
from bitfinch.inputs.encoder import MAX_COLUMNS
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import FORMULA_SIGNS
from bitfinch_cli.reading.layout import Layout, find_layout, split

BLOCK_CHARACTERS = 1 << 20
MAX_LINE_CHARACTERS = 1 << 24
LAYOUT_LINES, LAYOUT_CHARACTERS = 60, 1 << 16


class TextTable(NamedTuple):
    columns: list[Array]
    lines: Array  # where each row stands in the file
    layout: Layout


def open_text(path: str, encoding: str | None) -> TextIO:
    source: Any
    if path.lower().endswith(".gz"):
        import gzip

        source = gzip.GzipFile(path)
    else:
        source = io.FileIO(sys.stdin.fileno() if path == "-" else path, closefd=path != "-")
    raw = io.BufferedReader(source)
    return io.TextIOWrapper(raw, encoding or json.detect_encoding(raw.peek(4)[:4]))


def read_table(
    file: TextIO, header: bool | None, known: Collection[str], all_text: bool, keep_text: Callable[[Layout], set[int]]
) -> TextTable:
    """`keep_text` picks the columns whose spelling matters even where it is a number."""
    blocks = _blocks(file)
    lines = next(blocks, [])
    if not any(line.strip() for line in lines):
        raise BitfinchError("the file is empty")
    if "\0" in lines[0]:
        raise BitfinchError("this is not a text table; save it as CSV")
    opening = lines[: max(8, min(LAYOUT_LINES, LAYOUT_CHARACTERS // max(map(len, lines[:LAYOUT_LINES]))))]
    layout = find_layout(opening, header, known, all_text)
    if layout.width > MAX_COLUMNS:
        raise BitfinchError(f"the table has {layout.width:,} columns; the limit is {MAX_COLUMNS:,}")
    verbatim = keep_text(layout)

    pieces, numbers, before = [], [], layout.skipped_lines
    for block in itertools.chain([lines[before:]], blocks):
        if block:
            columns, where = _parse_quickly(block, layout, verbatim) or _parse(block, layout, verbatim, before)
            pieces.append(columns)
            numbers.append(where + before)
            before += len(block)
    if not sum(map(len, numbers)):
        raise BitfinchError("the data set is empty: there are no rows below the header")
    return TextTable([np.concatenate(parts) for parts in zip(*pieces, strict=True)], np.concatenate(numbers), layout)


def _blocks(file: TextIO) -> Iterator[list[str]]:
    """Whole lines, never cut inside a quoted cell."""
    while text := file.read(BLOCK_CHARACTERS):
        lines = list(io.StringIO(text + file.readline(MAX_LINE_CHARACTERS)))
        if len(lines[-1]) >= MAX_LINE_CHARACTERS:
            raise BitfinchError(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters")
        open_quote = "".join(lines).count('"') % 2
        while open_quote and (line := file.readline(MAX_LINE_CHARACTERS)):
            lines.append(line)
            open_quote ^= line.count('"') % 2
        yield lines


def _parse_quickly(lines: list[str], layout: Layout, verbatim: set[int]) -> tuple[list[Array], Array] | None:
    """numpy's parser takes the usual block, in which every line is a row and every numeric cell a number."""
    is_text = [index in layout.text_columns or index in verbatim for index in range(layout.width)]
    if all(is_text) or not lines[0].strip():
        return None
    types = [(str(index), object if text else float) for index, text in enumerate(is_text)]
    try:
        rows = np.loadtxt(
            lines, types, comments=None, delimiter=layout.separator.strip(" ") or None, quotechar='"', ndmin=1
        )
    except ValueError:
        return None
    if len(rows) != len(lines) or any(f'{layout.separator} "' in line for line in lines):  # numpy keeps such quotes
        return None
    columns = [
        _as_column(rows[name].tolist(), index in verbatim) if kind is object else _shrunk(rows[name])
        for index, (name, kind) in enumerate(types)
    ]
    return columns, np.arange(1, len(lines) + 1, dtype=np.uint32)


def _parse(lines: list[str], layout: Layout, verbatim: set[int], before: int) -> tuple[list[Array], Array]:
    rows, where = [], []
    for line, cells in split(lines, layout.separator):
        if len(cells) != layout.width:
            if cells[0].startswith("#"):
                continue
            if len(cells) < layout.width or "".join(cells[layout.width :]).strip():
                raise BitfinchError(
                    f"line {before + line} has {len(cells)} cells, but the table has {layout.width} columns"
                )
        if cells != layout.header:  # files joined end to end repeat it
            rows.append(cells[: layout.width])
            where.append(line)
    cells_by_column = zip(*rows, strict=True) if rows else [()] * layout.width
    return [_as_column(cells, index in verbatim) for index, cells in enumerate(cells_by_column)], np.array(
        where, np.uint32
    )


def _as_column(cells: Sequence[str], verbatim: bool) -> Array:
    joined = "".join(cells)
    if not verbatim and "_" not in joined:  # float() would read 2024_01 as one number
        try:
            return _shrunk(np.array([float(cell) if cell else np.nan for cell in cells]))
        except ValueError:
            pass
    if "'" in joined:  # the mark that keeps a spreadsheet from running a cell
        cells = [cell[1:] if cell[:1] == "'" and cell[1:].lstrip()[:1] in FORMULA_SIGNS else cell for cell in cells]
    return np.array(list(map(sys.intern, cells)), object)  # equal cells share memory


def _shrunk(values: Array) -> Array:
    """Most columns of a large table fit a smaller type exactly."""
    with np.errstate(all="ignore"):
        return next(
            (small for kind in (np.uint8, np.float32) if ((small := values.astype(kind)) == values).all()),
            values.copy(),
        )
