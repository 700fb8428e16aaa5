"""The rows of the image codec, beside WebP at its fastest setting. `encode` stands beside a search for the
same byte budget; the commands beside one pass."""

import io
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from PIL import Image
from sklearn.decomposition import PCA

from benchmarks import codec_peers, datasets
from benchmarks.paths.commands import command
from benchmarks.paths.material import Material
from benchmarks.paths.rows import Row, Trial
from bitfinch import Codec
from bitfinch.kernels.arrays import Array

SIDES, ROUNDS, QUALITY = (32, 320, 1024), 2, 30
CONVERT = f"import sys, PIL.Image; PIL.Image.open(sys.argv[1]).save(sys.argv[2], method=0, quality={QUALITY})"


@cache
def _images() -> Array:
    return datasets.cifar().x


def _mosaic(side: int) -> Array:
    tiles = side // 32
    return _images()[-(tiles**2) :].reshape(tiles, tiles, 32, 32, 3).swapaxes(1, 2).reshape(side, side, 3)


def _webp(image: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "WEBP", method=0, quality=QUALITY)
    return file.getvalue()


def _fit(count: int) -> Trial:
    x = _images()[:count]
    peer = partial(PCA(min(count, 192), svd_solver="randomized").fit, x.reshape(count, -1).astype("float32"))
    return Trial(partial(Codec.fit, x, sweeps=ROUNDS, threads=1, progress=False), {"scikit-learn's PCA": peer})


def rows(material: Material) -> Iterator[Row]:
    def file() -> Path:
        return material.file("codec", lambda path: Codec.fit(_images()[:500], sweeps=ROUNDS, progress=False).save(path))

    def encode(side: int) -> Trial:
        image = _mosaic(side)
        search = partial(codec_peers.webp(image.size // 16, method=0).encode, image)
        return Trial(partial(Codec.load(file(), threads=1).encode, image), {"WebP's search": search})

    def decode(side: int) -> Trial:
        codec, content = Codec.load(file(), threads=1), _webp(_mosaic(side))
        own = partial(codec.decode, codec.encode(_mosaic(side)))
        return Trial(own, {"WebP": lambda: Image.open(io.BytesIO(content)).load()})

    def convert(action: str, side: int) -> Trial:
        image, output = _mosaic(side), material.folder / ("output.png" if action == "decode" else "output.webp")
        if action == "encode":
            ours = theirs = material.file(f"{side}.png", Image.fromarray(image).save)
        else:
            code = Codec.load(file()).encode(image, header=True)
            ours = material.file(f"{side}.code", lambda path: path.write_bytes(code))
            theirs = material.file(f"{side}.webp", lambda path: path.write_bytes(_webp(image)))
        words = ["codec", action, file(), ours, "-o", output.with_suffix(".code") if action == "encode" else output]
        return command([*words, "--threads", 1], "Pillow, PNG and WebP", CONVERT, theirs, output)

    yield Row(f"`Codec.fit`, {ROUNDS} rounds", "images", (20, 200, 2000), _fit)
    yield Row("`Codec.encode`", "pixels square", SIDES, encode)
    yield Row("`Codec.decode`", "pixels square", SIDES, decode)
    for action in ("encode", "decode"):
        yield Row(f"`bitfinch codec {action}`", "pixels square", SIDES, partial(convert, action))
