"""Where each cell lies in a stretch of a table's text. Making a Python string of every cell would take most of the
time, so cells stay bytes until one is needed as text."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bitfinch import BitfinchError
from bitfinch.inputs.cells import distinct_cells, distinct_of
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import FORMULA_SIGNS
from bitfinch_cli.reading.layout import Layout, row_reader

PADDING = 64  # zeros after the text, so that this many bytes can be read from the start of any cell
_NEWLINE, _TAB, _SPACE, _QUOTE, _APOSTROPHE = b"\n\t \"'"
_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)


class Cells(NamedTuple):
    """Some cells of one text."""

    text: Array  # UTF-8
    starts: Array
    ends: Array
    doubled_quotes: bool

    def at(self, index: Any) -> "Cells":
        return Cells(self.text, self.starts[index], self.ends[index], self.doubled_quotes)

    def strings(self) -> list[str]:
        """For cells in one dimension."""
        sizes = self.ends - self.starts + 1
        ends = np.cumsum(sizes)
        places = np.repeat(self.ends + 1 - ends, sizes)
        places += np.arange(len(places))
        joined = self.text.take(places)
        joined[ends - 1] = 0
        text = joined.tobytes().decode()
        return (text.replace('""', '"') if self.doubled_quotes else text).split("\0")[:-1]

    def words(self) -> "Words":
        sizes = self.ends - self.starts
        if sizes.max() <= 8:  # as labels often are; each is one number then, and few need to become strings
            keys = np.ndarray(len(self.text) - 7, "<u8", self.text, strides=1)[self.starts] & _FIRST_BYTES[sizes]
            ordered = np.sort(keys)
            distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
            if len(distinct) < len(keys) / 4:
                which, examples = np.searchsorted(distinct, keys), np.empty(len(distinct), np.intp)
                examples[which] = np.arange(len(keys))
                return Words(np.array(self.at(examples).strings(), object), which.astype(np.int32))
        cells, which = self.strings(), np.arange(len(sizes), dtype=np.int32)
        if len(set(cells[:256])) < 240:
            cells, which = distinct_of(cells)
        return Words(np.fromiter(cells, object, len(cells)), which)


class Words(NamedTuple):
    """A column of text, in which most equal cells share one string."""

    texts: Array
    which: Array

    def column(self) -> Array:
        return self.texts.take(self.which)

    def distinct(self) -> tuple[list[str], Array]:
        texts, which = distinct_cells(self.texts)
        return texts, which.take(self.which)

    @staticmethod
    def joined(pieces: list["Words"]) -> "Words":
        offsets = itertools.accumulate((len(piece.texts) for piece in pieces), initial=0)
        which = [piece.which + np.int32(offset) for piece, offset in zip(pieces, offsets, strict=False)]
        return Words(np.concatenate([piece.texts for piece in pieces]), np.concatenate(which))


class Rows(NamedTuple):
    cells: Cells  # (rows, columns)
    lines: Array  # where each row stands in the file
    last_line: int  # that has been read
    characters: int


def split_rows(text: str, more: Iterator[str], layout: Layout, before: int) -> Rows:
    """`text` is whole lines that follow line `before`. If it ends inside a quoted cell, `more` lines are taken."""
    if "\0" in text:
        line = before + 1 + text.count("\n", 0, text.index("\0"))
        raise BitfinchError(f"line {line} holds a zero byte: the file is damaged, or is not text")
    cells, lines, last_line, characters = _split_regular(text, layout, before) or _split_any(text, more, layout, before)
    if " " in text:
        _trim(cells.text, cells.starts.ravel(), cells.ends.ravel())
    if "'" in text:  # the mark that keeps a spreadsheet from running a cell
        marked = (cells.text[cells.starts] == _APOSTROPHE) & (cells.ends > cells.starts + 1)
        cells.starts[marked] += np.array(
            [one[1:].lstrip()[:1] in FORMULA_SIGNS for one in cells.at(marked).strings()], bool
        )
    if (cells.starts[:, 0] == cells.ends[:, 0]).any():
        filled = (cells.starts < cells.ends).any(axis=1)
        cells, lines = cells.at(filled), lines[filled]
    return Rows(cells, lines, last_line, characters)


def _padded(text: str) -> Array:
    return np.frombuffer(text.encode() + bytes(PADDING), np.uint8)


def _between(text: Array, breaks: Array) -> Cells:
    ends = np.flatnonzero(breaks)
    return Cells(text, np.append(0, ends + 1)[:-1], ends, False)


def _as_grid(cells: Cells, width: int) -> Cells:
    return cells._replace(starts=cells.starts.reshape(-1, width), ends=cells.ends.reshape(-1, width))


def _split_regular(text: str, layout: Layout, before: int) -> Rows | None:
    """All at once, if each line is one row or is empty, and quotes only enclose cells."""
    if layout.header_line and layout.header_line in text:
        return None
    raw, width = _padded(text), layout.width
    newlines, separators = raw == _NEWLINE, raw == ord(layout.separator)
    breaks = newlines | separators | (raw == _TAB) if layout.separator == " " else newlines | separators
    if is_quoted := '"' in text:
        quotes = raw == _QUOTE
        inside, edges = np.logical_xor.accumulate(quotes), breaks | quotes
        strays = quotes[1:] & inside[1:] & ~edges[:-1] | quotes[:-1] & ~inside[:-1] & ~edges[1:]
        if strays.any() or (inside & newlines).any():
            return None
        breaks &= ~inside
    cells, count = _between(raw, breaks), int(np.count_nonzero(newlines))
    if layout.separator != " " and len(cells.ends) == count * width and newlines[cells.ends[width - 1 :: width]].all():
        lines = np.arange(count)
    else:
        is_last = newlines[cells.ends]
        is_alone = is_last & np.append(True, is_last[:-1])
        kept = (cells.starts < cells.ends) | (~is_alone & (layout.separator != " "))
        cells, each = cells.at(kept), (np.cumsum(is_last) - is_last)[kept]
        lines = each[::width]
        if not np.array_equal(lines, each[width - 1 :: width]) or (np.diff(lines) == 0).any():
            return None
    if is_quoted:
        enclosed = quotes[cells.starts]
        cells = Cells(raw, cells.starts + enclosed, cells.ends - enclosed, True)
    return Rows(_as_grid(cells, width), lines + before + 1, before + count, len(text))


def _split_any(text: str, more: Iterator[str], layout: Layout, before: int) -> Rows:
    count, width, ended = text.count("\n"), layout.width, 0
    kept: list[str] = []
    lines = []

    reader = row_reader(itertools.chain(io.StringIO(text), more, iter(_refuse_the_end, "")), layout.separator)
    while ended < count:
        line = before + ended + 1
        try:
            cells = next(reader)
        except csv.Error:
            raise BitfinchError(f"line {line} opens a quote that is never closed") from None
        ended = reader.line_num
        if len(cells) != width:
            if not "".join(cells).strip() or cells[0].startswith("#"):
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                raise BitfinchError(f"line {line} has {len(cells)} cells, but the table has {width} columns")
        if not layout.is_header(cells):  # files joined end to end repeat it
            kept += cells[:width]
            lines.append(line)
    joined = "\0".join([*kept, ""])
    if joined.count("\0") > len(kept):
        raise BitfinchError(f"line {before + ended} holds a zero byte: the file is damaged, or is not text")
    raw = _padded(joined)
    grid = _as_grid(_between(raw, raw[:-PADDING] == 0), width)
    return Rows(grid, np.array(lines, np.intp), before + ended, max(len(text), len(joined)))


def _refuse_the_end() -> str:
    """The csv module would take the rest of the file for one cell."""
    raise csv.Error


def _trim(text: Array, starts: Array, ends: Array) -> None:
    """Takes spaces off both ends, in place. What lies beyond PADDING of them is tidied as text."""
    for edge, inner, step in ((starts, 0, 1), (ends, -1, -1)):
        padded = np.flatnonzero(text.take(edge + inner) == _SPACE)
        for _ in range(PADDING):
            padded = padded[(starts[padded] < ends[padded]) & (text[edge[padded] + inner] == _SPACE)]
            if not len(padded):
                break
            edge[padded] += step
