"""`train`: from the user's rows and labels to a model."""

import math
import time
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError, checked_seed, positive_seconds, whole_number
from bitfinch.inputs.fitting import fit_encoder
from bitfinch.inputs.labels import fit_labels
from bitfinch.inputs.rows import as_rows
from bitfinch.kernels.native import thread_count
from bitfinch.model.chain import MAX_LAYERS, MAX_NEURONS
from bitfinch.model.model import Model
from bitfinch.training import loop, plan
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import Blender, Examples, hold_out, mean_input
from bitfinch.training.loop import Progress
from bitfinch.training.nes_trainer import NesTrainer
from bitfinch.training.summary import summarise

SCORED_TRAINING_ROWS = 5000  # with nothing held out, progress is measured on this many


def train(
    x: Any,
    y: Any,
    hidden: Sequence[int] | None = None,
    input_bits: int | None = None,
    method: str = "nes",
    epochs: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    *,
    validation: float | None = None,
    progress: bool | Callable[[Progress], object] = True,
) -> Model:
    """Train a 1-bit classifier. What is None is chosen from the data; Ctrl-C returns the best model so far.

    `hidden` gives the layers' widths and `input_bits` the most bits for one number. `validation` is the share of
    rows held out to choose the best model. `progress` prints to standard error, or is a function to call instead.
    """
    started = time.monotonic()
    if method != "nes":
        raise BitfinchError(f'method must be "nes", not {method!r}')
    if validation is not None and not (isinstance(validation, Real) and 0 <= validation <= 0.5):
        raise BitfinchError(f"validation must be a share from 0 to 0.5, not {validation!r}")
    hidden = None if hidden is None else _checked_widths(hidden)
    input_bits = None if input_bits is None else whole_number("input_bits", input_bits, 1, 256)
    epochs = None if epochs is None else whole_number("epochs", epochs, 1, 10**9)
    seconds = None if seconds is None else positive_seconds(seconds)
    threads, rng = thread_count(threads), np.random.default_rng(checked_seed(seed))

    rows = as_rows(x)
    labels, classes = fit_labels(y, rows.shape[0])
    encoder = fit_encoder(rows, input_bits)
    training, held = hold_out(classes, plan.held_out_share(len(classes)) if validation is None else validation, rng)
    widths = (encoder.width, *(hidden or plan.hidden_widths(len(training), encoder.width, len(labels))), len(labels))
    usual_epochs = plan.epoch_count(len(training), plan.weight_count(widths))
    bits = encoder.encode(rows, threads)

    blender = Blender(plan.blended_share(len(training)), encoder.width, rng)
    examples = Examples(bits, classes, len(labels), training, blender)
    distribution = Distribution.fresh(widths, mean_input(bits, encoder.width), rng, threads)
    summary = summarise(bits, encoder.width, classes, rng)

    def current_model() -> Model:
        operations = distribution.most_likely().operations()
        return Model(encoder, operations, labels, distribution.learning_section(summary), threads=threads)

    budget = loop.Budget(epochs or (math.inf if seconds else usual_epochs), seconds or math.inf, started)
    scored = held if len(held) else np.sort(rng.permutation(training)[:SCORED_TRAINING_ROWS])
    report = progress if callable(progress) else loop.ProgressPrinter() if progress else lambda _: None
    trainer = NesTrainer(distribution, examples, budget, rng)
    last = loop.run(trainer, current_model, budget, loop.Judge(bits, classes, scored, len(held) > 0), report)
    report(last)
    return last.model


def _checked_widths(hidden: Any) -> tuple[int, ...]:
    widths = tuple(hidden) if np.iterable(hidden) and not isinstance(hidden, str) else (hidden,)
    whole_number("the number of hidden layers", len(widths), 1, MAX_LAYERS - 1)
    return tuple(whole_number("a hidden layer's width", width, 1, MAX_NEURONS) for width in widths)
