"""Made-up rows like those that a model was trained on. Its answers to them are what learning tries to keep."""

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.learning.guessing import guess_clusters, guess_mean
from bitfinch.learning.remember import measure
from bitfinch.model.memory import SHARE_STEPS, Summary
from bitfinch.model.model import Model
from bitfinch.training.summary import clusters_per_class

MOST_BITS = 1 << 25


class Rehearsal:
    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        width, learning = model.encoder.width, model.learning
        empty = Summary(np.empty((0, width), np.uint8), np.empty(0, np.uint16), np.empty(0, np.uint32))
        summary = learning.summary if learning else empty
        self.is_guessed = len(summary.classes) == 0
        mean = learning.input_means[0].astype(np.float32) if learning else guess_mean(model)
        shares, weights = summary.shares * np.uint8(255 // SHARE_STEPS), np.sqrt(summary.sizes)
        absent = np.flatnonzero(np.bincount(summary.classes.astype(np.intp), minlength=len(model.labels)) == 0)
        if len(absent):  # classes too rare for the summary need protecting too
            each = max(1, min(clusters_per_class(len(model.labels)), (1 << 22) // (width * len(absent))))
            guessed = guess_clusters(model, mean, np.repeat(absent, each), rng)
            shares = np.concatenate([shares, np.rint(guessed * 255).astype(np.uint8)])
            weights = np.append(weights, np.full(len(guessed), weights.min() / 2 if len(weights) else 1))
        self._model, self._shares, self._weights = model, shares, weights / weights.sum()
        self.learning = learning or measure(model, self.sample(512, rng), mean, empty)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Encoded rows. Each blends two clusters, so that some lie near a border between classes."""
        return np.concatenate([self._blends(clusters, rng) for clusters in self._clusters(count, rng)])

    def typical(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Encoded rows of one cluster each, and the model's usual answer in that cluster."""
        parts = self._clusters(count, rng)
        rows = np.concatenate([pack_bits(self._luck(len(part), rng) < self._shares[part]) for part in parts])
        clusters, answers = np.concatenate(parts), self._model.network.best(rows)
        for cluster in set(clusters.tolist()):
            answers[clusters == cluster] = np.bincount(answers[clusters == cluster]).argmax()
        return rows, answers

    def _clusters(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Random clusters, in parts that stay in cache; fewer than `count` if rows are very wide."""
        width = self._model.encoder.width
        count, step = min(count, max(128, MOST_BITS // width)), max(1, (1 << 18) // width)
        return np.split(rng.choice(len(self._shares), count, p=self._weights), range(step, count, step))

    def _luck(self, rows: int, rng: np.random.Generator) -> Array:
        """A random byte for each bit, below 255 so that a share of 255 is certain. A column's bits get the same
        one, which keeps its thermometer in order."""
        encoder = self._model.encoder
        raw = np.asarray(rng.bit_generator.random_raw(rows * encoder.columns // 8 + 1)).view(np.uint8)
        by_column: Array = np.minimum(raw[: rows * encoder.columns], 254).reshape(rows, -1)
        return by_column.take(encoder.bit_columns, axis=1)

    def _blends(self, clusters: Array, rng: np.random.Generator) -> Array:
        others = rng.choice(len(self._shares), len(clusters), p=self._weights)
        blend = rng.integers(128, size=(len(clusters), 1), dtype=np.uint16)
        chance = (self._shares[clusters] * (256 - blend) + self._shares[others] * blend) >> 8
        return pack_bits(self._luck(len(clusters), rng) < chance)
