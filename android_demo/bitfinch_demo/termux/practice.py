"""Goes over the owner's lessons again, but only while that costs no battery."""

from threading import Event
from typing import Any

from bitfinch_demo.teacher import Lesson, Teacher
from bitfinch_demo.termux import commands

# Android kills a child process that works hard for long.
PRACTICE_SECONDS, REST_SECONDS = 2.0, 60.0
HOT_CELSIUS = 40


class Practice:
    def __init__(self, teacher: Teacher, stop: Event) -> None:
        self._teacher, self._stop, self._checked_at = teacher, stop, 0.0
        self._mastered: list[Lesson] = []

    def step(self, now: float) -> None:
        lessons = self._teacher.lessons
        if lessons and lessons != self._mastered and abs(now - self._checked_at) >= REST_SECONDS:
            self._checked_at = now
            may_practise = is_charging(commands.ask("termux-battery-status", stop=self._stop))
            if may_practise and not self._teacher.learner.practice(PRACTICE_SECONDS):
                self._mastered = lessons


def is_charging(battery: dict[str, Any]) -> bool:
    """And cool. A full battery may go on saying so when it is unplugged."""
    is_fed = battery.get("status") in ("CHARGING", "FULL") and battery.get("plugged") != "UNPLUGGED"
    return is_fed and battery.get("temperature", 0) < HOT_CELSIUS
