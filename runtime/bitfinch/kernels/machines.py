"""The codec's machines as the kernel runs them: integer rows that hidden bits add up."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from bitfinch.kernels import native
from bitfinch.kernels.arrays import Array, padded, zeros
from bitfinch.kernels.native import ffi, lib, pointer

ONE = 64  # a value of 1 in the decoder's sums
MOST_SHIFT, MOST_CHOICE_BITS, MOST_VALUES = 8, 8, 1 << 16
_BYTES = ffi.typeof("uint8_t[]")


class Weights(NamedTuple):
    """Values are biases / 64, plus or minus each bit's row * 2**shift / 128."""

    rows: Array  # int8 (machines, hidden, values)
    shifts: Array  # uint8 (machines, hidden)
    biases: Array  # int16 (machines, values)

    @classmethod
    def rounded(cls, weights: Array, biases: Array) -> "Weights":
        peaks = np.abs(weights).max(axis=2) * (2 * ONE / 127)
        shifts = np.ceil(np.log2(peaks.clip(1, 1 << MOST_SHIFT)))
        rows = np.rint(weights * (2 * ONE / 2 ** shifts[..., None])).clip(-127, 127)
        return cls(
            rows.astype(np.int8), shifts.astype(np.uint8), np.rint(biases.clip(-500, 500) * ONE).astype(np.int16)
        )


