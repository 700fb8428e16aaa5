"""The default encoder. Each fragment takes the machine for its kind of texture and a share of the image's bits,
which are then annealed against its error."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from bitfinch.codec.tiling import Fragments, Tiling
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.machines import Machines

USUAL_SWEEPS, QUENCHING_SWEEPS = 300, 3
HOTTEST, COOLEST = 0.8, 0.15  # of a fragment's temperature
TEXTURES, SHAPE_WEIGHT, ERROR_GROWTH = 6, 2.0, 0.8
CHUNK_VALUES, CHOSEN_AT_ONCE = 1 << 19, 4096


def textures(fragments: Array, tiling: Tiling) -> Array:
    """float32 (fragments, TEXTURES): the log energy of changes across, down, along both diagonals, both ways at
    once, and in hue. Their differences count for more than their mean, which is the contrast."""
    tiles = fragments.reshape(len(fragments), *tiling.fragment, -1)
    first, last = tiles[..., 0].astype(np.float32), tiles[..., -1]
    grey, hue = (first + tiles[..., tiling.channels // 2] + last) * np.float32(1 / 3), first - last
    across = grey[:, :, 1:] - grey[:, :, :-1]
    changes = (
        across,
        grey[:, 1:] - grey[:, :-1],
        grey[:, 1:, 1:] - grey[:, :-1, :-1],
        grey[:, 1:, :-1] - grey[:, :-1, 1:],
        across[:, 1:] - across[:, :-1],
        hue[:, 1:, 1:] - hue[:, :-1, :-1],
    )
    energies = np.array([np.einsum("fyx,fyx->f", change, change) for change in changes]).T
    logs: Array = np.log(energies / grey[0].size + 2)
    return logs @ _EMPHASIS


_EMPHASIS = (np.eye(TEXTURES) * SHAPE_WEIGHT - (SHAPE_WEIGHT - 1) / TEXTURES) * [[1], [1], [1], [1], [1], [0.5]]
_EMPHASIS = _EMPHASIS.astype(np.float32)


@cache
def cooling(sweeps: int) -> Array:
    return np.concatenate([np.linspace(HOTTEST, COOLEST, sweeps), np.zeros(QUENCHING_SWEEPS)], dtype=np.float32)


def nearest_centre(found: Array, centres: Array) -> Array:
    """Of (classes, TEXTURES), or of such a table for each fragment."""
    if centres.ndim == 2:
        return np.asarray((found @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1))
    return np.asarray(np.square(found[:, None] - centres).sum(axis=2).argmin(axis=1))


class Guide(NamedTuple):
    """What the encoder knows of each machine."""

    centres: Array  # (groups, classes, TEXTURES)
    savings: Array  # (machines, levels - 1): the error that each further level saves at the centre
    temperatures: Array  # (machines, levels)

    def choose(self, found: Array, groups: Array, images: int, steps: int) -> tuple[Array, Array]:
        """Each fragment's machine and level. An image's `steps` go where they are expected to save most."""
        numbers, savings = np.empty(len(found), np.int32), np.empty((len(found), self.savings.shape[1]), np.float32)
        for part in (slice(first, first + CHOSEN_AT_ONCE) for first in range(0, len(found), CHOSEN_AT_ONCE)):
            classes = nearest_centre(found[part], self.centres[groups[part] if len(self.centres) > 1 else 0])
            numbers[part] = groups[part] * self.centres.shape[1] + classes
            contrast = (found[part] - self.centres[groups[part], classes]).sum(axis=1, keepdims=True)
            savings[part] = self.savings[numbers[part]] * np.exp(contrast * (ERROR_GROWTH / TEXTURES))
        taken = _largest(savings.reshape(images, -1), steps)
        return numbers, taken.reshape(savings.shape).sum(axis=1)


def _largest(values: Array, count: int) -> Array:
    """Marks so many in each row; of equal ones, the first."""
    if count >= values.shape[1]:
        return np.ones(values.shape, bool)
    limits = np.partition(values, -count - 1, axis=1)[:, -count - 1, None].copy()
    marked: Array = values > limits
    for row, marks, limit in zip(values, marked, limits, strict=True):
        if lacking := count - np.count_nonzero(marks):
            marks[np.flatnonzero(row == limit)[:lacking]] = True
    return marked


def lengths(levels: Array, level_bits: int, step: int) -> Array:
    return (levels if level_bits else levels + 1) * step


class AnnealedCodes:
    def __init__(self, machines: Machines, guide: Guide) -> None:
        self.machines, self.guide = [machines], guide
        count, levels = len(machines.weights.rows), 2**machines.level_bits
        shapes = (machines.groups, 2**machines.class_bits, TEXTURES), (count, levels - 1), (count, levels)
        if any(part.shape != shape or part.dtype != np.float32 for part, shape in zip(guide, shapes, strict=True)):
            raise ValueError("the guide does not fit the machines")
        if not (np.abs(guide.centres).max() < 40 and all((np.abs(part) < 1e15).all() for part in guide)):
            raise ValueError("the guide's numbers are out of range")

    def tensors(self) -> dict[str, Array]:
        return self.guide._asdict()

    def bits(self, fragments: Fragments, tiling: Tiling, budget: int, sweeps: int) -> Iterator[Array]:
        """Truth values, in pieces: each fragment's class and level, then each one's bits."""
        (machines,), parts = self.machines, fragments.parts(CHUNK_VALUES // tiling.values)
        width, groups = machines.class_bits + machines.level_bits, fragments.groups
        found = np.concatenate([textures(fragments.centred(part), tiling) for part in parts])
        numbers, levels = self.guide.choose(found, groups, 1, (8 * budget - width * len(groups)) // machines.step)
        choices = (numbers % 2**machines.class_bits + (levels << machines.class_bits)).astype("<u2")
        yield np.unpackbits(choices[:, None].view(np.uint8), axis=1, bitorder="little")[:, :width].ravel()
        used, heat = lengths(levels, machines.level_bits, machines.step), self.guide.temperatures[numbers, levels]
        for part in parts:
            signs = machines.search(fragments.centred(part), numbers[part], used[part], heat[part], cooling(sweeps))
            yield signs[signs != 0] > 0
