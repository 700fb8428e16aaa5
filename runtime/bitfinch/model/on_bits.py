"""Running any operations on an encoder's bits, where they are more than a chain of 1-bit layers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.kernels.encoding import BitTests
from bitfinch.kernels.network import Runner
from bitfinch.model.fusing import compile_program
from bitfinch.model.operations import Combine, Operation, Threshold

UNPACKED_BITS = 1 << 20  # at once


class ProgramOnBits(Runner):
    """Like a chain's `Network`, it also takes uint64 rows that are encoded already."""

    def __init__(self, tests: BitTests, operations: Sequence[Operation], threads: int) -> None:
        later = [replace(one, other=one.other + 1) if isinstance(one, Combine) else one for one in operations]
        later = [replace(one, source=one.source + 1) for one in later]
        # A program reads the bits as bytes of 0 and 1; a 1-bit layer takes this threshold in, and packs them again.
        self._program = compile_program(tests.width, [Threshold(0, np.full(1, 0.5, np.float32)), *later], threads)
        self._tests, self._threads, self.outputs = tests, threads, self._program.outputs

    def scores(self, x: Array) -> Array:
        return np.concatenate([self._program.scores(part) for part in self._unpacked(x)])

    def best(self, x: Array) -> Array:
        return np.concatenate([self._program.best(part) for part in self._unpacked(x)])

    def _unpacked(self, x: Array) -> Iterator[Array]:
        step = max(1, UNPACKED_BITS // self._tests.width)
        for start in range(0, max(len(x), 1), step):
            part = x[start : start + step]
            yield unpack_bits(part if x.itemsize == 8 else self._tests.encode(part, self._threads), self._tests.width)
