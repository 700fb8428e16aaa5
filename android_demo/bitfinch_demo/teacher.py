"""Lessons: what one tap or one recording teaches the Learner, and one Undo takes back."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Literal, NamedTuple

import numpy as np

from bitfinch import BitfinchError, Feedback, Learner, Model
from bitfinch.files import write_atomically
from bitfinch.inputs.labels import find_labels
from bitfinch.kernels.arrays import Array
from bitfinch_demo.recogniser import Moment, answers

MOST_WINDOWS, KEPT_LESSONS = 30, 200
LONGEST_NAME, MOST_ACTIVITIES = 30, 24

Verdict = Literal["is", "is not", "is none"]


class Lesson(NamedTuple):
    verdict: Verdict
    activity: str | None
    start: float
    end: float
    earlier_feedback: int  # how much the Learner held before it
    accuracy: float  # on its windows, before learning them
    base_accuracy: float


class Teacher:
    """Threads may share it. The Learner's profile holds what was learned; `log` only groups that into lessons."""

    def __init__(self, learner: Learner, log: Path) -> None:
        self.learner, self._log, self._lock = learner, log, Lock()
        self.learning_seconds: float | None = None  # for one window
        try:
            stored = [Lesson(**fields) for fields in json.loads(log.read_bytes())] if log.exists() else []
            self._keep(stored)
        except (ValueError, TypeError):
            raise BitfinchError(f"{log} is damaged. Delete it: that loses the chart, but nothing learned") from None

    @property
    def activities(self) -> list[str]:
        return list(map(str, self.learner.model.labels))

    def spelled(self, name: str) -> str:
        """A known activity as the model spells it, or a new one, if there is room for it."""
        name, labels = " ".join(name.split()), self.learner.model.labels
        # Joiners are not printable, but belong to emoji and to several scripts.
        if not 0 < len(name) <= LONGEST_NAME or not name.replace("\u200c", "").replace("\u200d", "").isprintable():
            raise BitfinchError(f"an activity needs a name of 1 to {LONGEST_NAME} printable characters")
        (number,) = find_labels(labels, [name])
        if number < 0 and len(labels) >= MOST_ACTIVITIES:
            raise BitfinchError(f"there is no room for more than {MOST_ACTIVITIES} activities")
        return name if number < 0 else str(labels[number])

    def teach(self, moments: Sequence[Moment], verdict: Verdict, activity: str | None) -> list[Feedback]:
        if not moments:
            raise BitfinchError("no motion was heard at that time, so there is nothing to learn from")
        # Neighbours overlap, so every other one says as much.
        chosen = np.linspace(len(moments) - 1, 0, min((len(moments) + 1) // 2, MOST_WINDOWS)).astype(int)[::-1]
        windows, learner = np.array([moments[index].window for index in chosen]), self.learner
        with self._lock:
            activity = None if verdict == "is none" else self.spelled(activity or "")
            scores = (_accuracy(model, windows, verdict, activity) for model in (learner.model, learner.base))
            lessons = [
                *self.lessons,
                Lesson(verdict, activity, moments[0].time, moments[-1].time, len(learner), *scores),
            ]
            self._save(lessons)  # first, so that even a lesson that was cut short can be undone
            try:
                started = time.perf_counter()
                results = [self._feedback(window, verdict, activity) for window in windows]
                self.learning_seconds = (time.perf_counter() - started) / len(results)
                return results
            finally:
                self._keep(lessons)

    def undo(self) -> Lesson:
        with self._lock:
            if not self.lessons:
                raise BitfinchError("there is nothing to undo")
            last = self.lessons[-1]
            self.learner.undo(len(self.learner) - last.earlier_feedback)
            self._keep(self.lessons)
            self._save(self.lessons)
            return last

    def reset(self) -> None:
        with self._lock:
            self.learner.reset()
            self._keep([])
            self._save([])

    def _feedback(self, window: Array, verdict: Verdict, activity: str | None) -> Feedback:
        if verdict == "is":
            return self.learner.feedback(window, activity, new_class=True)
        return self.learner.feedback(window, wrong=activity, none_of_these=verdict == "is none")

    def _keep(self, lessons: Sequence[Lesson]) -> None:
        """Those of which the Learner holds anything."""
        self.lessons: list[Lesson] = [one for one in lessons if one.earlier_feedback < len(self.learner)][
            -KEPT_LESSONS:
        ]

    def _save(self, lessons: Sequence[Lesson]) -> None:
        write_atomically(self._log, json.dumps([lesson._asdict() for lesson in lessons]).encode())


def _accuracy(model: Model, windows: Array, verdict: Verdict, activity: str | None) -> float:
    """The share of the model's answers that the verdict does not contradict."""
    agreed = [
        not answer.is_familiar if verdict == "is none" else (answer.activity == activity) == (verdict == "is")
        for answer in answers(model, windows)
    ]
    return sum(agreed) / len(agreed)
