"""What every training method shares: the choice of the best model, and progress."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from bitfinch.kernels.arrays import Array
from bitfinch.model.model import Model, from_bytes
from bitfinch.training.checkpoint import attributes
from bitfinch.training.course import Course, Method


@dataclass(frozen=True, kw_only=True)
class Report:
    """How far a run is. Each kind of run adds what it has reached."""

    done: float  # the share of the budget that is used
    seconds: float
    finished: bool = False
    interrupted: bool = False

    @property
    def result(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        stage = "stopped" if self.interrupted else "done" if self.finished else f"{self.done:.0%}"
        return f"{stage:>7} {self.seconds:6.1f} s  {self.result}"


R = TypeVar("R", bound=Report)


@dataclass(frozen=True)
class Progress(Report):
    """The best model so far. `accuracy` is its score on `rows`, which index the data that training was given.
    For a regression that is R squared, and `answers` are values."""

    model: Model
    accuracy: float
    rows: Array
    answers: tuple[Array, Array]  # for those rows: the right classes and the model's, as indices into its labels
    held_out: bool  # whether those rows are kept from training
    cross_validated: bool = False  # whether it is the score of briefer runs that each left some of the rows out

    @property
    def result(self) -> str:
        if self.model.is_regression:
            return f"R squared {self.accuracy:.4f} on {len(self.rows):,} {self.kind} rows"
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

    def __call__(self, progress: Report) -> None:
        if progress.finished or int(progress.seconds) > self._last_second:
            self._last_second = int(progress.seconds)
            print(progress, file=sys.stderr, flush=True)


def reporter(progress: bool | Callable[[R], object], leads: bool) -> Callable[[R], object]:
    """Of a cluster's ranks, only the leader prints."""
    return progress if callable(progress) else ProgressPrinter() if progress and leads else lambda _: None


class Judge:
    """Keeps the newest model, unless an older one was clearly better. A small lead is more often luck than merit."""

    def __init__(self, bits: Array, wanted: Array, weights: Array, rows: Array, held_out: bool, threads: int) -> None:
        self._bits, self._wanted, self._rows, self._held_out = bits, wanted, rows, held_out
        self._weights = weights / weights.sum()
        self._threads, self.record = threads, -1e9
        self._kept: tuple[Model, Array] | None = None  # with its answers

    @property
    def kept(self) -> bytes:
        """The model as a checkpoint holds it."""
        return self._kept[0].to_bytes() if self._kept else b""

    @kept.setter
    def kept(self, content: bytes) -> None:
        model = from_bytes(content, self._threads) if content else None
        self._kept = (model, self._answer(model)) if model else None

    def _answer(self, model: Model) -> Array:
        return model.network.best(self._bits)

    def _merits(self, given: Array) -> tuple[float, float, float]:
        """The figure to report, the one to choose by, and how far luck may move that."""
        right = given == self._wanted
        merit = min(float(self._weights[right].sum()), 1)
        return float(right.mean()), merit, 1.5 * math.sqrt(merit * (1 - merit) * (self._weights**2).sum())

    def consider(self, model: Model, done: float, seconds: float) -> Progress:
        given = self._answer(model)
        _, merit, luck = self._merits(given)
        self.record = max(self.record, merit)
        if not self._kept or merit >= self.record - luck:
            self._kept = model, given
        model, given = self._kept
        accuracy, answers = self._merits(given)[0], (self._wanted, given)
        return Progress(model, accuracy, self._rows, answers, self._held_out, done=done, seconds=seconds)


def run(
    method: Method,
    current_model: Callable[[], Model],
    course: Course,
    judge: Judge,
    report: Callable[[Progress], object],
) -> Progress:
    """Train until the budget is used or the user presses Ctrl-C. The last Progress is returned, not reported."""

    def judged() -> Progress:
        return judge.consider(current_model(), course.done, course.seconds)

    course.follow(method, lambda: report(judged()), attributes(judge, "record", "kept"))
    return replace(judged(), finished=True, interrupted=course.interrupted)
