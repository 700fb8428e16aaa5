"""From what `train` is given to an encoder, rows that it reads, and class numbers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs import cells, pictures
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.fitting import fit_encoder
from bitfinch.inputs.labels import fit_labels
from bitfinch.inputs.rows import Table, as_array, as_rows, take
from bitfinch.inputs.source import Source
from bitfinch.inputs.targets import target_values
from bitfinch.inputs.windows import Windows, fit_windows
from bitfinch.kernels.arrays import Array
from bitfinch.training import plan
from bitfinch.training.picking import NO_PICKS, Picks, left_out, without_leaking_channels
from bitfinch.training.relevance import column_bits

ONLY_CLASS, VALUE = "normal", "value"  # the label when none is given, and the name of a regression's output
WINDOW_BITS, FITTED_WINDOWS = 2100, 4096


class RawSettings(NamedTuple):
    window: int | float | str | None = None
    rate: float | None = None
    hop: int | float | str | None = None
    time: str | None = None
    size: int | None = None
    crop: Any = None


class Prepared(NamedTuple):
    encoder: Encoder
    x: Any
    labels: Array
    classes: Array
    groups: Array | None  # a number for each row
    targets: Array | None  # of a regression, whose rows are all of one class


def prepare(
    x: Any,
    y: Any,
    groups: Any,
    input_bits: int | None,
    raw: RawSettings,
    is_regression: bool = False,
    is_roomy: bool = False,
    picks: Picks = NO_PICKS,
) -> Prepared:
    """`is_roomy` says that the net will be wide enough to use fine detail."""
    source = _source(x, raw)
    x = x if source and not isinstance(source, Windows) else as_rows(x)
    if isinstance(x, Table) and isinstance(y, str) and y in (x.names or ()):
        raise BitfinchError(
            f'y is "{y}", which names a column. Give that column\'s values as y, and only the other columns as x'
        )
    if isinstance(source, Windows) and isinstance(x, Table) and source.names:
        source = without_leaking_channels(source, x, y, is_regression, picks)
    elif source and (picks.ignore or picks.keep):
        raise BitfinchError("ignore and keep are for a table, or a series with named columns")
    y = ONLY_CLASS if y is None and not is_regression else y
    x, (y, groups) = source.rows(x, y, groups, are_values=is_regression) if source else (x, [y, groups])
    count = len(x) if source else x.shape[0]
    targets = target_values(y, count) if is_regression else None
    labels, classes = fit_labels(VALUE if is_regression else y, count)
    if isinstance(source, Windows):
        spread = np.linspace(0, count - 1, min(count, FITTED_WINDOWS), dtype=np.intp)
        sample = np.concatenate([*source.features(take(x, spread))])
        encoder = replace(fit_encoder(sample, input_bits, WINDOW_BITS, source.sizes), source=source)
    elif source:
        encoder = Encoder.of_levels((source.columns,), pictures.levels(input_bits), source)
    else:
        ignored = left_out(x, classes, labels, picks) if targets is None else left_out(x, targets, None, picks)
        encoder = fit_encoder(x, input_bits, with_tails=is_regression, ignored=ignored)
        is_rich = is_roomy and input_bits is None and count >= plan.MANY_ROWS and len(labels) > 1
        if is_rich and (shares := column_bits(encoder, x, classes)):
            encoder = fit_encoder(x, None, column_bits=shares, ignored=ignored)
    return Prepared(encoder, x, labels, classes, None if groups is None else _group_numbers(groups, count), targets)


def _source(x: Any, raw: RawSettings) -> Source | None:
    is_picture = raw.size is not None or raw.crop is not None or pictures.are_pictures(x)
    if raw.window is None and (raw.rate, raw.hop, raw.time) != (None, None, None):
        raise BitfinchError("rate, hop and time are for a series; give the window's length too")
    if is_picture and raw.window is not None:
        raise BitfinchError("a window is for a series, not for pictures")
    if raw.window is not None:
        return fit_windows(x, raw.window, raw.rate, raw.hop, raw.time)
    return pictures.fit_pictures(x, raw.size, raw.crop) if is_picture else None


def _group_numbers(groups: Any, rows: int) -> Array:
    values = as_array(groups, "the groups")
    if values.shape != (rows,):
        raise BitfinchError(f"groups must name one for each of the {rows:,} rows, but their shape is {values.shape}")
    numbers: dict[str | None, int] = {}
    return cells.map_cells(lambda cell: numbers.setdefault(cells.word(cell), len(numbers)), values, np.intp)
