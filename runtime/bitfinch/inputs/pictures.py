"""Photos of any size as a few hundred values that change little with the light."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bitfinch.errors import BitfinchError, CellError, whole_number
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
USUAL_SIZE, LEAST_SIZE, MOST_SIZE = 24, 4, 128
MOST_PIXELS = 40_000_000  # as decoded, at 4 bytes each
WHOLE_JPEG_PIXELS = 16_000_000  # a larger JPEG is decoded at a half, a quarter or an eighth of its size
READERS = 2  # each holds a whole photo
COLOUR_SIZE = 6
BRIGHTNESS = np.log(np.geomspace(8, 160, 8))  # a few values tell how light it is, in case that is the question
PICTURE = "the picture"


@dataclass(frozen=True, eq=False)
class Thumbnails:
    """Pictures that are cropped and shrunk already: uint8 (rows, size, size, 3)."""

    pixels: Array
    source: "Pictures"

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, row: int) -> dict[str, Array]:
        return {"thumbnail": self.pixels[row]}

    def take(self, rows: Array) -> "Thumbnails":
        return Thumbnails(self.pixels[rows], self.source)


@dataclass(frozen=True)
class Pictures:
    kind: ClassVar[str] = "pictures"
    size: int
    crop: Sequence[float] = (0.0, 0.0, 1.0, 1.0)  # left, top, right and bottom, as shares of the upright picture

    def __post_init__(self) -> None:
        whole_number("size", self.size, LEAST_SIZE, MOST_SIZE)
        left, top, right, bottom = self.crop
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise BitfinchError("crop must be left, top, right and bottom, in that order and inside the picture")

    def __str__(self) -> str:
        cropped = "" if tuple(self.crop) == Pictures.crop else f", cropped to {','.join(f'{x:.3g}' for x in self.crop)}"
        return f"pictures{cropped}, shrunk to {self.size} x {self.size}"

    @property
    def columns(self) -> int:
        return 2 * self.size**2 + 2 * min(COLOUR_SIZE, self.size) ** 2 + len(BRIGHTNESS)

    def rows(self, x: Any, *tags: Any, are_values: bool = False) -> tuple[Any, list[Any]]:
        return self.shrink(x), list(tags)

    def features(self, x: Any) -> Iterator[Array]:
        pixels, step = self.shrink(x).pixels, max(1, (1 << 15) // self.size**2)
        for start in range(0, len(pixels), step):
            yield _features(pixels[start : start + step])

    def plain(self, row: Any) -> Any:
        return {"thumbnail": self.thumbnail(row).tolist()}

    def shrink(self, x: Any) -> Thumbnails:
        if isinstance(x, Thumbnails):
            return x
        thumbnails, faults = self.shrink_readable(as_pictures(x))
        for row, problem in faults.items():
            raise CellError(row, PICTURE, problem)
        return thumbnails

    def shrink_readable(self, pictures: Sequence[Any]) -> tuple[Thumbnails, dict[int, str]]:
        """Also, for each row that is left out, why."""
        _pillow()
        pixels, faults = np.empty((len(pictures), self.size, self.size, 3), np.uint8), {}

        def read(rows: range) -> None:
            for row in rows:
                try:
                    pixels[row] = self.thumbnail(pictures[row])
                except BitfinchError as error:
                    faults[row] = str(error)

        if len(pictures) > 1 and is_path(pictures[0]):
            from concurrent.futures import ThreadPoolExecutor

            step = 1 + min(64, len(pictures) // 32)
            with ThreadPoolExecutor(READERS) as pool:
                list(pool.map(read, (range(len(pictures))[i : i + step] for i in range(0, len(pictures), step))))
        else:
            read(range(len(pictures)))
        return Thumbnails(np.delete(pixels, list(faults), axis=0) if faults else pixels, self), dict(
            sorted(faults.items())
        )

    def thumbnail(self, picture: Any) -> Array:
        if isinstance(picture, Mapping):
            pixels = as_array(picture.get("thumbnail"), "the thumbnail's pixels")
            if pixels.shape != (self.size, self.size, 3) or pixels.dtype.kind not in "iu":
                raise BitfinchError(f"a thumbnail must be {self.size} x {self.size} x 3 whole numbers")
            return pixels.astype(np.uint8)
        pil = _pillow()
        image, turns, mirrored = _decoded(picture)
        # Turning the crop and the thumbnail spares a copy of the whole photo.
        left, top, right, bottom = self.crop
        for _ in range(turns):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        left, right = (1 - right, 1 - left) if mirrored else (left, right)
        x0, y0 = (min(int(share * side + 0.5), side - 1) for share, side in zip((left, top), image.size, strict=True))
        box = x0, y0, max(int(right * image.width + 0.5), x0 + 1), max(int(bottom * image.height + 0.5), y0 + 1)
        small = image.resize((self.size, self.size), pil.Resampling.BILINEAR, box, reducing_gap=4)
        if small.mode == "RGBA":
            small = pil.alpha_composite(pil.new("RGBA", small.size, "white"), small)
        pixels = np.asarray(small.convert("RGB"))
        return np.rot90(pixels[:, ::-1] if mirrored else pixels, turns)


def levels(count: int | None) -> Array:
    """Thresholds for the features, which lie around 0 with a spread of about 1."""
    return np.linspace(-1.5, 1.5, (count or 2) + 2, dtype=np.float32)[1:-1]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_pictures(x: Any) -> Sequence[Any]:
    pictures: Sequence[Any] = [x] if is_path(x) or hasattr(x, "getbands") else x
    if not hasattr(pictures, "__len__") or isinstance(pictures, Mapping):
        raise BitfinchError(f"the pictures must be a list of paths, images or arrays, not {type(x).__name__}")
    if isinstance(x, np.ndarray) and x.dtype.kind in "biuf" and (x.ndim < 3 or (x.ndim == 3 and x.shape[2] <= 4)):
        raise BitfinchError(f"the shape {x.shape} is not that of several pictures; for one, pass [picture]")
    return pictures if isinstance(pictures, np.ndarray | list) else list(pictures)


def are_pictures(x: Any) -> bool:
    """Whether these are image files' paths, or Pillow's images."""
    listed = isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.dtype.kind in "OU")
    return isinstance(x, Thumbnails) or (
        listed
        and len(x) > 0
        and (hasattr(x[0], "getbands") or (is_path(x[0]) and str(x[0]).lower().endswith(SUFFIXES)))
    )


def fit_pictures(x: Any, size: int | None, crop: Any) -> Pictures:
    """A crop in pixels refers to the first picture that can be read."""
    if isinstance(x, Thumbnails):
        return x.source
    faults = []
    for picture in as_pictures(x):
        try:
            image, turns, _ = _decoded(picture, header_only=True)
            break
        except BitfinchError as error:
            faults.append(error)
    else:
        raise faults[0] if faults else BitfinchError("the data set is empty")
    sides = np.array(image.size[::-1] if turns % 2 else image.size)
    box = as_array(Pictures.crop if crop is None else crop, "crop's numbers")
    if box.shape != (4,) or box.dtype.kind not in "iuf":
        raise BitfinchError("crop must be four numbers: left, top, right and bottom, in pixels or as shares")
    shares = box / np.tile(sides, 2) if box.max() > 1 else box.astype(float)
    seen = round(float(((shares[2:] - shares[:2]) * sides).max())) if np.isfinite(shares).all() else 0
    return Pictures(min(USUAL_SIZE, max(seen, LEAST_SIZE)) if size is None else size, tuple(shares.tolist()))


def _pillow() -> Any:
    try:
        from PIL import Image
    except ImportError:
        raise BitfinchError("pictures need Pillow: pip install pillow (in Termux: pkg install python-pillow)") from None
    return Image


def _decoded(picture: Any, header_only: bool = False) -> tuple["Image", int, bool]:
    """The image as stored. It is upright when mirrored, if so said, and then turned left so many times."""
    pil, name = _pillow(), str(picture) if is_path(picture) else "it"
    try:
        if is_path(picture):
            with open(picture, "rb") as file:
                image = pil.open(file, formats=_FORMATS)
                if not header_only:
                    if image.width * image.height > WHOLE_JPEG_PIXELS:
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
            clear = "A" in image.getbands() or "transparency" in image.info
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


def _blurred(planes: Array, reach: int) -> Array:
    """The mean over a square around each value of (rows, height, width)."""
    for _ in range(2):
        sums = np.pad(planes, [(0, 0), (0, 0), (reach + 1, reach)], "edge").cumsum(axis=2)
        planes = ((sums[..., 2 * reach + 1 :] - sums[..., : -2 * reach - 1]) / (2 * reach + 1)).swapaxes(1, 2)
    return planes


def _features(pixels: Array) -> Array:
    """Each pixel against the whole picture and against its surroundings, and coarse colour. All three are relative,
    so a picture and a darker or flatter copy of it give nearly the same."""
    rows, size = pixels.shape[:2]
    red, green, blue = np.moveaxis(pixels.astype(np.float64), 3, 0)
    grey = (red + 2 * green + blue) / 4
    light = grey.mean(axis=(1, 2), keepdims=True)
    spread = np.abs(grey - light).mean(axis=(1, 2), keepdims=True) + 0.5
    detail = grey - _blurred(grey, max(1, size // 12))
    contrast = _blurred(np.abs(detail), max(1, size // 6)) + spread / 8 + 0.25
    cells = np.arange(min(COLOUR_SIZE, size)) * size // min(COLOUR_SIZE, size)

    def coarse(plane: Array) -> Array:
        return np.add.reduceat(np.add.reduceat(plane, cells, axis=1), cells, axis=2)

    hues = [coarse(hue) / coarse(grey + light / 4 + 2) * 4 for hue in (red - green, blue - (red + green) / 2)]
    planes = [(grey - light) / spread, detail / contrast, *hues, np.log(light + 1) - BRIGHTNESS]
    return np.concatenate([plane.reshape(rows, -1) for plane in planes], axis=1, dtype=np.float32)
