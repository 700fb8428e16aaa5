"""Unfamiliarity on activities that training never saw, and the calibration of probabilities."""

import warnings
from statistics import median

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bitfinch
from benchmarks import datasets
from benchmarks.defaults import DATA
from benchmarks.measuring import SEEDS, table
from bitfinch.kernels.arrays import Array

PEER_ROWS = 20_000


def novelty(raw: datasets.RawMotion, known: Array, seed: int) -> list[float]:
    new = raw.person % 2 == 0
    x, test, is_novel = raw.x[known & ~new], raw.x[new], ~known[new]
    model = bitfinch.train(x, raw.y[known & ~new], seed=seed, progress=False, **datasets.MOTION_WINDOW)
    ours = model.unfamiliarity(test)
    forest = IsolationForest(random_state=seed).fit(model.encoder.values(x))
    theirs = -forest.score_samples(model.encoder.values(test))
    aucs = [roc_auc_score(is_novel, scores) for scores in (ours, theirs)]
    return [*aucs, np.mean(ours[~is_novel] > 1), np.mean(ours[is_novel] > 1)]


def calibration_error(probabilities: Array, y: Array) -> float:
    """Over 15 equal bins of confidence."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    return float(np.abs(np.bincount((confidence * 15).astype(int).clip(max=14), right - confidence)).sum() / len(y))


def calibration(name: str) -> list[str]:
    data = DATA[name]()
    models = [bitfinch.train(data.x, data.y, seed=seed, progress=False) for seed in SEEDS]
    x, test = (part.reshape(len(part), -1).astype(np.float32) for part in (data.x[:PEER_ROWS], data.x_test))
    peers = [make_pipeline(StandardScaler(), LogisticRegression()), HistGradientBoostingClassifier(max_iter=30)]
    errors = [
        median(calibration_error(model.probabilities(data.x_test), data.y_test) for model in models),
        *(calibration_error(peer.fit(x, data.y[:PEER_ROWS]).predict_proba(test), data.y_test) for peer in peers),
    ]
    flagged = median(float(np.mean(model.unfamiliarity(data.x_test) > 1)) for model in models)
    return [name, *(f"{error:.4f}" for error in errors), f"{flagged:.1%}"]


def main() -> None:
    warnings.simplefilter("ignore")
    raw = datasets.raw_motion()
    names = np.unique(raw.y)
    for title, alone in (("Left out", False), ("Trained on alone", True)):
        runs = np.array([[novelty(raw, (raw.y == name) == alone, seed) for seed in SEEDS] for name in names])
        figures = zip(
            [*names, "**Mean**"], [*np.median(runs, axis=1), np.median(runs.mean(axis=0), axis=0)], strict=True
        )
        rows = [[name, f"{a:.3f}", f"{b:.3f}", f"{c:.1%}", f"{d:.0%}"] for name, (a, b, c, d) in figures]
        table([title, "AUC", "IsolationForest's", "Familiar rows flagged", "Others flagged"], rows)
    header = ["Calibration error", "bitfinch", "Logistic regression", "Boosted trees", "Test rows flagged unfamiliar"]
    table(header, map(calibration, DATA))
