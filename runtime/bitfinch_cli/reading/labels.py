"""Labels as a file spells them, made into classes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from bitfinch.inputs.cells import is_number, number
from bitfinch.inputs.labels import find_labels, label_key
from bitfinch.kernels.arrays import Array


def tidy_labels(texts: Sequence[str], which: Array | None = None, classes: Array | None = None) -> Array:
    """The labels of rows, which index `texts`. Those that differ only in case or spacing take the spelling of a
    model's `classes`, or else their commonest; whole numbers become integers."""
    which = np.arange(len(texts)) if which is None else which
    times = np.bincount(which)
    met = [index for index in np.argsort(-times, kind="stable").tolist() if times[index]]
    keys, spellings = [label_key(texts[index]) for index in met], dict[str, str]()
    for key, index in zip(keys, met, strict=True):
        spellings.setdefault(key, " ".join(texts[index].split()))
    values: list[Any]
    if classes is not None:
        found = find_labels(classes, [texts[index] for index in met])
        values = [spellings[key] if one < 0 else classes.item(one) for key, one in zip(keys, found, strict=True)]
    elif all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0*)?", text) for text in spellings.values()):
        values = list(map(int, keys))
    elif len(spellings) > 20 and all(("." in one and is_number(one)) or one.isdecimal() for one in spellings.values()):
        values = list(map(number, keys))  # so that training can say that these are measurements
    else:
        values = [spellings[key] for key in keys]
    tidy = np.empty(len(times), object if any(isinstance(one, str) for one in values) else np.array(values).dtype)
    tidy[met] = values
    return tidy.take(which)
