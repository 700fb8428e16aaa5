"""Which columns are not learned from: those that the user names, and those that give the label away."""

import logging
import math
from collections.abc import Collection
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs import cells
from bitfinch.inputs.encoder import MAX_COLUMNS
from bitfinch.inputs.labels import fit_labels, is_unlabelled
from bitfinch.inputs.rows import Table, as_array, describe_column, find_columns
from bitfinch.inputs.targets import target_values
from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array
from bitfinch.training.leaks import find_leaks

LOG = logging.getLogger("bitfinch")


class Picks(NamedTuple):
    """Each is a column's name or number, or a list of them."""

    ignore: Any = ()
    keep: Any = ()


NO_PICKS = Picks()


def left_out(
    x: Array | Table, answers: Array, labels: Array | None, picks: Picks, unread: Collection[int] = ()
) -> set[int]:
    """`answers` index `labels`; without those, they are a regression's targets."""
    if not 0 < math.prod(x.shape[1:]) <= MAX_COLUMNS:
        return set()  # the encoder refuses it
    table = x if isinstance(x, Table) else Table(x.reshape(len(x), -1).T, None)  # type: ignore[arg-type]
    ignored, kept = (_places(table, asked) for asked in picks)
    for column in ignored & kept:
        raise BitfinchError(f"{describe_column(table.names, column)} cannot be both ignored and kept")
    if len(x.shape) > 2:  # a pixel is no identifier
        return ignored
    leaks = find_leaks(table, answers, labels, {*ignored, *kept, *unread})
    for column, reason in leaks.left_out.items():
        LOG.warning(
            f"Left out: {describe_column(table.names, column)} {reason}. "
            f"{_advice(table, column, 'keep')} to learn from it."
        )
    for column, reason in leaks.suspected.items():
        LOG.warning(
            f"Note: {describe_column(table.names, column)} {reason}, and is learned from. "
            f"{_advice(table, column, 'ignore')} if new rows will not have it."
        )
    return ignored | leaks.left_out.keys()


def _advice(table: Table, column: int, option: str) -> str:
    name = table.names[column] if table.names else column
    return f"Give {option}=[{name!r}] or --{option} {repr(name) if table.names else 'and its number'}"


def _places(table: Table, asked: Any) -> set[int]:
    places = set()
    for one in asked if np.iterable(asked) and not isinstance(asked, str) else [] if asked is None else [asked]:
        place = find_columns([one], table.names or [])[0] if isinstance(one, str) else one
        if not (isinstance(place, Integral) and 0 <= int(place) < table.shape[1]):
            raise BitfinchError(f"there is no input column {one!r} to ignore or keep")
        places.add(int(place))
    return places


def without_leaking_channels(source: Windows, x: Table, y: Any, is_regression: bool, picks: Picks) -> Windows:
    channels = find_columns(source.names or [], x.names or [])
    others = set(range(x.shape[1])).difference(channels)
    given = as_array(y, "the labels")
    known = ~cells.map_cells(is_unlabelled, given, bool) if given.shape == x.shape[:1] else np.zeros(1, bool)
    if known.any():
        x, count = x if known.all() else x.take(known), int(known.sum())
        labels, answers = (
            (None, target_values(given[known], count)) if is_regression else fit_labels(given[known], count)
        )
        ignored = left_out(x, answers, labels, picks, others)
    else:
        ignored = _places(x, picks.ignore)
    names = tuple(name for name, place in zip(source.names or [], channels, strict=True) if place not in ignored)
    return replace(source, names=names, channels=len(names))
