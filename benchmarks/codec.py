"""The image codec on CIFAR-10 at 192 bytes an image, beside its peers; on photos; and at ten times the pixels."""

import time
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from skimage.metrics import structural_similarity

from benchmarks import codec_peers, datasets
from benchmarks.codec_peers import Peer
from benchmarks.measuring import ROOT, SEEDS, megabytes, result, start, table
from bitfinch import Codec
from bitfinch.kernels.arrays import Array

BUDGET = 192
FITS: dict[str, dict[str, Any]] = {
    "Annealed codes, `seconds=115`": {"seconds": 115},
    "Annealed codes, the default sweeps": {},
    "Annealed parameters, `seconds=100`": {"method": "anneal", "seconds": 100},
    "Adam, `seconds=25`": {"method": "adam", "seconds": 25},
}
PHOTOS = ("coffee.png", "motorcycle_left.png", "rocket.jpg", "ihc.png"), ("astronaut.png", "chelsea.png")


def _judged(peer: Peer | Codec, images: Sequence[Array] | Array) -> list[float]:
    """Bytes, MSE, SSIM, and the seconds to encode and to decode, for each image."""
    started = time.perf_counter()
    codes = [peer.encode(image) for image in images]
    encoded = time.perf_counter()
    decoded = [peer.decode(code) for code in codes]
    seconds = np.diff([started, encoded, time.perf_counter()]) / len(images)
    pairs = list(zip(images, decoded, strict=True))
    mse = np.mean([np.square(a - b.astype(float)).mean() for a, b in pairs])
    ssim = np.mean([structural_similarity(a, b, channel_axis=2) for a, b in pairs])
    return [np.mean([len(code) for code in codes]), mse, ssim, *seconds]


def _cells(size: float, mse: float, ssim: float, *seconds: float) -> list[str]:
    times = [f"{one * 1e6:,.0f} us" if one < 0.01 else f"{one * 1e3:,.0f} ms" for one in seconds]
    return [f"{size:,.0f}", f"{mse:.1f}", f"{10 * np.log10(255**2 / mse):.2f}", f"{ssim:.3f}", *times]


def _on_one_thread(images: Any, **settings: Any) -> tuple[Codec, float, int]:
    """Fitted on all. Also the seconds that took, and its bytes."""
    started = time.perf_counter()
    codec = Codec.fit(images, progress=False, **settings)
    seconds, content = time.perf_counter() - started, codec.to_bytes()
    return Codec.from_bytes(content, threads=1), seconds, len(content)


def _cifar_rows(shown: dict[str, Peer | Codec], train: Array, test: Array) -> Iterator[list[str]]:
    for name, settings in FITS.items():
        runs = []
        for seed in SEEDS:
            shown[name], *fitted = _on_one_thread(train, seed=seed, **settings)
            runs.append([*fitted, *_judged(shown[name], test)])
        seconds, size, *figures = np.median(runs, axis=0)
        yield [name, *_cells(*figures), f"{seconds:.0f} s", f"{size / 1024:,.0f} KiB"]
    started = time.perf_counter()
    shown["Whole-image PCA"], size = codec_peers.pca(train, BUDGET)
    fitted = f"{time.perf_counter() - started:.0f} s", f"{size / 1024:,.0f} KiB"
    yield ["Whole-image PCA", *_cells(*_judged(shown["Whole-image PCA"], test)), *fitted]
    plain = {f"WebP, method {method}": codec_peers.webp(BUDGET, method) for method in (6, 4, 0)}
    plain |= {
        "JPEG, without tables": codec_peers.jpeg((32, 32), BUDGET),
        "Thumbnail": codec_peers.thumbnail(32, BUDGET),
    }
    for name, shown[name] in plain.items():
        yield [name, *_cells(*_judged(shown[name], test)), "", ""]


