"""A run's state on disk, so that a job which was stopped or killed can go on."""

import hashlib
import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.files import FilePath, write_atomically
from bitfinch.kernels.arrays import Array
from bitfinch.model import container
from bitfinch.training.cluster import Cluster

KIND, VERSION = "bitfinch checkpoint", 1
LEAST_INTERVAL, MOST_INTERVAL = 1.0, 60.0  # seconds; between them, a tenth of the time so far


class Field(NamedTuple):
    """An attribute that holds an array, a random generator, bytes, or plain numbers."""

    owner: object
    name: str


def fields(owner: object, *names: str) -> list[Field]:
    return [Field(owner, name) for name in names]


def fingerprint(*parts: object) -> str:
    """Of the data and the settings that make a run what it is."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()


class Checkpoint:
    """Without a path it keeps nothing. In a cluster, only the leader touches the file."""

    def __init__(self, path: FilePath | None, run: str, cluster: Cluster) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise BitfinchError(f"checkpoint must be the path of a file, not {path!r}")
        self._path, self._run, self._cluster = path, run, cluster
        self._opened = self._saved = time.monotonic()
        own = f"{run} {path is None}".encode()
        leaders = cluster.leaders_bytes(own)
        with cluster.together():
            if own != leaders:
                raise BitfinchError("the data or the settings differ from those on rank 0")

    def resume(self, state: Sequence[Field]) -> None:
        """Restore the fields if there is a file. If not, write one now: a bad path should fail before the work."""
        if self._path is None:
            return
        with self._cluster.together():
            found = self._cluster.leads and os.path.exists(self._path)
            content = container.read(self._path) if found else b""
        if not self._cluster.leaders_number(found):
            self.save(state)
            return
        content = self._cluster.leaders_bytes(content)
        with self._cluster.together():
            try:
                self._restore(state, *container.unpack(content, KIND, VERSION))
            except (LookupError, TypeError, ValueError) as error:
                raise BitfinchError(f"{self._path}: the checkpoint is malformed ({error})") from None
            except BitfinchError as error:
                raise BitfinchError(f"{self._path}: {error}") from None

    def _restore(self, state: Sequence[Field], structure: Any, tensors: dict[str, Array]) -> None:
        if structure["run"] != self._run:
            raise BitfinchError("this checkpoint is of a run with other data or settings. Name another, or delete it")
        for number, (field, saved) in enumerate(zip(state, structure["values"], strict=True)):
            value = getattr(*field)
            if isinstance(value, np.ndarray):
                value[...] = tensors[str(number)].reshape(value.shape)
            elif isinstance(value, np.random.Generator):
                value.bit_generator.state = saved
            else:
                setattr(*field, tensors[str(number)].tobytes() if isinstance(value, bytes) else saved)

    def save_if_due(self, state: Sequence[Field]) -> None:
        now = time.monotonic()
        interval = min(max((now - self._opened) / 10, LEAST_INTERVAL), MOST_INTERVAL)
        if self._path is not None and self._cluster.leaders_number(now - self._saved >= interval):
            self.save(state)

    def save(self, state: Sequence[Field]) -> None:
        if self._path is None:
            return
        with self._cluster.together():
            if self._cluster.leads:
                write_atomically(self._path, self._packed(state))
        self._saved = time.monotonic()

    def _packed(self, state: Sequence[Field]) -> bytes:
        values, tensors = [getattr(*field) for field in state], {}
        for number, value in enumerate(values):
            if isinstance(value, np.random.Generator):
                values[number] = value.bit_generator.state
            elif isinstance(value, np.ndarray | bytes):
                tensors[str(number)] = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
                values[number] = None
        return container.pack(KIND, VERSION, {"run": self._run, "values": values}, tensors)
