"""Choosing an encoder from the training rows."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from bitfinch.errors import BitfinchError, CellError
from bitfinch.inputs import cells
from bitfinch.inputs.encoder import MAX_COLUMNS, TOO_LARGE, Encoder, holds_dates, narrow
from bitfinch.inputs.rows import Table, describe_column, find_columns
from bitfinch.inputs.text import bucket_count
from bitfinch.kernels.arrays import Array

SAMPLE_VALUES = 1 << 21  # thresholds come from this many values at most
ROW_BITS = 1600  # wide rows get fewer bits a column, to stay near this
COLUMN_BITS = 32
FLAG_BITS = 8  # a yes-or-no fact is repeated, or it would count for little beside a number's many bits
MAX_WORDS = 1024
GRID_COLUMNS = 48  # from this many columns on one scale, as in an image, all share their thresholds
FEW_ROWS = 500
# How even the steps are, and the share at each end that they leave out.
FOR_SIGNALS, FOR_FEW_ROWS, INTO_TAILS = (0.97, 0.02), (0.8, 0.02), (0.6, 0.001)
LEAST_STEPS, SPAN_SHARES = 12, (0.05, 0.3)
DATE_BITS = 6  # later rows all lie beyond the last step, so a date must not count for much
BEYOND = np.array([2, 4.5, 10, 22, 50])  # steps outside the training range, as multiples of its end
FEW_BEYOND, ROOMY_BITS = np.array([2.6, 7.4, 21]), 24


def fit_encoder(
    rows: Array | Table,
    input_bits: int | None,
    row_bits: int = ROW_BITS,
    sizes: Array | None = None,
    column_bits: Mapping[int, int] | None = None,
    with_tails: bool = False,
    ignored: Collection[int] = (),
) -> Encoder:
    """For a signal's features, `sizes` says which measure a strength. Only those get steps beyond their range.
    The columns in `column_bits` get that many, most of them spans, and the `ignored` ones none.
    `with_tails` spends more steps on rare, large values, which weigh heavily in a squared error."""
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
        if index in ignored:
            columns[index] = np.zeros(count, np.uint8)
        elif cells.is_text(values):
            text[index] = Counter(cells.map_cells(cells.word, values, object).tolist())
            columns[index] = np.full(count, np.nan if None in text[index] else 0, np.float32)
        else:
            columns[index] = cells.numbers(values, describe_column(names, index))

    low, high, gaps = _extremes(Table(columns, None) if ignored else rows, columns)
    for index in np.flatnonzero(np.isinf(narrow(low)) | np.isinf(narrow(high)))[:1]:
        raise CellError(int(np.isinf(narrow(columns[index])).argmax()), describe_column(names, index), TOO_LARGE)
    size = min(count, max(SAMPLE_VALUES // width, 256), 50_000)
    chosen = np.sort(np.random.default_rng(0).choice(count, size, replace=False))
    sample = [values[chosen] for values in columns]
    # Near 1e9, as with timestamps, float32 cannot tell values 100 apart.
    distant = np.flatnonzero(np.minimum(abs(low), abs(high)) > 1000 * (high - low))
    origins = {int(index): float(low[index]) for index in distant if high[index] > low[index] and sizes is None}

    bits = input_bits or min(COLUMN_BITS, max(2, row_bits // width))
    flag_bits = min(bits, FLAG_BITS)
    # Wide rows, and callers who ask for few bits, cannot spare steps that training never meets.
    reaching = np.full(width, bits >= 8) if sizes is None else sizes
    reaching = reaching & ((input_bits or COLUMN_BITS) >= ROOMY_BITS)
    is_mixed = text or origins or ignored or sizes is not None
    levels = np.empty(0) if is_mixed else _shared_levels(sample, input_bits or min(bits, 8))
    if len(levels) and reaching[0] and not input_bits and not _is_bounded(np.concatenate(sample)):
        levels = np.sort(np.append(levels, _outer_cuts(np.concatenate(sample), 0.0)))
    vocabularies = {index: _vocabulary(seen, count) for index, seen in text.items()}
    texts = {index: buckets for index, seen in text.items() if (buckets := bucket_count(seen, vocabularies[index]))}
    vocabularies = {index: words for index, words in vocabularies.items() if index not in texts}
    gaps[list(texts)] = False  # an empty text simply sets no bit
    # Ranks hide how far apart values are, which is what few rows, or a few bits of a signal's feature, can show.
    evenness, cuts = FOR_FEW_ROWS if count < FEW_ROWS else INTO_TAILS if with_tails else (0, 0), []
    evenness = evenness if sizes is None else FOR_SIGNALS
    spans: list[Array] = [np.empty((0, 3))]
    for index, values in enumerate([] if len(levels) else sample):
        if index in vocabularies:
            words = len(vocabularies[index])
            cuts.append(np.repeat(np.arange(words), min(flag_bits, max(1, 256 // max(words, 1)))))
            continue
        origin, is_date = origins.get(index, 0.0), holds_dates(low[index], high[index])
        with_ends = narrow(np.append(values, [low[index], high[index]]) - origin)
        outer = _outer_cuts(with_ends, origin) if reaching[index] and not is_date else np.empty(0)
        if len(outer) and sizes is None and bits < ROOMY_BITS:  # wide rows can spare few, and only for sizes
            outer = (high[index] * FEW_BEYOND - origin).clip(max=3e38) if low[index] >= 0 else np.empty(0)
        own = input_bits - len(outer) if input_bits else min(bits, DATE_BITS) if is_date and width > 1 else bits
        if column_bits and index in column_bits:
            own = min(column_bits[index], max(LEAST_STEPS, column_bits[index] // 4))
            spans.append(_spans(index, with_ends, column_bits[index] - own))
        inner = _inner_cuts(with_ends, own, flag_bits, *evenness)
        cuts.append(np.sort(np.append(inner, outer)) if len(inner) else inner)
    informative = ~np.isnan(low) | [bool(vocabularies.get(index)) for index in range(width)]
    missing = np.repeat(np.flatnonzero(gaps & (informative | bool(len(levels)))), 1 if len(levels) else flag_bits)
    if not (len(levels) or len(missing) or any(map(len, cuts)) or texts):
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
        texts,
        spans=np.concatenate(spans).astype(np.float32),
    )


def _spans(column: int, values: Array, count: int) -> Array:
    """Overlapping stretches of a column's ranks. They let a neuron pick out a small region."""
    known = np.sort(values[~np.isnan(values)])
    middles, lengths = (np.arange(count) + 0.5) / count, np.interp(np.arange(count) * 0.618 % 1, (0, 1), SPAN_SHARES)
    ranks = np.stack([middles - lengths / 2, middles + lengths / 2], axis=1)
    ends = np.where(
        ranks < 0, -3e38, np.where(ranks > 1, 3e38, known[(ranks.clip(0, 1) * (len(known) - 1)).astype(np.intp)])
    )
    return np.column_stack([np.full(count, column), ends])


