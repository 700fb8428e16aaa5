"""A text table as rows and labels: which columns are read, and as what."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.inputs.cells import is_plain_number, map_cells, word
from bitfinch.inputs.encoder import holds_dates
from bitfinch.inputs.labels import Target
from bitfinch.inputs.rows import Table, describe_column, find_columns
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import note
from bitfinch_cli.reading.dataset import LINE, Data
from bitfinch_cli.reading.labels import tidy_labels
from bitfinch_cli.reading.roles import check_is_label, find_roles, input_names, pick_identifier, real_columns
from bitfinch_cli.reading.spelling import is_value
from bitfinch_cli.reading.table import Columns, TextTable
from bitfinch_cli.reading.text import open_text
from bitfinch_cli.reading.values import Wanted


def read_table(
    arguments: Namespace, model: Model | None, labelled: bool, are_values: bool, whole: bool
) -> Iterator[Data]:
    encoder = model.encoder if model else None
    all_text = bool(encoder and len(encoder.vocabularies) + len(encoder.texts) == encoder.columns)
    with open_text(arguments.data, arguments.encoding) as file:
        table = TextTable(file, arguments, input_names(model), all_text)
        reading = _Reading(table, arguments, model, labelled, are_values)
        for columns in [table.whole(reading.wanted)] if whole else table.parts(reading.wanted):
            if len((data := reading.data(columns)).places):
                yield data
        reading.close()


class _Reading:
    def __init__(
        self, table: TextTable, arguments: Namespace, model: Model | None, labelled: bool, are_values: bool
    ) -> None:
        self._arguments, self._model, self._are_values = arguments, model, are_values
        self._layout, self._header = layout, header = table.layout, table.layout.header
        self._is_series = bool(model.encoder.source) if model else getattr(arguments, "window", None) is not None
        target, self._group, self._candidates = find_roles(layout, arguments, model, labelled)
        left_out = (target, self._group if self._is_series else None)
        self._kept = kept = [column for column in real_columns(layout) if column not in left_out]
        if not kept:
            raise BitfinchError("the table has only one column, but needs values and labels")
        self._names = [header[column] or f"column {column + 1}" for column in kept] if header else None
        self._target = target if labelled else None
        self._dates: dict[int, int] = {}  # the model's columns of dates, by their place in the table
        self._shown = kept if getattr(arguments, "with_rows", False) else None
        self._unlabelled, self._labelled, self._first_unlabelled, self._is_first = 0, 0, 0, True
        self.wanted = self._wanted(labelled)

    def _wanted(self, labelled: bool) -> Wanted:
        model, kept = self._model, self._kept
        numbers, unknown = set[int](), set[int]()
        verbatim = {self._group, *self._candidates, *(self._shown or ())}
        if model and not self._is_series and (places := self._input_places(model)) is not None:
            for index, column in places.items():
                (numbers if _takes_numbers(model, index) else verbatim).add(column)
            self._dates = {places[index]: index for index in _date_columns(model) if index in places}
        else:
            unknown = set(kept) - {self._group}
        if model and self._is_series and not labelled and not self._candidates:
            self._shown = self._stamps(model)
            verbatim.update(self._shown)
        self._as_text = set(verbatim)
        if self._target is not None:
            (numbers if self._are_values else verbatim).add(self._target)
        return Wanted(numbers, unknown, [column for column in verbatim if column is not None])

    def _input_places(self, model: Model) -> dict[int, int] | None:
        """Where the columns that the model uses stand. What it ignores may be as ambiguous as it likes."""
        encoder, kept = model.encoder, self._kept
        used = np.flatnonzero(encoder.used).tolist()
        if encoder.names and self._names:
            places = find_columns(input_names(model), self._names)
            return {index: kept[place] for index, place in zip(used, places, strict=True) if place is not None}
        return {index: kept[index] for index in used} if len(kept) == encoder.columns else None

    def _stamps(self, model: Model) -> list[int]:
        if not self._header:
            return self._kept[:1] if len(self._kept) > getattr(model.encoder.source, "channels", 0) else []
        (place,) = find_columns([getattr(model.encoder.source, "clock", None) or "time"], self._header)
        return [] if place is None else [place]

    def data(self, columns: Columns) -> Data:
        values, lines = columns.values, columns.lines
        verbatim = {column: words.column() for column, words in columns.verbatim.items() if column in self._as_text}
        header, group = self._header, self._group
        unread = np.zeros(len(lines), np.uint8 if self._is_first else np.float32)
        x = [values[one] if one in values else verbatim.get(one, unread) for one in self._kept]
        if not self._is_first and x[0].dtype == np.uint8:  # a later part of whole numbers is no sign of raw units
            x[0] = x[0].astype(np.float32)
        if self._shown is None:
            self._shown = pick_identifier(
                verbatim, self._layout, self._candidates, getattr(self._arguments, "id", None)
            )
        self._is_first = False
        self._refuse_day_numbers(values)
        names = [header[column] if header else "id" for column in self._shown]
        shown = Table([verbatim[column] for column in self._shown], names) if self._shown else None
        data = Data(
            self._arguments.data, Table(x, self._names), None, lines, LINE, shown=shown, file_columns=self._kept
        )
        if group is not None:  # its column keeps its place, for later files without a header
            data = data._replace(
                groups=verbatim[group], group_column=None if self._is_series else self._kept.index(group)
            )
        if self._target is None:
            return data
        return self._with_labels(data, columns, self._target)

    def _with_labels(self, data: Data, columns: Columns, column: int) -> Data:
        known, y = self._targets(columns.values[column]) if self._are_values else self._labels(columns, column)
        position = sum(other < column for other in self._kept)
        data = data._replace(target=Target(self._header[column] if self._header else None, position))
        self._labelled += len(y)
        if known.all():
            return data._replace(y=y)
        self._first_unlabelled = self._first_unlabelled or data.places[known.argmin()]
        self._unlabelled += len(known) - len(y)
        if not self._is_series:
            return data.take(known)._replace(y=y)
        labels = np.full(len(known), None)  # in a series they are a gap
        labels[known] = y
        return data._replace(y=labels)

    @staticmethod
    def _targets(y: Array) -> tuple[Array, Array]:
        """Which rows have one, and theirs."""
        known = map_cells(lambda cell: word(cell) is not None, y, bool) if y.dtype == object else ~np.isnan(y)
        return known, y[known]

    def _labels(self, columns: Columns, column: int) -> tuple[Array, Array]:
        texts, which = columns.verbatim[column].distinct()
        classes = self._model.labels if self._model else None
        names = set() if classes is None else set(classes.tolist())  # in Python, a class may be named NA
        known = np.array([word(text) is not None or text in names for text in texts]).take(which)
        which = which if known.all() else which[known]
        if not (self._model or self._arguments.target) and len(which):
            check_is_label(texts, which, self._layout, column, self._is_series)
        return known, tidy_labels(texts, which, classes)

    def close(self) -> None:
        if self._target is not None and not self._labelled:
            column = describe_column(self._header, self._target)
            raise BitfinchError(f"the labels' {column} is empty; is --target right?")
        if self._unlabelled:
            note(f"Left out {self._unlabelled:,} rows with no label, the first on line {self._first_unlabelled}.")

    def _refuse_day_numbers(self, values: dict[int, Array]) -> None:
        """A spreadsheet that has lost a date's format saves the days since 1900, where the model learned seconds."""
        for column in self._dates:
            if (days := values[column]).dtype != object and ((days > 2e4) & (days < 8e4)).all():
                name = describe_column(self._header, column)
                raise BitfinchError(f"{name} held dates in training, but has day numbers here; format it as dates")


def _takes_numbers(model: Model, column: int) -> bool:
    """Categories do if training made numbers of theirs, such as 1,5 beside "none"."""
    if column in model.encoder.vocabularies:
        values = [one for one in model.encoder.vocabularies[column] if is_value(one) and one not in ("true", "false")]
        return bool(values) and all(map(is_plain_number, values))
    return column not in model.encoder.texts


def _date_columns(model: Model) -> list[int]:
    encoder, found = model.encoder, []
    ends = np.cumsum(encoder.cut_counts, dtype=np.intp)
    large = {*np.searchsorted(ends, np.flatnonzero(encoder.cuts > 6e8), side="right").tolist(), *encoder.origins}
    for column in large if len(ends) else ():
        cuts = encoder.cuts[ends[column] - int(encoder.cut_counts[column]) : ends[column]].astype(float)
        cuts += encoder.origins.get(column, 0)
        if len(cuts) and cuts[0] > 1e8 and holds_dates(cuts[-1], cuts[-1]):
            found.append(column)
    return found
