"""Statistical and spectral features of windows of a signal. Model files depend on exactly these, in this order."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array

ALL_BANDS, LEAST_BANDS, MOST_BANDS = 96, 4, 24  # fewer signals get finer spectra
SIZES, SHAPES = 3, 10  # of a signal's features, beside its bands
POSTURES = 32  # directions onto which the first sensor's mean is projected, so that a tilt changes many bits
_TINY, _ROUNDING = 1e-30, 1e-9
_total = np.add.reduce


class _Plan(NamedTuple):
    signals: int
    taper: Array
    frequencies: Array
    band_starts: Array
    ranks: Array  # of the quantiles
    first: Array  # with `second`, the signals to correlate
    second: Array
    directions: Array  # (3, POSTURES), spread over half a sphere


def postures(channels: int) -> int:
    """How many features, the last ones, are projections of the first sensor's mean."""
    return POSTURES if channels >= 3 else 0


@lru_cache(maxsize=8)
def _plan(samples: int, channels: int) -> _Plan:
    signals, lines = channels + channels // 3 * 4, samples // 2 + 1
    bands = min(max(ALL_BANDS // signals, LEAST_BANDS), MOST_BANDS)
    reach = [(range(channels), 3), (range(channels, signals), 8)]
    pairs = [(one, other) for part, most in reach for one in part for other in part if 0 < other - one < most]
    first, second = np.array(pairs, np.intp).reshape(-1, 2).T
    heights = (np.arange(postures(channels)) + 0.5) / POSTURES
    turns, radii = heights * POSTURES * np.pi * (3 - 5**0.5), np.sqrt(1 - heights**2)
    return _Plan(
        signals,
        np.sin(np.pi * (np.arange(samples) + 0.5) / samples) / samples,
        np.arange(lines) / samples,
        np.array(sorted({1 + (lines - 1) * band**2 // bands**2 for band in range(bands)})),
        (samples - 1) * np.array([0, 1, 3, 4]) // 4,
        first,
        second,
        np.array([radii * np.cos(turns), radii * np.sin(turns), heights])[:channels],
    )


def sizes(samples: int, channels: int) -> Array:
    """For each feature, whether it grows with the signal's strength."""
    plan = _plan(samples, channels)
    own = np.repeat([True, False], [SIZES + len(plan.band_starts), SHAPES])
    return np.append(np.tile(own, plan.signals), np.zeros(len(plan.first) + plan.directions.shape[1], bool))


def _own_axes(vectors: Array) -> Array:
    """(rows, 3, 3), from (rows, sensors, 3, samples): axes that turn with the sensor. One is the first sensor's mean
    (gravity), one the last sensor's main swing across that, and the third is square to both."""
    axes = np.empty((len(vectors), 3, 3))
    down, side = axes[:, 0], axes[:, 1]
    _total(vectors[:, 0], axis=2, out=down)
    down /= np.sqrt(_total(down * down, axis=1, keepdims=True) + _TINY)
    swing = vectors[:, -1] - _total(vectors[:, -1], axis=2, keepdims=True) / vectors.shape[3]
    swing -= down[:, :, None] * (down[:, None] @ swing)
    side[:] = np.linalg.eigh(swing @ swing.swapaxes(1, 2))[1][:, :, 2]
    along = side[:, None] @ swing
    side *= np.copysign(1, _total(along * along * along, axis=2))
    twice = np.concatenate([axes[:, :2], axes[:, :2]], axis=2)
    axes[:, 2] = twice[:, 0, 1:4] * twice[:, 1, 2:5] - twice[:, 0, 2:5] * twice[:, 1, 1:4]
    return axes


def _signals(windows: Array, count: int) -> Array:
    """(rows, signals, samples). Three channels in a row are taken for a sensor's axes, and add four signals that do
    not depend on how it is turned: their length, and their parts along axes of the movement's own."""
    rows, samples, channels = windows.shape
    signals, sensors = np.empty((rows, count, samples)), channels // 3
    signals[:, :channels] = windows.swapaxes(1, 2)
    if sensors:
        vectors = signals[:, : 3 * sensors].reshape(rows, sensors, 3, samples)
        np.sqrt(_total(vectors * vectors, axis=2), out=signals[:, channels : channels + sensors])
        signals[:, channels + sensors :] = (_own_axes(vectors)[:, None] @ vectors).reshape(rows, -1, samples)
    return signals


def features(windows: Array) -> Array:
    """float64 (rows, features) for finite (rows, samples, channels). No sum runs over rows, so a window's features
    are the same alone and in a batch."""
    rows, samples, channels = windows.shape
    plan = _plan(samples, channels)
    signals = _signals(windows, plan.signals)

    def average(values: Array) -> Array:
        return _total(values, axis=2, keepdims=True) / samples  # type: ignore[no-any-return]

    mean = average(signals)
    signals -= mean
    if channels >= 3:  # across its own mean the first sensor has none, but for rounding, which differs between machines
        down = channels + channels // 3
        across = mean[:, down + 1 : down + 3]
        across[np.abs(across) < _ROUNDING * mean[:, down : down + 1]] = 0
    squares = signals * signals
    variance = average(squares)
    deviation = np.sqrt(variance)
    inverse = deviation / (variance + mean * mean * 1e-14 + _TINY)  # rounding must not give a flat signal a shape
    standard = signals * inverse
    squares *= inverse * inverse
    steps = signals[..., 1:] - signals[..., :-1]
    step = average(np.abs(steps))
    power = np.square(np.fft.rfft(signals * plan.taper).view(np.float64))
    power = power[..., ::2] + power[..., 1::2]
    parts = [
        mean,
        deviation,
        step,
        np.sqrt(np.add.reduceat(power, plan.band_starts, axis=2)),
        np.abs(mean),
        np.sort(signals)[..., plan.ranks],
        average(squares * standard),
        average(squares * squares),
        average(steps * steps * steps) / (step * step * step + _TINY),
        _total(power * plan.frequencies, axis=2, keepdims=True) * (inverse * inverse),
        plan.frequencies[power.argmax(axis=2, keepdims=True)],
    ]
    correlations = (standard @ standard.swapaxes(1, 2))[:, plan.first, plan.second] / samples
    correlations[np.abs(correlations) < _ROUNDING] = 0  # as between the main swing and what is square to it
    postures = _total(mean[:, : len(plan.directions)] * plan.directions, axis=1)
    return np.concatenate([np.concatenate(parts, axis=2).reshape(rows, -1), correlations, postures], axis=1)
