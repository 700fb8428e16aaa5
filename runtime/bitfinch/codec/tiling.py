"""How an image is cut into fragments, and how many bytes it gets."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError, whole_number
from bitfinch.inputs.picture_files import MOST_PIXELS
from bitfinch.kernels.arrays import Array

MOST_SIDE, MOST_FRAGMENT_SIDE, MOST_RATIO = 65_535, 64, 4096
Size = tuple[int, int]  # height and width


def checked_size(size: Size) -> Size:
    height, width = size
    if not (0 < min(size) <= max(size) <= MOST_SIDE and height * width <= MOST_PIXELS):
        raise BitfinchError(
            f"an image of {width:,} x {height:,} pixels is past the limits: "
            f"1 to {MOST_SIDE:,} a side, and {MOST_PIXELS:,} in all"
        )
    return size


def checked_ratio(ratio: object) -> float:
    if isinstance(ratio, bool) or not isinstance(ratio, Real) or not 1 <= float(ratio) <= MOST_RATIO:
        raise BitfinchError(f"ratio must be a number from 1 to {MOST_RATIO:,}, not {ratio!r}")
    return float(ratio)


class Fragments(NamedTuple):
    """Of one image. They are widened a part at a time, so that a large one fits in memory."""

    pixels: Array  # uint8 (fragments, values)
    background: Array | None
    groups: Array

    def parts(self, size: int) -> list[slice]:
        return [slice(first, first + max(size, 1)) for first in range(0, len(self.groups), max(size, 1))]

    def centred(self, part: slice) -> Array:
        behind = 128 if self.background is None else self.background[part]
        return np.asarray(np.subtract(self.pixels[part], behind, dtype=np.int16))


@dataclass(frozen=True)
class Tiling:
    size: Size  # of the images that the codec is fitted on
    channels: int
    fragment: Size
    ratio: float

    def __post_init__(self) -> None:
        for side in self.fragment:
            whole_number("a fragment's side", side, 1, MOST_FRAGMENT_SIDE)
        checked_size(self.size)
        checked_ratio(self.ratio)

    @classmethod
    def even(cls, size: Size, channels: int, side: int, ratio: float) -> "Tiling":
        """With fragments of at most this side, no larger than it takes to cover the image."""
        height, width = (-(-length // -(-length // side)) for length in size)
        return cls(size, channels, (height, width), ratio)

    @property
    def values(self) -> int:
        return math.prod(self.fragment) * self.channels

    @property
    def count(self) -> int:
        return math.prod(self.grid(self.size))

    @property
    def fragment_bits(self) -> float:
        return 8 * self.budget(self.size) / self.count

    def budget(self, size: Size) -> int:
        return int(size[0] * size[1] * self.channels / self.ratio + 1e-6)  # a ratio of pixels / n must give n bytes

    def grid(self, size: Size) -> Size:
        return -(-size[0] // self.fragment[0]), -(-size[1] // self.fragment[1])

    def places(self, size: Size) -> Array:
        """For each fragment, the one that lies there in a fitted image. Those repeat across a larger one."""
        (rows, columns), (own_rows, own_columns) = self.grid(size), self.grid(self.size)
        places = np.arange(rows)[:, None] % own_rows * own_columns + np.arange(columns) % own_columns
        return places.astype(np.int32).ravel()

    def covered(self, images: Array) -> Array:
        """(..., height, width, channels), with the edges repeated up to whole fragments."""
        missing = [(0, -length % side) for length, side in zip(images.shape[-3:], self.fragment, strict=False)]
        if missing == [(0, 0), (0, 0)]:
            return images
        return np.pad(images, [(0, 0)] * (images.ndim - 3) + missing + [(0, 0)], "edge")

    def cut(self, image: Array) -> Array:
        """(height, width, channels) as (fragments, values)."""
        rows, columns = self.grid((image.shape[0], image.shape[1]))
        lines = self.covered(image).reshape(rows, self.fragment[0], columns, -1)
        return lines.swapaxes(1, 2).reshape(rows * columns, -1)

    def join(self, fragments: Array, size: Size) -> Array:
        (rows, columns), (height, width) = self.grid(size), self.fragment
        image = fragments.reshape(rows, columns, height, -1).swapaxes(1, 2).reshape(rows * height, columns * width, -1)
        return np.ascontiguousarray(image[: size[0], : size[1]])
