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


class Attribute(NamedTuple):
    """One that holds bytes or a number."""

    owner: object
    name: str


State = Sequence[Array | np.random.Generator | Attribute]  # each part is restored where it is


def attributes(owner: object, *names: str) -> State:
    return [Attribute(owner, name) for name in names]


def _fingerprint(parts: Sequence[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()


class Checkpoint:
    """Without a path it keeps nothing. In a cluster, only the leader touches the file.
    `run` is the data and the settings, which must be those of the file and the same on all ranks."""

    def __init__(self, path: FilePath | None, cluster: Cluster, *run: object) -> None:
        self._path, self._cluster = path, cluster
        self._run = "" if path is None and cluster.size == 1 else _fingerprint([*run, path is None])
        self._opened = self._saved = time.monotonic()
        leaders = cluster.leaders_bytes(self._run.encode()).decode()
        with cluster.together():
            if not isinstance(path, str | os.PathLike | None):
                raise BitfinchError(f"checkpoint must be the path of a file, not {path!r}")
            if self._run != leaders:
                raise BitfinchError("the data or the settings differ from those on rank 0")

    def resume(self, state: State) -> None:
        """Restore the state if there is a file. If not, write one now: a bad path should fail before the work."""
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

    def _restore(self, state: State, structure: Any, tensors: dict[str, Array]) -> None:
        if structure["run"] != self._run:
            raise BitfinchError("this checkpoint is of a run with other data or settings. Name another, or delete it")
        for number, (part, saved) in enumerate(zip(state, structure["values"], strict=True)):
            if isinstance(part, Attribute):
                setattr(*part, tensors[str(number)].tobytes() if saved is None else saved)
            elif isinstance(part, np.random.Generator):
                part.bit_generator.state = saved
            else:
                part[...] = tensors[str(number)].reshape(part.shape)

    def save_if_due(self, state: State) -> None:
        now = time.monotonic()
        interval = min(max((now - self._opened) / 10, LEAST_INTERVAL), MOST_INTERVAL)
        if self._path is not None and self._cluster.leaders_number(now - self._saved >= interval):
            self.save(state)

    def save(self, state: State) -> None:
        if self._path is None:
            return
        with self._cluster.together():
            if self._cluster.leads:
                write_atomically(self._path, self._packed(state))
        self._saved = time.monotonic()

    def _packed(self, state: State) -> bytes:
        values, tensors = [getattr(*part) if isinstance(part, Attribute) else part for part in state], {}
        for number, value in enumerate(values):
            if isinstance(value, np.random.Generator):
                values[number] = value.bit_generator.state
            elif isinstance(value, np.ndarray | bytes):
                tensors[str(number)] = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
                values[number] = None
        return container.pack(KIND, VERSION, {"run": self._run, "values": values}, tensors)
