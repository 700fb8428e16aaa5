"""All that a sequence of feedback makes of a model. The same sequence always makes the same state."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bitfinch.inputs.labels import find_labels
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array
from bitfinch.learning.adapter import Adapter, Rows
from bitfinch.learning.guard import Guard, margins, objection
from bitfinch.learning.guessing import variations
from bitfinch.learning.head import Head
from bitfinch.learning.remember import remember
from bitfinch.learning.replay import Replay
from bitfinch.model import container
from bitfinch.model.familiarity import Familiarity
from bitfinch.model.finch import read_labels, write_labels
from bitfinch.model.model import Model, softmax

KIND, VERSION = "bitfinch learning state", 1
STEPS, MOST_STEPS, INSISTENCE = 6, 64, 1.4
CAUTIONS = (1.0, 4.0, 16.0)  # rehearsal's weight, raised each time that the guard objects
REPLAYED_ROWS = 15
SAME_ROW = 0.04  # of the usual distance between rows
PRACTICE_STEPS, PRACTICE_POOL, PRACTICE_CAUTION = 16, 512, 2.0


class Outcome(NamedTuple):
    logits: Array
    head: Head
    loss: float  # the guard's estimate


class Mark(NamedTuple):
    """All of a state that feedback changes. Its arrays are replaced, never written to, so it needs no copies."""

    taken: int  # how many feedbacks
    kept: Outcome
    replay: Replay
    known: Familiarity | None

    @property
    def size(self) -> int:
        """Most of its bytes."""
        return self.kept.logits.nbytes + self.replay.bits.nbytes + self.replay.allowed.nbytes


class State:
    def __init__(self, base: Model, examples: Any, snapshot: bytes | None = None, seed: int = 0) -> None:
        """An import with no learning section gets one for the while, from variations of the first `examples`."""
        rng, self._base = np.random.default_rng([0, seed]), base
        is_unknown = base.learning is None and isinstance(base.encoder, ValueEncoder)
        head = Head(remember(base, variations(base.encoder, examples, rng)) if is_unknown else base)
        self.adapter = adapter = Adapter(head, rng)
        self._guard = Guard(head, adapter.rehearsal, rng)
        self.count = self._practised = 0
        self._known = base.learning.familiarity if base.learning else None
        bits, allowed = adapter.rehearsal.sample(1, rng)[:0], np.empty((0, len(base.labels)), np.uint8)
        self._replay = Replay(bits, allowed, head.width)
        if snapshot:
            self._read(*container.unpack(snapshot, KIND, VERSION))
        self.kept = self._outcome()
        self._published = self.kept.head, self._known, self._new_model() if snapshot else base

    def _read(self, facts: Any, tensors: Mapping[str, Array]) -> None:
        """Raises ValueError for a snapshot that makes no sense."""
        self.count, self._practised, allowed = facts["count"], facts["practised"], tensors["allowed"].copy()
        outputs, bits = (tensors[name].copy().view(np.uint64) for name in ("outputs", "bits"))
        labels, old_labels = read_labels(facts["labels"]), self._base.labels.tolist()
        if not (
            all(type(number) is int and 0 <= number <= 2**31 for number in (self.count, self._practised))
            and allowed.dtype == np.uint8
            and allowed.shape == (len(bits), len(labels))
            and (allowed.max(axis=1, initial=0) == 1).all()
            and bits.shape[1:] == self._replay.bits.shape[1:]
            and labels.tolist()[: len(old_labels)] == old_labels
        ):
            raise ValueError("its parts do not fit together")
        self.adapter.set_outputs(labels, outputs, tensors["scale"].copy(), tensors["bias"].copy())
        self.adapter.restore(tensors["logits"])
        self._replay.bits, self._replay.allowed = bits, allowed
        if self._known:  # the model that is made of it checks this
            denied = tensors["denied"].copy().view(np.uint64) if "denied" in tensors else None
            self._known = replace(self._known, taught=tensors["taught"], denied=denied)

    @property
    def model(self) -> Model:
        """It has the base's summary, so what is saved of it holds none of the rows that were learned."""
        if self.kept.head is not self._published[0] or self._known is not self._published[1]:
            self._published = self.kept.head, self._known, self._new_model()
        return self._published[2]

    def _new_model(self) -> Model:
        head, learning = self.kept.head, self._base.learning and self._base.learning.with_familiarity(self._known)
        return self._base.replace(operations=head.operations(), labels=head.labels, learning=learning)

    def snapshot(self) -> bytes:
        head, replay = self.kept.head, self._replay
        facts = {"count": self.count, "practised": self._practised, "labels": write_labels(head.labels)}
        outputs = {"outputs": head.chain.weights[-1].view(np.uint8), "scale": head.chain.scale}
        rest = {"bias": head.chain.bias, "bits": replay.bits.view(np.uint8), "allowed": replay.allowed}
        if known := self._known:
            rest |= {"taught": known.taught} | ({} if known.denied is None else {"denied": known.denied.view(np.uint8)})
        return container.pack(KIND, VERSION, facts, {"logits": self.kept.logits} | outputs | rest)

    def mark(self) -> Mark:
        return Mark(self.count, self.kept, copy(self._replay), self._known)

    def rewind(self, mark: Mark) -> None:
        self.count, self.kept, self._replay, self._known = mark
        head, chain = self.kept.head, self.kept.head.chain
        if len(head.labels) != len(self.adapter.labels):
            self.adapter.set_outputs(head.labels, chain.weights[-1], chain.scale, chain.bias)
        self.adapter.restore(self.kept.logits)

    def _outcome(self) -> Outcome:
        logits, head = self.adapter.settle(), self.adapter.head()
        return Outcome(logits, head, self._guard.loss(head))

    def attempt(self, steps: Callable[[float], None], guarded: bool) -> str | None:
        """Keep what `steps(caution)` makes of the model, or go back and say why."""
        for caution in CAUTIONS:
            steps(caution)
            outcome = self._outcome()
            reason = objection(self.kept.loss, outcome.loss) if guarded else None
            if reason is None:
                self.kept = outcome
                return None
        self.adapter.restore(self.kept.logits)
        return reason

    def add_class(self, label: object, examples: Array) -> None:
        self.adapter.add_class(label, examples)
        self._replay.add_class()
        self.kept = self._outcome()

    def is_beyond_guesses(self, values: Array) -> bool:
        """Without a summary the guard only guesses what the model knew, and cannot speak against rows that are
        known to be unlike all of it."""
        return self.adapter.rehearsal.is_guessed and bool(np.mean(self._base.answer_values(values)[:, 2] > 1) > 0.4)

    def familiarise(self, values: Array, classes: Array) -> None:
        """Rows that have been taught are no longer unfamiliar. `values` are as the kernel reads them."""
        if self._known and self._base.learning:
            bits, width = self._base.chain_bits(values), self.kept.head.width
            distances, typical = self._base.learning.distances(bits, self._base.encoder.buckets(values))
            known = self._known.with_taught(self._known.parts(values, distances), classes)
            self._known = known.without_denied(bits, typical, width)

    def _deny(self, row: Array) -> None:
        """The weights stay as they are: lowering one class would raise the others."""
        self._replay.supersede(
            row, np.zeros(len(self.adapter.labels), np.uint8), SAME_ROW * self.adapter.usual_distance
        )
        self._known = self._known and self._known.with_denied(self.kept.head.bits(row))

    def learn(self, values: Array, label: Any, is_wrong: bool, guarded: bool) -> str | None:
        """Take one row as the kernel reads it. An unknown label is a new class, and None is "none of these".
        If it is held back, returns why."""
        adapter, replay, row = self.adapter, self._replay, self.adapter.base.encode_values(values)
        self.count += 1
        if label is None or (is_wrong and adapter.labels.tolist() == [label]):
            self._deny(row)
            return None
        (number,) = find_labels(adapter.labels, [label])
        if number < 0 and is_wrong:  # the class went with the feedback that brought it
            return None
        if number < 0:
            number = len(adapter.labels)
            self.add_class(label, row)
        allowed = adapter.one_hot(np.array([number]))[0] ^ np.uint8(is_wrong)
        allowed = replay.supersede(row, allowed, SAME_ROW * adapter.usual_distance)
        rng, weights = np.random.default_rng([1, self.count]), replay.weights(len(adapter.base.labels))

        def steps(caution: float) -> None:
            # With nothing true to rehearse, insisting for long does more harm than good.
            for step in range(MOST_STEPS if adapter.base.base.learning else MOST_STEPS // 2):
                if step >= STEPS and self._is_convinced(row, allowed):
                    break
                new = Rows(row, allowed[None], np.full(1, INSISTENCE ** max(0, step + 1 - STEPS), np.float32))
                old = self._replayed(REPLAYED_ROWS, weights, rng)
                adapter.step(new.joined(old), rng, caution)

        reason = self.attempt(steps, guarded and not self.is_beyond_guesses(values))
        if reason is None:  # replaying a row that was held back would get every later update held back too
            replay.add(row, allowed)
            if allowed.sum() == 1:
                self.familiarise(values, np.flatnonzero(allowed))
        return reason

    def _is_convinced(self, row: Array, allowed: Array) -> bool:
        scores = self.adapter.head().scores(row)
        odds = softmax(scores * self.adapter.rehearsal.learning.softmax_scale)[0]
        return bool(allowed[scores.argmax()] and odds[allowed > 0].sum() > 0.5)

    def _replayed(self, count: int, weights: Array, rng: np.random.Generator) -> Rows:
        replay = self._replay
        chosen = rng.choice(len(replay), min(count, len(replay)), replace=False)
        return Rows(replay.bits[chosen], replay.allowed[chosen], weights[chosen])

    def practise(self, guarded: bool) -> bool:
        """A round of some milliseconds on the corrections and fresh rehearsal rows. It is kept only if it helps."""
        if not len(self._replay):
            return False
        self._practised += 1
        rng, weights = np.random.default_rng([2, self._practised]), self._replay.weights(len(self.adapter.base.labels))
        pool = self.adapter.pool(PRACTICE_POOL, rng)
        for _ in range(PRACTICE_STEPS):
            self.adapter.step(self._replayed(2 * REPLAYED_ROWS, weights, rng), rng, PRACTICE_CAUTION, pool)
        outcome = self._outcome()
        (right, merit), (was_right, old_merit) = self._merit(outcome), self._merit(self.kept)
        if right >= was_right and merit > old_merit and not (guarded and objection(self.kept.loss, outcome.loss)):
            self.kept = outcome
            return True
        self.adapter.restore(self.kept.logits)
        return False

    def _merit(self, outcome: Outcome) -> tuple[int, float]:
        """How many corrections hold, and how firmly less what they cost."""
        leads = margins(outcome.head.scores(self._replay.bits), self._replay.allowed > 0)
        return int((leads > 0).sum()), float(self._guard.rightness(leads).mean()) - 2 * outcome.loss
