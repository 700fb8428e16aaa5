"""Varied copies of the rows of classes that have few."""

import math
from collections.abc import Callable

import numpy as np

from bitfinch.inputs.encoder import narrow
from bitfinch.inputs.pictures import Pictures, Thumbnails
from bitfinch.inputs.rows import take
from bitfinch.inputs.series import between_samples
from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.window import Shape
from bitfinch.training.preparing import Prepared

FEW_ROWS, RARE_SHARE = 100, 0.1  # a class is copied if it has fewer rows, or is this rare beside the largest
ALL_COPIES, LEAST_ROWS, MOST_ROWS = 4000, 40, 2000
MOST_VALUES = 1 << 23  # in the rows that are copied from
TURN, GAIN, STRETCH = 0.1, 0.1, 0.05  # of a window at most: in radians, and as shares
SHIFT = 1 / 20  # of an image's side
LONE_NOISE = 0.4  # of a column's deviation, beside the noise that the rows' own differences give
Vary = Callable[[Array], Array]  # from indices to the encoder's inputs


def varied_copies(data: Prepared, training: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Their bits, and the rows that they are copies of."""
    encoder, classes = data.encoder, data.classes[training]
    sizes = np.bincount(classes)
    wanted = np.where(sizes < FEW_ROWS, np.clip(ALL_COPIES // len(sizes), LEAST_ROWS, MOST_ROWS), 0)
    wanted = np.where(sizes < RARE_SHARE * sizes.max(), np.maximum(wanted, min(MOST_ROWS, sizes.max() // 4)), wanted)
    rows = training[(wanted > sizes)[classes]]
    if len(sizes) == 1 or not 0 < len(rows) * encoder.inputs <= MOST_VALUES:
        return np.empty((0, encoder.tests.words), np.uint64), rows[:0]
    x, classes = take(data.x, rows), data.classes[rows]
    values = encoder.values(x)
    times = (wanted / sizes)[classes] - 1
    chosen = np.repeat(np.arange(len(rows)), (times + rng.random(len(rows))).astype(np.intp))

    source = encoder.source
    vary: Vary = values.__getitem__
    if isinstance(source, Pictures):
        vary = _picture_variation(source, x.pixels, rng)
    elif len(encoder.levels) and not np.isnan(values).any() and (shape := image_shape(encoder.shape, values)):
        vary = _shift_variation(values.reshape(-1, *shape), rng)
    else:
        if isinstance(source, Windows):
            vary = _window_variation(source, np.concatenate([*source.parts(x)]), classes, rng)
        vary = _with_noise(vary, values, np.flatnonzero(encoder.measured), classes, rng)
    step = max(
        1, (1 << 17) // max(encoder.inputs, source.samples * source.channels if isinstance(source, Windows) else 0)
    )
    parts = np.split(chosen, range(step, len(chosen), step))
    return np.concatenate([encoder.tests.encode(narrow(vary(part)), 1) for part in parts]), rows[chosen]


def _residuals(values: Array, classes: Array) -> Array:
    """Each row less its class's mean. What is missing counts as the mean."""
    residuals = np.zeros(values.shape, np.float32)
    for number in set(classes.tolist()):
        own = values[classes == number].astype(np.float64)
        known = ~np.isnan(own)
        mean = np.where(known, own, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        residuals[classes == number] = np.where(known, own - mean, 0).clip(-1e30, 1e30)
    return residuals


def _with_noise(vary: Vary, values: Array, columns: Array, classes: Array, rng: np.random.Generator) -> Vary:
    """Adds what makes other rows differ from their own class. The more rows a class has for each column, the better
    they show its shape themselves, and the less is added."""
    residuals = _residuals(values[:, columns], classes)
    deviations = np.sqrt(np.square(_residuals(values[:, columns], classes * 0), dtype=np.float64).mean(axis=0))
    strengths = np.sqrt(len(columns) / (len(columns) + np.bincount(classes)[classes, None]))

    def noisy(part: Array) -> Array:
        varied, strength = vary(part).astype(np.float32), strengths[part]
        others = residuals[rng.integers(len(residuals), size=(4, len(part)))]
        noise = (others * rng.standard_normal((4, len(part), 1), np.float32)).sum(axis=0) / 2
        lone = rng.standard_normal(noise.shape, np.float32) * deviations * (LONE_NOISE * strength)
        varied[:, columns] = (varied[:, columns] + (noise + lone) * strength).clip(-3e38, 3e38)
        return varied

    return noisy


def _window_variation(source: Windows, windows: Array, classes: Array, rng: np.random.Generator) -> Vary:
    """A little turned, stronger or weaker, and faster or slower; but hardly, if it is as steady as a machine."""
    means = windows.mean(axis=1, keepdims=True, dtype=np.float64)
    strength = np.log((windows - means).std(axis=(1, 2)) + 1e-30)
    unsteady = min(1.0, float(_residuals(strength[:, None], classes).std()) / (2 * GAIN))
    samples, axes = source.samples, source.channels // 3 * 3

    def vary(part: Array) -> Array:
        gain, stretch = np.exp(rng.standard_normal((2, len(part), 1)) * unsteady * [[[GAIN]], [[STRETCH]]])
        places = (samples - 1) / 2 + (np.arange(samples) - (samples - 1) / 2) * stretch
        places = samples - 1 - np.abs(samples - 1 - np.abs(places)) + samples * np.arange(len(part))[:, None]
        varied = between_samples(windows[part].reshape(-1, source.channels), places.ravel()).reshape(
            -1, *windows.shape[1:]
        )
        varied = means[part] + (varied - means[part]) * gain[:, None]
        vectors = varied[..., :axes].reshape(len(part), -1 if axes else 0, 3)
        turn = rng.standard_normal((len(part), 1, 3)) * (TURN * unsteady)
        swept = np.cross(turn, vectors)
        varied[..., :axes] = (vectors + swept + np.cross(turn, swept) / 2).reshape(len(part), samples, axes)
        return np.concatenate([*source.features(varied.clip(-3e38, 3e38))])

    return vary


def _shift_variation(images: Array, rng: np.random.Generator) -> Vary:
    return lambda part: shifted(images[part], rng).reshape(len(part), -1)


def _picture_variation(source: Pictures, pixels: Array, rng: np.random.Generator) -> Vary:
    """Shifted, in other light that falls unevenly, and with a dark camera's noise."""
    ramp = np.linspace(-1, 1, source.size, dtype=np.float32)

    def vary(part: Array) -> Array:
        gamma, gain, down, across, grain = rng.standard_normal((5, len(part), 1, 1, 1), np.float32)
        light = np.exp(-0.5 * np.abs(gain) + 0.1 * down * ramp[:, None, None] + 0.1 * across * ramp[:, None])
        tint = 1 + 0.04 * rng.standard_normal((len(part), 1, 1, 3), np.float32)
        varied = (shifted(pixels[part], rng) / 255) ** np.exp(0.2 * gamma) * (255 * light * tint)
        varied += grain * rng.standard_normal((*varied.shape[:3], 1), np.float32)
        return np.concatenate([*source.features(Thumbnails((varied + 0.5).clip(0, 255).astype(np.uint8), source))])

    return vary


def image_shape(shape: tuple[int, ...], values: Array | None) -> Shape | None:
    """(height, width, channels), if rows of this shape can be images; a flat row may be a square one. In `values`,
    if they are given, neighbours down and across must be alike."""
    size = math.prod(shape)
    side = math.isqrt(size)
    shape = (side, side) if len(shape) == 1 or shape == (1, side, side) else shape
    if len(shape) > 3 or math.prod(shape) != size or min(shape[:2]) < 8:
        return None
    if values is None:
        return shape[0], shape[1], math.prod(shape[2:])
    images = values[:256].astype(np.float64).reshape(-1, shape[0], shape[1], math.prod(shape[2:]))
    images -= images.mean(axis=0)
    alike = all(np.square(np.diff(images, axis=axis)).mean() < 1.3 * np.square(images).mean() for axis in (1, 2))
    return (shape[0], shape[1], images.shape[3]) if alike else None


def shifted(images: Array, rng: np.random.Generator) -> Array:
    """float32 (rows, height, width, channels), each moved down and across by a random fraction of a few pixels."""
    rows = np.arange(len(images))[:, None]
    for _ in range(2):
        side = images.shape[1]
        places = (np.arange(side) + rng.uniform(-1, 1, (len(images), 1)) * side * SHIFT).clip(0, side - 1)
        before = np.minimum(places.astype(np.intp), side - 2)
        weight = (places - before).astype(np.float32)[..., None, None]
        images = (images[rows, before] * (1 - weight) + images[rows, before + 1] * weight).swapaxes(1, 2)
    return images
