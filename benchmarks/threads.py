"""Two threads, against what two independent processes reach together."""

import time
from statistics import median

import numpy as np

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import result, start, table
from bitfinch_cli.standard_net import WIDTHS, random_model

SECONDS, SETUP_SECONDS = 4.0, 2.5


def calls_per_second(job: str, threads: int, start_time: float) -> float:
    if job == "inference":
        model, x = (
            random_model(WIDTHS, threads),
            np.random.default_rng(0).integers(256, size=(1024, 784), dtype=np.uint8),
        )
    else:
        data = datasets.mnist()
    time.sleep(start_time - time.time())  # fails if setting up took too long for the processes to overlap
    calls, started = 0, time.perf_counter()
    while (spent := time.perf_counter() - started) < SECONDS:
        if job == "inference":
            model.predict(x)
        else:
            bitfinch.train(data.x, data.y, (512,), epochs=10, threads=threads, progress=False)
        calls += 1
    return calls / spent


def _together(job: str, *threads: int) -> float:
    start_time = time.time() + SETUP_SECONDS
    return float(sum(map(result, [start("threads.calls_per_second", job, count, start_time) for count in threads])))


def main() -> None:
    rows = []
    for job, name in [("inference", "`predict`, batch 1,024"), ("training", "`train`, MNIST, 512 hidden, 10 epochs")]:
        runs = [(_together(job, 2), _together(job, 1, 1)) for _ in range(3)]
        threaded, separate = map(median, zip(*runs, strict=True))
        rows.append([name, f"{threaded:,.2f}", f"{separate:,.2f}", f"{threaded / separate:.0%}"])
    table(["Calls a second", "Two threads", "Two processes", "Share"], rows)
