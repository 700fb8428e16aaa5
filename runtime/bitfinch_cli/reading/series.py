"""A series cut into a model's windows, whole or a piece at a time."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from bitfinch.errors import NoWindowError
from bitfinch.inputs.rows import Table
from bitfinch.inputs.series import MOST_RATE_FACTOR
from bitfinch.inputs.windows import Windows
from bitfinch_cli.reading.dataset import Data

PIECE_VALUES = 1 << 20


class Cutter:
    def __init__(self, source: Windows, rate: float | None, are_values: bool) -> None:
        self._source, self._rate, self._are_values = source, rate, are_values
        # In the rows of a series at any rate that is taken, no window ends further from the start of the one before.
        self._reach = (source.samples + source.hop) * (MOST_RATE_FACTOR if source.rate else 2)
        self._piece_rows = max(PIECE_VALUES // max(source.channels, 4), 4 * self._reach)

    def windows(self, parts: Iterator[Data]) -> Iterator[Data]:
        first = next(parts)
        if isinstance(first.x, np.ndarray) and math.prod(first.x.shape[1:]) > self._source.channels + 1:
            yield from map(self._cut, itertools.chain([first], parts))  # they come as windows
            return
        piece, more = self._piece([first], parts)
        if more and self._is_newest_first(piece):
            from bitfinch_cli.reading.spool import Spool

            with Spool[Data]() as spool:
                for part in itertools.chain([piece, more], parts):
                    spool.append(part.take(np.s_[::-1]))
                parts = spool.replay(backwards=True)
                yield from self._in_pieces(*self._piece([], parts), parts)
        else:
            yield from self._in_pieces(piece, more, parts)

    def _piece(self, held: list[Data], parts: Iterator[Data]) -> tuple[Data, Data | None]:
        """Also the part after it."""
        for part in parts:
            if sum(len(one.places) for one in held) >= self._piece_rows:
                return Data.joined(held), part
            held.append(part)
        return held[0] if len(held) == 1 else Data.joined(held), None

    def _is_newest_first(self, piece: Data) -> bool:
        with suppress(NoWindowError):
            cut = self._cut(piece._replace(y=None)).x
            return bool(cut.first_rows[0] > cut.last_rows[0])
        return False

    def _in_pieces(self, piece: Data, more: Data | None, parts: Iterator[Data]) -> Iterator[Data]:
        """A piece starts with the last windows of the one before, so none is lost, and none feels the edge."""
        repeated, has_any = 0, False
        while True:
            count = len(piece.places)
            restart = count - 2 * self._reach
            try:
                windows = self._cut(piece)
            except NoWindowError:
                if not (more or has_any):
                    raise
                repeated = 0
            else:
                firsts, lasts = windows.x.first_rows, windows.x.last_rows
                done = np.count_nonzero(lasts < count - self._reach // 4) if more else len(lasts)
                if done > repeated:
                    yield windows.take(np.arange(repeated, done))
                over = np.count_nonzero(firsts < restart)
                restart = firsts[over] if over < len(firsts) else max(restart, lasts.max(initial=0) + 1)
                repeated, has_any = int(done - over), True
            if not more:
                return
            piece, more = self._piece([piece.take(np.s_[restart:]), more], parts)

    def _cut(self, data: Data) -> Data:
        with data.located():
            cut, (y,) = self._source.rows(data.x, data.y, are_values=self._are_values, rate=self._rate)
        if isinstance(cut, np.ndarray):
            return data
        marks, name = (data.shown.columns[0], "") if data.shown else (data.places, f"_{data.unit}")
        shown = Table([marks[cut.first_rows], marks[cut.last_rows]], [f"start{name}", f"end{name}"])
        return Data(data.path, cut, y, data.places[cut.first_rows], data.unit, data.target, shown)
