"""Motion in one convention, Android's: m/s^2 with gravity, so z = +9.8 face up, and then rad/s."""

import math
from typing import NamedTuple

import numpy as np

from bitfinch.inputs.series import resample
from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array

GRAVITY = 9.80665
CHANNELS = 6
# What acceleration and rotation are multiplied by. All have x to the right, y to the top and z out of the screen.
UNITS = {"android": (1.0, 1.0), "browser": (1.0, math.pi / 180), "ios": (-GRAVITY, 1.0)}
LONGEST_GAP_SECONDS = 1.0


class Samples(NamedTuple):
    times: Array  # in seconds, increasing
    values: Array  # (times, CHANNELS)


def converted(values: Array, units: str) -> Array:
    """From rows of six values, or of three where there is no gyroscope. The model knows a rotation of 0 for that."""
    return np.asarray(np.pad(values, [(0, 0), (0, CHANNELS - values.shape[1])]) * np.repeat(UNITS[units], 3))


def windows(samples: Samples, ends: Array, shape: Windows) -> Array:
    """float32 (ends, samples, CHANNELS), evenly spaced in time."""
    moments = ends[:, None] - np.arange(shape.samples)[::-1] * (shape.seconds / shape.samples)
    return resample(*samples, moments.ravel()).reshape(len(ends), shape.samples, CHANNELS)


def continued(old: Samples, new: Samples, seconds: float) -> Samples:
    """The last `seconds` of both, or less: no window may reach across a gap, or a change of the clock."""
    overlap = old.times[-1] - new.times if len(old.times) else np.full(len(new.times), -1.0)
    fresh = (overlap < 0) | (overlap[0] > LONGEST_GAP_SECONDS)
    times, values = (np.concatenate([before, after[fresh]]) for before, after in zip(old, new, strict=True))
    breaks = np.flatnonzero(np.abs(np.diff(times)) > LONGEST_GAP_SECONDS)
    start = breaks[-1] + 1 if len(breaks) else 0
    start += np.searchsorted(times[start:], times[-1] - seconds)
    return Samples(times[start:], values[start:])
