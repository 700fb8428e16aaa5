"""What a codec learns from: pieces of the images, in bounded memory, and the background that they share."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bitfinch.codec.images import pixels, spread
from bitfinch.codec.tiling import Size, Tiling
from bitfinch.inputs.picture_files import upright
from bitfinch.kernels.arrays import Array

POOL_BYTES, PIECE_SIDE, LEAST_PIECES = 64 << 20, 128, 8
SURVEYED_IMAGES, SURVEYED_VALUES = 256, 1 << 28
BACKGROUND_GAIN = 0.8  # the share of the detail that may be left once it is subtracted
STRAY_SHARE = 1 / 16  # of pieces meet the wrong background, so that a changed scene can still be coded


class Survey(NamedTuple):
    shape: tuple[int, ...]  # the commonest, as the user has it
    background: Array | None

    @property
    def size(self) -> Size:
        return self.shape[0], self.shape[1]

    @property
    def channels(self) -> int:
        return math.prod(self.shape[2:])


def survey(images: Sequence[Any]) -> Survey:
    """The mean image is a background if it foretells the detail of images that are not yet in it."""
    first = upright(images[0])
    chosen = spread(len(images), max(8, min(SURVEYED_IMAGES, SURVEYED_VALUES // first.size)))
    shapes, total, detail, left = Counter([first.shape]), first.astype(np.uint16), 0.0, 0.0
    lines = slice(None, None, 1 + len(first) // 64)
    for count, index in enumerate(chosen[1:], 1):
        image = upright(images[index])
        shapes[image.shape] += 1
        if len(shapes) == 1:
            if 2 * count >= len(chosen):
                detail += _detail(image[lines])
                left += _detail(image[lines] - total[lines] / count)
            total += image
    shape = shapes.most_common(1)[0][0]
    if any(other[2:] == (3,) for other in shapes):
        shape = (*shape[:2], 3)
    if len(shapes) > 1 or left >= BACKGROUND_GAIN * detail:
        return Survey(shape, None)
    return Survey(shape, ((total + len(chosen) // 2) // len(chosen)).astype(np.uint8).reshape(*shape[:2], -1))


def _detail(lines: Array) -> float:
    return float(np.square(np.diff(lines.astype(np.float32), axis=1)).sum())


class Scenes(NamedTuple):
    pieces: Array  # uint8 (count, height, width, channels)
    corners: Array  # (count, 2): where each lay in its image
    are_whole: bool
    background: Array | None

    @classmethod
    def gather(cls, images: Sequence[Any], found: Survey, keep_whole: bool, rng: np.random.Generator) -> "Scenes":
        side = np.array(found.size) if keep_whole else np.minimum(found.size, PIECE_SIDE)
        are_whole, room = tuple(side) == found.size, max(1, POOL_BYTES // (int(side.prod()) * found.channels))
        if (
            are_whole
            and isinstance(images, np.ndarray)
            and images.dtype == np.uint8
            and images.shape[1:] == found.shape
        ):
            some = np.ascontiguousarray(images[:: -(-len(images) // room)])  # as a rule, no copy
            return cls(
                some.reshape(-1, *side, found.channels), np.zeros((len(some), 2), np.intp), True, found.background
            )
        chosen = spread(len(images), room if are_whole else max(1, room // LEAST_PIECES))
        pieces, corners = np.empty((room, *side, found.channels), np.uint8), np.zeros((room, 2), np.intp)
        count, (height, width) = 0, side.tolist()
        for index in chosen:
            image = pixels(images[index], found.channels)
            if image.shape[:2] == (height, width):
                pieces[count], count = image, count + 1
            elif found.background is None or image.shape[:2] == found.size:
                image = np.pad(
                    image, [*((0, lack) for lack in np.maximum(side - image.shape[:2], 0)), (0, 0)], "symmetric"
                )
                grid = -(-np.array(image.shape[:2]) // side)
                for place in rng.permutation(grid.prod())[: room // len(chosen)]:
                    top, left = corners[count] = np.minimum(divmod(place, grid[1]) * side, image.shape[:2] - side)
                    pieces[count], count = image[top : top + height, left : left + width], count + 1
        return cls(pieces[:count], corners[:count], are_whole, found.background)


class Sampler:
    """Draws fragments, less their background or less 128, from some of the pieces."""

    def __init__(self, scenes: Scenes, tiling: Tiling, numbers: Array) -> None:
        self.tiling, self.are_whole, self._scenes, self._numbers = tiling, scenes.are_whole, scenes, numbers
        self._windows = self._windowed(scenes.pieces)
        self._behind = None if scenes.background is None else self._windowed(scenes.background[None])[0]
        grid = tiling.grid(scenes.pieces.shape[1:3])
        self._last = np.array(self._windows.shape[1:3]) - 1
        self._grid = np.minimum(np.indices(grid).reshape(2, -1).T * tiling.fragment, self._last)
        self.per_piece = len(self._grid)

    def of(self, numbers: Array) -> "Sampler":
        """The same for other pieces."""
        other = copy.copy(self)
        other._numbers = numbers
        return other

    @property
    def pieces(self) -> int:
        return len(self._numbers)

    def _windowed(self, images: Array) -> Array:
        """(images, top, left, fragment's lines, a line's values), with no copy unless edges must be added."""
        images = self.tiling.covered(images) if self.are_whole else images
        (height, width), channels = self.tiling.fragment, self.tiling.channels
        lines = images.reshape(*images.shape[:2], -1)
        return sliding_window_view(lines, (height, width * channels), (1, 2))[:, :, ::channels]

    def draw(self, pieces: int, rng: np.random.Generator, vary: bool, places: Array | None = None) -> Array:
        """int16 (pieces, fragments, values): each piece's grid, or its one of `places`. To `vary` them shifts and
        mirrors some, which suits machines that serve all places."""
        tiling, chosen = self.tiling, self._numbers[rng.integers(self.pieces, size=(pieces, 1))]
        at = np.tile(self._grid, (pieces, 1, 1)) if places is None else self._grid[places, None]
        if vary:
            shifts = rng.integers(np.negative(tiling.fragment), tiling.fragment, at.shape)
            at = (at + shifts * (rng.random((pieces, 1, 1)) < 0.75)).clip(0, self._last)
        fragments: Array = self._windows[chosen, at[..., 0], at[..., 1]].astype(np.int16)
        if self._behind is None:
            fragments -= 128
        else:
            at = at + self._scenes.corners[chosen]
            strays = rng.random(at.shape[:2]) < STRAY_SHARE * vary
            at[strays] = rng.integers(self._behind.shape[:2], size=(strays.sum(), 2))
            fragments -= self._behind[at[..., 0], at[..., 1]]
        if vary:
            mirrored = np.arange(fragments.shape[3]).reshape(-1, tiling.channels)[::-1].ravel()
            fragments[::2] = fragments[::2].take(mirrored, axis=3)
        return fragments.reshape(pieces, -1, tiling.values)
