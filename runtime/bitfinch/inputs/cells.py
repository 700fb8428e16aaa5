"""What one typed or stored value means: a number, a word, or nothing."""

import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from bitfinch.errors import CellError
from bitfinch.kernels.arrays import Array

_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"})
_TRUTH = {"true": 1.0, "false": 0.0}
_DURATION = r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d(?:\.\d+)?)"  # as Python and pandas write one


def _tidied(value: object) -> str | None:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold()
    return None if value is None or text in _MISSING else text


def word(value: object) -> str | None:
    """The spelling under which values are the same: case, spacing and `1.0` against `1` aside. None if missing."""
    text = _tidied(value)
    if text and len(text) < 25 and text[-1] in "0123456789." and "_" not in text:
        with suppress(ValueError):
            if abs(size := float(text)) < 1e15:  # longer identifiers would merge
                return f"{size + 0.0:.15g}"
    return text


def number(value: Any) -> float:
    """NaN if missing; a moment is its seconds since 1970, and a duration its seconds. Other text is a ValueError."""
    if isinstance(value, float):
        return value
    if isinstance(value, str) and value.replace(".", "", 1).isdecimal():  # the usual case needs no tidying
        return float(value)
    text = _tidied(value)
    if text is None:
        return math.nan
    if text in _TRUTH:
        return _TRUTH[text]
    if "_" in text:  # float() would read 2024_01 as one number
        raise ValueError(text)
    if _is_date(text):
        from datetime import UTC, datetime

        moment = datetime.fromisoformat(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if ":" in text and (match := re.fullmatch(_DURATION, text)):
        days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return float(text)


def _is_date(text: str) -> bool:
    return text[4:5] == text[7:8] == "-"


def is_number(value: object) -> bool:
    try:
        number(value)
    except ValueError:
        return False
    return True


def is_plain_number(text: str) -> bool:
    """Not a gap, a truth value, a date or a time, which are numbers too."""
    return is_number(text) and text.strip()[-1:].isdecimal() and not _is_date(text.strip()) and ":" not in text


def is_text(values: Array) -> bool:
    """A stray word among measurements is a mistake to report, but "5+" among 2, 3 and 4 is a category."""
    if values.dtype.kind in "biufmM":
        return False
    seen = Counter(values.tolist())
    words = [times for value, times in seen.items() if not is_number(value)]
    if not words:
        return False
    numbers = [times for value, times in seen.items() if word(value) is not None and is_number(value)]
    stray = sum(words) <= sum(numbers) / 3 and (len(numbers) > 12 or max(words) == 1)
    return not stray


def distinct_cells(values: Array) -> tuple[list[Any], Array]:
    """The distinct values, in the order in which they come, and which of them each cell has."""
    return distinct_of(values.astype(str).tolist() if values.dtype.kind == "M" else values.tolist())


def distinct_of(cells: list[Any]) -> tuple[list[Any], Array]:
    places: dict[Any, int] = defaultdict(itertools.count().__next__)
    which = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    return list(places), which


def map_cells(function: Callable[[Any], Any], values: Array, dtype: type) -> Array:
    """Apply a function once to each distinct value."""
    cells, which = distinct_cells(values)
    return np.fromiter(map(function, cells), dtype, len(cells)).take(which)


def numbers(values: Array, column: str) -> Array:
    """A column as numbers, with NaN where it is missing."""
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind in "mM":  # a length of time is its seconds too
        since = values if values.dtype.kind == "m" else values - np.datetime64(0, "s")
        return np.asarray(since / np.timedelta64(1, "s"))
    try:
        return map_cells(number, values, float)
    except ValueError:
        row = int(map_cells(is_number, values, bool).argmin())
        raise CellError(row, column, f'"{values[row]}" is not a number') from None
