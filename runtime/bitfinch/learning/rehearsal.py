"""Made-up rows like those that a model was trained on. Its answers to them are what learning tries to keep."""

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.learning.guessing import guess_clusters, guess_mean
from bitfinch.learning.head import Head
from bitfinch.learning.remember import USUAL_MARGIN, measure
from bitfinch.model.memory import SHARE_STEPS, Summary
from bitfinch.training.summary import clusters_per_class

MOST_BLEND = 127  # in 256ths
MOST_BITS = 1 << 25


class Rehearsal:
    def __init__(self, head: Head, rng: np.random.Generator) -> None:
        width, learning = head.width, head.base.learning
        empty = Summary(np.empty((0, width), np.uint8), np.empty(0, np.uint16), np.empty(0, np.uint32))
        summary = learning.summary if learning else empty
        self.is_guessed = len(summary.classes) == 0
        mean = learning.input_means[0].astype(np.float32) if learning else guess_mean(head)
        shares, weights = summary.shares * np.uint8(255 // SHARE_STEPS), np.sqrt(summary.sizes)
        absent = np.flatnonzero(np.bincount(summary.classes.astype(np.intp), minlength=len(head.labels)) == 0)
        self._classes, self._margin = summary.classes, USUAL_MARGIN / (learning.softmax_scale if learning else 1)
        if len(absent):  # classes too rare for the summary need protecting too
            each = max(1, min(clusters_per_class(len(head.labels)), (1 << 22) // (width * len(absent))))
            guessed = guess_clusters(head, mean, np.repeat(absent, each), rng)
            self._classes = np.append(self._classes, np.repeat(absent, each))
            shares = np.concatenate([shares, np.rint(guessed * 255).astype(np.uint8)])
            weights = np.append(weights, np.full(len(guessed), weights.min() / 2 if len(weights) else 1))
        self._head, self._shares, self._weights = head, shares, weights / weights.sum()
        self.learning = learning or measure(head, self.sample(512, rng), mean, empty)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Encoded rows. Each blends two clusters, so that some lie near a border between classes."""
        return np.concatenate([self._blends(clusters, MOST_BLEND, rng) for clusters in self._clusters(count, rng)])

    def typical(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Encoded rows of one cluster each, and the model's usual answer in that cluster."""
        parts = self._clusters(count, rng)
        rows = np.concatenate([self._blends(part, 0, rng) for part in parts])
        clusters, answers = np.concatenate(parts), self._head.best(rows)
        for cluster in set(clusters.tolist()):
            answers[clusters == cluster] = np.bincount(answers[clusters == cluster]).argmax()
        return rows, answers

    def _clusters(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Random clusters, in parts that stay in cache; fewer than `count` if rows are very wide."""
        width = self._head.width
        count, step = min(count, max(128, MOST_BITS // width)), max(1, (1 << 18) // width)
        return np.split(rng.choice(len(self._shares), count, p=self._weights), range(step, count, step))

    def _luck(self, rows: int, rng: np.random.Generator) -> Array:
        """A random byte for each bit, below 255 so that a share of 255 is certain. A column's bits get the same
        one, which keeps its thermometer in order."""
        columns = self._head.bit_columns
        size = rows * (int(columns.max()) + 1)
        raw = np.asarray(rng.bit_generator.random_raw(size // 8 + 1)).view(np.uint8)
        by_column: Array = np.minimum(raw[:size], 254).reshape(rows, -1)
        return by_column.take(columns, axis=1)

    def _blends(self, clusters: Array, most: int, rng: np.random.Generator) -> Array:
        others = rng.choice(len(self._shares), len(clusters), p=self._weights)
        blend = rng.integers(most + 1, size=(len(clusters), 1), dtype=np.uint16)
        chance = (self._shares[clusters] * (256 - blend) + self._shares[others] * blend) >> 8
        bits = pack_bits(self._luck(len(clusters), rng) < chance)
        if not self._head.has_prior:
            return bits
        # The front cannot run on made-up bits. It would favour their clusters' classes.
        own, other = (self._classes[part, None] == np.arange(len(self._head.labels)) for part in (clusters, others))
        return self._head.rows(bits, (own * (256 - blend) + other * blend) * (self._margin / 256))
