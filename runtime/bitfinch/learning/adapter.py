"""NES from a finished model, with steps that leave alone what the new rows do not bear on.

Only the first layer's weights move. Steps are plain, not normalised, so they end when nothing is left to learn."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bitfinch.inputs.labels import with_class
from bitfinch.kernels.arrays import Array, pack_bits, unpack_bits
from bitfinch.kernels.search import Adam
from bitfinch.learning.head import Head
from bitfinch.learning.rehearsal import Rehearsal
from bitfinch.model.chain import Chain
from bitfinch.training.distribution import Distribution
from bitfinch.training.nes import Batch, Nes, Settings

MEMBERS, NOISE = 64, 0.4
MOST_NEW_ROWS, REHEARSED_ROWS, REHEARSAL_WEIGHT = 64, 48, 2.0
LEAST_DOUBT = 0.003
TEMPERATURE = 2.0  # a softer fitness keeps learning from rows that are only just right
RATE, MOST_CREDIT = 0.375, 1.0
LOGIT_RANGE, LOGIT_LIMIT, LOGIT_GRID = 30.0, 255.0, 128  # a state's logits are int16, in steps of 1 / LOGIT_GRID
NOISY_URGE = 5.0
VARIANCE_FLOOR = 0.05
POOL_ROWS, STEP_ROWS = 2048, MOST_NEW_ROWS + REHEARSED_ROWS
NARROW_LAYER, CONTRAST_RATE = 128, 3.0
ENOUGH_FITNESS = -0.45
NEW_CLASS_WINS = 0.01  # on this share of the rehearsal rows, at first


class Rows(NamedTuple):
    rows: Array
    allowed: Array  # uint8 (rows, classes)
    importance: Array

    def joined(self, other: "Rows") -> "Rows":
        return Rows(*map(np.concatenate, zip(self, other, strict=True)))


class Pool(NamedTuple):
    """Rehearsal rows, with the base model's answers and its population's fitness."""

    rows: Array
    answers: Array
    fitness: Array


class Adapter:
    def __init__(self, base: Head, rng: np.random.Generator) -> None:
        self.base, self.rehearsal = base, Rehearsal(base, rng)
        learning = self.rehearsal.learning
        variance = 1 - np.square(learning.input_means[0], dtype=np.float32)
        self.usual_distance = float(variance.sum()) / 2  # between two rows, in bits
        # A flip of a bit that seldom changes disturbs few other rows, so its logit starts nearer to 0.
        firmness = (variance + VARIANCE_FLOOR) / (variance.mean() + VARIANCE_FLOOR)
        firmness = firmness if base.base.learning else np.ones_like(firmness)
        narrowness = min(1.0, NARROW_LAYER / base.chain.widths[1])
        # With nothing true to rehearse, a narrow layer learns only how a row's bits differ from their neighbours.
        self._contrast = 0.0 if base.base.learning else narrowness**2
        # At this rate a credit of 1 moves a neuron's sum on its row by one deviation.
        unit = LOGIT_RANGE * float(learning.deviations[0].mean()) / max(float((variance / firmness).sum()), 1)
        self._rate = RATE * unit * (1 + CONTRAST_RATE * self._contrast)
        self._pool = self.pool(POOL_ROWS, rng)
        self._arrange(base.chain, base.labels)
        # Sizes spread evenly make the number of flips proportional to the step.
        for block in self._logits:
            block[:] = np.sign(block) * (rng.random(block.shape, np.float32) * LOGIT_RANGE * firmness[:, None] + 0.5)

    def _nes_around(self, chain: Chain) -> Nes:
        learning = self.rehearsal.learning
        softer = replace(learning, softmax_scale=learning.softmax_scale / TEMPERATURE)
        return Nes(Distribution.around(chain, softer, self.base.base.threads), Settings(MEMBERS, STEP_ROWS))

    def _arrange(self, chain: Chain, labels: Array) -> None:
        self._head, self.labels, self._nes = Head(self.base.base, chain, labels), labels, self._nes_around(chain)
        self._logits = self._nes.distribution.layers[0].logits

    def one_hot(self, classes: Array) -> Array:
        return np.asarray(classes[:, None] == np.arange(len(self.labels))).view(np.uint8)

    def pool(self, count: int, rng: np.random.Generator) -> Pool:
        """Fresh rehearsal rows."""
        rows, nes, step = self.rehearsal.sample(count, rng), self._nes_around(self.base.chain), STEP_ROWS
        answers, fitness = self.base.best(rows), np.empty(len(rows), np.float32)
        for part in (slice(start, start + step) for start in range(0, len(rows), step)):
            allowed = np.asarray(answers[part, None] == np.arange(len(self.base.labels))).view(np.uint8)
            batch = self._batch(self.base, Rows(rows[part], allowed, np.ones_like(fitness[part])))
            fitness[part] = nes.evaluate(batch, NOISE, rng)[0]
        return Pool(rows, answers, fitness)

    def _batch(self, head: Head, given: Rows) -> Batch:
        prior, scale = head.prior(given.rows), np.float32(self.rehearsal.learning.softmax_scale / TEMPERATURE)
        return Batch(head.bits(given.rows), given.allowed, given.importance, None if prior is None else prior * scale)

    def step(self, new: Rows, rng: np.random.Generator, caution: float, pool: Pool | None = None) -> None:
        """One generation on the new rows and some rehearsal rows, whose weight `caution` multiplies."""
        pool, population = pool or self._pool, self._nes.population
        chosen = rng.integers(len(pool.rows), size=REHEARSED_ROWS)
        weight = np.full(REHEARSED_ROWS, REHEARSAL_WEIGHT * caution * (1 - self._contrast), np.float32)
        old = Rows(pool.rows[chosen], self.one_hot(pool.answers[chosen]), weight)
        batch = self._batch(self._head, new.joined(old))
        # A stubborn row gets longer steps, and at last more noise, to reach neurons that are far from their thresholds.
        urge = float(new.importance.max()) ** 0.25
        noise = NOISE * min(max(urge / NOISY_URGE, 1), 4)
        fitness, credit = self._nes.evaluate(batch, noise, rng)[0], population.credit(0)
        # A rehearsal row pulls towards the fitness that it had, not towards certainty.
        doubt, base_doubt = LEAST_DOUBT - fitness, LEAST_DOUBT - pool.fitness[chosen]
        credit[:, -REHEARSED_ROWS:] *= (1 - base_doubt / doubt[-REHEARSED_ROWS:]).clip(-1, 1)[:, None]
        if self.rehearsal.is_guessed:  # and a new row asks for no more than it needs
            credit[:, :-REHEARSED_ROWS] *= (1 + ENOUGH_FITNESS / doubt[:-REHEARSED_ROWS]).clip(0, 1)[:, None]
        most = MOST_CREDIT * min(max(urge, 1), 3)
        rate = self._rate * most / max(most, math.sqrt(np.square(credit).sum()))
        population.update(0, Adam(rate, 0, 0, LOGIT_LIMIT))
        if self._contrast > 0.1:
            flags = unpack_bits(batch.bits, self._head.width)
            for shift in (1, -1):
                neighbours = pack_bits(np.roll(flags, shift, axis=1))
                population.update(0, Adam(-rate * self._contrast / 2, 0, 0, LOGIT_LIMIT), neighbours)

    def head(self) -> Head:
        """The most likely network."""
        chain, (weights, thresholds) = self._head.chain, self._nes.distribution.most_likely_hidden(0)
        chain = chain._replace(weights=[weights, *chain.weights[1:]], thresholds=[thresholds, *chain.thresholds[1:]])
        return Head(self.base.base, chain, self.labels)

    def add_class(self, label: object, examples: Array) -> None:
        """The new output listens to the half of the neurons that its examples excite most."""
        labels, head = with_class(self.labels, label), self.head()
        chain, rows, last = head.chain, self._pool.rows[:1024], len(head.chain.weights) - 1
        usual, own = (chain.sums(head.bits(x[:256]), last - 1) for x in (rows, examples))
        excited = (own.mean(axis=0) - usual.mean(axis=0)) / (usual.std(axis=0) + 1)
        weights = pack_bits(excited[None] >= np.median(excited))
        scale = np.abs(chain.scale).mean(keepdims=True)
        alone = chain._replace(weights=[*chain.weights[:-1], weights])
        old, new = (alone.sums(head.bits(x), last)[:, 0] * scale - head.scores(x).max(axis=1) for x in (rows, examples))
        border = np.quantile(old, 1 - NEW_CLASS_WINS)
        if self.rehearsal.is_guessed:  # real rows of old classes lie nearer than guessed ones, so keep close
            border += max(0, np.median(new) - border) * 0.9
        elif len(self.base.labels) == 1:  # whose rows have had no reason to keep away from anything
            border += max(0, np.median(new) - border) * 0.4
        self.set_outputs(
            labels,
            np.concatenate([chain.weights[-1], weights]),
            np.append(np.broadcast_to(chain.scale, len(self.labels)), scale),
            np.append(chain.bias, np.float32(-border)),
        )

    def set_outputs(self, labels: Array, weights: Array, scale: Array, bias: Array) -> None:
        chain, logits = self.base.chain, self._logits
        chain = Chain([*chain.widths[:-1], len(labels)], [*chain.weights[:-1], weights], chain.thresholds, scale, bias)
        self._arrange(chain, labels)
        self._logits[:] = logits

    def settle(self) -> Array:
        """Round the logits to what a snapshot holds, and return that."""
        self._logits *= LOGIT_GRID
        state = np.rint(self._logits, out=self._logits).astype(np.int16)
        self._logits *= 1 / LOGIT_GRID
        return state

    def restore(self, state: Array) -> None:
        np.multiply(state.reshape(self._logits.shape), 1 / LOGIT_GRID, out=self._logits, dtype=np.float32)
