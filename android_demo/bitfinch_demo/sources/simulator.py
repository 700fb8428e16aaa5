"""A made-up person with a phone on one thigh, for a computer without sensors. It is a toy, and measures nothing."""

import time
from collections.abc import Iterator
from threading import Event
from typing import NamedTuple

import numpy as np

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch_demo.motion import GRAVITY, Samples
from bitfinch_demo.sources import BATCH_SECONDS

RATE = 25


class Movement(NamedTuple):
    tilt: float  # of the thigh from upright, in radians
    swing: float  # about that, each way
    strides: float  # a second
    bounce: float  # m/s^2, at each step
    twist: float  # rad/s, about the thigh
    tremor: float  # rad/s


MOVEMENTS = {
    "walking": Movement(0.1, 0.37, 1.0, 7.5, 1.8, 0.13),
    "jogging": Movement(0.25, 0.41, 1.25, 18.0, 2.4, 1.3),
    "sitting": Movement(1.4, 0.0005, 0.05, 0.0, 0.001, 0.0007),
    "standing": Movement(0.05, 0.04, 0.12, 0.07, 0.4, 0.0014),
    "cycling": Movement(0.9, 0.4, 1.2, 0.5, 0.2, 0.1),
    "jumping": Movement(0.2, 0.08, 1.0, 9.0, 0.2, 0.2),
}


def simulated(activity: str, times: Array, rng: np.random.Generator) -> Samples:
    tilt, swing, strides, bounce, twist, tremor = MOVEMENTS[activity]
    pace = 2 * np.pi * strides
    phase = pace * times + 0.5 * np.sin(0.4 * times)  # nobody keeps perfect time
    angle = tilt + swing * (np.sin(phase) + 0.5 * np.sin(2 * phase))
    turning = swing * pace * (np.cos(phase) + np.cos(2 * phase))
    up = GRAVITY + bounce * (np.sin(2 * phase) + 0.5 * np.sin(4 * phase + 3) + 0.5 * np.sin(5 * phase))
    ahead, aside = (0.65 * bounce * np.sin(3 * phase + lag) for lag in (5, 6))
    acceleration = [aside, ahead * np.sin(angle) - up * np.cos(angle), ahead * np.cos(angle) + up * np.sin(angle)]
    rotation = [turning, twist * np.sin(3 * phase), 0.4 * twist * np.sin(2 * phase + 1)]
    noise = rng.normal(size=(len(times), 6)) * np.repeat([0.01 + 3 * tremor, tremor], 3)
    return Samples(times, np.column_stack([*acceleration, *rotation]) + noise)


class Simulator:
    name = "simulator"
    doing = "walking"

    def do(self, activity: str) -> None:
        if activity not in MOVEMENTS:
            raise BitfinchError(f"the simulator can only do: {', '.join(MOVEMENTS)}")
        self.doing = activity

    def stream(self, stop: Event) -> Iterator[Samples]:
        rng, done = np.random.default_rng(), int(time.time() * RATE)
        while not stop.wait(BATCH_SECONDS):
            due = int(time.time() * RATE)
            if 0 < due - done < 10 * RATE:  # otherwise the computer slept, or its clock was set
                yield simulated(self.doing, np.arange(done, due) / RATE, rng)
            done = due
