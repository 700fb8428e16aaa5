"""A data file as rows and labels, with errors that name the file and the line."""

import csv
import os
import re
import zlib
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.errors import CellError
from bitfinch.inputs.cells import is_number, map_cells, word
from bitfinch.inputs.labels import Target, label_key
from bitfinch.inputs.rows import Table, describe_column, find_columns
from bitfinch.kernels.arrays import Array
from bitfinch.model.finch import REGRESSION
from bitfinch_cli.output import note
from bitfinch_cli.reading import spelling
from bitfinch_cli.reading.roles import check_is_label, find_roles, input_names, pick_identifier, real_columns
from bitfinch_cli.reading.table import TextTable, open_text, read_table


class Data(NamedTuple):
    path: str
    x: Any  # an array, a table, the windows of a series, or thumbnails
    y: Array | None
    lines: Array | None = None
    target: Target | None = None
    identifiers: Table | None = None  # what tells the user which row an answer is for
    groups: Array | None = None

    def place(self, row: int) -> int | str:
        """A row's line in a table, its index in an array, or its picture's file."""
        place: int | str = row if self.lines is None else self.lines[row].item()
        return place

    @contextmanager
    def located(self) -> Iterator[None]:
        """Tells where in the file a value at fault stands."""
        try:
            yield
        except CellError as error:
            place = self.place(error.row)
            place = (
                place if isinstance(place, str) else f"{self.path} {'row' if self.lines is None else 'line'} {place}"
            )
            raise BitfinchError(f"{place}, {error.column}: {error.problem}") from None


def read_data(arguments: Namespace, model: Model | None, labelled: bool, part: str) -> Data:
    """`part` is "train" or "test", for an .npz file that holds both. With a model, a series is cut into windows."""
    path, label = arguments.data, getattr(arguments, "label", None) if labelled else None
    source = model.encoder.source if model else None
    are_values = _wants_values(arguments, model)
    if label is not None and arguments.target is not None:
        raise BitfinchError("give --target or --label, not both")
    if not path.lower().endswith((".csv", ".tsv", ".npz", ".npy")) or getattr(arguments, "more", None):
        from bitfinch.inputs.picture_files import SUFFIXES

        if os.path.isdir(path) or path.lower().endswith(SUFFIXES):
            return _read_pictures(arguments, model, labelled, label)
    if getattr(arguments, "more", None):
        raise BitfinchError("only pictures may be given several at a time")
    with _explained(path):
        if path.lower().endswith((".npz", ".npy")):
            from bitfinch_cli.reading.arrays import read_arrays

            data = Data(path, *read_arrays(path, part, labelled and label is None))
        elif source and source.kind == "pictures":
            raise BitfinchError("this model takes pictures: an image file, a folder of them, or an .npz file")
        else:
            data = _read_text(arguments, model, labelled)
    if label is not None:
        data = data._replace(y=np.broadcast_to(tidy_labels(np.array([label], object)), data.x.shape[:1]))
    return (
        _windowed(data, source, getattr(arguments, "rate", None), are_values)
        if source and source.kind == "windows"
        else data
    )


def _wants_values(arguments: Namespace, model: Model | None) -> bool:
    return model.is_regression if model else getattr(arguments, "task", None) == REGRESSION


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BitfinchError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError:
        raise BitfinchError(f"{path} is not Unicode text. Save it as UTF-8 CSV, or give --encoding cp1252") from None
    except (BitfinchError, csv.Error, zlib.error, EOFError) as error:
        raise BitfinchError(f"{path}: {error}") from None


def _read_pictures(arguments: Namespace, model: Model | None, labelled: bool, label: str | None) -> Data:
    from bitfinch.inputs.pictures import Pictures, fit_pictures
    from bitfinch_cli.reading.folders import find_pictures, read_pictures

    files, folders = find_pictures([arguments.data, *getattr(arguments, "more", [])])
    labels = np.array([folder if label is None else label for folder in folders], object)
    if labelled and (loose := labels == "").any():
        if loose.all():
            raise BitfinchError(f"say what {files[0]} shows with --label")
        note(f"Left out {loose.sum():,} pictures that are in no class's folder, such as {files[loose.argmax()]}.")
        files, labels = [file for file, out in zip(files, loose, strict=True) if not out], labels[~loose]
    source = model.encoder.source if model else fit_pictures(files, arguments.size, arguments.crop)
    if not isinstance(source, Pictures):
        raise BitfinchError(
            f"{arguments.data}: this model was not trained on picture files, and takes a table or an array"
        )
    thumbnails, kept = read_pictures(files, source)
    names = np.array(files)[kept]
    y = tidy_labels(labels[kept]) if labelled else None
    return Data(arguments.data, thumbnails, y, names, identifiers=Table([names], ["file"]))


