"""Regression against scikit-learn's MLP, which gets standardised columns and the better of two sizes."""

import time
import warnings
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import SEEDS, table


def tables() -> Iterator[tuple[str, datasets.Split]]:
    x, y = load_diabetes(return_X_y=True)
    first, rest = np.split(np.random.default_rng(0).permutation(len(y)), [342])
    yield "Diabetes: progression", datasets.Split(x[first], y[first], x[rest], y[rest])
    for name, data, column in [
        ("MAGIC: width", datasets.shuffled("magic", 15_000), 1),
        ("Covertype, 20,000 rows: elevation", datasets.shuffled("covertype", 500_000), 0),
    ]:
        parts = [(np.delete(x, column, axis=1), x[:, column].astype(float)) for x in (data.x[:20_000], data.x_test)]
        yield name, datasets.Split(*parts[0], *parts[1])


def measured(data: datasets.Split, fit: Callable[[int], Any]) -> tuple[float, float]:
    """The median error and time."""
    errors, started = [], time.perf_counter()
    for seed in SEEDS:
        errors.append(float(np.sqrt(np.mean((fit(seed).predict(data.x_test) - data.y_test) ** 2))))
    return median(errors), (time.perf_counter() - started) / len(SEEDS)


def row(name: str, data: datasets.Split) -> list[str]:
    def mlp(hidden: tuple[int, ...], seed: int) -> Any:
        net = make_pipeline(
            StandardScaler(), MLPRegressor(hidden_layer_sizes=hidden, early_stopping=True, random_state=seed)
        )
        return TransformedTargetRegressor(net, transformer=StandardScaler()).fit(data.x, data.y)

    ours = measured(data, lambda seed: bitfinch.train(data.x, data.y, task="regression", seed=seed, progress=False))
    theirs = min(measured(data, lambda seed, hidden=hidden: mlp(hidden, seed)) for hidden in [(100,), (64, 64)])
    return [
        name,
        *(f"{error:.4g} in {seconds:.1f} s" for error, seconds in (ours, theirs)),
        f"{ours[0] / theirs[0] - 1:+.1%}",
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    table(["Root mean square error", "bitfinch", "MLP", "Difference"], (row(*one) for one in tables()))
