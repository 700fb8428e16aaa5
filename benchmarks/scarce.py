"""A few examples of each class, and one class that is a hundred times rarer than the other."""

import warnings
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import table
from bitfinch.kernels.arrays import Array

SEEDS = range(7)  # which rows are drawn matters far more than how training goes


def few_rows(name: str, data: datasets.Split, count: int, scaler: Any, **settings: Any) -> list[str]:
    """The peers get the features that bitfinch's model makes, and each is shown at its best setting."""
    peers: dict[str, list[Callable[[], Any]]] = {
        "neighbours": [lambda k=k: KNeighborsClassifier(k, weights="distance") for k in (1, 3, 5)],
        "logistic": [lambda c=c: LogisticRegression(C=c, max_iter=500) for c in (0.1, 1, 10)],
    }
    ours, theirs, test = [], dict[tuple[str, int], list[float]](), None
    for seed in SEEDS:
        rng = np.random.default_rng(100 + seed)
        rows = np.concatenate([rng.choice(np.flatnonzero(data.y == one), count, False) for one in np.unique(data.y)])
        model = bitfinch.train(data.x[rows], data.y[rows], seed=seed, progress=False, **settings)
        test = model.encoder.values(data.x_test) if test is None else test
        ours.append(float(np.mean(model.predict(data.x_test) == data.y_test)))
        for kind, makers in peers.items():
            for number, make in enumerate(makers):
                peer = make_pipeline(scaler, make()).fit(model.encoder.values(data.x[rows]), data.y[rows])
                theirs.setdefault((kind, number), []).append(peer.score(test, data.y_test))
    best = [max(median(runs) for (own, _), runs in theirs.items() if own == kind) for kind in peers]
    return [name, str(count), *(f"{figure:.1%}" for figure in (median(ours), *best))]


def thinned() -> None:
    data, results = datasets.shuffled("magic", 15_000), dict[str, list[float]]()
    common = np.flatnonzero(data.y == 0)
    for seed in SEEDS:
        rare = np.random.default_rng(100 + seed).choice(np.flatnonzero(data.y == 1), len(common) // 100, False)
        rows: Array = np.sort(np.append(common, rare))
        x, y = data.x[rows], data.y[rows]
        small = {"max_depth": 3, "max_iter": 30}
        models = {
            "bitfinch": bitfinch.train(x, y, seed=seed, progress=False),
            "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced")).fit(
                x, y
            ),
            "Boosted trees": HistGradientBoostingClassifier(class_weight="balanced", random_state=seed).fit(x, y),
            "Boosted trees, 30 of depth 3": HistGradientBoostingClassifier(class_weight="balanced", **small).fit(x, y),
        }
        for name, model in models.items():
            results.setdefault(name, []).append(balanced_accuracy_score(data.y_test, model.predict(data.x_test)))
    table(["MAGIC at 100:1", "Balanced accuracy"], [[name, f"{median(runs):.1%}"] for name, runs in results.items()])


def main() -> None:
    warnings.simplefilter("ignore")
    raw = datasets.raw_motion()
    new = raw.person % 2 == 0
    motion = datasets.Split(raw.x[~new], raw.y[~new], raw.x[new], raw.y[new])
    sets = [
        ("MNIST", datasets.mnist(), FunctionTransformer(lambda x: x / np.float32(255)), {}),
        ("MotionSense", motion, StandardScaler(), datasets.MOTION_WINDOW),
    ]
    rows = (few_rows(name, data, count, scaler, **kept) for name, data, scaler, kept in sets for count in (5, 10, 30))
    table(["Data", "Examples a class", "bitfinch", "k-nearest neighbours", "Logistic regression"], rows)
    thinned()
