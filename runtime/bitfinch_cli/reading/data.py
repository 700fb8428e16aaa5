"""A data file as rows and labels, with errors that name the file and the line."""

import csv
import re
import zlib
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.errors import CellError
from bitfinch.inputs.cells import is_number, map_cells, word
from bitfinch.inputs.labels import Target, label_key
from bitfinch.inputs.rows import Table, describe_column, find_columns
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import listing, note
from bitfinch_cli.reading import spelling
from bitfinch_cli.reading.layout import Layout
from bitfinch_cli.reading.table import TextTable, open_text, read_table


class Data(NamedTuple):
    path: str
    x: Array | Table
    y: Array | None
    lines: Array | None = None
    target: Target | None = None

    def place(self, row: int) -> int:
        """A row's line in a table, or its index in an array."""
        return row if self.lines is None else int(self.lines[row])

    @contextmanager
    def located(self) -> Iterator[None]:
        """Tells where in the file a value at fault stands."""
        try:
            yield
        except CellError as error:
            place = f"{'row' if self.lines is None else 'line'} {self.place(error.row)}"
            raise BitfinchError(f"{self.path} {place}, {error.column}: {error.problem}") from None


def read_data(arguments: Namespace, model: Model | None, labelled: bool, part: str) -> Data:
    """`part` is "train" or "test", for an .npz file that holds both."""
    path = arguments.data
    try:
        if path.lower().endswith((".npz", ".npy")):
            from bitfinch_cli.reading.arrays import read_arrays

            return Data(path, *read_arrays(path, part, labelled))
        return _read_text(arguments, model, labelled)
    except OSError as error:
        raise BitfinchError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError:
        raise BitfinchError(f"{path} is not Unicode text. Save it as UTF-8 CSV, or give --encoding cp1252") from None
    except (BitfinchError, csv.Error, zlib.error, EOFError) as error:
        raise BitfinchError(f"{path}: {error}") from None


def _read_text(arguments: Namespace, model: Model | None, labelled: bool) -> Data:
    encoder = model.encoder if model else None
    known = (
        [name for name, used in zip(encoder.names, encoder.used, strict=True) if used]
        if encoder and encoder.names
        else []
    )
    all_text = bool(encoder and len(encoder.vocabularies) == encoder.columns)
    try:
        file = open_text(arguments.data, arguments.encoding)
    except LookupError:
        raise BitfinchError(f"there is no encoding {arguments.encoding!r}") from None
    with file:
        table = read_table(
            file,
            arguments.header,
            known,
            all_text,
            lambda layout: _find_target(layout, arguments.target, model, labelled),
        )
    header = table.layout.header
    target = _find_target(table.layout, arguments.target, model, labelled)
    kept = [index for index in _real_columns(table.layout) if index != target]
    if not kept:
        raise BitfinchError("the table has only one column, but needs values and labels")
    _respell(table, kept, arguments, model)
    x = Table(
        [table.columns[index] for index in kept],
        [header[index] or f"column {index + 1}" for index in kept] if header else None,
    )
    if model:
        _refuse_day_numbers(x, model)
    if target is None or not labelled:
        return Data(arguments.data, x, None, table.lines)
    y, lines = table.columns[target], table.lines
    known_label = map_cells(lambda cell: word(cell) is not None, y, bool)
    if not known_label.any():
        raise BitfinchError(f"the labels' {describe_column(header, target)} is empty; is --target right?")
    if not known_label.all():
        unlabelled = lines[~known_label]
        note(f"Left out {len(unlabelled):,} rows with no label, the first on line {unlabelled[0]}.")
        x, y, lines = Table([column[known_label] for column in x.columns], x.names), y[known_label], lines[known_label]
    place = Target(header[target] if header else None, sum(index < target for index in kept))
    if model is None and arguments.target is None and len(y) >= 20 and len(set(y.tolist())) > 0.6 * len(y):
        last = describe_column(header, target)
        raise BitfinchError(f"{last}, the last, hardly repeats. Name the labels' column with --target")
    return Data(arguments.data, x, tidy_labels(y), lines, place)


def _real_columns(layout: Layout) -> list[int]:
    """All but a saved index, and the empty column after a closing separator."""
    first = int(bool(layout.header) and layout.width > 1 and (layout.header or [""])[0] in ("", "Unnamed: 0"))
    return list(range(first, layout.width - layout.empty_at_end))


