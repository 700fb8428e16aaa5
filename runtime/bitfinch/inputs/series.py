"""A recorded signal with its time stamps, gaps and rate, brought to even steps."""

import re
from collections.abc import Iterator

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array

LOBES = 3  # of the Lanczos kernel
_TAPS = np.arange(1 - LOBES, LOBES + 1)
_TAP_COSINES, _TAP_SINES = ((-1.0) ** _TAPS * wave(_TAPS * np.pi / LOBES) for wave in (np.cos, np.sin))
SMOOTHED_STAMPS = 9
SAME_RATE = 0.02  # a clock this close to the wanted rate is taken for it
MOST_RATE_FACTOR = 50
_UNITS = {
    "ms|msec|milli[a-z]*": 1e-3,
    "us|µs|μs|usec|micro[a-z]*": 1e-6,
    "ns|nano[a-z]*": 1e-9,
    "s|secs?|seconds?": 1.0,
}


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_newest_first(times: Array) -> bool:
    steps = np.diff(times)
    return bool(np.sign(steps).sum() < 0)


def usual_step(times: Array) -> float:
    """The mean step between stamps, gaps aside. Stamps may repeat, as when they have whole seconds only."""
    steps = np.diff(times[::-1] if is_newest_first(times) else times)
    forward = steps[steps > 0]
    if not len(forward):
        return 0.0
    longest = np.median(forward) * 1.6 if np.std(np.minimum(forward / np.median(forward), 1.3)) < 0.15 else None
    return float(steps[(steps >= 0) & (steps <= (longest or 5 * np.quantile(forward, 0.9)))].mean())


def in_seconds(times: Array, name: str, rate: float | None) -> Array:
    """The unit is what the name says, or the size of a date, or what comes nearest to the expected rate."""
    units = [unit for words, unit in _UNITS.items() if any(re.fullmatch(words, word) for word in name_words(name))]
    units += [unit for unit in _UNITS.values() if 6e8 < abs(times[0]) * unit < 4e9 and (unit == 1 or times[0] > 1e11)]
    step = usual_step(times)
    if rate and step and (not units or not 1 / MOST_RATE_FACTOR < step * units[0] * rate < MOST_RATE_FACTOR):
        units += [min(_UNITS.values(), key=lambda unit: abs(np.log(step * unit * rate)))]
    if not units and step >= 1 and not (times % 1).any():  # whole numbers, as from millis() or micros()
        units = [1e-3 if step < 500 else 1e-6 if step < 5e5 else 1e-9]
    return np.asarray((times - times[0]) * (units[0] if units else 1))


def _evened(times: Array) -> Array:
    """Stamps jitter with the moment of arrival, while the sensor itself ticks evenly."""
    changes = np.flatnonzero(np.diff(times, prepend=-np.inf))
    if 1 < len(changes) < len(times):  # repeated stamps are spread up to the next one
        step = usual_step(times)
        known, stamps = changes[1:], times[changes[1:]]
        ends = [stamps[0] - step * known[0]], [stamps[-1] + step * (len(times) - known[-1])]
        times = np.interp(np.arange(len(times)), np.r_[0, known, len(times)], np.r_[ends[0], stamps, ends[1]])
    if len(times) <= SMOOTHED_STAMPS:
        return times
    steps = np.diff(times)
    lost = np.append(0, np.where(steps > 1.75 * np.median(steps), steps - np.median(steps), 0)).cumsum()
    padded = np.pad(times - lost, SMOOTHED_STAMPS // 2, "reflect", reflect_type="odd")
    return np.asarray(np.convolve(padded, np.full(SMOOTHED_STAMPS, 1 / SMOOTHED_STAMPS), "valid") + lost)


def between_samples(values: Array, places: Array) -> Array:
    """Lanczos interpolation. A straight line would dampen vibration near half the rate."""
    result = np.empty((len(places), values.shape[1]), np.float32)
    for part in (slice(start, start + 8192) for start in range(0, len(places), 8192)):
        whole = np.floor(places[part] + 1e-6)
        rest = np.round(places[part] - whole, 6)
        # sinc(d) sinc(d / LOBES), but for a factor that all taps share; and from one sine and cosine, not twelve sines.
        angle = rest * (np.pi / LOBES)
        weights = np.outer(_TAP_COSINES, np.sin(angle)) - np.outer(_TAP_SINES, np.cos(angle))
        weights /= np.square(rest - _TAPS[:, None]) + 1e-300
        weights[:, rest == 0] = _TAPS[:, None] == 0
        weights /= weights.sum(axis=0)
        near = values.take(whole.astype(np.intp)[:, None] + _TAPS, axis=0, mode="clip")
        result[part] = (np.ascontiguousarray(weights.T)[:, None] @ near)[:, 0]
    return result


def resample(times: Array, values: Array, moments: Array) -> Array:
    """float32 (moments, channels) from `values` (samples, channels) at rising `times`: what a sensor would have
    read at these moments."""
    return between_samples(values, np.interp(moments - times[0], _evened(times - times[0]), np.arange(len(times))))


def even_stretches(times: Array, values: Array, rate: float, gap: float, least: int) -> Iterator[tuple[Array, Array]]:
    """Each stretch that gives `least` samples at this rate: its values, and the row that is nearest to each.
    A step of over `gap` seconds, forward or back, starts another stretch. Shorter gaps are filled."""
    steps = np.diff(times)
    typical = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    ends = np.flatnonzero(np.abs(steps) > max(gap, 3 * typical)) + 1
    for first, end in zip([0, *ends], [*ends, len(times)], strict=True):
        rows = first + np.argsort(times[first:end], kind="stable")
        if len(rows) < 2 or not (step := usual_step(times[rows])):
            continue
        if not 1 / MOST_RATE_FACTOR < step * rate < MOST_RATE_FACTOR:
            raise BitfinchError(f"the time stamps give {1 / step:.3g} samples a second, too far from {rate:g}")
        stamps = _evened(times[rows] - times[rows[0]])
        span = stamps[-1] - stamps[0]
        if abs(span * rate / (len(rows) - 1) - 1) < SAME_RATE and np.diff(stamps).max() * rate < 2.5:
            if len(rows) >= least:
                yield values[rows], rows
        elif (count := int((span + step) * rate + 0.01)) >= least:
            places = np.interp(stamps[0] + np.arange(count) / rate, stamps, np.arange(len(rows)))
            yield between_samples(values[rows], places), rows[np.rint(places).astype(np.intp)]
