"""Finding and reading pictures: files, Pillow's images and arrays."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.rows import as_array
from bitfinch.kernels.arrays import Array

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
    ".heic",
    ".heif",
    ".avif",
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # not those that Pillow hands to other programs
MOST_PIXELS = 40_000_000  # as decoded, at 4 bytes each
WHOLE_JPEG_PIXELS = 16_000_000  # a larger JPEG is decoded at a half, a quarter or an eighth of its size


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_pictures(x: Any) -> Sequence[Any]:
    pictures: Sequence[Any] = [x] if is_path(x) or hasattr(x, "getbands") else x
    if not hasattr(pictures, "__len__") or isinstance(pictures, Mapping):
        raise BitfinchError(f"the pictures must be a list of paths, images or arrays, not {type(x).__name__}")
    if isinstance(x, np.ndarray) and x.dtype.kind in "biuf" and (x.ndim < 3 or (x.ndim == 3 and x.shape[2] <= 4)):
        raise BitfinchError(f"the shape {x.shape} is not that of several pictures; for one, pass [picture]")
    return pictures if isinstance(pictures, np.ndarray | list) else list(pictures)


def walk(folder: str, above: frozenset[str] = frozenset(), suffixes: tuple[str, ...] = SUFFIXES) -> Iterator[str]:
    """In order, through links too, and without what is hidden, such as a phone's thumbnails."""
    real = os.path.realpath(folder)
    for name in [] if real in above else sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name.startswith((".", "@eaDir", "__MACOSX")):
            continue
        if os.path.isdir(path):
            yield from walk(path, above | {real}, suffixes)
        elif name.lower().endswith(suffixes) and (os.path.isfile(path) or not os.path.exists(path)):
            yield path


def upright(picture: Any) -> Array:
    """uint8 (height, width) or (height, width, 1 or 3), whole, and on white where it is transparent."""
    if is_path(picture) or hasattr(picture, "getbands"):
        image, turns, mirrored = decoded(picture, may_shrink=False)
        stored = np.asarray(image)
        pixels = np.rot90(stored[:, ::-1] if mirrored else stored, turns)
    else:
        given = as_array(picture, "the picture's rows")
        pixels = _pixels(given).reshape(given.shape)
    if pixels.shape[2:] in ((2,), (4,)):
        ink = (255 - pixels[..., :-1]) * pixels[..., -1:].astype(np.uint16)
        pixels = (255 - (ink + 127) // 255).astype(np.uint8)
    return pixels


def pillow() -> Any:
    try:
        from PIL import Image
    except ImportError:
        raise BitfinchError("pictures need Pillow: pip install pillow (in Termux: pkg install python-pillow)") from None
    return Image


def decoded(picture: Any, header_only: bool = False, may_shrink: bool = True) -> tuple["Image", int, bool]:
    """The image as stored. It is upright when mirrored, if so said, and then turned left so many times."""
    pil, name = pillow(), str(picture) if is_path(picture) else "it"
    try:
        if is_path(picture):
            with open(picture, "rb") as file:
                image = pil.open(file, formats=_FORMATS)
                if not header_only:
                    if may_shrink and image.width * image.height > WHOLE_JPEG_PIXELS:
                        image.draft(None, (image.width // 4, image.height // 4))
                    if image.width * image.height > MOST_PIXELS:
                        raise pil.DecompressionBombError
                    image.load()
                orientation = image.getexif().get(0x0112)
        else:
            image = picture if isinstance(picture, pil.Image) else pil.fromarray(_pixels(picture))
            orientation = image.getexif().get(0x0112)
        if not header_only and (image.mode not in ("L", "RGB", "RGBA") or "transparency" in image.info):
            wide = image.mode.startswith(("I", "F"))
            clear = {"A", "P"} & set(image.getbands()) or "transparency" in image.info  # a palette may hold alpha
            image = pil.fromarray(_pixels(image)) if wide else image.convert("RGBA" if clear else "RGB")
    except (pil.DecompressionBombError, pil.DecompressionBombWarning):
        raise BitfinchError(f"{name} has over {MOST_PIXELS:,} pixels") from None
    except pil.UnidentifiedImageError:
        raise BitfinchError(f"{name} is not a picture in one of the formats {', '.join(_FORMATS)}") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise BitfinchError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    turns = {3: 2, 4: 2, 5: 1, 6: 3, 7: 3, 8: 1}.get(orientation, 0)
    return image, turns, orientation in (2, 4, 5, 7)


def _pixels(picture: Any) -> Array:
    """uint8, from bytes, 16-bit values, or floats from 0 to 1 or to 255."""
    pixels = as_array(picture, "the picture's rows")
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if (
        pixels.dtype.kind not in "biuf"
        or not pixels.size
        or pixels.ndim < 2
        or pixels.shape[2:] not in ((), (2,), (3,), (4,))
    ):
        raise BitfinchError(
            f"a picture must be numbers of the shape (height, width) or (height, width, 1 to 4), not {pixels.shape}"
        )
    if pixels.dtype == np.uint8:
        return pixels
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high <= 65535:
        raise BitfinchError("a picture's values must be from 0 to 1, to 255 or to 65,535")
    scale = 1 / 257 if high > 255 else 255 if pixels.dtype.kind in "bf" and high <= 1 else 1
    return np.asarray((pixels * np.float32(scale) + np.float32(0.5)).astype(np.uint8))
