"""A time series cut into windows, each of which is one row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from bitfinch.errors import BitfinchError, CellError, NoWindowError, whole_number
from bitfinch.inputs import cells, series, signals
from bitfinch.inputs.encoder import TOO_LARGE, narrow
from bitfinch.inputs.labels import is_unlabelled
from bitfinch.inputs.rows import Table, as_array, as_rows, describe_column, find_columns, require_columns
from bitfinch.kernels.arrays import Array

LEAST_SAMPLES, MOST_SAMPLES, MOST_CHANNELS = 8, 1 << 16, 256
LEAST_COUNTED = 16  # a bare number from here on counts samples; a smaller one could hardly mean that
FILLED_SHARE = 1 / 8  # of a window: longer gaps are not filled
_CHUNK_VALUES = 1 << 14  # stays in cache through all the features
_CLOCKS = {"t", "ts", "time", "timestamp", "datetime", "date", "epoch", "elapsed", "millis", "micros", "nanos"}
_CLOCK_UNITS = {"s", "sec", "secs", "seconds", "ms", "us", "ns", "milliseconds", "microseconds", "nanoseconds"}
_TAGS = {"id", "index", "subject", "user", "person", "participant", "trial", "recording", "session", "run"}


@dataclass(frozen=True, eq=False)
class Cut:
    """The windows of a series, which overlap and so are not copied out."""

    signal: Array  # float32 (samples, channels), at the model's rate
    samples: int
    starts: Array  # in `signal`
    first_rows: Array  # in the series that was given
    last_rows: Array

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> Array:
        return self.signal[self.starts[row] :][: self.samples]

    def take(self, rows: Array) -> "Cut":
        return Cut(self.signal, self.samples, self.starts[rows], self.first_rows[rows], self.last_rows[rows])


@dataclass(frozen=True)
class Windows:
    kind: ClassVar[str] = "windows"
    samples: int
    hop: int
    rate: float | None  # None if training knew no time, and then nothing is resampled
    channels: int
    names: Sequence[str] | None = None
    clock: str | None = None  # the column of time stamps

    def __post_init__(self) -> None:
        whole_number("a window's number of samples", self.samples, LEAST_SAMPLES, MOST_SAMPLES)
        whole_number("the hop in samples", self.hop, 1, 1 << 30)
        whole_number("the number of channels", self.channels, 1, MOST_CHANNELS)
        checked_rate(self.rate)
        if not all(isinstance(name, str) for name in [*(self.names or ()), self.clock or ""]) or (
            self.names is not None and len(self.names) != self.channels
        ):
            raise BitfinchError("the channels' names do not fit them")

    def __str__(self) -> str:
        timing = f" ({self.seconds:.3g} s at {self.rate:g} Hz)" if self.rate else ""
        return f"windows of {self.samples:,} samples{timing}, one every {self.hop:,}"

    @property
    def seconds(self) -> float:
        return self.samples / (self.rate or 1)

    @cached_property
    def sizes(self) -> Array:
        return signals.sizes(self.samples, self.channels)

    @property
    def columns(self) -> int:
        return len(self.sizes)

    def rows(self, x: Any, *tags: Any, are_values: bool = False, rate: float | None = None) -> tuple[Any, list[Any]]:
        """For a series, the first tag is each sample's label; windows without one are left out. A value, unlike a
        label, may change within a window, which then gets its last."""
        x = x if isinstance(x, Cut) else as_rows(x)
        if isinstance(x, Cut) or _are_windows(x, self.samples, self.channels):
            return x, list(tags)
        columns = {
            i: as_array(tag, "the labels and groups")
            for i, tag in enumerate(tags)
            if np.iterable(tag) and not isinstance(tag, str)
        }
        if any(column.shape != x.shape[:1] for column in columns.values()):
            raise BitfinchError(f"the series has {x.shape[0]:,} samples, and needs a label or a group for each of them")
        cut = self.cut(x, [column for i, column in columns.items() if i or not are_values], rate)
        if 0 in columns:
            cut = cut.take(np.flatnonzero(~cells.map_cells(is_unlabelled, columns[0][cut.last_rows], bool)))
        return cut, [columns[i][cut.last_rows] if i in columns else tag for i, tag in enumerate(tags)]

    def features(self, x: Any) -> Iterator[Array]:
        for windows in self.parts(x):
            yield narrow(signals.features(windows))

    def parts(self, x: Any) -> Iterator[Array]:
        """Finite float32 (rows, samples, channels), from a series or from windows that are cut already."""
        step = max(1, _CHUNK_VALUES // (self.samples * self.channels))
        x, _ = self.rows(x)
        if isinstance(x, Cut):
            for start in range(0, len(x.starts), step):
                yield x.signal[x.starts[start : start + step, None] + np.arange(self.samples)]
            return
        if (*x.shape, 1)[1:3] != (self.samples, self.channels) or x.ndim > 3:
            raise BitfinchError(
                f"a window must have {self.samples:,} samples of {self.channels} channels, not the shape "
                f"{x.shape[1:]}. At another rate, give a series with time stamps"
            )
        for start in range(0, len(x), step):
            windows = _floats(x[start : start + step]).reshape(-1, self.samples, self.channels)
            if not np.isfinite(windows).all():
                row, _, channel = np.argwhere(~np.isfinite(windows))[0].tolist()
                raise CellError(start + row, describe_column(self.names, channel), "a value is missing or infinite")
            yield windows

    def plain(self, row: Any) -> Any:
        cut = self.cut(row)
        if len(cut.starts) > 1:
            raise BitfinchError(
                f"one example is one window of {self.samples:,} samples, not {len(cut.starts):,} windows"
            )
        return cut[0].tolist()

    def cut(self, x: Any, tags: Sequence[Array] = (), rate: float | None = None) -> Cut:
        """No window spans a gap, or a change in one of `tags`. `rate` is that of a series without time stamps."""
        table = _as_table(x)
        places, clock = self._find(table)
        count = table.shape[0]
        values = np.empty((count, self.channels), np.float32)
        for channel, place in enumerate(places):
            name = describe_column(table.names, place)
            values[:, channel] = _floats(cells.numbers(table.columns[place], name))
            for row in np.flatnonzero(np.isinf(values[:, channel]))[:1]:
                raise CellError(int(row), name, TOO_LARGE)
        times = _seconds(table, clock, self.rate) if self.rate else None
        if times is None:
            times = np.arange(count) / ((self.rate and checked_rate(rate)) or self.rate or 1)
        rows = np.flatnonzero(_fill_short_gaps(values, int(self.samples * FILLED_SHARE)) & ~np.isnan(times))
        rows = rows[::-1] if series.is_newest_first(times[rows]) else rows
        changed = np.zeros(max(0, len(rows) - 1), bool)
        for tag in [*tags, *(table.columns[place] for place in _tag_places(table) if place not in places)]:
            changed |= _changes(tag[rows])
        stretches = [
            (signal, part[nearest])
            for part in np.split(rows, np.flatnonzero(changed) + 1)
            if len(part) > 1
            for signal, nearest in series.even_stretches(
                times[part], values[part], self.rate or 1, self.seconds * FILLED_SHARE, self.samples
            )
        ]
        if not stretches:
            raise NoWindowError(
                f"the series has {count:,} rows, and no stretch of it without a gap or a change of label fills one of "
                f"the {self}"
            )
        ends = np.cumsum([len(signal) for signal, _ in stretches]).tolist()
        ranges = (np.arange(a, b - self.samples + 1, self.hop) for a, b in zip([0, *ends], ends, strict=False))
        starts, (signal, nearest) = np.concatenate([*ranges]), map(np.concatenate, zip(*stretches, strict=True))
        return Cut(signal, self.samples, starts, nearest[starts], nearest[starts + self.samples - 1])

    def _find(self, table: Table) -> tuple[list[int], int | None]:
        """Where the channels and the time stamps stand."""
        if self.names and table.names:
            places = require_columns(self.names, table.names)
            clock = find_columns([self.clock], table.names)[0] if self.clock else None
            return places, _find_clock(table, places) if clock is None else clock
        width = table.shape[1]
        if width not in (self.channels, self.channels + 1):
            raise BitfinchError(
                f"the model takes {self.channels} channels, perhaps after a time stamp, but the series has {width}"
            )
        clock = (_find_clock(table, []) or 0) if width > self.channels else None
        return [place for place in range(width) if place != clock], clock


def fit_windows(x: Any, window: object, rate: object, hop: object, clock: str | None) -> Windows:
    rows, rate, names = as_rows(x), checked_rate(rate), None
    if isinstance(rows, np.ndarray) and rows.ndim > 2:
        channels = rows.shape[2]
    else:
        table = _as_table(rows)
        place = require_columns([clock], table.names or [])[0] if clock else _find_clock(table, [])
        others = {place, *_tag_places(table), *_clock_places(table)}
        places = [i for i, column in enumerate(table.columns) if i not in others and not cells.is_text(column)]
        channels, clock = len(places), table.names[place] if table.names and place is not None else None
        names = tuple(table.names[i] for i in places) if table.names else None
        if rate is None and (times := _seconds(table, place, None)) is not None:
            rate = float(f"{1 / series.usual_step(times[~np.isnan(times)]):.3g}")
    samples = _samples("window", window, rate)
    return Windows(
        samples, max(1, samples // 2) if hop is None else _samples("hop", hop, rate), rate, channels, names, clock
    )


def checked_rate(rate: object) -> float | None:
    if rate is not None and (isinstance(rate, bool) or not isinstance(rate, Real) or not 1e-7 < float(rate) < 1e7):
        raise BitfinchError(f"rate must be a number of samples a second, not {rate!r}")
    return None if rate is None else float(rate)


def _samples(name: str, length: object, rate: float | None) -> int:
    match = re.fullmatch(r"(\d{0,9}[.,]?\d{1,20}) ?(ms|s|sec|min|samples?)?", str(length).strip().lower())
    if not match:
        raise BitfinchError(
            f'{name} must be a number of samples, such as 128, or a time, such as "2.5s", not {length!r}'
        )
    size, unit = float(match[1].replace(",", ".")), match[2] or ""
    if unit.startswith("sample") or (not unit and match[1].isdecimal() and (size >= LEAST_COUNTED or rate is None)):
        return int(size)
    if rate is None:
        raise BitfinchError(f"a {name} in seconds needs a column of time stamps, or the rate")
    return round(size * {"ms": 1e-3, "min": 60}.get(unit, 1) * rate)


def _are_windows(rows: Array | Table, samples: int, channels: int) -> bool:
    return isinstance(rows, np.ndarray) and (rows.ndim > 2 or (channels == 1 and rows.shape[1:] == (samples,)))


def _floats(values: Array) -> Array:
    return narrow(values).astype(np.float32, copy=False)


def _as_table(x: Any) -> Table:
    rows = as_rows(x)
    if not isinstance(rows, Table) and (rows.ndim > 2 or not rows.size):
        raise BitfinchError(f"a series must have the shape (samples, channels), not {rows.shape}")
    return rows if isinstance(rows, Table) else Table(list(rows.reshape(len(rows), -1).T), None)


def _changes(values: Array) -> Array:
    missing = values != values
    return np.asarray((values[1:] != values[:-1]) & ~(missing[1:] & missing[:-1]))


def _tag_places(table: Table) -> list[int]:
    """Columns that say whose recording it is. A running number is no channel either, but starts no recording."""
    named = [i for i, name in enumerate(table.names or ()) if _TAGS.intersection(series.name_words(name))]
    return [place for place in named if _changes(table.columns[place]).sum() <= table.shape[0] / LEAST_SAMPLES]


def _clock_places(table: Table) -> list[int]:
    """Columns that count time or samples: they are named so or come first, and run one way."""
    places = []
    for place, column in enumerate(table.columns):
        words = set(series.name_words(table.names[place])) if table.names else set()
        named = bool(words & (_CLOCKS | _TAGS)) or (bool(words) and words <= _CLOCK_UNITS)
        if (named or place == 0) and table.shape[1] > 1 and not cells.is_text(column[:4096]):
            steps = np.diff(cells.numbers(column[:4096], describe_column(table.names, place)).astype(float))
            up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
            if min(up, down) <= max(up, down) * (0.2 if named else 0.02) and (named or up + down > len(steps) / 2):
                places.append(place)
    return places


def _find_clock(table: Table, channels: list[int]) -> int | None:
    def fineness(place: int) -> tuple[bool, int]:
        words = series.name_words(table.names[place]) if table.names else []
        return not (_CLOCKS | _CLOCK_UNITS).isdisjoint(words), int(_changes(table.columns[place][:4096]).sum())

    taken = {*channels, *_tag_places(table)}
    return max((place for place in _clock_places(table) if place not in taken), key=fineness, default=None)


def _seconds(table: Table, place: int | None, rate: float | None) -> Array | None:
    """None if there is no clock, or it only numbers the samples."""
    if place is None:
        return None
    column = describe_column(table.names, place)
    times = cells.numbers(table.columns[place], column).astype(float)
    known = np.isfinite(times)
    steps, name = np.abs(np.diff(times[known])), table.names[place] if table.names else ""
    has_unit = not _CLOCK_UNITS.isdisjoint(series.name_words(name)) or (len(steps) and times[known][0] > 6e8)
    if not steps.any() or (np.median(steps) == 1 and not has_unit):
        return None
    times[known], times[~known] = series.in_seconds(times[known], name, rate), np.nan
    return times


def _fill_short_gaps(values: Array, most: int) -> Array:
    """Draws lines through runs of up to `most` missing values, in place. Returns which rows are then whole."""
    missing = np.isnan(values)
    whole = np.ones(len(values), bool)
    for channel in np.flatnonzero(missing.any(axis=0)):
        absent, present = np.flatnonzero(missing[:, channel]), np.flatnonzero(~missing[:, channel])
        around = np.r_[-1, present, len(values)]
        after = np.searchsorted(around, absent)
        whole[absent[(around[after] - around[after - 1] - 1 > most) | (len(present) == 0)]] = False
        values[absent, channel] = np.interp(absent, present, values[present, channel]) if len(present) else 0
    return whole
