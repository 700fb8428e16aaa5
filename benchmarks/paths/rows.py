"""A row of the table, and how it is measured."""

import ctypes
import gc
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import megabytes
from bitfinch_cli.timing import time_call

Call = Callable[[], object]
Peers = Mapping[str, Call]
TURNS, TURN_SECONDS, SLOW_SECONDS = 3, 0.02, 0.5
CONTENDER = 1.5  # a peer that takes longer than this many times the fastest is not timed again


class Trial(NamedTuple):
    own: Call
    peers: Peers
    before: Call | None = None  # runs ahead of each of bitfinch's calls, outside the timing
    peak: Callable[[], float] | None = None  # in MB, where the work is not done in this process


class Row(NamedTuple):
    name: str
    unit: str
    sizes: tuple[int, int, int]
    trial: Callable[[int], Trial]


def _seconds(call: Call, before: Call | None = None) -> float:
    """The fastest round, which is the least disturbed by other programs."""
    if before:
        before()
    started = time.perf_counter()
    call()
    once = time.perf_counter() - started
    return once if before or once > TURN_SECONDS / 2 else time_call(call, TURN_SECONDS)[0]


def _race(trial: Trial) -> tuple[float, float, str]:
    """bitfinch and its peers take turns. Returns its time, and the fastest peer's time and name."""
    own, peers = float("inf"), dict.fromkeys(trial.peers, float("inf"))
    for turn in range(TURNS):
        if not turn or own < SLOW_SECONDS:
            own = min(own, _seconds(trial.own, trial.before))
        limit = min(CONTENDER * min(peers.values()), SLOW_SECONDS)
        peers = {
            name: min(best, _seconds(trial.peers[name])) if not turn or best <= limit else best
            for name, best in peers.items()
        }
    name = min(peers, key=peers.__getitem__)
    return own, peers[name], name


def _added_megabytes(trial: Trial) -> float:
    """How far one call raises this process's resident memory, its result included."""
    if trial.before:
        trial.before()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse pages that count as resident already
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    start, result = megabytes("VmRSS"), trial.own()
    peak = megabytes()
    del result
    return max(0, peak - start)


def _duration(seconds: float) -> str:
    unit, factor = ("us", 1e6) if seconds < 0.9995e-3 else ("ms", 1e3) if seconds < 0.9995 else ("s", 1)
    return f"{seconds * factor:.3g} {unit}"


def _ratio(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x" if ratio >= 0.995 else f"{ratio:.2g}x"


def measured(row: Row) -> list[str]:
    cells, peers, peaks = [], [], []
    for size in row.sizes:
        trial = row.trial(size)
        own, other, peer = _race(trial)
        cells.append(f"{_duration(own)}, {_ratio(other / own)}")
        peers.append(peer)
        if len(cells) > 1:
            peaks.append(f"{trial.peak() if trial.peak else _added_megabytes(trial):.0f}")
    return [
        row.name,
        f"{' / '.join(f'{size:,}' for size in row.sizes)} {row.unit}",
        *cells,
        peers[1],
        " / ".join(peaks),
    ]
