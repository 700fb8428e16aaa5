"""Columns that give the label away. A model that leans on one looks perfect in training, and fails on new rows.

Being a good predictor proves nothing, since an honest sensor may be perfect. A column is left out only for its form:
it numbers the rows, or it is the label under other names."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bitfinch.errors import CellError
from bitfinch.inputs import cells
from bitfinch.inputs.encoder import holds_dates
from bitfinch.inputs.rows import ID_NAME, Table
from bitfinch.kernels.arrays import Array

LEAST_ROWS, LEAST_NAMED_ROWS = 20, 10
SAMPLED_ROWS, SAMPLED_VALUES = (256, 4096), 1 << 18  # all columns are tried on few rows, and those that pass on more
DECIDING_SHARES = (0.2, 0.05)  # of the changes of class that chance gives, with the rows in a column's order
MOST_CODINGS = 3  # more of them are a clean signal rather than a slip
TARGET_BANDS = 8
IDENTIFIES, NUMBERS, ORDERS = "is an identifier", "numbers the rows", "only follows the order of rows sorted by label"
CODES, SPELLS, DECIDES = "is a copy or a coding of the label", "spells out the label", "alone all but decides the label"
_TIME_NAME = r"(?i)(^|[\W_])(time|timestamp|date|datetime)($|[\W_])"


class Leaks(NamedTuple):
    left_out: dict[int, str]  # the reason, by column
    suspected: dict[int, str]  # these may be honest


def find_leaks(table: Table, answers: Array, labels: Array | None, exempt: Collection[int]) -> Leaks:
    """`answers` index `labels`; without those, they are a regression's targets."""
    count, width = table.shape
    if count < LEAST_NAMED_ROWS:
        return Leaks({}, {})
    classes = answers if labels is not None else _bands(answers)
    shuffled = np.random.default_rng(0).choice(count, min(count, SAMPLED_ROWS[-1]), replace=False)
    columns = [column for column in range(width) if column not in exempt]
    varying, deciding, flags = _screened(table, columns, classes, shuffled)
    found = dict.fromkeys(flags, CODES)
    for column in varying:
        name = table.names[column] if table.names else ""
        if reason := _reason(table.columns[column], name, column, column in deciding, answers, labels, shuffled):
            found[column] = reason
    codings = [column for column, reason in found.items() if reason == CODES and column not in flags]
    if len(found) == len(varying):  # there is nothing else to learn from
        kept = [column for column in found if found[column] == CODES] or [c for c in found if found[c] != IDENTIFIES]
    else:
        kept = codings if len(codings) > MOST_CODINGS else []
    suspected = {column: found.pop(column) for column in kept} | {c: DECIDES for c in deciding if c not in found}
    stands_out = len(suspected) <= MOST_CODINGS and len(suspected) < len(varying)
    return Leaks(found, suspected if stands_out else {})


def _bands(targets: Array) -> Array:
    return np.searchsorted(np.quantile(targets, np.arange(1, TARGET_BANDS) / TARGET_BANDS), targets)


def _as_numbers(values: Array) -> tuple[Array, bool]:
    """Words get a number each; and whether they are words."""
    try:
        return cells.numbers(values, ""), False
    except CellError:
        codes: dict[str | None, float] = {None: math.nan}
        return cells.map_cells(lambda cell: codes.setdefault(cells.word(cell), len(codes)), values, float), True


def _samples(table: Table, columns: list[int], rows: Array) -> Iterator[tuple[Array, Array]]:
    """Some of the columns, and their values (columns, rows)."""
    step = SAMPLED_VALUES // len(rows)
    for start in range(0, len(columns), step):
        some = columns[start : start + step]
        yield np.array(some), np.array([_as_numbers(table.columns[column][rows])[0] for column in some])


def _screened(table: Table, columns: list[int], classes: Array, rows: Array) -> tuple[list[int], set[int], list[int]]:
    """The columns that vary, those that decide the class, and those that together are its one-hot code."""
    varying: list[int] = []
    flags: dict[int, int] = {}
    for size, share in zip(SAMPLED_ROWS, DECIDING_SHARES, strict=True):
        passed, sample, flags = set(), classes[rows[:size]], {}
        for some, values in _samples(table, columns, rows[:size]):
            if size == SAMPLED_ROWS[0]:
                varying += some[(values != values[:, :1]).any(axis=1) & (values == values).any(axis=1)].tolist()
            least_evidence = 7 + math.log2(table.shape[1]) if size == SAMPLED_ROWS[-1] else 0
            passed.update(some[_decide(values, sample, share, least_evidence)].tolist())
            flags |= {int(some[place]): flagged for place, flagged in _class_flags(values, sample).items()}
        columns = sorted({*passed, *flags})
    kinds, flagged = len(np.unique(sample)), len(set(flags.values()))
    is_one_hot = len(rows) >= LEAST_ROWS and 2 < kinds <= flagged + 1 and len(flags) == flagged
    return sorted({*varying, *columns}), passed, list(flags) if is_one_hot else []