class Machines:
    """Each group of fragments has 2**class_bits machines. A fragment at level l uses the first l * step bits of its
    machine, or all where there are no levels."""

    def __init__(self, weights: Weights, class_bits: int = 0, level_bits: int = 0, threads: int = 1) -> None:
        count, self.hidden, self.values = weights.rows.shape
        self.class_bits, self.level_bits, self.groups = class_bits, level_bits, count >> class_bits
        if not (
            [part.dtype.name for part in weights] == ["int8", "uint8", "int16"]
            and (weights.shifts.shape, weights.biases.shape) == ((count, self.hidden), (count, self.values))
            and weights.rows.size
            and weights.shifts.max() <= MOST_SHIFT
            and self.values <= MOST_VALUES
            and {class_bits, level_bits} <= set(range(MOST_CHOICE_BITS + 1))
            and self.groups << class_bits == count
            and self.hidden % max(2**level_bits - 1, 1) == 0
        ):
            raise ValueError("the machines' parts do not fit together")
        self.step, self._width = self.hidden // max(2**level_bits - 1, 1), padded(self.values)
        rows = zeros(np.int8, count, self.hidden, self._width)
        rows[..., : self.values] = weights.rows
        self.weights = Weights(rows[..., : self.values], weights.shifts.copy(), weights.biases.copy())
        self.units = np.ldexp(np.float32(1 / (2 * ONE)), weights.shifts)  # a row times this is its weights
        starts = self._starts(rows)
        self._pointers = {
            "rows": pointer("int8_t", rows, *rows.shape),
            "shifts": pointer("uint8_t", self.weights.shifts, count, self.hidden),
            "starts": pointer("int16_t", starts, count, 2**level_bits, 2, self._width // 2),
        }
        sizes = {"hidden": self.hidden, "values": self._width, "step": self.step, "threads": threads}
        choices = {"backend": native.backend(), "class_bits": class_bits, "level_bits": level_bits}
        self._struct = ffi.new("bf_machines *", sizes | choices | self._pointers)

    def _starts(self, rows: Array) -> Array:
        """With every bit subtracted, and a half added so that the last shift rounds."""
        count, levels = len(rows), 2**self.level_bits
        units = 1 << self.weights.shifts.astype(np.int32).reshape(count, -1, self.step)
        steps = np.einsum("mlj,mljv->mlv", units, rows.reshape(*units.shape, -1))
        sums = np.zeros((count, levels, self._width), np.int32)
        sums[:, levels - steps.shape[1] :] -= steps.cumsum(axis=1, dtype=np.int32) >> 1
        sums[..., : self.values] += self.weights.biases[:, None].astype(np.int32) + ONE // 2
        starts = zeros(np.int16, count, levels, 2, self._width // 2)
        starts[...] = sums.reshape(count, levels, -1, 2).swapaxes(2, 3)  # wraps, as the kernel's sums do
        return starts

    @property
    def least_bits(self) -> int:
        """That a fragment takes."""
        return self.class_bits + (self.level_bits or self.hidden)

    @cached_property
    def _search_tables(self) -> dict[str, object]:
        count, stride = len(self.weights.rows), padded(self.hidden)
        gram = pointer("float", zeros(np.float32, count, self.hidden, stride), count, self.hidden, stride)
        native.check(lib.bf_gram(self._struct, count, gram))
        pulls = np.einsum("mjv,mv->mj", self.weights.rows, self.weights.biases / np.float32(ONE)) * self.units
        noise = _noise(lib.BF_NOISE_STARTS + stride)
        return {
            "machines": self._struct,
            "gram": gram,
            "pulls": pointer("float", pulls, count, self.hidden),
            "noise": pointer("float", noise, lib.BF_NOISE_STARTS + stride),
        }

    def search(self, fragments: Array, numbers: Array, lengths: Array, temperatures: Array, cooling: Array) -> Array:
        """int8 (fragments, hidden): the signs that bring each fragment's machine near it, and 0 past its length.
        Fragments lie within 255 of 0. A sweep tries every bit once, at its share of the fragment's temperature."""
        count, numbers, lengths = len(fragments), numbers.astype(np.int32), lengths.astype(np.int32)
        if numbers.view(np.uint32).max() >= len(self.weights.rows) or lengths.view(np.uint32).max() > self.hidden:
            raise ValueError("a fragment asks for a machine or for bits that do not exist")
        signs = np.empty((count, self.hidden), np.int8)
        given = {
            "cooling": pointer("float", cooling, len(cooling)),
            "fragments": pointer("int16_t", _widened(fragments, np.int16), count, self._width),
            "machine_numbers": pointer("int32_t", numbers, count),
            "lengths": pointer("int32_t", lengths, count),
            "temperatures": pointer("float", temperatures, count),
            "signs": pointer("int8_t", signs, count, self.hidden),
        }
        search = ffi.new("bf_code_search *", self._search_tables | given | {"sweeps": len(cooling)})
        native.check(lib.bf_search_codes(search, count))
        return signs


class Decoder:
    """For fragments of these groups, on a background of uint8 (fragments, values), or of 128."""

    def __init__(self, machines: Machines, groups: Array, background: Array | None = None) -> None:
        if groups.view(np.uint32).max() >= machines.groups:
            raise ValueError("a fragment is in a group that does not exist")
        self._machines, self._shape = machines, (len(groups), machines._width)
        behind = ffi.NULL if background is None else pointer("uint8_t", _widened(background, np.uint8), *self._shape)
        self._fragments = pointer("int32_t", groups, len(groups)), len(groups), behind

    def __call__(self, code: bytes) -> Array:
        """uint8 (fragments, values). Raises BadValueError if the code asks for more bits than it has."""
        out, machines = np.empty(self._shape, np.uint8), self._machines
        native.check(lib.bf_decode(machines._struct, code, len(code), *self._fragments, ffi.from_buffer(_BYTES, out)))
        return out[:, : machines.values]


def _widened(fragments: Array, dtype: type[np.generic]) -> Array:
    count, values = fragments.shape
    if values == padded(values):
        return np.ascontiguousarray(fragments, dtype)
    wide = np.zeros((count, padded(values)), dtype)
    wide[:, :values] = fragments
    return wide


@cache
def _noise(count: int) -> Array:
    """Exponential, from a sequence that is the same in every release of numpy."""
    return (-np.log1p(-np.random.RandomState(0).random_sample(count))).astype(np.float32)
