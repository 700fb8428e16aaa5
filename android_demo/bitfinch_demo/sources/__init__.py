"""Where motion comes from."""

from collections.abc import Iterator
from threading import Event
from typing import Protocol

from bitfinch_demo.motion import Samples

BATCH_SECONDS = 0.25


class Source(Protocol):
    name: str

    def stream(self, stop: Event) -> Iterator[Samples]:
        """Batches of one sample or more as they happen, until `stop` is set. Times are seconds since 1970."""
