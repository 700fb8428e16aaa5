"""Choosing the rows that are held out, so that they say how the model does on new ones."""

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.rows import take
from bitfinch.inputs.windows import Cut, Windows
from bitfinch.kernels.arrays import Array
from bitfinch.training.preparing import Prepared

STRETCHES = 4  # of windows, held out of each class
MATCHED_SAMPLES = 4


def split(data: Prepared, share: float, rng: np.random.Generator, turn: int = 1) -> tuple[Array, Array]:
    """The training rows and the held-out rows. Windows that overlap held-out ones are in neither. From the same
    random numbers, each `turn` holds out other rows."""
    classes, source = data.classes, data.encoder.source
    if share and data.groups is not None:
        held = _whole_groups(classes, data.groups, share, rng)
    else:
        held = _from_each_class(classes, share, isinstance(source, Windows), rng, turn)
    training = ~held
    if isinstance(source, Windows) and held.any() and data.groups is None:
        training &= ~_overlapping(source, data.x, held)
        # Where that costs a class half of its windows, as it may in a shuffled array, none of them is held out.
        spent = (np.bincount(classes, training) < np.bincount(classes) / 2)[classes]
        training, held = training | spent, held & ~spent
    return np.flatnonzero(training).astype(np.int32), np.flatnonzero(held).astype(np.int32)


def _from_each_class(classes: Array, share: float, in_stretches: bool, rng: np.random.Generator, turn: int) -> Array:
    """Each class gives up its share, rounded down."""
    sizes = np.bincount(classes)
    order: Array = np.arange(len(classes)) if in_stretches else rng.permutation(len(classes))
    order = order.astype(np.int32)[np.argsort(classes[order].astype(np.uint16), kind="stable")]
    held = np.zeros(len(classes), bool)
    for rows in np.split(order, np.cumsum(sizes)[:-1]):
        for part in np.array_split(rows, min(STRETCHES, 1 + len(rows) // 40)) if in_stretches else [rows]:
            count = int(len(part) * share)
            held[part[turn * count :][:count]] = True
    return held


def _whole_groups(classes: Array, groups: Array, share: float, rng: np.random.Generator) -> Array:
    """Random groups until the share is reached, but none that would leave a class under half of its rows."""
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    spare, held, count = np.bincount(classes) // 2, np.zeros(len(classes), bool), 0
    for rows in (members[group] for group in rng.permutation(len(members))):
        own = np.bincount(classes[rows], minlength=len(spare))
        if (own <= spare).all():
            held[rows], spare, count = True, spare - own, count + len(rows)
        if count >= share * len(classes):
            break
    if len(members) < 2:
        raise BitfinchError("all rows are in one group, so none can be held out")
    return held


def _overlapping(source: Windows, x: object, held: Array) -> Array:
    """Which windows share samples with a held-out one. Of two that do, one starts inside the other; so for windows
    that came cut already, in any order, this looks for their first few values in the others."""
    if isinstance(x, Cut):
        starts = x.starts[held]
        return np.asarray(
            np.searchsorted(starts, x.starts + x.samples) > np.searchsorted(starts, x.starts - x.samples, "right")
        )
    weights = np.random.default_rng(0).integers(1 << 62, size=(MATCHED_SAMPLES, source.channels), dtype=np.uint64)

    def prints(windows: Array) -> Array:
        places, raw = source.samples - MATCHED_SAMPLES + 1, windows.view(np.uint32)
        return np.asarray(sum(raw[:, i : i + places] @ weights[i] for i in range(MATCHED_SAMPLES)))

    known = [prints(windows) for windows in source.parts(take(x, np.flatnonzero(held)))]
    heads, anywhere = (np.sort(np.concatenate([part[:, :end].ravel() for part in known])) for end in (1, None))

    def among(values: Array, ordered: Array) -> Array:
        return np.asarray(ordered.take(np.searchsorted(ordered, values), mode="clip") == values)

    found = (among(own[:, 0], anywhere) | among(own, heads).any(axis=1) for own in map(prints, source.parts(x)))
    return np.concatenate([*found])
