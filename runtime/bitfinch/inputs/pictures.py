"""Photos of any size as a few hundred values that change little with the light."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bitfinch.errors import BitfinchError, CellError, whole_number
from bitfinch.inputs.picture_files import SUFFIXES, as_pictures, decoded, is_path, pillow
from bitfinch.inputs.rows import as_array
from bitfinch.kernels.arrays import Array

USUAL_SIZE, LEAST_SIZE, MOST_SIZE = 24, 4, 128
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
        pillow()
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
        pil = pillow()
        image, turns, mirrored = decoded(picture)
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
            image, turns, _ = decoded(picture, header_only=True)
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
