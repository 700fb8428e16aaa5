"""What NES reaches in minutes, on two cores."""

import time
from statistics import median
from typing import Any

import numpy as np

import bitfinch
from benchmarks.defaults import DATA
from benchmarks.measuring import SEEDS, megabytes, result, start, table

RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "MNIST, dense": ("MNIST", {"seconds": 40, "hidden": (1024,), "input_bits": 1}),
    "MNIST, convolutional": ("MNIST", {"seconds": 40}),
    "Covertype": ("Covertype", {"seconds": 90}),
}


def run(name: str, seed: int) -> tuple[str, list[float]]:
    data, started = DATA[RUNS[name][0]](), time.perf_counter()
    model = bitfinch.train(data.x, data.y, seed=seed, progress=False, **RUNS[name][1])
    figures = [float(np.mean(model.predict(data.x_test) == data.y_test)), time.perf_counter() - started]
    return "-".join(map(str, model.widths)), [*figures, megabytes(), len(model.to_bytes()) / 1024]


def row(name: str) -> list[str]:
    nets, runs = zip(*(result(start("long.run", name, seed)) for seed in SEEDS), strict=True)
    accuracy, seconds, memory, size = map(median, zip(*runs, strict=True))
    each = ", ".join(f"{figures[0]:.2%}" for figures in runs)
    return [name, nets[0], f"{accuracy:.2%}", each, f"{seconds:.0f} s", f"{memory:.0f} MB", f"{size:,.0f} KiB"]


def main() -> None:
    table(["Data", "Net", "Test accuracy", "Each seed", "Time", "Peak memory", "File"], map(row, RUNS))