def _decide(values: Array, classes: Array, share: float, least_evidence: float) -> Array:
    """Whether neighbours in a column's order nearly always have one class. The rows must come in random order."""
    sizes, present = np.bincount(classes), (values == values).sum(axis=1)
    ordered = classes[np.argsort(values, axis=1, kind="stable")]  # with gaps last
    changes = ((ordered[:, 1:] != ordered[:, :-1]) & (np.arange(1, len(classes)) < present[:, None])).sum(axis=1)
    needed = np.count_nonzero(sizes) - 1
    by_chance = present * (1 - np.square(sizes / len(classes)).sum()) - needed
    is_plentiful = (by_chance >= least_evidence) & (present > len(classes) / 10)
    return np.asarray((changes - needed <= share * by_chance) & (is_plentiful | (least_evidence == 0)))


def _class_flags(values: Array, classes: Array) -> dict[int, int]:
    """The columns that have one value in one class and another in all others, and that class."""
    is_high = values == values.max(axis=1, keepdims=True)
    own = classes[is_high.argmax(axis=1)]
    fits = (is_high == (classes == own[:, None])) & (is_high | (values == values.min(axis=1, keepdims=True)))
    return {place: int(own[place]) for place in np.flatnonzero(fits.all(axis=1) & ~is_high.all(axis=1)).tolist()}


def _reason(
    values: Array, name: str, place: int, decides: bool, answers: Array, labels: Array | None, sample: Array
) -> str | None:
    is_named = bool(name and re.search(ID_NAME, name))
    if values.dtype.kind in "OUS" and labels is not None and _spell_labels(values, labels, answers, sample[:200]):
        return SPELLS
    if not (decides or is_named or place == 0 or (values.dtype.kind in "iuf" and _starts_counting(values))):
        return None
    if not (decides or is_named) and values.dtype.kind in "OUS" and cells.is_text(values[:200]):
        return None
    numbers, are_words = _as_numbers(values)
    numbers = numbers.astype(float)
    if (np.abs(numbers) > 1e38).any():  # the encoder says what is wrong
        return None
    is_whole = are_words or not (numbers[sample] % 1 > 0).any()
    if is_named and is_whole and len(np.unique(numbers)) >= 0.95 * len(numbers):
        return IDENTIFIES
    if len(numbers) < LEAST_ROWS:
        return None
    if labels is None:
        is_copy = not are_words and np.allclose(numbers, answers, rtol=1e-6, atol=0)
        return CODES if is_copy else NUMBERS if not are_words and _count_rows(numbers) and numbers.min() < 2 else None
    if decides and _code_classes(numbers, answers, len(labels)):
        return CODES
    if is_named and is_whole and decides:
        return IDENTIFIES
    if are_words:
        return None
    if _count_rows(numbers):
        return NUMBERS
    steps = np.diff(numbers) * np.sign(numbers[-1] - numbers[0])
    is_time = holds_dates(numbers.min(), numbers.max()) or bool(re.search(_TIME_NAME, name))
    return ORDERS if decides and ((steps >= 0).all() if is_time else is_whole and (steps > 0).all()) else None


def _starts_counting(values: Array) -> bool:
    first, second, third = values[:3].tolist()
    return bool(second - first == third - second in (1, -1))


def _count_rows(numbers: Array) -> bool:
    """Whole numbers that fill a range, in any order."""
    return bool(
        np.ptp(numbers) == len(numbers) - 1 and not (numbers % 1).any() and len(np.unique(numbers)) == len(numbers)
    )


def _code_classes(numbers: Array, classes: Array, count: int) -> bool:
    """Whether each class has one value of its own, gaps aside."""
    codes, present = np.full(count, np.nan), ~np.isnan(numbers)
    codes[classes[present]] = numbers[present]
    return bool((codes[classes[present]] == numbers[present]).all() and len(np.unique(codes)) == count)


def _spell_labels(values: Array, labels: Array, classes: Array, rows: Array) -> bool:
    """As file names such as cat_031.jpg do. A phrase that mentions its topic is honest."""
    texts: Sequence[str] = values[rows].tolist()
    if labels.dtype.kind != "U" or len(labels) < 2 or len(rows) < LEAST_ROWS or len(set(texts)) < 0.9 * len(rows):
        return False
    pairs = zip(map(cells.word, texts), labels[classes[rows]].tolist(), strict=True)
    return all(text and " " not in text and len(label) > 2 and label.casefold() in text for text, label in pairs)
