"""One piece of feedback as it is stored and listed."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bitfinch.errors import BitfinchError, CellError
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.rows import as_array
from bitfinch.kernels.arrays import Array
from bitfinch.model.model import Model

T = TypeVar("T")


class Feedback(NamedTuple):
    id: int
    time: float  # seconds since 1970
    row: Any  # in the user's own units: a list of values, or a dictionary by column name
    label: Any  # None if the feedback only says that `wrong` is wrong, or that no class fits
    wrong: Any
    new_class: bool  # whether the base model lacked the class
    guarded: bool
    reason: str | None = None  # why the guard held the update back

    @property
    def published(self) -> bool:
        """Whether the model has learned from it."""
        return self.reason is None

    @property
    def none_of_these(self) -> bool:
        return self.named_class is None

    @property
    def named_class(self) -> Any:
        return self.wrong if self.label is None else self.label


def plain_row(row: Any, encoder: Encoder) -> Any:
    """One example as JSON holds it. Learning reads this form, so that a replay meets the very same values."""
    if encoder.source:
        return encoder.source.plain(row)
    if hasattr(row, "columns"):
        if len(row) != 1:
            raise BitfinchError(f"feedback takes one row, not {len(row):,}")
        row = row.iloc[0]
    if isinstance(row, Mapping) or (hasattr(row, "keys") and all(isinstance(name, str) for name in row.keys())):  # noqa: SIM118
        plain: Any = {str(name): value for name, value in row.items()}
    else:
        array = np.atleast_1d(as_array(row, "the row's values"))
        if array.dtype.kind in "biuf" and array.dtype.itemsize <= 8:
            return array.tolist()
        plain = dict(zip(array.dtype.names, array.item(), strict=True)) if array.dtype.names else list(array)
    return json.loads(json.dumps(plain, default=_plain_cell))


def _plain_cell(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else value[()]
    if isinstance(value, np.floating):
        return float(value)
    return value.item() if isinstance(value, np.integer | np.bool_) else str(value)


def checked_values(model: Model, row: Any) -> Array:
    """One example as the kernel reads it, once the kernel has taken it."""

    def accepted(values: Array) -> Array:
        model.network.best(values)
        return values.reshape(len(values), model.encoder.inputs)

    return on_row(partial(model.encoder.apply, accepted), row)


def on_row(function: Callable[[Any], T], row: Any) -> T:
    """The result of a function of rows, for this one alone."""
    if isinstance(row, Mapping) and not row:
        raise BitfinchError("the row is empty")
    try:
        return function([row])
    except CellError as error:
        raise BitfinchError(f"{error.column}: {error.problem}") from None
