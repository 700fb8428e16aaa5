"""`finetune`: adapt a model to many labelled rows at once."""

import warnings
from typing import Any

import numpy as np

from bitfinch.errors import checked_seed
from bitfinch.inputs.labels import class_numbers, with_new_classes
from bitfinch.inputs.rows import take
from bitfinch.learning.adapter import Rows
from bitfinch.learning.regression import finetune_regression
from bitfinch.learning.replay import balanced
from bitfinch.learning.state import State
from bitfinch.model.model import Model

BATCH_ROWS, ROUND_STEPS = 32, 16
PASSES, LEAST_STEPS, MOST_STEPS = 48, 64, 6000
CAUTION = 3.0  # more new rows at once need more rehearsal
MOST_HELD_ROUNDS = 3
FAMILIARISED_VALUES = 1 << 21


class HeldBackWarning(UserWarning):
    """Fine-tuning stopped early, because it would have cost too much of what the model knew."""


def finetune(model: Model, x: Any, y: Any, seed: int = 0, *, new_classes: bool = False, guard: bool = True) -> Model:
    """A model that has learned these rows too. With `new_classes`, unknown labels are added after the old ones.
    With `guard`, learning stops with a warning where it would cost too much of the old accuracy."""
    if model.is_regression:
        return finetune_regression(model, *model.encoder.rows(x, y, are_values=True), checked_seed(seed))
    x, y = model.encoder.rows(x, y)
    state, rng = State(model, x, seed=checked_seed(seed)), np.random.default_rng([3, seed])
    bits = state.adapter.base.encode(x)
    labels = with_new_classes(model.labels, y, len(bits)) if new_classes else model.labels
    classes = class_numbers(labels, y, len(bits))
    for number in range(len(model.labels), len(labels)):
        state.add_class(labels[number], bits[classes == number])
    adapter = state.adapter
    weights, size = balanced(classes, len(model.labels)), min(BATCH_ROWS, len(bits))

    def steps(caution: float) -> None:
        for _ in range(ROUND_STEPS):
            rows = rng.choice(len(bits), size, replace=False)
            adapter.step(
                Rows(bits[rows], adapter.one_hot(classes[rows]), weights[rows]), rng, CAUTION * caution if guard else 1
            )

    some = np.arange(0, len(bits), 1 + len(bits) * model.encoder.inputs // FAMILIARISED_VALUES)
    values = model.encoder.values(take(x, some))
    guarded = guard and not state.is_beyond_guesses(values)
    held: list[str] = []
    least = LEAST_STEPS * (1 + 2 * (len(labels) - len(model.labels)))  # a new class starts from nothing
    for _ in range(min(MOST_STEPS, max(least, PASSES * len(bits) // size)) // ROUND_STEPS):
        held = [*held, reason] if (reason := state.attempt(steps, guarded)) else []
        if len(held) == MOST_HELD_ROUNDS:
            warnings.warn(f"fine-tuning stopped early: {reason}", HeldBackWarning, stacklevel=2)
            break
    if (taught := state.kept.head.best(bits[some]) == classes[some]).any():
        state.familiarise(values[taught], classes[some][taught])
    return state.model
