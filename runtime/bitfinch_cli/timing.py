"""Timing a call that takes microseconds."""

import time
from collections.abc import Callable


def time_call(call: Callable[[], object], seconds: float) -> tuple[float, float]:
    """The best and the median seconds a call, over rounds of about a millisecond or one call."""
    rounds: list[float] = []
    repeats, end = 1, time.perf_counter() + seconds
    while len(rounds) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        spent = time.perf_counter() - start
        if spent < 1e-3:
            repeats *= 2
        else:
            rounds.append(spent / repeats)
    rounds.sort()
    return rounds[0], rounds[len(rounds) // 2]
