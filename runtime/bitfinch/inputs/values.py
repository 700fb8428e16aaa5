"""The encoder of a network that takes numbers rather than bits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.rows import Table, as_rows
from bitfinch.kernels.arrays import Array

UNDECLARED_UNITS = (
    "this model takes floats exactly as its source graph did, and whole numbers are probably not normalised. "
    "Give it floats, or import it again with --input-scale and --input-offset (a scale of 1 if it takes them raw)"
)


@dataclass(frozen=True, eq=False)
class ValueEncoder(Encoder):
    """Passes each value on. Declared units are part of the model's first operations."""

    takes_integers: bool = False

    @classmethod
    def of(cls, shape: tuple[int, ...], takes_integers: bool) -> "ValueEncoder":
        none = np.empty(0, np.float32)
        return cls(shape, none, np.empty(0, np.uint16), none, np.empty(0, np.uint32), takes_integers=takes_integers)

    @property
    def width(self) -> int:
        return self.columns

    @cached_property
    def bit_columns(self) -> Array:
        return np.arange(self.columns)

    @cached_property
    def plain_types(self) -> tuple[np.dtype[Any], ...]:
        return (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.uint8))[: 2 + self.takes_integers]

    def simplified(self, x: Any) -> Any:
        return super().simplified(x) if self.takes_integers else x  # or whole numbers could pass for floats

    @cached_property
    def lone_row(self) -> Callable[[list[Any]], bytes | None]:
        return super().lone_row if self.takes_integers else lambda _: None

    def apply(self, kernel: Callable[[Array], Array], x: Any) -> Array:
        if not (self.takes_integers or self.takes_as_is(x)):
            x = as_rows(x)
            if x.shape[0] and all(part.dtype.kind in "biu" for part in (x.columns if isinstance(x, Table) else [x])):
                raise BitfinchError(UNDECLARED_UNITS)
        return super().apply(kernel, x)
