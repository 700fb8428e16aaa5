"""What goes on beside Termux's sensors: a wake lock, the notification, a buzz around a recording, and practice."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from bitfinch import BitfinchError
from bitfinch_demo.demo import Demo
from bitfinch_demo.termux import commands
from bitfinch_demo.termux.commands import TermuxError
from bitfinch_demo.termux.notification import Notification
from bitfinch_demo.termux.practice import Practice

STEP_SECONDS, RETRY_SECONDS = 0.5, 60.0


def accompany(demo: Demo, has_spoken: Event, folder: Path, address: str, stop: Event) -> None:
    while not has_spoken.is_set():  # without the app, each command would hang
        if stop.wait(STEP_SECONDS):
            return
    notification = Notification(demo, folder, address, stop)
    chores = [Buzzer(demo).step, notification.step, Practice(demo.teacher, stop).step]
    failed_at: dict[Callable[[float], None], float] = {}
    with _awake():
        while not stop.wait(STEP_SECONDS):
            for chore in chores:
                try:
                    if time.time() - failed_at.get(chore, 0) > RETRY_SECONDS:
                        chore(time.time())
                except BitfinchError as error:
                    if chore not in failed_at and not stop.is_set():
                        print(error, file=sys.stderr)
                    failed_at[chore] = time.time()
    notification.remove()


@contextmanager
def _awake() -> Iterator[None]:
    """Sensors stop when the phone suspends."""
    try:
        commands.run("termux-wake-lock")
    except TermuxError:
        print("termux-wake-lock failed, so the sensors will stop with the screen.", file=sys.stderr)
    try:
        yield
    finally:
        with suppress(TermuxError):
            commands.run("termux-wake-unlock")


class Buzzer:
    """Tells a pocket when a recording starts and ends."""

    def __init__(self, demo: Demo) -> None:
        self._demo, self._was_recording = demo, False

    def step(self, now: float) -> None:
        recording = self._demo.recording
        is_recording = recording is not None and now >= recording.start
        if is_recording != self._was_recording:
            self._was_recording = is_recording
            commands.run("termux-vibrate", "-d", "200" if is_recording else "600")
