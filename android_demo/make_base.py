"""Trains the demo's base model on MotionSense: python -m android_demo.make_base

docs/benchmarks.md says where to put the data."""

from typing import NamedTuple

import numpy as np

import bitfinch
from benchmarks.datasets import FOLDER
from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array
from bitfinch_demo import BASE_MODEL, motion
from bitfinch_demo.motion import Samples
from bitfinch_demo.sources.termux import PRINT_SECONDS

SHAPE = Windows(samples=96, hop=16, rate=16.0, channels=motion.CHANNELS)
HIDDEN, INPUT_BITS, EPOCHS = 192, 6, 25
HOP_SECONDS = 1.5
VIGOUR = 0.2  # how much weaker or stronger a window's movement is made
TERMUX_RATE = 15.0
# Each recording is heard once by each of these phones: its rate, whether it has a gyroscope, and whether it rounds
# as a browser does. None is the recording's own 50 Hz.
PHONES = [*[(TERMUX_RATE, True, False)] * 2, (TERMUX_RATE, False, False), (25.0, True, False), (None, True, True)]


class Trial(NamedTuple):
    person: int
    is_long: bool
    activity: str
    samples: Samples


def trials() -> list[Trial]:
    with np.load(FOLDER / "motion.npz") as data:
        values, offsets = motion.converted(data["x"] * data["scale"], "ios"), data["recording_offsets"]
        people, numbers, classes = (data[name][offsets[:-1]].tolist() for name in ("subject", "trial", "y"))
        activities, rate = data["class_names"][classes].tolist(), float(data["sample_rate_hz"])
    found = [
        Trial(person, number < 10, activity, Samples(np.arange(len(part)) / rate, part))
        for person, number, activity, part in zip(
            people, numbers, activities, np.split(values, offsets[1:-1]), strict=True
        )
    ]
    return found[:11] + found[12:]  # the twelfth is a copy of the fifth


def through_termux(samples: Samples, rate: float, rng: np.random.Generator) -> Samples:
    """Sampled with no filter, the gyroscope out of step, stamped late by an uneven delay, and some readings lost."""
    times = np.arange(rng.random() / rate, samples.times[-1], 1 / rate)
    times = times[rng.random(len(times)) > 0.02]
    own, lagging = (np.searchsorted(samples.times, times - lag) for lag in (0, rng.random() / rate))
    delays = rng.random(len(times)) * PRINT_SECONDS + rng.exponential(0.005, len(times))
    return Samples(np.sort(times + delays), np.hstack([samples.values[own, :3], samples.values[lagging, 3:]]))


def rotations(count: int, rng: np.random.Generator) -> Array:
    """(count, 3, 3), uniform over all the ways to turn a phone."""
    axes, triangles = np.linalg.qr(rng.normal(size=(count, 3, 3)))
    axes *= np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, None]
    return np.asarray(axes * np.linalg.det(axes)[:, None, None])


def turned(values: Array, rotation: Array) -> Array:
    """Both sensors of (..., samples, 6) by (..., 3, 3)."""
    return np.concatenate([values[..., :3] @ rotation, values[..., 3:] @ rotation], axis=-1)


def _training_windows(trial: Trial, rng: np.random.Generator) -> Array:
    parts = []
    for rate, has_gyroscope, rounds in PHONES:
        heard = through_termux(trial.samples, rate, rng) if rate else trial.samples
        if rounds:
            steps = motion.converted(np.full((1, motion.CHANNELS), 0.1), "browser")
            heard = heard._replace(values=(heard.values / steps).round() * steps)
        ends = np.arange(heard.times[0] + SHAPE.seconds + rng.random() * HOP_SECONDS, heard.times[-1], HOP_SECONDS)
        windows = turned(motion.windows(heard, ends, SHAPE), rotations(len(ends), rng))
        gravity = windows.mean(axis=1, keepdims=True) * [1, 1, 1, 0, 0, 0]
        windows = gravity + (windows - gravity) * rng.lognormal(0, VIGOUR, (len(ends), 1, 1))
        windows[..., 3:] *= has_gyroscope
        parts.append(windows.astype(np.float32))
    return np.concatenate(parts)


def train(chosen: list[Trial], seed: int = 0, threads: int | None = None) -> bitfinch.Model:
    rng = np.random.default_rng(seed)
    parts = [_training_windows(trial, rng) for trial in chosen]
    sizes = [len(part) for part in parts]
    return bitfinch.train(
        np.concatenate(parts),
        np.repeat([trial.activity for trial in chosen], sizes),
        hidden=(HIDDEN,),
        input_bits=INPUT_BITS,
        epochs=EPOCHS,
        seed=seed,
        threads=threads,
        groups=np.repeat([trial.person for trial in chosen], sizes),
        window=SHAPE.samples,
        rate=SHAPE.rate,
        hop=SHAPE.hop,
        progress=False,
    )


if __name__ == "__main__":
    train(trials()).save(BASE_MODEL)
    print(f"Saved {BASE_MODEL}: {BASE_MODEL.stat().st_size / 1024:.1f} KiB")
