"""Dates and times as seconds since 1970; a time alone, since midnight. Cells that differ only in their digits have
their fields in the same places, so they are read together."""

import re
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bitfinch.kernels.arrays import Array
from bitfinch_cli.reading.spelling import DATE, MONTHS
from bitfinch_cli.reading.splitting import PADDING, Cells

DAY_SECONDS = 86_400


class Dates(NamedTuple):
    """Each cell in both readings. They are equal where the order is no question, and NaN where one is impossible."""

    day_first: Array
    month_first: Array
    is_dotted: Array  # as 1.2.2026 is, which people write with the day first


def read_dates(cells: Cells) -> Dates:
    count = len(cells.starts)
    dates = Dates(np.full(count, np.nan), np.full(count, np.nan), np.zeros(count, bool))
    for rows, shape, digits in _by_shape(cells):
        if match := re.fullmatch(DATE, shape):
            clock, (day_first, month_first) = _time_of_day(match, digits), _days(match, digits)
            dates.day_first[rows] = day_first * DAY_SECONDS + clock
            dates.month_first[rows] = month_first * DAY_SECONDS + clock
            dates.is_dotted[rows] = match["mark"] == "."
    return dates


def _by_shape(cells: Cells) -> Iterator[tuple[Array | slice, str, Array]]:
    """Which cells have one shape; that shape, as 00/00/0000; and their digits, (places, cells)."""
    sizes = cells.ends - cells.starts
    size = min(int(sizes.max()), PADDING)
    letters = sliding_window_view(cells.text, size)[cells.starts]
    if (sizes != size).any():
        letters *= (np.arange(size) < sizes[:, None]) & (sizes[:, None] <= size)
    digits = letters - np.uint8(ord("0"))
    digits *= digits < 10
    shapes = (letters - digits).view(f"S{size}")[:, 0]
    if shapes.tobytes() == shapes[:1].tobytes() * len(shapes):
        yield slice(None), shapes[0].decode("latin-1"), digits.T.copy()
        return
    order = np.argsort(shapes, kind="stable")
    for rows in np.split(order, np.flatnonzero(shapes[order[1:]] != shapes[order[:-1]]) + 1):
        yield rows, shapes[rows[0]].decode("latin-1"), digits[rows].T.copy()


def _fields(match: re.Match[str], part: str, digits: Array, pattern: str = "0+") -> list[Array]:
    """The numbers in one part of the pattern."""
    fields = []
    for field in re.compile(pattern).finditer(match.string, *match.span(part)):
        fields.append(np.zeros(digits.shape[1], np.int32))
        for place in range(*field.span())[:9]:
            fields[-1] = fields[-1] * 10 + digits[place]
    return fields


def _days(match: re.Match[str], digits: Array) -> tuple[Array, Array]:
    if not match["day"]:
        return np.zeros(1), np.zeros(1)
    fields = _fields(match, "day", digits)
    if match["day"].startswith("0000"):
        days = _day_number(*fields)
        return days, days
    year = fields[-1]
    if not match["day"].endswith("0000"):  # the one within 50 years of now
        earliest = time.gmtime().tm_year - 50
        year = earliest + (year - earliest) % 100
    if match["mark"]:
        return _day_number(year, fields[1], fields[0]), _day_number(year, fields[0], fields[1])
    month = next(number for number, name in enumerate(MONTHS, 1) if name in match["day"].lower())
    days = _day_number(year, np.array(month), fields[0])
    return days, days


def _day_number(year: Array, month: Array, day: Array) -> Array:
    months = (year - 1970) * 12 + month - 1
    lowest = int(months.min())
    firsts = np.arange(lowest, int(months.max()) + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    days = firsts.take(months - lowest) + day - 1
    return np.where((month >= 1) & (month <= 12) & (day >= 1) & (days < firsts[1:].take(months - lowest)), days, np.nan)


def _time_of_day(match: re.Match[str], digits: Array) -> Array:
    if not match["time"]:
        return np.zeros(1)
    hour, minute, *rest = _fields(match, "time", digits)
    second = rest[0] if rest else np.zeros(1)
    is_valid = (hour < (13 if match["half"] else 24)) & (minute < 60) & (second < 61)
    hour = hour % 12 + 12 * (match["half"] in "pP") if match["half"] else hour
    if len(rest) > 1:
        second = second + rest[1] / 10 ** min(len(match["time"]) - len(match["time"].rstrip("0")), 9)
    if match["zone"]:
        hours, minutes = _fields(match, "zone", digits, "00")
        minute = minute + (hours * 60 + minutes) * (1 if match["zone"].startswith("-") else -1)
    return np.where(is_valid, (hour * 60 + minute) * 60 + second, np.nan)
