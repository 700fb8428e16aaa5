"""Draws synthetic 12-megapixel photos of a garage door into photos/, night/ and tonight/, in folders by class."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def photo(is_open: bool, at_night: bool, rng: np.random.Generator) -> Image.Image:
    """400 x 300 pixels."""
    scene = Image.new("RGB", (400, 300), (150, 180, 215))
    draw = ImageDraw.Draw(scene)
    draw.rectangle((30, 50, 370, 240), (165, 110, 90))
    draw.rectangle((0, 240, 400, 300), (110, 110, 105))
    draw.rectangle((120, 110, 290, 240), (35, 32, 30) if is_open else (205, 205, 195))
    for top in range(110, 125 if is_open else 240, 22):
        draw.rectangle((120, top, 290, top + 2), (130, 130, 125))
    for _ in range(3):  # bins, bicycles and passers-by
        left, top = rng.uniform((0, 170), (370, 250))
        draw.rectangle((left, top, left + rng.uniform(10, 40), top + 45), tuple(rng.integers(20, 220, 3).tolist()))
    moved = scene.rotate(rng.normal(0, 0.7), translate=tuple(rng.normal(0, 3, 2)), fillcolor=(120, 120, 120))
    pixels, (down, across) = np.asarray(moved.filter(ImageFilter.GaussianBlur(0.7)), float), np.mgrid[:300, :400]
    if at_night:  # the lamp inside makes the open door the brightest thing, where by day it is the darkest
        inside = is_open * (abs(across - 205) < 85) * (abs(down - 180) < 60)
        pixels = pixels * 0.1 + inside[..., None] * np.array([150, 125, 80]) * rng.uniform(0.7, 1.1)
    else:
        pixels *= (rng.uniform(0.6, 1.1) + rng.normal(0, 0.15) * (across / 400 - 0.5))[..., None]
    return Image.fromarray((pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8))


def fill(folder: str, count: int, at_night: bool, seed: int, size: tuple[int, int] = (4000, 3000)) -> None:
    rng = np.random.default_rng(seed)
    for number in range(count):
        path = Path(folder, "closed" if number % 2 else "open", f"IMG_{seed}{number:03}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        photo(number % 2 == 0, at_night, rng).resize(size, Image.Resampling.NEAREST).save(path, quality=85)


if __name__ == "__main__":
    fill("photos", 30, at_night=False, seed=0)
    fill("night", 5, at_night=True, seed=1)
    fill("tonight", 10, at_night=True, seed=2)
