"""From what `train` is given to an encoder, rows that it reads, and class numbers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs import cells, pictures
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.fitting import fit_encoder
from bitfinch.inputs.labels import fit_labels
from bitfinch.inputs.rows import as_array, as_rows, take
from bitfinch.inputs.windows import fit_windows
from bitfinch.kernels.arrays import Array

ONLY_CLASS = "normal"  # the label when none is given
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


def prepare(x: Any, y: Any, groups: Any, input_bits: int | None, raw: RawSettings) -> Prepared:
    y = ONLY_CLASS if y is None else y
    is_picture = raw.size is not None or raw.crop is not None or pictures.are_pictures(x)
    if raw.window is None and (raw.rate, raw.hop, raw.time) != (None, None, None):
        raise BitfinchError("rate, hop and time are for a series; give the window's length too")
    if is_picture and raw.window is not None:
        raise BitfinchError("a window is for a series, not for pictures")
    if raw.window is not None:
        windows = fit_windows(x, raw.window, raw.rate, raw.hop, raw.time)
        x, (y, groups) = windows.rows(x, y, groups)
        labels, classes = fit_labels(y, len(x))
        spread = np.linspace(0, len(x) - 1, min(len(x), FITTED_WINDOWS), dtype=np.intp)
        sample = np.concatenate([*windows.features(take(x, spread))])
        encoder = replace(fit_encoder(sample, input_bits, WINDOW_BITS, windows.sizes), source=windows)
    elif is_picture:
        source = pictures.fit_pictures(x, raw.size, raw.crop)
        x, (y, groups) = source.rows(x, y, groups)
        labels, classes = fit_labels(y, len(x))
        none, levels = np.empty(0, np.float32), pictures.levels(input_bits)
        encoder = Encoder(
            (source.columns,), levels, none.astype(np.uint16), none, none.astype(np.uint32), source=source
        )
    else:
        x = as_rows(x)
        labels, classes = fit_labels(y, x.shape[0])
        encoder = fit_encoder(x, input_bits)
    return Prepared(encoder, x, labels, classes, None if groups is None else _group_numbers(groups, len(classes)))


def _group_numbers(groups: Any, rows: int) -> Array:
    values = as_array(groups, "the groups")
    if values.shape != (rows,):
        raise BitfinchError(f"groups must name one for each of the {rows:,} rows, but their shape is {values.shape}")
    numbers: dict[str | None, int] = {}
    return cells.map_cells(lambda cell: numbers.setdefault(cells.word(cell), len(numbers)), values, np.intp)
