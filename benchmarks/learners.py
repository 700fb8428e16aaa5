"""bitfinch and its peers behind one interface. Each starts from the same training rows, and gets the same feedback."""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

import bitfinch
from bitfinch.kernels.arrays import Array


class Student(Protocol):
    def predict(self, x: Array) -> Array: ...

    def feedback(self, row: Array, label: Any = None, *, wrong: Any = None) -> object: ...


@contextmanager
def learner(model: bitfinch.Model, guard: bool = True) -> Iterator[bitfinch.Learner]:
    with tempfile.TemporaryDirectory() as folder, bitfinch.Learner(model, f"{folder}/profile", guard=guard) as opened:
        yield opened


class Bitfinch:
    def __init__(self, x: Array, y: Array, seed: int) -> None:
        self._model = bitfinch.train(x, y, seed=seed, threads=1, progress=False)

    def student(self) -> Any:
        return learner(self._model)


class Peer:
    """None of the peers can learn from "wrong", so they are taught their second choice instead."""

    def __init__(self, x: Array, y: Array, seed: int) -> None:
        self.classes, self._mean, self._spread = np.unique(y), x.mean(axis=0), x.std(axis=0)
        self.fit(self._scaled(x), y, seed)

    def _scaled(self, x: Array) -> Array:
        return np.asarray((x - self._mean) / self._spread)

    def fit(self, x: Array, y: Array, seed: int) -> None:
        raise NotImplementedError

    def scores(self, x: Array) -> Array:
        raise NotImplementedError

    def learn(self, row: Array, label: Any) -> None:
        raise NotImplementedError

    @contextmanager
    def student(self) -> Iterator[Student]:
        yield copy.deepcopy(self)

    def predict(self, x: Array) -> Array:
        return np.asarray(self.classes[self.scores(self._scaled(x)).argmax(axis=1)])

    def feedback(self, row: Array, label: Any = None, *, wrong: Any = None) -> None:
        row = self._scaled(row)
        if label is None:
            label = self.classes[np.where(self.classes == wrong, -np.inf, self.scores(row[None])[0]).argmax()]
        self.learn(row, label)


class Mlp(Peer):
    def fit(self, x: Array, y: Array, seed: int) -> None:
        from sklearn.neural_network import MLPClassifier

        self._net = MLPClassifier((128,), random_state=seed).fit(x, y)

    def scores(self, x: Array) -> Array:
        return np.asarray(self._net.predict_proba(x))

    def learn(self, row: Array, label: Any) -> None:
        self._net.partial_fit(row[None], [label])


class River(Peer):
    def fit(self, x: Array, y: Array, seed: int) -> None:
        from river import linear_model

        self._model: Any = linear_model.SoftmaxRegression()
        for index in np.random.default_rng(seed).permutation(len(y)):
            self.learn(x[index], y[index])

    def scores(self, x: Array) -> Array:
        weights = [[self._model.weights[label][column] for column in range(x.shape[1])] for label in self.classes]
        return np.asarray(x @ np.transpose(weights))  # river's own weights, without its loop over rows

    def learn(self, row: Array, label: Any) -> None:
        self._model.learn_one(dict(enumerate(row.tolist())), label)


class Neighbours(Peer):
    """The nearest of all training rows and all feedback. Unlike the others, it needs the rows on the device."""

    def fit(self, x: Array, y: Array, seed: int) -> None:
        self._rows = {label: x[y == label] for label in self.classes}

    def scores(self, x: Array) -> Array:
        return np.transpose([(2 * x @ rows.T - (rows**2).sum(axis=1)).max(axis=1) for rows in self._rows.values()])

    def learn(self, row: Array, label: Any) -> None:
        self._rows[label] = np.vstack([self._rows[label], row])


METHODS: dict[str, Any] = {
    "bitfinch": Bitfinch,
    "scikit-learn MLP, `partial_fit`": Mlp,
    "river softmax regression": River,
    "Nearest neighbour": Neighbours,
}
