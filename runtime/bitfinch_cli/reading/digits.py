"""Plain numbers, such as -12,5 or 1.5e-3, read from all cells at once."""

from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch_cli.reading.splitting import Cells

POINT, COMMA, _PLUS, _MINUS, _ZERO = b".,+-0"
MOST_CHARACTERS, MOST_POWER = 40, 250
_POWERS = np.array([float(10**power) for power in range(MOST_POWER + 1)])


class Numbers(NamedTuple):
    values: Array  # NaN where the cell is empty, or is odd
    is_odd: Array  # something else than a plain number
    marks: Array  # POINT, COMMA or 0; `values` take it for a decimal mark
    is_doubtful: Array  # as 1,234 is, whose mark may also part thousands


class _Run(NamedTuple):
    """The sign, digits and marks that a cell starts with."""

    whole: Array  # the digits as one number, with their sign
    digits: Array
    decimals: Array
    marks: Array
    is_number: Array
    leads_with_zero: Array
    ends: Array


def _read_run(text: Array, starts: Array, ends: Array) -> _Run:
    first = text.take(starts)
    starts = starts + ((first == _MINUS) | (first == _PLUS))
    sizes = (ends - starts).clip(0, MOST_CHARACTERS).astype(np.uint8)
    whole, going = np.zeros(len(starts)), np.ones(len(starts), bool)
    digits, decimals, marks, mark_count = np.zeros((4, len(starts)), np.uint8)
    for place in range(MOST_CHARACTERS):
        going &= sizes > place
        if not going.any():
            break
        letter = text[place:].take(starts)
        digit = letter - np.uint8(_ZERO)
        is_digit, is_mark = going & (digit < 10), going & ((letter == POINT) | (letter == COMMA))
        going = is_digit | is_mark
        one, mark = is_digit.view(np.uint8), is_mark.view(np.uint8)
        whole *= one * np.uint8(9) + np.uint8(1)
        whole += one * digit
        digits += one
        decimals += one & mark_count
        mark_count += mark
        marks |= mark * letter
    whole *= 1 - 2 * (first == _MINUS).view(np.int8)
    is_number = (digits > 0) & (mark_count < 2)
    return _Run(whole, digits, decimals, marks, is_number, text.take(starts) == _ZERO, starts + (digits + mark_count))


def read_numbers(cells: Cells) -> Numbers:
    """Up to 15 digits give the very value that float() does; more may differ from it in the last bits."""
    text, starts, ends = cells.text, cells.starts.ravel("F"), cells.ends.ravel("F")
    run = _read_run(text, starts, ends)
    values, is_plain = run.whole / _POWERS.take(run.decimals), run.is_number & (run.ends == ends)
    is_doubtful = is_plain & (run.decimals == 3) & (run.digits > 3) & (run.digits < 7) & ~run.leads_with_zero
    longer = np.flatnonzero(run.is_number & ~is_plain)
    if len(longer := longer[text[run.ends[longer]] | 32 == ord("e")]):
        exponent = _read_run(text, run.ends[longer] + 1, ends[longer])
        power = exponent.whole - run.decimals[longer]
        is_plain[longer] = exponent.is_number & (exponent.ends == ends[longer]) & (exponent.marks == 0)
        is_plain[longer] &= np.abs(power) <= MOST_POWER
        factor = _POWERS[np.abs(power).clip(0, MOST_POWER).astype(np.intp)]
        values[longer] = np.where(power < 0, run.whole[longer] / factor, run.whole[longer] * factor)
    values[~is_plain] = np.nan
    parts = values, ~is_plain & (starts < ends), run.marks * is_plain, is_doubtful
    return Numbers(*(part.reshape(cells.starts.shape, order="F") for part in parts))
