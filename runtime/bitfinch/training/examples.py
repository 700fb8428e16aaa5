"""Encoded training rows, and the batches that are made of them."""

from collections.abc import Callable, Iterator

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits, unpack_bits
from bitfinch.training.nes import Batch
from bitfinch.training.plan import Pace

BATCH_ROWS = 256
REVISITED_SHARE, REVISITED_ROWS = 0.15, 2000  # a learned row is left out of a pass unless it is among these
_MASKS = 1024


class Blender:
    """Swaps a share of each row's bits for another row's. That resists overfitting, and keeps the mean input."""

    def __init__(self, share: float, width: int, rng: np.random.Generator) -> None:
        self._words = -(-width // 64)
        self._masks = pack_bits(rng.random((_MASKS, 64), np.float32) < share).ravel()
        self._masks = self._masks[rng.integers(_MASKS, size=_MASKS + BATCH_ROWS * self._words)]

    def blend(self, bits: Array, others: Array, rng: np.random.Generator) -> None:
        """Changes `bits` in place; BATCH_ROWS rows at most."""
        start = int(rng.bit_generator.random_raw()) % _MASKS
        bits ^= (bits ^ others) & self._masks[start : start + bits.size].reshape(bits.shape)


class Examples:
    """`bits_of` gives any rows encoded, `answers` has each one's class, and `rows` says which are for training."""

    def __init__(
        self,
        bits_of: Callable[[Array, np.random.Generator], Array],
        width: int,
        answers: Array,
        class_weights: Array,
        rows: Array,
        pace: Pace,
        rng: np.random.Generator,
    ) -> None:
        self._bits_of, self._answers, self.rows, self.pace = bits_of, answers, rows, pace
        self._blender = Blender(pace.blended_share, width, rng)
        self._one_hot = np.eye(len(class_weights), dtype=np.uint8)
        self._weights = class_weights.astype(np.float32)
        self.fitness = np.full(len(answers), -np.inf, np.float32)  # of each row, when it was last seen
        self.learned_share = 0.0

    def one_pass(self, rng: np.random.Generator) -> Iterator[tuple[float, Array]]:
        """Yields the share of the pass that is done, and the next rows."""
        revisited = rng.random(len(self.rows), np.float32) < max(REVISITED_SHARE, REVISITED_ROWS / len(self.rows))
        unlearned = self.fitness[self.rows] < -self.pace.learned_loss
        self.learned_share = 1 - np.count_nonzero(unlearned) / len(self.rows)
        chosen = rng.permutation(self.rows[revisited | unlearned])
        count = -(-len(chosen) // BATCH_ROWS)
        for index in range(count):
            yield index / count, chosen[index * len(chosen) // count : (index + 1) * len(chosen) // count]

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        return self.batch(self.rows[rng.integers(len(self.rows), size=count)], rng)

    def batch(self, rows: Array, rng: np.random.Generator) -> Batch:
        classes = self._answers[rows]
        return Batch(self._blended(rows, rng), self._one_hot.take(classes, axis=0), self._weights[classes])

    def _blended(self, rows: Array, rng: np.random.Generator) -> Array:
        bits = self._bits_of(rows, rng)
        for start in range(0, len(bits), BATCH_ROWS):
            part = bits[start : start + BATCH_ROWS]
            self._blender.blend(part, part[::-1], rng)
        return bits


class BatchTrainer:
    """The part of a method that goes through the rows in passes, with one batch for each step."""

    def __init__(self, examples: Examples, rng: np.random.Generator) -> None:
        self._examples, self._rng = examples, rng

    def epoch(self) -> Iterator[float]:
        for part, rows in self._examples.one_pass(self._rng):
            self._rows = rows
            yield part


def mean_input(bits: Array, width: int) -> Array:
    """Each bit's mean as +1 or -1, from some thousand rows spread over all."""
    spread = bits[np.linspace(0, len(bits) - 1, min(len(bits), 8192), dtype=np.intp)]
    step = max(1, (1 << 20) // width)
    parts = (unpack_bits(spread[start : start + step], width) for start in range(0, len(spread), step))
    return np.asarray(sum(part.sum(axis=0, dtype=np.uint16) for part in parts) * (2 / len(spread)) - 1)
