"""What one typed or stored value means: a number, a word, or nothing."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from bitfinch.errors import CellError
from bitfinch.kernels.arrays import Array

_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"})
_TRUTH = {"true": 1.0, "false": 0.0}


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
    """NaN if missing; a moment in time is its seconds since 1970. Raises ValueError for other text."""
    if isinstance(value, float):
        return value
    text = _tidied(value)
    if text is None:
        return math.nan
    if text in _TRUTH:
        return _TRUTH[text]
    if "_" in text:  # float() would read 2024_01 as one number
        raise ValueError(text)
    if text[4:5] == text[7:8] == "-":
        from datetime import UTC, datetime

        moment = datetime.fromisoformat(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return float(text)


def is_number(value: object) -> bool:
    try:
        number(value)
    except ValueError:
        return False
    return True


def is_text(values: Array) -> bool:
    """A stray word among measurements is a mistake to report, but "5+" among 2, 3 and 4 is a category."""
    if values.dtype.kind in "biufM":
        return False
    seen = Counter(values.tolist())
    words = [times for value, times in seen.items() if not is_number(value)]
    if not words:
        return False
    numbers = [times for value, times in seen.items() if word(value) is not None and is_number(value)]
    stray = sum(words) <= sum(numbers) / 3 and (len(numbers) > 12 or max(words) == 1)
    return not stray


def map_cells(function: Callable[[Any], Any], values: Array, dtype: type) -> Array:
    """Apply a function once to each distinct value."""
    cells = values.astype(object).tolist() if values.dtype.kind != "M" else values.astype(str).tolist()
    results = {cell: function(cell) for cell in dict.fromkeys(cells)}
    return np.fromiter(map(results.__getitem__, cells), dtype, len(cells))


def numbers(values: Array, column: str) -> Array:
    """A column as numbers, with NaN where it is missing."""
    if values.dtype.kind in "biuf":
        return values
    try:
        return map_cells(number, values, float)
    except ValueError:
        row = int(map_cells(is_number, values, bool).argmin())
        raise CellError(row, column, f'"{values[row]}" is not a number') from None
