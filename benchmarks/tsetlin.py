"""MNIST on one thread: the best that pyTsetlinMachine reaches in five minutes, against NES in a tenth of that."""

import time
from itertools import pairwise
from statistics import median

import numpy as np

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import SEEDS, result, start, table

SECONDS = 300
SETTINGS = [(500, 1250, 5.0), (1000, 2500, 7.5)]  # clauses, T and s


def machine(clauses: int, votes: int, specificity: float) -> tuple[float, int]:
    """Its best accuracy after any quarter pass. Taking that from the test rows, untimed, favours it."""
    from pyTsetlinMachine.tm import MultiClassTsetlinMachine

    data, spent, reached, parts = datasets.mnist(), 0.0, 0.0, 0
    x, test = ((images.reshape(-1, 784) > 75).astype(np.uint32) for images in (data.x, data.x_test))
    peer = MultiClassTsetlinMachine(clauses, votes, specificity, weighted_clauses=True)
    while True:
        for first, end in pairwise(range(0, 60_001, 15_000)):
            started = time.perf_counter()
            peer.fit(x[first:end], data.y[first:end], epochs=1, incremental=True)
            spent += time.perf_counter() - started
            if spent > SECONDS:
                return reached, parts // 4
            parts += 1
            if spent > SECONDS * 0.7:
                reached = max(reached, float(np.mean(peer.predict(test) == data.y_test)))


def main() -> None:
    runs = [start("tsetlin.machine", *settings) for settings in SETTINGS]  # one on each core
    rows = [
        [f"pyTsetlinMachine, {one}, {passes} passes", f"{SECONDS} s", f"{reached:.2%}"]
        for one, (reached, passes) in zip(SETTINGS, map(result, runs), strict=True)
    ]
    data, settings = datasets.mnist(), {"seconds": SECONDS / 10, "threads": 1, "shifts": True, "progress": False}
    models = (bitfinch.train(data.x, data.y, (1024,), 1, seed=seed, **settings) for seed in SEEDS)
    accuracy = median(float(np.mean(model.predict(data.x_test) == data.y_test)) for model in models)
    rows.append(["bitfinch, dense, with shifts", f"{SECONDS / 10:.0f} s", f"{accuracy:.2%}"])
    table(["MNIST, one thread", "Training time", "Test accuracy"], rows)
