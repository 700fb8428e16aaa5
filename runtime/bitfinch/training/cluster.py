"""Several processes that train as one, through MPI. Without `cluster=True` there is one, and no MPI."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.native import thread_count


class ClusterError(BitfinchError):
    """An error that every rank raises, so that none is left waiting."""


class Cluster:
    """One process alone. Every rank of a cluster must make the same calls in the same order."""

    rank, size = 0, 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def threads(self, wanted: int | None) -> int:
        return thread_count(wanted)

    def share(self, count: int, rank: int | None = None) -> range:
        """A rank's part of this many jobs; by default this rank's."""
        rank = self.rank if rank is None else rank
        return range(rank * count // self.size, (rank + 1) * count // self.size)

    def gather(self, whole: Array) -> None:
        """Each rank has filled its share of the first axis of a contiguous array. Fill in the others'."""

    def leaders_number(self, value: float) -> float:
        return value

    def leaders_bytes(self, content: bytes) -> bytes:
        return content

    @contextmanager
    def together(self) -> Iterator[None]:
        """A BitfinchError on any rank in this block is raised on all."""
        yield


class _MpiCluster(Cluster):
    def __init__(self, mpi: Any) -> None:
        self._mpi, self._world = mpi, mpi.COMM_WORLD
        self.rank, self.size = self._world.rank, self._world.size
        here = self._world.Split_type(mpi.COMM_TYPE_SHARED)
        self._own_cores = max(1, (os.cpu_count() or 1) // int(here.size))
        here.Free()

    def threads(self, wanted: int | None) -> int:
        """By default, the ranks on a machine share out its cores."""
        return min(thread_count(None), self._own_cores) if wanted is None else thread_count(wanted)

    def gather(self, whole: Array) -> None:
        counts = [len(self.share(len(whole), rank)) * whole[0].nbytes for rank in range(self.size)]
        self._world.Allgatherv(self._mpi.IN_PLACE, [whole, counts, self._mpi.BYTE])

    def leaders_number(self, value: float) -> float:
        number = np.array(value, np.float64)
        self._world.Bcast(number)
        return float(number)

    def leaders_bytes(self, content: bytes) -> bytes:
        return self._bytes_of(0, content)

    def _bytes_of(self, rank: int, content: bytes) -> bytes:
        length = np.array(len(content), np.int64)
        self._world.Bcast(length, rank)
        buffer = bytearray(content if rank == self.rank else int(length))
        self._world.Bcast(buffer, rank)
        return bytes(buffer)

    @contextmanager
    def together(self) -> Iterator[None]:
        error = None
        try:
            yield
        except BitfinchError as caught:
            error = caught
        first = np.array(self.rank if error else self.size, np.int32)
        self._world.Allreduce(self._mpi.IN_PLACE, first, self._mpi.MIN)
        if first < self.size:
            message = self._bytes_of(int(first), str(error).encode(errors="replace")).decode()
            raise ClusterError(f"on rank {first}, {message}" if first else message) from error


@contextmanager
def joined(wanted: bool) -> Iterator[Cluster]:
    """The processes that mpirun started, if they are wanted."""
    if not wanted:
        yield Cluster()
        return
    try:
        from mpi4py import MPI, run
    except (ImportError, RuntimeError):  # the latter where mpi4py finds no MPI library
        raise BitfinchError(
            "a cluster needs MPI and mpi4py: apt install openmpi-bin, and pip install 'bitfinch[cluster]'"
        ) from None
    if MPI.COMM_WORLD.size == 1:
        yield Cluster()
        return
    try:
        yield _MpiCluster(MPI)
    except ClusterError:
        raise
    except BaseException:
        run.set_abort_status(1)  # the others would wait for ever, so this rank's exit ends the job
        raise
