"""Other ways to put an image in so many bytes. Each is a pair of functions, to bytes and back."""

import io
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from bitfinch.kernels.arrays import Array


class Peer(NamedTuple):
    encode: Callable[[Array], bytes]
    decode: Callable[[bytes], Array]


def thumbnail(side: int, budget: int) -> Peer:
    small = math.isqrt(budget // 3)
    return Peer(
        lambda image: Image.fromarray(image).resize((small, small), Image.Resampling.LANCZOS).tobytes(),
        lambda code: np.asarray(
            Image.frombytes("RGB", (small, small), code).resize((side, side), Image.Resampling.LANCZOS)
        ),
    )


def _saved(image: Image.Image, kind: str, **settings: Any) -> bytes:
    content = io.BytesIO()
    image.save(content, kind, **settings)
    return content.getvalue()


def _opened(content: bytes) -> Array:
    return np.asarray(Image.open(io.BytesIO(content)))


def _best_within(budget: int, at_quality: Callable[[int], bytes]) -> bytes:
    """By bisection. If none fits, the smallest."""
    low, high, best = 0, 100, None
    while low <= high:
        code = at_quality(quality := (low + high) // 2)
        low, high, best = (quality + 1, high, code) if len(code) <= budget else (low, quality - 1, best)
    return best or code


def webp(budget: int, method: int) -> Peer:
    def encode(pixels: Array) -> bytes:
        image = Image.fromarray(pixels)
        return _best_within(budget, lambda quality: _saved(image, "WEBP", quality=quality, method=method))

    return Peer(encode, _opened)


def jpeg(size: tuple[int, int], budget: int) -> Peer:
    """JPEG's tables alone are larger than a small budget, so both ends know them, and one byte gives the quality."""
    blanks = (_saved(Image.new("RGB", size[::-1]), "JPEG", quality=quality) for quality in range(101))
    openings = [blank[: blank.index(b"\xff\xda") + 14] for blank in blanks]

    def encode(pixels: Array) -> bytes:
        image = Image.fromarray(pixels)
        return _best_within(budget, lambda q: bytes([q]) + _saved(image, "JPEG", quality=q)[len(openings[q]) : -2])

    return Peer(encode, lambda code: _opened(openings[code[0]] + code[1:] + b"\xff\xd9"))


def pca(images: Array, budget: int) -> tuple[Peer, int]:
    """Of whole images. Each bit goes where a Lloyd quantiser gains most from it. Also its bytes, as float16."""
    mean = images.mean(axis=0, dtype=np.float32).ravel()
    centred = images.reshape(len(images), -1) - mean
    basis = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, : 8 * budget]
    columns = np.sort(basis.T @ centred.T, axis=1)
    bits, fitted = np.zeros(len(columns), int), [(_lloyd(column, 0), _lloyd(column, 1)) for column in columns]
    gains = np.array([now[1] - then[1] for now, then in fitted])
    for _ in range(8 * budget):
        bits[best := gains.argmax()] += 1
        now, then = fitted[best] = fitted[best][1], _lloyd(columns[best], bits[best] + 1)
        gains[best] = now[1] - then[1]
    used = np.flatnonzero(bits)
    basis, levels = np.ascontiguousarray(basis[:, used]), np.full((len(used), 2 ** bits.max()), np.inf, np.float32)
    for row, index in zip(levels, used, strict=True):
        row[: 2 ** bits[index]] = fitted[index][0][0]
    places = np.arange(bits.max())
    kept = places < bits[used, None]

    def encode(image: Array) -> bytes:
        numbers = np.abs(((image.ravel() - mean) @ basis)[:, None] - levels).argmin(axis=1)
        return np.packbits((numbers[:, None] >> places & 1)[kept]).tobytes()

    def decode(code: bytes) -> Array:
        digits = np.zeros(kept.shape, int)
        digits[kept] = np.unpackbits(np.frombuffer(code, np.uint8))
        values = basis @ levels[np.arange(len(used)), digits @ (1 << places)] + mean
        return np.rint(values.clip(0, 255)).astype(np.uint8).reshape(images.shape[1:])

    return Peer(encode, decode), 2 * basis.size


def _lloyd(ordered: Array, bits: int) -> tuple[Array, float]:
    """Levels for sorted values, and the mean squared error. They start as dense as the cube root of the values."""
    counts, edges = np.histogram(ordered, 64)
    shares = np.cumsum(np.cbrt(np.r_[0, counts]))
    levels = np.interp((np.arange(2**bits) + 0.5) / 2**bits * shares[-1], shares, edges)
    sums = np.r_[0, ordered.cumsum(dtype=float)]
    for _ in range(40):
        ends = np.r_[0, ordered.searchsorted(((levels[1:] + levels[:-1]) / 2).astype(ordered.dtype)), len(ordered)]
        sizes = np.diff(ends)
        levels = np.where(sizes, np.diff(sums[ends]) / np.maximum(sizes, 1), levels)
    return levels, float(np.square(ordered - np.repeat(levels, sizes)).mean())
