"""The encoded rows, with their varied copies and weights, from which a network is trained on any part of them."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.model.familiarity import leads
from bitfinch.model.model import Model
from bitfinch.training import loop, plan
from bitfinch.training.augmenting import varied_copies
from bitfinch.training.balance import class_weights
from bitfinch.training.checkpoint import Checkpoint
from bitfinch.training.cluster import Cluster
from bitfinch.training.course import Budget, Course
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import Blender, Examples, mean_input
from bitfinch.training.methods import Choice
from bitfinch.training.preparing import Prepared
from bitfinch.training.splitting import split
from bitfinch.training.summary import summarise

SCORED_TRAINING_ROWS = 5000  # with nothing held out, progress is measured on this many
LONE_SCALE = 3
TRIALS, TRIAL_EFFORT = 3, 0.2


class Unseen(NamedTuple):
    """Rows, and the scores that they get from a network that was not trained on them."""

    rows: Array
    scores: Array


class TrainingSet:
    def __init__(
        self,
        data: Prepared,
        training: Array,
        widths: tuple[int, ...],
        balance: float | None,
        method: Choice,
        cluster: Cluster,
        threads: int,
        rng: np.random.Generator,
    ) -> None:
        self._data, self._training, self._widths, self._threads, self._rng = data, training, widths, threads, rng
        self._method, self._cluster = method, cluster
        self.bits = bits = data.encoder.encode(data.x, threads)
        self._mean, self._summary = mean_input(bits, widths[0]), summarise(bits, widths[0], data.classes, rng)
        sizes = np.bincount(data.classes[training])
        self.weights = class_weights(sizes, balance)
        self._masses = self.weights * sizes / len(training)
        copies, self._originals = varied_copies(data, training, rng)
        self.bits = np.concatenate([bits, copies]) if len(copies) else bits
        # Where a few rows carry much of the weight, the data is as easy to overfit as this many rows are.
        self._worth = round(len(training) ** 2 / float((sizes * self.weights**2).sum()))
        rows = len(training) + len(copies)
        passes = plan.epoch_count(rows, plan.weight_count(widths))
        passes = passes // 2 if len(copies) > len(training) else passes  # the copies repeat the rows already
        passes = max(2, min(passes, round(passes * 4 * (self._worth / len(training)) ** 0.75)))
        self.usual_epochs = method.usual_epochs(rows, passes)

    @property
    def identity(self) -> tuple[object, ...]:
        """What must be the same for two runs to be one."""
        encoder, data = self._data.encoder, self._data
        inputs = encoder.levels, encoder.cuts, encoder.names, encoder.vocabularies, self.bits
        return *inputs, data.labels.tolist(), data.classes, self._training, self.weights, self._widths, self._method

    def run(
        self,
        budget: Budget,
        held: Array,
        report: Callable[[loop.Progress], object],
        checkpoint: Checkpoint | None = None,
        training: Array | None = None,
    ) -> loop.Progress:
        data, rng, training = self._data, self._rng, self._training if training is None else training
        distribution = Distribution.fresh(self._widths, self._mean, rng, self._threads, self._method.firing)

        def current_model() -> Model:
            operations, learning = distribution.most_likely().operations(), distribution.learning_section(self._summary)
            return Model(data.encoder, operations, data.labels, learning, threads=self._threads)

        scored = held if len(held) else np.sort(rng.permutation(training)[:SCORED_TRAINING_ROWS])
        judge = loop.Judge(self.bits, data.classes, self.weights, scored, len(held) > 0, self._threads)
        if len(data.labels) == 1:  # there is nothing to tell apart yet; classes taught later use the random neurons
            distribution.base_scale *= LONE_SCALE
            return judge.consider(current_model(), 1, time.monotonic() - budget.started)
        trainer = self._method.trainer(distribution, self._examples(training), budget.epochs, rng, self._cluster)
        return loop.run(trainer, current_model, Course(budget, self._cluster, checkpoint), judge, report)

    def _examples(self, training: Array) -> Examples:
        classes, chosen = self._data.classes, np.zeros(len(self._data.classes), bool)
        chosen[training] = True
        rows = np.append(training, len(classes) + np.flatnonzero(chosen[self._originals]).astype(np.int32))
        classes = np.append(classes, classes[self._originals])
        weights = self._masses * len(rows) / np.bincount(classes[rows])  # a row shares its weight with its copies
        blender = Blender(plan.blended_share(self._worth, plan.room(self._widths)), self._widths[0], self._rng)
        return Examples(self.bits, classes, weights, rows, blender)

    def trials(self, epochs: float, seconds: float) -> Callable[[Model], Unseen]:
        """For data too small to hold any out: brief runs that each leave some rows out. Their scores stand in for
        the final model's, once they are brought to its scale."""
        rows: list[Array] = [np.empty(0, np.int32)]
        scores: list[Array] = [np.empty((0, len(self._data.labels)), np.float32)]
        seed = int(self._rng.integers(1 << 62))
        for turn in range(TRIALS if len(self._data.labels) > 1 else 0):
            training, held = split(self._data, 1.001 / TRIALS, np.random.default_rng(seed), turn)
            budget = Budget(min(epochs, self.usual_epochs) * TRIAL_EFFORT, seconds * TRIAL_EFFORT / 2, time.monotonic())
            last = self.run(budget, held[:0], lambda _: None, training=training) if len(held) else None
            if last and last.interrupted:
                raise KeyboardInterrupt
            if last:
                rows.append(held)
                scores.append(last.model.network.scores(self.bits[held]) / self._usual_lead(last.model, training))
        return lambda model: Unseen(
            np.concatenate(rows), np.concatenate(scores) * self._usual_lead(model, self._training)
        )

    def _usual_lead(self, model: Model, rows: Array) -> float:
        lead = float(leads(model.network.scores(self.bits[rows])).mean())
        return max(lead, 1e-3) if math.isfinite(lead) else 1.0
