"""What corrections cost on MNIST. Nets learn from 45,000 images, feedback comes from the other 15,000, and accuracy is
on the test set."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

import bitfinch
from benchmarks import datasets
from benchmarks.learners import learner
from benchmarks.measuring import SEEDS, table
from bitfinch.kernels.arrays import Array
from bitfinch.model.memory import Summary

TRAINING_ROWS = 45_000
NETS = [(512,), (64, 64, 64)]
SECTIONS = ["summary", "means, no summary", "none"]
mnist = cache(datasets.mnist)


@cache
def _trained(hidden: tuple[int, ...], seed: int) -> bitfinch.Model:
    return bitfinch.train(mnist().x[:TRAINING_ROWS], mnist().y[:TRAINING_ROWS], hidden, seed=seed, progress=False)


def _model(hidden: tuple[int, ...], section: str, seed: int) -> bitfinch.Model:
    model = _trained(hidden, seed)
    if section == "summary" or model.learning is None:
        return model
    full = model.learning.summary
    emptied = replace(model.learning, summary=Summary(full.shares[:0], full.classes[:0], full.sizes[:0]))
    return model.replace(learning=None if section == "none" else emptied)


@cache
def _rotated() -> tuple[Array, Array]:
    return datasets.rotated(mnist().x[TRAINING_ROWS:], 30), datasets.rotated(mnist().x_test, 30)


def _points(model: bitfinch.Model | bitfinch.Learner, x: Array | None = None) -> float:
    return 100 * float((model.predict(mnist().x_test if x is None else x) == mnist().y_test).mean())


def _one_class(model: bitfinch.Model, digit: int) -> tuple[int, float]:
    """A digit's first 50 mistakes; where there are fewer, the least sure right answers fill up."""
    x = mnist().x[TRAINING_ROWS:][mnist().y[TRAINING_ROWS:] == digit]
    wrong_first = np.argsort(model.probabilities(x)[:, digit] * (model.predict(x) == digit), kind="stable")
    rows = x[np.sort(wrong_first[:50])]
    with learner(model) as student:
        for row in rows:
            student.feedback(row, digit)
    return int((student.predict(rows) == digit).sum()), _points(student) - _points(model)


def _mixed(model: bitfinch.Model) -> tuple[float, float]:
    (x, x_test), y, given, lowest = _rotated(), mnist().y[TRAINING_ROWS:], 0, _points(model)
    with learner(model) as student:
        for row, label in zip(x, y, strict=True):
            if given < 500 and student.predict(row[None]) != label:
                given += 1
                student.feedback(row, label)
                lowest = min(lowest, _points(student))
    return 1 - (100 - _points(student, x_test)) / (100 - _points(model, x_test)), lowest - _points(model)


def _misled(model: bitfinch.Model, guard: bool) -> tuple[float, int]:
    with learner(model, guard) as student:
        pairs = zip(mnist().x[TRAINING_ROWS:], mnist().y[TRAINING_ROWS : TRAINING_ROWS + 300], strict=False)
        held = sum(not student.feedback(row, (label + 1) % 10).published for row, label in pairs)
    return _points(student) - _points(model), held


def main() -> None:
    rows = []
    for hidden, section in product(NETS, SECTIONS):
        runs = [[_one_class(_model(hidden, section, seed), digit) for digit in range(10)] for seed in SEEDS]
        right, change = np.median(runs, axis=0).T
        figures = [f"{right.mean():.0f} ({right.min():.0f})", f"{change.mean():+.1f} ({change.min():+.1f})"]
        rows.append(["-".join(map(str, hidden)), section, *figures])
    table(["50 of one digit: net", "Learning section", "Now right (worst digit)", "Points (worst digit)"], rows)
    rows = []
    for section in SECTIONS:
        cut, dip = np.median([_mixed(_model(NETS[0], section, seed)) for seed in SEEDS], axis=0)
        rows.append([section, f"{cut:.0%}", f"{dip:+.1f}"])
    table(["500 rotated digits, net 512: learning section", "Rotated error cut by", "Upright at its lowest"], rows)
    rows = []
    for guard in (True, False):
        change, held = np.median([_misled(_trained(NETS[0], seed), guard) for seed in SEEDS], axis=0)
        rows.append(["on" if guard else "off", f"{held:.0f}", f"{change:+.1f}"])
    table(["300 wrong labels, net 512: guard", "Held back", "Points"], rows)
