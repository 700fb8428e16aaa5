"""A recording, played again and again at its own speed."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Event

import numpy as np

from bitfinch import BitfinchError
from bitfinch.inputs.rows import Table
from bitfinch.inputs.series import name_words
from bitfinch.inputs.windows import LEAST_SAMPLES, fit_windows
from bitfinch_demo.motion import GRAVITY, LONGEST_GAP_SECONDS, Samples, converted
from bitfinch_demo.sources import BATCH_SECONDS

SHORTEST_SECONDS, LEAST_RATE, MOST_RATE = 8, 5, 1000
FORM = "it needs a column of times, three of acceleration and perhaps three of rotation, as in time,ax,ay,az,gx,gy,gz"
_SENSORS = ("^a?[xyz]$|acc(?!ur)", "^g[xyz]$|gyr|rot")


class Playback:
    name = "file"

    def __init__(self, table: Table, units: str) -> None:
        found = fit_windows(table, LEAST_SAMPLES, None, None, None)
        self.columns = _motion_columns(found.names) if found.names else None
        channels = found.channels if self.columns is None else len(self.columns)
        if found.rate is None or channels not in (3, 6):
            raise BitfinchError(FORM)
        if not LEAST_RATE <= found.rate <= MOST_RATE:
            raise BitfinchError(f"it has {found.rate:g} samples a second, not {LEAST_RATE} to {MOST_RATE:,}")
        if table.shape[0] < (least := round(SHORTEST_SECONDS * found.rate)):
            raise BitfinchError(f"it is shorter than {SHORTEST_SECONDS} seconds")
        values = converted(
            replace(found, samples=least, channels=channels, names=self.columns).cut(table).signal, units
        )
        size = np.median(np.linalg.norm(values[:, :3], axis=1))
        if not 0.6 < size / GRAVITY < 2.5:
            raise BitfinchError(
                f"in {units} units its usual acceleration is {size:.3g} m/s^2, but it must include gravity's 9.8. "
                "Is --units right?"
            )
        self.samples = Samples(np.arange(len(values)) / found.rate, values)

    def stream(self, stop: Event) -> Iterator[Samples]:
        times, values = self.samples
        start, played = time.time(), 0
        while not stop.wait(BATCH_SECONDS):
            due = int(np.searchsorted(times, time.time() - start))
            if due > played:
                yield Samples(start + times[played:due], values[played:due])
                played = due
            if played == len(times):  # the gap keeps a window from joining the end to the start
                start, played = time.time() + 1.5 * LONGEST_GAP_SECONDS, 0


def _motion_columns(names: Sequence[str]) -> list[str]:
    """In the model's order, whatever the file's."""
    spelled = {name: name_words(re.sub(r"[(\[].*", "", name)) for name in names}  # without a unit in brackets
    columns: list[str] = []
    for sensor in _SENSORS:
        own = [name for name, words in spelled.items() if re.search(sensor, "".join(words))]
        for axis in "xyz" if own or not columns else "":
            fitting = [name for name in own if axis in spelled[name] or spelled[name][-1].endswith(axis)]
            if len(fitting) != 1:
                raise BitfinchError(f"{FORM}. For the {axis} axis it has: {', '.join(fitting) or 'none'}")
            columns += fitting
    return columns
