"""What every training method shares: the budget, the choice of the best model, and progress."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

from bitfinch.kernels.arrays import Array
from bitfinch.model.model import Model

CHECKS = 20  # how often in a run the model is scored


@dataclass(frozen=True)
class Progress:
    """The best model so far. `accuracy` is its score on `rows`, which index the data that training was given."""

    model: Model
    accuracy: float
    rows: Array
    answers: tuple[Array, Array]  # for those rows: the right classes and the model's, as indices into its labels
    held_out: bool  # whether those rows are kept from training
    done: float  # the share of the budget that is used
    seconds: float
    finished: bool = False
    interrupted: bool = False
    cross_validated: bool = False  # whether it is the score of briefer runs that each left some of the rows out

    def __str__(self) -> str:
        stage = "stopped" if self.interrupted else "done" if self.finished else f"{self.done:.0%}"
        return f"{stage:>7} {self.seconds:6.1f} s  {self.result}"

    @property
    def result(self) -> str:
        if len(self.model.labels) == 1:
            return "one class, so it tells familiar from unfamiliar"
        return f"accuracy {self.accuracy:.2%} on {len(self.rows):,} {self.kind} rows"

    @property
    def kind(self) -> str:
        return "cross-validated" if self.cross_validated else "held-out" if self.held_out else "training"


class ProgressPrinter:
    """A line a second at most, on standard error."""

    def __init__(self) -> None:
        self._last_second = 0

    def __call__(self, progress: Progress) -> None:
        if progress.finished or int(progress.seconds) > self._last_second:
            self._last_second = int(progress.seconds)
            print(progress, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Budget:
    """Whichever of the two runs out first ends training."""

    epochs: float
    seconds: float
    started: float

    def used(self, epochs: float) -> float:
        return max(epochs / self.epochs, (time.monotonic() - self.started) / self.seconds)


class Method(Protocol):
    def epoch(self) -> Iterator[float]:
        """Yields the share of the pass that is done before each step."""

    def step(self, done: float) -> None: ...


class Judge:
    """Keeps the newest model, unless an older one was clearly better. A small lead is more often luck than merit."""

    def __init__(self, bits: Array, classes: Array, class_weights: Array, rows: Array, held_out: bool) -> None:
        self._bits, self._classes, self._rows, self._held_out = bits[rows], classes[rows], rows, held_out
        self._weights = class_weights[self._classes] / class_weights[self._classes].sum()
        self._record = 0.0
        self._kept: tuple[Model, float, Array] | None = None

    def consider(self, model: Model, done: float, seconds: float) -> Progress:
        best = model.network.best(self._bits)
        right = best == self._classes
        merit = min(float(self._weights[right].sum()), 1)
        self._record = record = max(self._record, merit)
        if not self._kept or merit >= record - 1.5 * math.sqrt(record * (1 - record) * (self._weights**2).sum()):
            self._kept = model, float(right.mean()), best
        model, accuracy, best = self._kept
        return Progress(model, accuracy, self._rows, (self._classes, best), self._held_out, min(done, 1), seconds)


def run(
    method: Method,
    current_model: Callable[[], Model],
    budget: Budget,
    judge: Judge,
    report: Callable[[Progress], object],
) -> Progress:
    """Train until the budget is used or the user presses Ctrl-C. The last Progress is returned, not reported."""
    done, next_check, interrupted = 0.0, 1 / CHECKS, False
    try:
        for epochs in (epoch + part for epoch in count() for part in method.epoch()):
            if done and budget.used(epochs) >= 1:
                break
            done = min(max(budget.used(epochs), 1e-9), 1)
            method.step(done)
            if done >= next_check:
                next_check = done + 1 / CHECKS
                report(judge.consider(current_model(), done, time.monotonic() - budget.started))
    except KeyboardInterrupt:
        interrupted = True
    last = judge.consider(current_model(), done if interrupted else 1, time.monotonic() - budget.started)
    return replace(last, finished=True, interrupted=interrupted)
