"""The encoded rows, with their varied copies and weights, from which a network is trained on any part of them."""

import math
import time
from collections.abc import Callable

import numpy as np

from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array
from bitfinch.model.familiarity import leads
from bitfinch.model.model import Model
from bitfinch.training import eight_bit, loop, plan
from bitfinch.training.augmenting import varied_copies
from bitfinch.training.balance import class_weights
from bitfinch.training.checkpoint import Checkpoint
from bitfinch.training.cluster import Cluster
from bitfinch.training.course import Budget, Course, Method
from bitfinch.training.design import Design
from bitfinch.training.distribution import Distribution
from bitfinch.training.eight_bit_nes import EightBitNes
from bitfinch.training.examples import BATCH_ROWS, Examples, mean_input
from bitfinch.training.familiar import Unseen
from bitfinch.training.methods import Choice
from bitfinch.training.nes_trainer import NesTrainer
from bitfinch.training.preparing import Prepared
from bitfinch.training.regression import Units, ValueExamples, ValueJudge
from bitfinch.training.splitting import split
from bitfinch.training.summary import summarise
from bitfinch.training.warping import Warper

SCORED_TRAINING_ROWS = 5000  # with nothing held out, progress is measured on this many
ALIKE_WINDOWS = 12  # neighbouring windows say so much the same that this many count as one row
LONE_SCALE = 3
TRIALS, TRIAL_EFFORT = 3, 0.2


class TrainingSet:
    def __init__(
        self,
        data: Prepared,
        training: Array,
        design: Design,
        balance: float | None,
        method: Choice,
        cluster: Cluster,
        threads: int,
        rng: np.random.Generator,
    ) -> None:
        self._data, self._training, self._design, self._threads, self._rng = data, training, design, threads, rng
        self._method, self._cluster, widths = method, cluster, design.widths
        self.bits = bits = design.encode(data.x)
        self._mean, self._summary = mean_input(bits, widths[0]), summarise(bits, widths[0], data.classes, rng)
        self._units = None if data.targets is None else Units(data.targets[training])
        sizes = np.bincount(data.classes[training])
        self.weights = class_weights(sizes, balance)
        self._masses = self.weights * sizes / len(training)
        self._originals: Array
        self._warper = design.warped and Warper(data.x, design.warped, design.encode, rng)
        copies, self._originals = (
            (bits[:0], training[:0]) if design.front or self._warper else varied_copies(data, training, rng)
        )
        self.bits = np.concatenate([bits, copies]) if len(copies) else bits
        # Where a few rows carry much of the weight, the data is as easy to overfit as this many rows are.
        worth = round(len(training) ** 2 / float((sizes * self.weights**2).sum()))
        worth = max(1, worth // ALIKE_WINDOWS) if isinstance(data.encoder.source, Windows) else worth
        self._pace = plan.pace(widths, worth, bool(self._warper), bool(self._units), method.is_eight_bit)
        rows = len(training) + len(copies)
        passes = plan.epoch_count(rows, plan.weight_count(widths))
        passes = passes // 2 if len(copies) > len(training) else passes  # the copies repeat the rows already
        passes = max(2, min(passes, round(passes * 4 * (worth / len(training)) ** 0.75)))
        self.usual_epochs = method.usual_epochs(rows, passes)

    @property
    def identity(self) -> tuple[object, ...]:
        """What must be the same for two runs to be one."""
        encoder, data, design = self._data.encoder, self._data, self._design
        inputs = encoder.levels, encoder.cuts, encoder.names, encoder.vocabularies, self.bits
        answers = data.labels.tolist(), data.classes, data.targets, self.weights
        return *inputs, *answers, self._training, design.widths, design.warped, self._method

    def run(
        self,
        budget: Budget,
        held: Array,
        report: Callable[[loop.Progress], object],
        checkpoint: Checkpoint | None = None,
        training: Array | None = None,
    ) -> loop.Progress:
        data, training = self._data, self._training if training is None else training
        trainer, current_model = self._search(self._examples(training), budget)
        scored = held if len(held) else np.sort(self._rng.permutation(training)[:SCORED_TRAINING_ROWS])
        kind, wanted = (loop.Judge, data.classes) if data.targets is None else (ValueJudge, data.targets)
        judge = kind(
            self.bits[scored], wanted[scored], self.weights[data.classes[scored]], scored, len(held) > 0, self._threads
        )
        if trainer is None:
            return judge.consider(current_model(), 1, time.monotonic() - budget.started)
        return loop.run(trainer, current_model, Course(budget, self._cluster, checkpoint), judge, report)

    def _search(self, examples: Examples, budget: Budget) -> tuple[Method | None, Callable[[], Model]]:
        """A trainer, and what gives its model so far."""
        (widths, encoder, *_), labels, rng, threads = self._design, self._data.labels, self._rng, self._threads
        if self._method.is_eight_bit:
            nes = EightBitNes(widths, self._mean, BATCH_ROWS, rng, threads)
            return NesTrainer(nes, examples, budget.epochs, rng), lambda: Model(
                encoder, nes.most_likely(), labels, threads=threads
            )
        distribution = Distribution.fresh(widths, self._mean, rng, threads, self._method.firing(widths, self._pace))

        def current_model() -> Model:
            operations, learning = distribution.most_likely().operations(), distribution.learning_section(self._summary)
            model = Model(encoder, operations, labels, learning, threads=threads)
            return self._units.restored(model) if self._units else model

        if self._units:
            distribution.base_scale *= plan.REGRESSION_SCALE
        elif len(labels) == 1:  # there is nothing to tell apart yet; classes taught later use the random neurons
            distribution.base_scale *= LONE_SCALE
            return None, current_model
        return self._method.trainer(distribution, examples, budget.epochs, rng, self._cluster), current_model

    def finished(self, model: Model) -> Model:
        """One that takes the user's rows, and can go on learning."""
        if self._method.is_eight_bit:
            return eight_bit.with_learning(model, self.bits[self._training], self._mean, self._summary)
        return self._design.whole(model)

    def _examples(self, training: Array) -> Examples:
        classes, chosen = self._data.classes, np.zeros(len(self._data.classes), bool)
        chosen[training] = True
        rows = np.append(training, len(classes) + np.flatnonzero(chosen[self._originals]).astype(np.int32))
        classes = np.append(classes, classes[self._originals])
        weights = self._masses * len(rows) / np.bincount(classes[rows])  # a row shares its weight with its copies
        bits_of = self._warper.bits if self._warper else lambda some, _: self.bits.take(some, axis=0)
        kind = ValueExamples if self._units else Examples
        answers = (
            self._units.standard(self._data.targets) if self._units and self._data.targets is not None else classes
        )
        return kind(bits_of, self._design.widths[0], answers, weights, rows, self._pace, self._rng)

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
