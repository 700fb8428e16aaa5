"""The rows that train or adapt a model."""

import os
import pickle
import shutil
import warnings
from collections.abc import Iterator
from functools import cache, partial
from itertools import count as counting
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import bitfinch
from benchmarks import datasets
from benchmarks.paths.material import HIDDEN, Material
from benchmarks.paths.rows import Row, Trial
from bitfinch.kernels.arrays import Array
from bitfinch.learning.finetune import PASSES

HISTORIES = (9, 99, 999)
ENVIRONMENT_STEPS = 200


def _floats(x: Array) -> Array:
    return x / np.float32(255)


def _fit(x: Array, y: Array, epochs: int) -> MLPClassifier:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return MLPClassifier((HIDDEN,), max_iter=epochs, random_state=0).fit(x, y)


def rows(material: Material) -> Iterator[Row]:
    @cache
    def peer() -> MLPClassifier:
        x, y = material.digits
        return _fit(_floats(x[:2000]), y[:2000], 1)

    @cache
    def turned() -> tuple[Array, Array]:
        """Digits that the model often gets wrong."""
        x, y = material.digits
        return datasets.rotated(x[-2000:].reshape(-1, 28, 28), 30).reshape(2000, -1), y[-2000:]

    def profile(count: int) -> Path:
        """A fresh copy of one with so much feedback."""

        def write(path: Path) -> None:
            with bitfinch.Learner(material.digit_model(), path) as learner:
                for row, label in zip(*(part[:count] for part in turned()), strict=True):
                    learner.feedback(row, label)

        return Path(shutil.copy(material.file(f"{count}.profile", write), material.folder / f"{next(copies)}.copy"))

    def train(count: int) -> Trial:
        x, y = (part[:count] for part in material.digits)
        own = partial(bitfinch.train, x, y, (HIDDEN,), 1, epochs=3, threads=1, progress=False)
        return Trial(own, {"scikit-learn's MLP": partial(_fit, _floats(x), y, 3)})

    def finetune(count: int) -> Trial:
        x, y = (part[:count] for part in turned())
        net, floats = peer(), _floats(x)
        passes = {f"{PASSES} passes of `partial_fit`": lambda: [net.partial_fit(floats, y) for _ in range(PASSES)]}
        return Trial(partial(bitfinch.finetune, material.digit_model(), x, y, guard=False), passes)

    def peer_learns(row: int = 0) -> None:
        x, y = turned()
        peer().partial_fit(_floats(x[row : row + 1]), y[row : row + 1])
        with open(material.folder / "log", "ab") as log:
            log.write(x[row].tobytes())
            log.flush()
            os.fsync(log.fileno())

    def feedback(count: int) -> Trial:
        (x, y), learner = turned(), bitfinch.Learner(material.digit_model(), profile(count))
        new = range(len(y) - 10, len(y))
        return Trial(
            lambda: [learner.feedback(x[row], y[row]) for row in new],
            {"`partial_fit` and a synced log": lambda: [peer_learns(row) for row in new]},
            before=lambda: len(learner) > count and learner.undo(len(learner) - count),
        )

    def opening(count: int) -> Trial:
        model, path = material.digit_model(), profile(count)
        pickled = material.file("peer.pickle", lambda path: path.write_bytes(pickle.dumps(peer())))
        limit = {"Limit: unpickling an MLP": lambda: pickle.loads(pickled.read_bytes())}
        return Trial(lambda: bitfinch.Learner(model, path).close(), limit)

    def undo(count: int) -> Trial:
        (x, y), learner = turned(), bitfinch.Learner(material.digit_model(), profile(count))
        mistake = partial(learner.feedback, x[-1], y[-1])
        return Trial(learner.undo, {"Limit: one `partial_fit` and a synced log": peer_learns}, before=mistake)

    def evolve(generations: int) -> Trial:
        states = np.random.default_rng(0).uniform(-1, 1, (ENVIRONMENT_STEPS, 1, 4)).astype(np.float32)
        models: list[bitfinch.Model] = []

        def fitness(model: bitfinch.Model) -> float:
            return float(sum(model.predict(state)[0] == (state[0, 0] > 0) for state in states))

        own = partial(bitfinch.evolve, inputs=[(-1, 1)] * 4, outputs=2, generations=generations, progress=False)
        own(lambda model: models.append(model) or 0.0, threads=1)
        limit = {"Limit: its fitness calls alone": lambda: [fitness(models[-1]) for _ in models]}
        return Trial(partial(own, fitness, threads=1), limit)

    copies = counting()
    yield Row("`train`, 3 epochs of 784-512-10", "rows", (100, 6000, 60_000), train)
    yield Row("`finetune`", "rows", (10, 100, 1000), finetune)
    yield Row("`feedback`, ten times", "before", HISTORIES, feedback)
    yield Row("Opening a profile", "feedbacks", HISTORIES, opening)
    yield Row("`undo`", "before", HISTORIES, undo)
    yield Row(f"`evolve`, episodes of {ENVIRONMENT_STEPS} steps", "generations", (1, 10, 100), evolve)
