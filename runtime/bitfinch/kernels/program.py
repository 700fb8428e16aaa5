"""Any network that is not a plain chain, run by one C call."""

from collections.abc import Sequence

import numpy as np

from bitfinch.kernels import native
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.encoding import BitTests
from bitfinch.kernels.native import ffi, lib
from bitfinch.kernels.network import Runner
from bitfinch.kernels.steps import LANES, VALUE_WORK, Finish, Step, packed_size, plain, pointwise

CHUNK_FLOATS = 1 << 13  # rows go through together as long as they stay in the first cache...
CHUNK_ROWS, DENSE_ROWS = 64, 4  # ...but dense layers need a few, to repay loading their weights


def place_tensors(
    sizes: Sequence[int], sources: Sequence[Sequence[int]], reads_first: Sequence[bool]
) -> tuple[list[int], int]:
    """Where each tensor lies in one arena, and its size. Tensor i + 1 is made from sources[i]."""
    last_read = {source: index for index, reads in enumerate(sources, 1) for source in reads}
    places: list[int] = []
    alive: list[int] = []
    for index, size in enumerate(sizes):
        needed = index + (index > 0 and reads_first[index - 1])
        alive, start = [other for other in alive if last_read.get(other, 0) >= needed], 0
        for other in sorted(alive, key=places.__getitem__):
            if places[other] < start + size:
                start = max(start, places[other] + sizes[other])
        places.append(start)
        alive.append(index)
    return places, max(map(sum, zip(places, sizes, strict=True)))


class Program(Runner):
    """Each step comes with the tensors that it reads: 0 is the input, and i the result of step i, from 1.
    The input is so many values, or an encoder's packed bits."""

    entry, row_entry = lib.bf_run_program, lib.bf_run_program_row

    def __init__(self, source: int | BitTests, steps: Sequence[tuple[Step, Sequence[int]]], threads: int) -> None:
        self._tests, self.columns = (None, source) if isinstance(source, int) else (source, source.columns)
        inputs = packed_size(self._tests.width) if self._tests else self.columns
        sizes = [inputs, *(step.out_size for step, _ in steps)]
        for index, (step, reads) in enumerate(steps):
            if not all(0 <= read <= index and sizes[read] == step.in_size for read in reads):
                raise ValueError("a step does not fit its source")
        with_slack = [(size // LANES + 2) * LANES for size in sizes]
        places, arena = place_tensors(
            with_slack, [reads for _, reads in steps], [step.reads_first for step, _ in steps]
        )
        self.outputs = sizes[-1]
        self._fields = [
            step.fields
            | {
                "source": places[reads[0]],
                "other": places[reads[-1]],
                "target": at,
                "in_size": step.in_size,
                "work": step.work,
                "reads_input": reads[0] == 0,
            }
            for (step, reads), at in zip(steps, places[1:], strict=True)
        ]
        self._steps = ffi.new("bf_step[]", self._fields)
        dense_work = sum(step.work for step, _ in steps if step.fields.get("positions") == 1)
        least = DENSE_ROWS if arena < 1 << 18 and dense_work > sum(step.work for step, _ in steps) / 8 else 1
        fields = {name: max([0, *(one.get(name, 0) for one in self._fields)]) for name in ("plane_bytes", "words")}
        fields |= {"backend": native.backend(), "steps": self._steps, "step_count": len(steps), "threads": threads}
        fields |= {"inputs": inputs, "outputs": self.outputs, "tensor_floats": arena}
        fields["encoder"] = self._tests.struct if self._tests else ffi.NULL
        fields["chunk_rows"] = max(least, min(CHUNK_ROWS, CHUNK_FLOATS // arena) // DENSE_ROWS * DENSE_ROWS)
        fields["reads_exactly"] = bool(steps) and all(step.reads_exactly for step, reads in steps if 0 in reads)
        fields["row_work"] = sum(step.work for step, _ in steps) + VALUE_WORK * (sum(sizes) + self.columns)
        self.struct = ffi.new("bf_program *", fields)

    def in_place(self, x: Array) -> Array:
        """Replaces float32 rows by their scores, which must be as many."""
        rows = native.pointer("float", x, len(x), self.columns)
        if self._tests or self.outputs != self.columns or self.struct.reads_exactly or not x.flags.writeable:
            raise ValueError("this program cannot work in place")
        native.check(self.entry(self.struct, rows, lib.BF_FLOATS, len(x), rows, ffi.NULL))
        return x


def softmax_program(size: int, scale: float, threads: int) -> Program:
    """Of rows of scores times a scale."""
    steps = [pointwise((1, 1, size), Finish(np.full(1, scale)))] if scale != 1 else []
    return Program(size, [(step, [at]) for at, step in enumerate([*steps, plain("softmax", size)])], threads)