def _draw(shown: dict[str, Peer | Codec]) -> None:
    """Of scikit-image's public-domain and CC0 photos, since CIFAR-10's may not be free to copy."""
    crops = [("astronaut.png", 130, 20, 200), ("chelsea.png", 100, 0, 300), ("coffee.png", 110, 0, 400)]
    crops += [("rocket.jpg", 160, 90, 330), ("astronaut.png", 0, 0, 512), ("coffee.png", 170, 10, 260)]
    images = [
        np.asarray(Image.fromarray(_photo(name)[y : y + side, x : x + side]).resize((32, 32), Image.Resampling.LANCZOS))
        for name, x, y, side in crops
    ]
    names = [next(iter(FITS)), "WebP, method 6", "JPEG, without tables", *list(FITS)[2:], "Thumbnail"]
    columns = {"Original": images} | {
        name.split(",")[0]: [shown[name].decode(shown[name].encode(image)) for image in images] for name in names
    }
    sheet = Image.new("RGB", (134 * len(columns) + 6, 134 * len(images) + 28), "white")
    for x, (name, column) in enumerate(columns.items()):
        ImageDraw.Draw(sheet).text((70 + 134 * x, 14), name, "black", anchor="mm", font_size=13)
        for y, image in enumerate(column):
            sheet.paste(Image.fromarray(image.repeat(4, 0).repeat(4, 1)), (6 + 134 * x, 28 + 134 * y))
    sheet.save(ROOT / "docs" / "codec.png", optimize=True)


def _photo(name: str) -> Array:
    with files("skimage").joinpath("data", name).open("rb") as file:
        return np.asarray(Image.open(file).convert("RGB"))


def _camera_frames(count: int, rng: np.random.Generator) -> list[Array]:
    """Simulated: one view in changing light and sensor noise, with something else in a twentieth of it."""
    view, visitor, frames = _photo("motorcycle_left.png")[100:340, 200:520], _photo("astronaut.png"), []
    for y, x, top, left in rng.integers(160, size=(count, 4)):
        frame = view * rng.uniform(0.85, 1.1)
        frame[y : y + 80, x : x + 48] = visitor[top : top + 80, 2 * left : 2 * left + 48]
        frames.append(rng.normal(frame, 2).clip(0, 255).astype(np.uint8))
    return frames


def _larger_rows() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    cases = {
        "A simulated fixed camera, 320 x 240, ratio 40": (_camera_frames(30, rng), _camera_frames(10, rng), 40),
        "Unrelated photos, ratio 16": (*([_photo(name) for name in names] for names in PHOTOS), 16),
    }
    for name, (train, test, ratio) in cases.items():
        runs = [_judged(_on_one_thread(train, ratio=ratio, seed=seed)[0], test) for seed in SEEDS]
        yield [name, "Annealed codes", *_cells(*np.median(runs, axis=0))]
        peers = [_judged(codec_peers.webp(image.size // ratio, 4), [image]) for image in test]
        yield ["", "WebP, method 4", *_cells(*np.mean(peers, axis=0))]


def fitting_cost(method: str, count: int, tiles: tuple[int, int]) -> tuple[float, float]:
    """Seconds, and megabytes with the images'. Larger images are mosaics."""
    x = datasets.cifar().x[: count * tiles[0] * tiles[1]].reshape(count, *tiles, 32, 32, 3)
    x = x.swapaxes(2, 3).reshape(count, 32 * tiles[0], 32 * tiles[1], 3).copy()
    with open("/proc/self/clear_refs", "w") as file:  # forgets the peak so far
        file.write("5")
    return _on_one_thread(x, method=method, sweeps=4)[1], megabytes()


def _scaling_rows() -> Iterator[list[str]]:
    for method in ("codes", "anneal"):
        inputs = (2000, (1, 1)), (20_000, (1, 1)), (2000, (2, 5))
        costs = [result(start("codec.fitting_cost", method, *one)) for one in inputs]
        yield [f"`{method}`", *(f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in costs)]


def main() -> None:
    train, _, test, _ = datasets.cifar()
    shown: dict[str, Peer | Codec] = {}
    figures = ["Bytes", "MSE", "PSNR", "SSIM", "Encoding", "Decoding"]
    table(["Codec", *figures, "Fitting", "Its size"], _cifar_rows(shown, train, test))
    _draw(shown)
    table(["Images", "Codec", *figures], _larger_rows())
    table(["Four sweeps", "2,000 images", "20,000 images", "2,000 of 160 x 64"], _scaling_rows())