def _is_bounded(values: Array) -> bool:
    """As pixels, grades and shares are."""
    values = values[~np.isnan(values)]
    return bool(values.min() >= 0 and (values.max() == 1 or (values.max() <= 255 and not (values % 1).any())))


def _outer_cuts(values: Array, origin: float) -> Array:
    """Steps beyond the training range, so that ten and thirty times the usual give different bits."""
    values = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if not len(values) or (np.count_nonzero(np.diff(values)) < 12 and not (values % 1).any()):
        return np.empty(0)
    trim = len(values) // 200
    low, high = values[trim] + origin, values[-1 - trim] + origin
    half = (high - low) / 2
    below = low / 2 if low > 0 and low - half < low / 2 else low - half
    parts = [[high + half], [below] if low else [], *(end * BEYOND for end in (max(high, 0), min(low, 0)) if end)]
    return np.asarray((np.concatenate(parts) - origin).clip(-3e38, 3e38))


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


def _inner_cuts(values: Array, bits: int, flag_bits: int, evenness: float, trim: float) -> Array:
    """A thermometer whose steps hold equally many rows or, at an evenness of 1, are equally long."""
    distinct, times = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        return np.empty(0)
    between = narrow((distinct[:-1].astype(np.float64) + distinct[1:]) / 2)
    between = np.where(between > distinct[:-1], between, distinct[1:])
    if evenness and (len(distinct) > 12 or (distinct % 1).any()):
        ranks = (np.cumsum(times) - times / 2) / times.sum()
        low, high = np.interp([trim, 1 - trim], ranks, distinct)
        places = evenness * ((distinct - low) / (high - low + 1e-300)).clip(0, 1) + (1 - evenness) * ranks
        return narrow(np.interp((np.arange(bits) + 1) / (bits + 1), places, distinct).clip(between[0]))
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
