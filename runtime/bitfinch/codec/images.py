"""The user's images as arrays with the codec's channels."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from bitfinch.codec.tiling import checked_size
from bitfinch.errors import BitfinchError
from bitfinch.inputs.picture_files import as_pictures, is_path, upright, walk
from bitfinch.kernels.arrays import Array


def listed(images: Any) -> Sequence[Any]:
    """A folder's files, or the images as given. None is read yet, as they may not fit in memory together."""
    is_folder = is_path(images) and os.path.isdir(images)
    found = list(walk(os.fspath(images))) if is_folder else as_pictures(images)
    if not len(found):
        raise BitfinchError(f"{images} holds no pictures" if is_folder else "there are no images")
    return found


def pixels(image: Any, channels: int | None = None) -> Array:
    """uint8 (height, width, channels). Grey can stand for colour, but no colour is dropped."""
    array = upright(image)
    array = array.reshape(*checked_size((array.shape[0], array.shape[1])), -1)
    if channels in (None, array.shape[2]):
        return array
    if channels == 3:
        return np.repeat(array, 3, axis=2)
    if (array != array[..., :1]).any():
        name = image if is_path(image) else "the image"
        raise BitfinchError(f"{name} is in colour, but the codec is for grey images; convert it, or fit on colour")
    return array[..., :1]


def spread(count: int, most: int) -> list[int]:
    """Up to so many indices, evenly from all."""
    return [index * count // min(count, most) for index in range(min(count, most))]
