"""Android's sensors, through `termux-sensor`. They keep coming while the page is hidden."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from threading import Event
from typing import Any

import numpy as np

from bitfinch_demo.motion import Samples
from bitfinch_demo.termux import commands
from bitfinch_demo.termux.commands import Objects, TermuxError

# It prints the latest values, which change at about 15 Hz. Printing twice as often misses none.
PRINT_SECONDS = 0.03
REPEAT_SECONDS = 0.25  # after this long, a repeat is taken for a phone that lies still
RETRY_SECONDS = 2.0
_KINDS = (r"accel|(?<![a-z])acc(?![a-z])", r"gyro")


class TermuxSensors:
    name = "termux"

    def __init__(self) -> None:
        self.has_spoken = Event()

    def stream(self, stop: Event) -> Iterator[Samples]:
        """Raises TermuxError if it never starts. Once it has, it is started again whenever it falls silent."""
        terms = choose_sensors(commands.ask("termux-sensor", "-l", stop=stop).get("sensors", []))
        try:
            while not stop.is_set():
                try:
                    _release()
                    for samples in _read(terms, stop):
                        self.has_spoken.set()
                        yield samples
                except TermuxError:
                    if not self.has_spoken.is_set():
                        raise
                    stop.wait(RETRY_SECONDS)
        finally:
            with suppress(TermuxError):
                _release()


def _release() -> None:
    """The app has one stream for all. A reader that was killed leaves it running, and the next one gets nothing."""
    commands.run("termux-sensor", "-c")


def choose_sensors(names: list[str]) -> list[str]:
    """Terms that select the accelerometer, and the gyroscope if there is one. Only the makers' names tell which."""
    plain = sorted((name for name in names if not re.search("uncal|linear", name, re.IGNORECASE)), key=len)
    found = [next((name for name in plain if re.search(kind, name, re.IGNORECASE)), None) for kind in _KINDS]
    if not found[0]:
        raise TermuxError("termux-sensor lists no accelerometer. See what `termux-sensor -l` prints")
    return [max(name.split(","), key=len).strip() for name in found if name]  # a comma would end the term


def _read(terms: list[str], stop: Event) -> Iterator[Samples]:
    objects, taken_at = Objects(), time.time()
    taken = rotation = [0.0, 0.0, 0.0]
    command = ["termux-sensor", "-s", ",".join(terms), "-d", str(round(1000 * PRINT_SECONDS))]
    with closing(commands.output(command, stop)) as pieces:
        for piece in pieces:
            arrived, now, fresh = objects.feed(piece), time.time(), []
            for index, reading in enumerate(arrived):
                # There are no timestamps. What arrives together was printed one period apart.
                printed = now - (len(arrived) - 1 - index) * PRINT_SECONDS
                acceleration = _axes(reading, terms[0])
                if terms[1:]:
                    rotation = _axes(reading, terms[1]) or rotation
                if acceleration and printed - taken_at > (REPEAT_SECONDS if acceleration == taken else 0):
                    fresh.append([printed, *acceleration, *rotation])
                    taken, taken_at = acceleration, printed
            if fresh:
                table = np.array(fresh)
                yield Samples(table[:, 0], table[:, 1:])
            elif abs(now - taken_at) > commands.PATIENCE_SECONDS:
                break
    if not stop.is_set():
        raise TermuxError(f"termux-sensor gives no readings{objects.quoted()}. {commands.ADVICE}")


def _axes(reading: dict[str, Any], term: str) -> list[float]:
    """Empty if the sensor has not reported yet."""
    for name, report in reading.items():
        if term.casefold() in name.casefold():
            with suppress(TypeError, ValueError, LookupError):
                x, y, z = map(float, report["values"][:3])
                if abs(x) + abs(y) + abs(z) < 1e5:
                    return [x, y, z]
    return []
