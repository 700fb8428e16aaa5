"""From the user's labels to class numbers."""

from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError, CellError
from bitfinch.inputs import cells
from bitfinch.inputs.rows import as_array
from bitfinch.kernels.arrays import Array

MAX_CLASSES = 4096
MAX_LABEL_LENGTH = 1000
LABEL = "the label"


class Target(NamedTuple):
    """Where the labels stood in the training table."""

    name: str | None
    position: int  # how many input columns came before


def _distinct(y: Any, rows: int) -> tuple[Array, Array]:
    """The sorted distinct labels, and which of them each row has."""
    labels = as_array(y, "the labels")
    if labels.ndim == 0 and y is not None:  # one label for all
        return _distinct(np.full(rows, labels), rows)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise BitfinchError(f"the labels must be one value a row (not one-hot), but their shape is {labels.shape}")
    if len(labels) != rows:
        raise BitfinchError(f"there are {rows:,} rows but {len(labels):,} labels")
    if rows == 0:
        raise BitfinchError("the data set is empty")
    which = None
    if labels.dtype.kind not in "biu":
        found, which = cells.distinct_cells(labels)
        for index, label in enumerate(found):
            if is_unlabelled(label):
                raise CellError(int((which == index).argmax()), LABEL, "it is missing")
            if isinstance(label, str | bytes) and len(label) > MAX_LABEL_LENGTH:
                raise CellError(
                    int((which == index).argmax()), LABEL, f"it is over {MAX_LABEL_LENGTH:,} characters long"
                )
        labels = np.array(found, labels.dtype if labels.dtype.kind in "fU" else None)
    if labels.dtype.kind not in "biufU":
        labels = np.char.decode(labels, errors="replace") if labels.dtype.kind == "S" else labels.astype(str)
    distinct = np.unique(labels.astype(labels.dtype.newbyteorder("="), copy=False))
    numbers = np.searchsorted(distinct, labels).astype(np.int32)
    return distinct, numbers if which is None else numbers[which]


def is_unlabelled(label: object) -> bool:
    """As text, "NA" or "?" may well be a class, so only what is empty counts."""
    return not label.strip() if isinstance(label, str | bytes) else cells.word(label) is None


def fit_labels(y: Any, rows: int) -> tuple[Array, Array]:
    """The classes, and each row's class number."""
    classes, numbers = _distinct(y, rows)
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise BitfinchError("a label is infinite")
    measured = classes.dtype.kind == "f" and len(classes) > 20 and (classes % 1).any()
    if measured or len(classes) > MAX_CLASSES:
        raise BitfinchError(
            f"the labels have {len(classes):,} different values, such as {classes[len(classes) // 2]}. "
            f"They must be classes, {MAX_CLASSES:,} at most, and not measurements or identifiers"
        )
    return classes, numbers


def as_classes(labels: Any) -> Array:
    """Names for a model's outputs, in their order."""
    if isinstance(labels, str) or len(labels) == 0:
        raise BitfinchError("the labels must be a list with a name for each class")
    distinct, which = _distinct(labels, len(labels))
    if len({label_key(label) for label in distinct.tolist()}) < len(which):
        raise BitfinchError("each class needs a label of its own")
    if len(which) > MAX_CLASSES or max(len(str(label)) for label in distinct) > MAX_LABEL_LENGTH:
        raise BitfinchError(f"there may be {MAX_CLASSES:,} labels of {MAX_LABEL_LENGTH:,} characters at most")
    return np.asarray(distinct[which])


def find_labels(classes: Array, labels: list[Any]) -> list[int]:
    """Each label's class number, spelled exactly so or else alike, or -1."""
    exact = {label: index for index, label in enumerate(classes.tolist())}
    if all(label in exact for label in labels):
        return [exact[label] for label in labels]
    alike: dict[str | None, int] = {}
    for label, index in exact.items():
        alike[label_key(label)] = -1 if label_key(label) in alike else index
    return [exact.get(label, alike.get(label_key(label), -1)) for label in labels]


def label_key(label: object) -> str:
    return cells.word(label) or str(label).strip().casefold()


def class_numbers(classes: Array, y: Any, rows: int, allow_unknown: bool = False) -> Array:
    """Each row's class number in a model that exists already. An unknown label, if allowed, is -1."""
    distinct, which = _distinct(y, rows)
    numbers: Array = np.array(find_labels(classes, distinct.tolist()), np.int32)[which]
    if numbers.min() < 0 and not allow_unknown:
        row = int(numbers.argmin())
        raise CellError(row, LABEL, unknown_label(distinct[which[row]], classes))
    return numbers


def with_class(classes: Array, label: Any) -> Array:
    """The classes and one more, in a type that holds all."""
    if is_unlabelled(label) or len(str(label)) > MAX_LABEL_LENGTH or len(classes) >= MAX_CLASSES:
        raise BitfinchError(
            f"a class needs a name of 1 to {MAX_LABEL_LENGTH:,} characters; {MAX_CLASSES:,} at most fit"
        )
    if classes.dtype.kind == "U":
        return np.append(classes, " ".join(str(label).split()))
    value = cells.number(label) if cells.is_number(label) else np.nan
    whole = classes.dtype.kind != "f"
    if not abs(value) < 1e15 or (whole and value % 1):
        kind = "a whole number" if whole else "a number"
        raise BitfinchError(f'the new class "{label}" must be {kind}, as the model\'s other classes are')
    return np.array([*classes.tolist(), int(value) if whole else value], np.int64 if whole else np.float64)


def with_new_classes(classes: Array, y: Any, rows: int) -> Array:
    for label in _distinct(y, rows)[0].tolist():
        if find_labels(classes, [label])[0] < 0:
            classes = with_class(classes, label)
    return classes


def unknown_label(label: object, classes: Array) -> str:
    more = f" and {len(classes) - 12:,} more" if len(classes) > 12 else ""
    return f'"{label}" is not one of the model\'s classes ({", ".join(map(str, classes[:12]))}{more})'