def _windowed(data: Data, source: Any, rate: float | None, are_values: bool) -> Data:
    with data.located():
        cut, (y,) = source.rows(data.x, data.y, are_values=are_values, rate=rate)
    if isinstance(cut, np.ndarray):  # they came as windows
        return data
    places = np.arange(data.x.shape[0]) if data.lines is None else data.lines
    marks, name = (
        (data.identifiers.columns[0], "") if data.identifiers else (places, "_row" if data.lines is None else "_line")
    )
    identifiers = Table([marks[cut.first_rows], marks[cut.last_rows]], [f"start{name}", f"end{name}"])
    return Data(data.path, cut, y, places[cut.first_rows], data.target, identifiers)


def _read_text(arguments: Namespace, model: Model | None, labelled: bool) -> Data:
    encoder = model.encoder if model else None
    all_text = bool(encoder and len(encoder.vocabularies) + len(encoder.texts) == encoder.columns)
    is_series = bool(encoder.source) if encoder else getattr(arguments, "window", None) is not None
    are_values = _wants_values(arguments, model)
    try:
        file = open_text(arguments.data, arguments.encoding)
    except LookupError:
        raise BitfinchError(f"there is no encoding {arguments.encoding!r}") from None
    with file:
        table = read_table(
            file,
            arguments.header,
            input_names(model),
            all_text,
            lambda layout: find_roles(layout, arguments, model, labelled).verbatim(are_values),
        )
    layout, header, columns = table.layout, table.layout.header, table.columns
    target, group, candidates = find_roles(layout, arguments, model, labelled)
    kept = [index for index in real_columns(layout) if index != target and not (is_series and index == group)]
    if not kept:
        raise BitfinchError("the table has only one column, but needs values and labels")
    names = [header[index] or f"column {index + 1}" for index in kept] if header else None
    marker = pick_identifier(columns, layout, candidates, getattr(arguments, "id", None) is not None)
    if encoder and encoder.source and marker is None:
        stamps = find_columns([getattr(encoder.source, "clock", None) or "time"], header)[0] if header else None
        marker = kept[0] if not header and len(kept) > getattr(encoder.source, "channels", 0) else stamps
    identifiers = None if marker is None else Table([columns[marker]], [header[marker] if header else "id"])
    groups = None if group is None else columns[group]
    measured = [target] if are_values and labelled and target is not None else []
    _respell(table, [index for index in kept if index != group], measured, arguments, model)
    # The group's column keeps its place, for later files without a header, but nothing is learned from it.
    x = Table([np.zeros(len(table.lines), np.uint8) if index == group else columns[index] for index in kept], names)
    if model and not is_series:
        _refuse_day_numbers(x, model)
    data = Data(arguments.data, x, None, table.lines, None, identifiers, groups)
    if target is None or not labelled:
        return data
    y = columns[target]
    known = map_cells(lambda cell: word(cell) is not None, y, bool)
    if not known.any():
        raise BitfinchError(f"the labels' {describe_column(header, target)} is empty; is --target right?")
    if model is None and arguments.target is None and not are_values:
        check_is_label(y[known], layout, target, is_series)
    data = data._replace(
        y=y[known] if are_values else tidy_labels(y[known]),
        target=Target(header[target] if header else None, sum(index < target for index in kept)),
    )
    if known.all():
        return data
    note(f"Left out {np.count_nonzero(~known):,} rows with no label, the first on line {table.lines[known.argmin()]}.")
    if is_series:  # there they are a gap
        labels = np.full(len(y), None)
        labels[known] = data.y
        return data._replace(y=labels)
    return data._replace(x=x.take(known), lines=table.lines[known], groups=None if groups is None else groups[known])


def _respell(table: TextTable, kept: list[int], targets: list[int], arguments: Namespace, model: Model | None) -> None:
    """Turn decimal commas, amounts and dates into numbers, in the columns that mostly hold such."""
    header, columns = table.layout.header, table.columns
    if model and model.encoder.names and header:  # what the model ignores may be as ambiguous as it likes
        kept = [place for place in find_columns(input_names(model), header) if place is not None]
    if model and (header or len(kept) == model.encoder.columns):  # and its free text stays text
        places = find_columns(model.encoder.names, header) if model.encoder.names and header else kept
        kept = [
            place
            for place in kept
            if place not in [places[column] for column in model.encoder.texts if column < len(places)]
        ]
    kept = kept + targets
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
