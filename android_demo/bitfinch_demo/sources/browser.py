"""The `devicemotion` events that the page sends."""

from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event

import numpy as np

from bitfinch import BitfinchError
from bitfinch_demo.motion import CHANNELS, Samples, converted
from bitfinch_demo.sources import BATCH_SECONDS

LONGEST_DELAY_SECONDS = 1.0


class Browser:
    name = "browser"

    def __init__(self) -> None:
        self._batches: SimpleQueue[Samples] = SimpleQueue()
        self._offset = np.inf  # of our clock from the page's

    def receive(self, rows: list[object], sent: float, now: float) -> None:
        """A row is a time and six values. Those times and `sent` are seconds on the page's clock."""
        try:
            table = np.array(rows, float)
        except (TypeError, ValueError, OverflowError):
            table = np.empty(0)
        if table.shape[1:] != (1 + CHANNELS,) or not (abs(table[:, 1:]) < 1e5).all():
            raise BitfinchError(f"each sample must be a time and {CHANNELS} numbers")
        if not (np.diff(table[:, 0]) > 0).all() or not 0 <= sent - table[-1, 0] < 1e5:
            raise BitfinchError("the samples' times must increase, and lie before the time of sending")
        # The quickest request tells the offset best. A far larger one means another page, or one that slept.
        if not self._offset <= now - sent < self._offset + LONGEST_DELAY_SECONDS:
            self._offset = now - sent
        self._batches.put(Samples(table[:, 0] + self._offset, converted(table[:, 1:], "browser")))

    def stream(self, stop: Event) -> Iterator[Samples]:
        while not stop.is_set():
            with suppress(Empty):
                yield self._batches.get(timeout=BATCH_SECONDS)
