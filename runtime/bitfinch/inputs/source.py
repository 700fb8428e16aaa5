"""Raw input that is not a row of values yet: a signal or a photo."""

from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

from bitfinch.kernels.arrays import Array


class Source(Protocol):
    """A frozen dataclass whose fields are plain JSON values, and are all that a model file stores of it."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]

    @property
    def columns(self) -> int: ...

    def rows(self, x: Any, *tags: Any, are_values: bool = False) -> tuple[Any, list[Any]]:
        """The examples in `x`, in a form that has a length, and the labels or groups that belong to them.
        With `are_values`, the first tag is what a regression is to predict."""

    def features(self, x: Any) -> Iterator[Array]:
        """float32 (rows, columns), a part at a time."""

    def plain(self, row: Any) -> Any:
        """One example as JSON values, no larger than is needed to give the same features."""
