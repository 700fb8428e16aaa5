"""Writes synthetic accelerometer recordings of a pump: healthy.csv, faults.csv and today.csv."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

RATE = 200


def vibration(state: str, times: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """In g, with gravity on z."""
    turn = 2 * np.pi * (24.5 * times + 0.1 * np.sin(times / 3 + rng.uniform(0, 7)))
    load = 1 + 0.08 * np.sin(times / 7 + rng.uniform(0, 7))
    signal = 0.02 * np.array([np.sin(turn), np.cos(turn), 0.4 * np.sin(2 * turn)]) * load
    signal += rng.normal(0, 0.006, signal.shape)
    if state == "bearing":
        signal += 0.03 * np.sin(3.1 * turn) * (np.sin(0.4 * turn) > 0.3)
    if state == "cavitation":
        signal += rng.normal(0, 0.025, signal.shape)
    strength = {"loose": 10, "very loose": 30}.get(state, 1)
    return np.asarray((signal * strength).T + np.array([0, 0, 1]))


def record(path: str, states: list[tuple[str, float]], seed: int, rate: float = RATE, labelled: bool = True) -> None:
    """Each state for so many seconds, with a pause between. The stamps jitter, and now and then a sample is lost."""
    rng, start, lines = np.random.default_rng(seed), 1.8e9 + seed * 1e5, ["time,x,y,z" + ",state" * labelled]
    for state, seconds in states:
        times = np.arange(seconds * rate) / rate
        stamps = start + times + rng.normal(0, 0.05 / rate, len(times))
        rows = np.column_stack([stamps, vibration(state, times, rng)])[rng.random(len(times)) > 0.001]
        lines += [",".join(f"{value:.4f}" for value in row) + f",{state}" * labelled for row in rows]
        start += seconds + 60
    Path(path).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    record("healthy.csv", [("healthy", 300)], seed=0, labelled=False)
    record("faults.csv", [("bearing", 10), ("loose", 10), ("very loose", 10)], seed=1)
    record("today.csv", [(state, 20) for state in ("healthy", "bearing", "loose", "very loose", "cavitation")], seed=2)
