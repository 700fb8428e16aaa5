"""Choosing an encoder from the training rows."""

import math
from collections import Counter

import numpy as np

from bitfinch.errors import BitfinchError, CellError
from bitfinch.inputs import cells
from bitfinch.inputs.encoder import MAX_COLUMNS, TOO_LARGE, Encoder, narrow
from bitfinch.inputs.rows import Table, describe_column, find_columns
from bitfinch.kernels.arrays import Array

SAMPLE_VALUES = 1 << 21  # thresholds come from this many values at most
ROW_BITS = 1600  # wide rows get fewer bits a column, to stay near this
COLUMN_BITS = 32
FLAG_BITS = 8  # a yes-or-no fact is repeated, or it would count for little beside a number's many bits
MAX_WORDS = 1024
GRID_COLUMNS = 48  # from this many columns on one scale, as in an image, all share their thresholds


def fit_encoder(rows: Array | Table, input_bits: int | None) -> Encoder:
    count, shape = rows.shape[0], rows.shape[1:] or (1,)
    width = math.prod(shape)
    if not 0 < width <= MAX_COLUMNS:
        raise BitfinchError(f"a row has {width:,} values, but must have 1 to {MAX_COLUMNS:,}")
    names = tuple(rows.names) if isinstance(rows, Table) and rows.names else None
    if names:
        find_columns(names, names)  # refuses twins
    columns = list(rows.columns if isinstance(rows, Table) else rows.reshape(count, -1).T)
    text = {}
    for index, values in enumerate(columns):
        if _is_text(values):
            text[index] = Counter(cells.map_cells(cells.word, values, object).tolist())
            columns[index] = np.full(count, np.nan if None in text[index] else 0, np.float32)
        else:
            columns[index] = cells.numbers(values, describe_column(names, index))

    low, high, gaps = _extremes(rows, columns)
    for index in np.flatnonzero(np.isinf(narrow(low)) | np.isinf(narrow(high)))[:1]:
        raise CellError(int(np.isinf(narrow(columns[index])).argmax()), describe_column(names, index), TOO_LARGE)
    size = min(count, max(SAMPLE_VALUES // width, 256), 50_000)
    chosen = np.sort(np.random.default_rng(0).choice(count, size, replace=False))
    sample = [values[chosen] for values in columns]
    # Near 1e9, as with timestamps, float32 cannot tell values 100 apart.
    distant = np.flatnonzero(np.minimum(abs(low), abs(high)) > 1000 * (high - low))
    origins = {int(index): float(low[index]) for index in distant if high[index] > low[index]}

    bits = input_bits or min(COLUMN_BITS, max(2, ROW_BITS // width))
    flag_bits = min(bits, FLAG_BITS)
    levels = np.empty(0) if text or origins else _shared_levels(sample, input_bits or min(bits, 8))
    vocabularies = {index: _vocabulary(seen, count) for index, seen in text.items()}
    cuts = []
    for index, values in enumerate([] if len(levels) else sample):
        if index in vocabularies:
            words = len(vocabularies[index])
            cuts.append(np.repeat(np.arange(words), min(flag_bits, max(1, 256 // max(words, 1)))))
        else:
            with_ends = np.append(values, [low[index], high[index]]) - origins.get(index, 0.0)
            cuts.append(_quantile_cuts(narrow(with_ends), bits, flag_bits))
    informative = ~np.isnan(low) | [bool(vocabularies.get(index)) for index in range(width)]
    missing = np.repeat(np.flatnonzero(gaps & (informative | bool(len(levels)))), 1 if len(levels) else flag_bits)
    if not (len(levels) or len(missing) or any(map(len, cuts))):
        raise BitfinchError("there is nothing to learn from: each column is constant, or text that hardly repeats")
    return Encoder(
        shape,
        levels.astype(np.float32),
        np.array([len(own) for own in cuts], np.uint16),
        np.concatenate([[], *cuts]).astype(np.float32),
        missing.astype(np.uint32),
        names,
        vocabularies,
        origins,
    )


def _is_text(values: Array) -> bool:
    """A stray word among measurements is a mistake to report, but "5+" among 2, 3 and 4 is a category."""
    if values.dtype.kind in "biufM":
        return False
    seen = Counter(values.tolist())
    words = [times for value, times in seen.items() if not cells.is_number(value)]
    if not words:
        return False
    numbers = [times for value, times in seen.items() if cells.word(value) is not None and cells.is_number(value)]
    stray = sum(words) <= sum(numbers) / 3 and (len(numbers) > 12 or max(words) == 1)
    return not stray


def _extremes(rows: Array | Table, columns: list[Array]) -> tuple[Array, Array, Array]:
    """Each column's lowest and highest value, and whether any is missing."""
    parts = [values[:, None] for values in columns] if isinstance(rows, Table) else [rows.reshape(len(rows), -1)]
    low, high, plain = (
        np.concatenate([pick.reduce(part, axis=0) for part in parts]).astype(np.float64)
        for pick in (np.fmin, np.fmax, np.maximum)
    )
    return low, high, np.isnan(plain)


def _shared_levels(sample: list[Array], bits: int) -> Array:
    """Evenly spaced thresholds if there are many columns and most span much of one range; else none."""
    if len(sample) < GRID_COLUMNS:
        return np.empty(0)
    ordered = np.sort(np.stack(sample), axis=1, kind="stable")
    present = ordered.shape[1] - np.isnan(ordered).sum(axis=1)
    rows, trim = np.arange(len(ordered)), present // 100
    lows, highs = ordered[rows, trim].astype(np.float64), ordered[rows, present - 1 - trim].astype(np.float64)
    varying = highs > lows
    if varying.sum() < len(sample) / 4:
        return np.empty(0)
    low, high = lows[varying].min(), highs[varying].max()
    if np.quantile((highs - lows)[varying], 0.25) < (high - low) / 2:
        return np.empty(0)
    distinct = len(np.unique(ordered[varying, :: 1 + ordered.shape[1] // 64]))
    bits = min(bits, max(1, distinct - 1))
    return np.asarray(low + (high - low) * (np.arange(bits) + 0.5) / (bits + 0.5))


def _quantile_cuts(values: Array, bits: int, flag_bits: int) -> Array:
    """A thermometer whose steps hold equally many rows. Each cut lies between two values that occur."""
    distinct, times = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        return np.empty(0)
    between = narrow((distinct[:-1].astype(np.float64) + distinct[1:]) / 2)
    between = np.where(between > distinct[:-1], between, distinct[1:])
    if len(between) <= bits:
        return np.repeat(between, min(bits // len(between), -(-flag_bits // len(between))))
    # One common value, such as 0, must not use up the steps.
    below = np.cumsum(np.minimum(times, max(1, times.sum() // 8)))
    steps = np.searchsorted(below, (np.arange(bits) + 1) * below[-1] / (bits + 1))
    return np.asarray(between.take(steps, mode="clip"))


def _vocabulary(seen: Counter[str | None], rows: int) -> tuple[str, ...]:
    """Rare words stay out: they teach little, and a model file may be shared."""
    least = min(5, max(2, rows // 40))
    common = sorted((-times, text) for text, times in seen.items() if text is not None and times >= least)
    return tuple(sorted(text for _, text in common[:MAX_WORDS]))