def _find_target(layout: Layout, asked: str | None, model: Model | None, labelled: bool) -> int | None:
    header, real = layout.header, _real_columns(layout)
    if asked is not None:
        found = find_columns([asked], header)[0] if header else None
        if found is None and asked.isdecimal() and 1 <= int(asked) <= layout.width:
            found = int(asked) - 1
        if found is None:
            columns = listing(header) if header else f"numbered 1 to {layout.width}"
            raise BitfinchError(f'there is no column "{asked}"; the columns are {columns}')
        return found
    if model is None:
        return real[-1] if real else None
    trained = model.target
    if header and trained and trained.name and (found := find_columns([trained.name], header)[0]) is not None:
        return found
    if header and model.encoder.names:
        inputs = set(find_columns(model.encoder.names, header))
        spare = [index for index in real if index not in inputs]
        spare = [index for index in spare if word(header[index]) == "label"] or spare
        if labelled and len(spare) != 1:
            raise BitfinchError("cannot tell which column holds the labels; name it with --target")
        return spare[0] if labelled else None
    if len(real) == model.encoder.columns + 1:
        return real[trained.position if trained else -1]
    if labelled:
        raise BitfinchError(
            f"the table has {len(real)} columns, but must have the model's {model.encoder.columns} and a label"
        )
    return None


def _respell(table: TextTable, kept: list[int], arguments: Namespace, model: Model | None) -> None:
    """Turn decimal commas, amounts and dates into numbers, in the columns that mostly hold such."""
    header, columns = table.layout.header, table.columns
    if model and model.encoder.names and header:  # what the model ignores may be as ambiguous as it likes
        places = find_columns(model.encoder.names, header)
        kept = [place for place, used in zip(places, model.encoder.used, strict=True) if used and place is not None]
    distinct = {index: dict.fromkeys(columns[index].tolist()) for index in kept if columns[index].dtype == object}
    odd = {index: [cell for cell in cells if not is_number(cell)] for index, cells in distinct.items()}
    odd = {index: cells for index, cells in odd.items() if cells and _mostly_values(list(distinct[index]))}
    if not odd and arguments.decimal != ",":
        return
    pointed = [index for index in kept if index not in distinct and (columns[index] % 1 > 0).any()]
    try:
        in_text = any("." in str(cell) and is_number(cell) for index in odd for cell in distinct[index])
        every = [cell for cells in odd.values() for cell in cells]
        mark = arguments.decimal or spelling.decimal_mark(every, bool(pointed) or in_text, table.layout.separator)
        for index, cells in odd.items():
            texts = [cell for cell in distinct[index] if isinstance(cell, str)]
            values = {cell: value for cell in texts if (value := spelling.amount(cell, mark)) is not None}
            values |= spelling.dates(cells, arguments.dates)
            columns[index] = np.array([values.get(cell, cell) for cell in columns[index].tolist()], object)
    except spelling.AmbiguousError as error:
        cell, advice = error.args
        index = next(index for index, cells in odd.items() if cell in cells)
        line = table.lines[(columns[index] == cell).argmax()]
        raise BitfinchError(f'line {line}, {describe_column(header, index)}: "{cell}" {advice}') from None
    for index in pointed if mark == "," else []:
        if np.allclose(columns[index] * 1000.0, np.round(columns[index] * 1000.0), rtol=1e-9, equal_nan=True):
            raise BitfinchError(
                f"{describe_column(header, index)} has points in its numbers, but the file has decimal commas; "
                "save it without thousands separators"
            )


def _refuse_day_numbers(x: Table, model: Model) -> None:
    """A spreadsheet that has lost a date's format saves the days since 1900, where the model learned from seconds."""
    encoder = model.encoder
    places = find_columns(encoder.names, x.names) if encoder.names and x.names else range(encoder.columns)
    for index, (place, end) in enumerate(zip(places, np.cumsum(encoder.cut_counts).tolist(), strict=False)):
        if encoder.cut_counts[index] and 6e8 < encoder.cuts[end - 1] + encoder.origins.get(index, 0) < 4e9:
            cuts = encoder.cuts[end - int(encoder.cut_counts[index]) : end] + encoder.origins.get(index, 0)
            values = x.columns[place] if place is not None and place < len(x.columns) else np.zeros(1)
            if cuts[0] > 1e8 and values.dtype != object and ((values > 2e4) & (values < 8e4)).all():
                column = describe_column(encoder.names, index)
                raise BitfinchError(f"{column} held dates in training, but has day numbers here; format it as dates")


def _mostly_values(cells: list[object]) -> bool:
    sample = cells[:: 1 + len(cells) // 200]
    return sum(spelling.is_value(str(cell)) for cell in sample) > len(sample) / 2


def tidy_labels(cells: Array) -> Array:
    """Labels that differ only in case or spacing take their commonest spelling; whole numbers become integers."""
    spellings: dict[str, str] = {}
    for cell, _ in Counter(cells.tolist()).most_common():
        spellings.setdefault(label_key(cell), " ".join(cell.split()))
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0*)?", text) for text in spellings.values()):
        return map_cells(lambda cell: int(label_key(cell)), cells, np.int64)
    if (
        all("." in text and is_number(text) for text in spellings.values() if not text.isdecimal())
        and len(spellings) > 20
    ):
        return map_cells(float, cells, float)  # so that training can say that these are measurements
    return map_cells(lambda cell: spellings[label_key(cell)], cells, object)
