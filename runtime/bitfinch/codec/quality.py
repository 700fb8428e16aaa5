"""How near decoded images come to their originals."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array

WINDOW, STRIP_VALUES = 7, 1 << 18


class Quality(NamedTuple):
    """Means over the images."""

    images: int
    bytes_per_image: float
    mse: float
    psnr: float  # of that MSE, in dB
    ssim: float

    def __str__(self) -> str:
        figures = f"MSE {self.mse:.1f}, PSNR {self.psnr:.2f} dB, SSIM {self.ssim:.3f}"
        return f"{figures} at {self.bytes_per_image:,.0f} bytes an image"


def measure(images: Iterable[Array], encode: Callable[[Array], bytes], decode: Callable[[bytes], Array]) -> Quality:
    figures = []
    for image in images:
        code = encode(image)
        figures.append((len(code), *compare(image, decode(code).reshape(image.shape))))
    size, mse, ssim = np.mean(figures, axis=0).tolist()
    return Quality(len(figures), size, mse, 10 * math.log10(255**2 / mse) if mse else math.inf, ssim)


def compare(original: Array, decoded: Array) -> tuple[float, float]:
    """MSE, and SSIM over all square windows of each channel. A large image goes strip by strip, to spare memory."""
    side = min(WINDOW, *original.shape[:2])
    lines, squares, similarity, windows = max(32, STRIP_VALUES // original[0].size), 0.0, 0.0, 0
    for top in range(0, len(original), lines):
        x, y = (image[top : top + lines + side - 1].astype(np.int32) for image in (original, decoded))
        squares += float(np.square(x - y)[:lines].sum(dtype=float))
        if len(x) >= side:
            mean_x, mean_y, both_squared, product = _window_means(np.stack([x, y, x * x + y * y, x * y]), side)
            unbiased, joint, apart = side**2 / max(side**2 - 1, 1), mean_x * mean_y, mean_x**2 + mean_y**2
            light = (2 * joint + 2.55**2) / (apart + 2.55**2)
            texture = (2 * unbiased * (product - joint) + 7.65**2) / (unbiased * (both_squared - apart) + 7.65**2)
            similarity, windows = similarity + float((light * texture).sum()), windows + light.size
    return squares / original.size, similarity / windows


def _window_means(planes: Array, side: int) -> Array:
    height, width = planes.shape[1] - side + 1, planes.shape[2] - side + 1
    down = sum(planes[:, i : i + height] for i in range(1, side)) + planes[:, :height]
    return np.asarray((sum(down[:, :, i : i + width] for i in range(1, side)) + down[:, :, :width]) / side**2)
