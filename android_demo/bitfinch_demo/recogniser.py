"""Turns a stream of samples into one answer a second, and remembers the last minutes so that they can be taught."""

import time
from collections import deque
from threading import Lock
from typing import NamedTuple, cast

import numpy as np

from bitfinch import Learner, Model
from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array
from bitfinch_demo import motion
from bitfinch_demo.motion import Samples

HOP_SECONDS, TRACE_SECONDS, KEPT_MOMENTS = 1.0, 12.0, 720
SURE = 0.5  # a correction is learned until its class is this likely, and must then show


class Answer(NamedTuple):
    activity: str
    confidence: float
    is_familiar: bool

    @property
    def is_sure(self) -> bool:
        return self.is_familiar and self.confidence >= SURE


class Moment(NamedTuple):
    time: float  # at which its window ends
    window: Array
    answer: Answer


def answers(model: Model, windows: Array) -> list[Answer]:
    found = model.answers(windows)
    parts = model.labels[found.best], found.confidence, found.unfamiliarity <= 1
    return list(map(Answer, *(part.tolist() for part in parts)))


class Recogniser:
    """Threads may share it."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._lock = learner, Lock()
        self.shape = cast(Windows, learner.base.encoder.source)
        self.trace = Samples(np.empty(0), np.empty((0, motion.CHANNELS)))
        self.inference_seconds: float | None = None
        self._moments: deque[Moment] = deque(maxlen=KEPT_MOMENTS)

    def hear(self, samples: Samples) -> None:
        with self._lock:
            self.trace = trace = motion.continued(self.trace, samples, TRACE_SECONDS)
            end, moments = float(trace.times[-1]), self._moments
            if moments and end < moments[-1].time:  # the clock was set back
                moments.clear()
            # A little early is on time, or batches of a quarter second would stretch the hop by one.
            is_due = not moments or end - moments[-1].time > 0.9 * HOP_SECONDS
            if is_due and end - trace.times[0] >= self.shape.seconds:
                (window,) = motion.windows(trace, np.array([end]), self.shape)
                moments.append(self._answered(end, window))

    def reconsider(self) -> None:
        """Answer the newest window again, so that a correction shows at once."""
        with self._lock:
            if self._moments:
                self._moments[-1] = self._answered(self._moments[-1].time, self._moments[-1].window)

    def moments(self, start: float, end: float) -> list[Moment]:
        with self._lock:
            return [moment for moment in self._moments if start <= moment.time <= end]

    def _answered(self, end: float, window: Array) -> Moment:
        started = time.perf_counter()
        (answer,) = answers(self._learner.model, window[None])
        self.inference_seconds = time.perf_counter() - started
        return Moment(end, window, answer)
