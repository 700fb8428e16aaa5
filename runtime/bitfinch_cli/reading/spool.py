"""A list that is kept on disk, for rows that must wait until later ones have been seen."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Generic, Self, TypeVar

T = TypeVar("T")
HELD_BYTES = 16 << 20


class Spool(Generic[T]):
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115
        self._starts: list[int] = []

    def append(self, item: T) -> None:
        self._starts.append(self._file.tell())
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def replay(self, backwards: bool = False) -> Iterator[T]:
        for start in reversed(self._starts) if backwards else self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
