"""The four training methods and a float network, with two hidden layers of 20, in the same time on one thread."""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from itertools import product
from statistics import median

import numpy as np

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import SEEDS, table
from bitfinch.kernels.native import thread_count
from bitfinch.training.course import CHECKS
from bitfinch.training.methods import NAMES

HIDDEN, SECONDS = (20, 20), 7.0
SETS, FLOAT = ("MAGIC", "Covertype", "MNIST"), "float (scikit-learn)"
Curve = list[tuple[float, float]]  # seconds, and the test accuracy by then


@lru_cache(maxsize=1)
def split(name: str) -> datasets.Split:
    return (
        datasets.mnist() if name == "MNIST" else datasets.shuffled(name.lower(), 15_000 if name == "MAGIC" else 500_000)
    )


def _one_bit_curve(name: str, method: str, seed: int) -> Curve:
    (x, y, x_test, y_test), reports = split(name), list[bitfinch.Progress]()
    bitfinch.train(
        x,
        y,
        HIDDEN,
        method=method,
        seconds=SECONDS,
        seed=seed,
        threads=1,
        validation=0,
        balance=0,
        progress=reports.append,
    )
    return [(report.seconds, float((report.model.predict(x_test) == y_test).mean())) for report in reports]


def _float_curve(name: str, seed: int) -> Curve:
    """Adam at a steady rate, on standardised inputs. Scoring is not timed."""
    from sklearn.neural_network import MLPClassifier

    (x, y, x_test, y_test), started = split(name), time.monotonic()
    is_image = x.ndim > 2  # whose pixels share one scale
    x, x_test = (values.reshape(len(values), -1).astype(np.float32) for values in (x, x_test))
    mean, spread = x.mean(axis=0), 255 if is_image else x.std(axis=0) + 1e-6
    x, x_test, classes, rng = (x - mean) / spread, (x_test - mean) / spread, np.unique(y), np.random.default_rng(seed)
    net, curve = MLPClassifier(HIDDEN, random_state=seed, learning_rate_init=0.003), Curve()
    while not curve or curve[-1][0] < SECONDS:
        rows = rng.integers(len(y), size=10_000)
        net.partial_fit(x[rows], y[rows], classes=classes)
        seconds = time.monotonic() - started
        if seconds >= min(SECONDS, (curve[-1][0] if curve else 0) + SECONDS / CHECKS):
            curve.append((seconds, net.score(x_test, y_test)))
            started = time.monotonic() - seconds
    return curve


def _curve(name: str, method: str, seed: int) -> Curve:
    return _float_curve(name, seed) if method == FLOAT else _one_bit_curve(name, method, seed)


def curves() -> dict[tuple[str, str], list[Curve]]:
    """For each set and method, one for each seed. Two run at a time, where there are two cores."""
    cases = list(product(SETS, [*NAMES, FLOAT]))
    with ProcessPoolExecutor(min(2, thread_count(None))) as pool:
        runs = {case: [pool.submit(_curve, *case, seed) for seed in SEEDS] for case in cases}
    return {case: [run.result() for run in own] for case, own in runs.items()}


def print_table(found: dict[tuple[str, str], list[Curve]]) -> None:
    ends = {case: median(curve[-1][1] for curve in own) for case, own in found.items()}
    rows = [[method, *(f"{ends[name, method]:.2%}" for name in SETS)] for method in [*NAMES, FLOAT]]
    gaps = [f"{100 * (ends[name, 'nes'] - ends[name, 'backprop']):+.2f}" for name in SETS]
    table([f"Test accuracy after {SECONDS:g} s", *SETS], [*rows, ["nes less backprop, in points", *gaps]])


def main() -> None:
    print_table(curves())
