"""An activity model meets a new person. docs/benchmarks.md gives the protocol."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from typing import Any

import numpy as np

import bitfinch
from benchmarks import datasets
from benchmarks.learners import METHODS, Student, learner
from benchmarks.measuring import ROOT, SEEDS, table
from bitfinch.kernels.arrays import Array

FOLDS, EACH, CHECKS = 4, 10, (0, 3, 6, 12, 20, 30, 45, 60)
SCENARIOS = {
    "New person, labels": {},
    "Upside down, labels": {"turned": True},
    "Upside down, right or wrong": {"turned": True, "verdicts": True},
    "New person, one label in ten wrong": {"slips": True},
}
motion = cache(datasets.motion)


def fold_rows(fold: int) -> tuple[Array, Array, list[int]]:
    """The training rows, the same people's test rows, and the new people."""
    data = motion()
    known, long = (data.person - 1) % FOLDS != fold, data.trial < 10
    return known & long, known & ~long, np.unique(data.person[~known]).tolist()


def _given_rows(person: int, classes: Any, each: int, rng: np.random.Generator) -> Array:
    data = motion()
    own = (data.person == person) & (data.trial < 10)
    return rng.permutation(np.ravel([rng.choice(np.flatnonzero(own & (data.y == c)), each, False) for c in classes]))


def _meet(
    student: Student,
    person: int,
    others: Array,
    seed: int,
    turned: bool = False,
    verdicts: bool = False,
    slips: bool = False,
) -> list[float]:
    """Accuracy at each check, the change on the others, the corrections that took at once, and all corrections."""
    data, rng = motion(), np.random.default_rng([seed, person])
    x, test, classes = (
        data.upside_down if turned else data.x,
        (data.person == person) & (data.trial > 10),
        np.unique(data.y),
    )
    before = (student.predict(data.x[others]) == data.y[others]).mean()
    curve, mended = [(student.predict(x[test]) == data.y[test]).mean()], []
    for count, row in enumerate(_given_rows(person, classes, EACH, rng), 1):
        answer, label = student.predict(x[row, None])[0], data.y[row]
        if slips and count % 10 == 5:
            label = rng.choice(classes[classes != label])
        if verdicts and answer != label:
            student.feedback(x[row], wrong=answer)
            mended.append(student.predict(x[row, None])[0] != answer)
        else:
            student.feedback(x[row], label)
            mended += [student.predict(x[row, None])[0] == label] if answer != label else []
        if count in CHECKS:
            curve.append((student.predict(x[test]) == data.y[test]).mean())
    return [*curve, (student.predict(data.x[others]) == data.y[others]).mean() - before, sum(mended), len(mended)]


def _run_fold(job: tuple[str, int, int]) -> list[list[list[float]]]:
    (method, seed, fold), data = job, motion()
    training, others, people = fold_rows(fold)
    base, results = METHODS[method](data.x[training], data.y[training], seed), []
    for options, person in product(SCENARIOS.values(), people):
        with base.student() as student:
            results.append(_meet(student, person, others, seed, **options))
    return [results[start : start + len(people)] for start in range(0, len(results), len(people))]


def _new_class(job: tuple[int, int]) -> list[list[float]]:
    (seed, fold), data, results = job, motion(), []
    (training, others, people), old = fold_rows(fold), data.y != "jogging"
    model = bitfinch.train(data.x[training & old], data.y[training & old], seed=seed, threads=1, progress=False)
    for person in people:
        with learner(model) as student:
            for row in _given_rows(person, ["jogging"], 20, np.random.default_rng([seed, person])):
                student.feedback(data.x[row], "jogging", new_class=True)
        own = (data.person == person) & (data.trial > 10)
        was, now = (one.predict(data.x) == data.y for one in (model, student))
        results.append(
            [now[own & ~old].mean(), *(now[rows & old].mean() - was[rows & old].mean() for rows in (own, others))]
        )
    return results


def _plot(figures: Array) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 3, figsize=(11, 3.4), sharey=True, layout="constrained")
    for index, (panel, scenario) in enumerate(zip(panels, SCENARIOS, strict=False)):
        for method, values in zip(METHODS, figures, strict=True):
            panel.plot(CHECKS, 100 * values[index, : len(CHECKS)], marker=".", label=method.replace("`", ""))
        panel.set(title=scenario, xlabel="feedback count")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("accuracy on the new person, %")
    panels[0].legend(loc="lower right")
    figure.savefig(ROOT / "docs" / "feedback.png", dpi=90)


def main() -> None:
    motion()
    with ProcessPoolExecutor() as pool:  # nothing here is timed
        runs = np.array(list(pool.map(_run_fold, product(METHODS, SEEDS, range(FOLDS)))))
        added = np.array(list(pool.map(_new_class, product(SEEDS, range(FOLDS)))))
    # Means over the people, then the median of the seeds.
    figures = np.median(runs.reshape(len(METHODS), len(SEEDS), *(FOLDS, *runs.shape[1:])).mean(axis=(2, 4)), axis=1)
    rows = []
    for (index, scenario), (method, values) in product(enumerate(SCENARIOS), zip(METHODS, figures, strict=True)):
        before, *_, after, change, mended, corrected = values[index]
        rows.append(
            [scenario, method, f"{before:.1%}", f"{after:.1%}", f"{100 * change:+.1f}", f"{mended / corrected:.0%}"]
        )
    table(["Feedback", "Method", "Before", "After 60", "Others, points", "Corrected at once"], rows)
    recall, own, others = np.median(added.reshape(len(SEEDS), -1, 3).mean(axis=1), axis=0)
    header = ["New class from 20 examples", "Recall", "The person's other classes, points", "Others, points"]
    table(header, [["jogging", f"{recall:.1%}", f"{100 * own:+.1f}", f"{100 * others:+.1f}"]])
    _plot(figures)
