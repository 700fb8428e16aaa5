"""`train`: from the user's rows and labels to a model."""

import math
import time as clock
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError, checked_seed, positive_seconds, whole_number
from bitfinch.files import FilePath
from bitfinch.model.finch import CLASSIFICATION, REGRESSION
from bitfinch.model.model import Model
from bitfinch.training import loop, plan
from bitfinch.training.calibration import scaled, sharpness
from bitfinch.training.checkpoint import Checkpoint
from bitfinch.training.cluster import joined
from bitfinch.training.course import Budget
from bitfinch.training.design import design
from bitfinch.training.familiar import Unseen, with_familiarity
from bitfinch.training.loop import Progress
from bitfinch.training.methods import Choice
from bitfinch.training.picking import Picks
from bitfinch.training.preparing import RawSettings, prepare
from bitfinch.training.splitting import split
from bitfinch.training.training_set import TrainingSet


def train(
    x: Any,
    y: Any = None,
    hidden: Sequence[int] | None = None,
    input_bits: int | None = None,
    method: str = "nes",
    epochs: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    *,
    task: str = "classification",
    activation_bits: int = 1,
    convolution: bool | None = None,
    shifts: bool | None = None,
    validation: float | None = None,
    groups: Any = None,
    balance: float | None = None,
    ignore: Sequence[str | int] = (),
    keep: Sequence[str | int] = (),
    window: int | float | str | None = None,
    rate: float | None = None,
    hop: int | float | str | None = None,
    time: str | None = None,
    size: int | None = None,
    crop: Sequence[float] | None = None,
    workers: int | None = None,
    worker_examples: int | None = None,
    checkpoint: FilePath | None = None,
    cluster: bool = False,
    progress: bool | Callable[[Progress], object] = True,
) -> Model:
    """Train a 1-bit network. What is None is chosen from the data; Ctrl-C returns the best model so far.

    `hidden` gives the layers' widths and `input_bits` the most bits for one number. `validation` is the share of
    rows held out to choose the best model, in whole `groups` if those are given. With a `balance` of 0 all rows count
    alike, and with 1 all classes. `window`, `rate`, `hop` and `time` are for a series, and `size` and `crop` for
    pictures. `method` is "nes", "nes-plain" (with `workers` of `worker_examples` each), "anneal" or "backprop".
    The same call goes on from its `checkpoint` file. With `cluster`, the processes of an MPI job train as one.
    `task="regression"` predicts a number. `activation_bits=8` pays in narrow layers. Images get a `convolution` in
    front and small `shifts` if `seconds` leaves time for them.
    The columns in `ignore` are not learned from, nor those that give the label away, unless they are in `keep`.
    `progress` prints to standard error, or is a function to call instead.
    """
    started = clock.monotonic()
    with joined(cluster) as ranks:
        with ranks.together():
            if task not in (CLASSIFICATION, REGRESSION):
                raise BitfinchError(f'task must be "{CLASSIFICATION}" or "{REGRESSION}", not {task!r}')
            given = {"cluster": cluster, "regression": task == REGRESSION, "convolution": convolution}
            choice = Choice.checked(method, workers, worker_examples, activation_bits, **given)
            for name, share, most in (("validation", validation, 0.5), ("balance", balance, 1)):
                if share is not None and not (isinstance(share, Real) and 0 <= share <= most):
                    raise BitfinchError(f"{name} must be a share from 0 to {most}, not {share!r}")
            hidden = None if hidden is None else plan.checked_widths(hidden)
            input_bits = None if input_bits is None else whole_number("input_bits", input_bits, 1, 256)
            epochs = None if epochs is None else whole_number("epochs", epochs, 1, 10**9)
            seconds = None if seconds is None else positive_seconds(seconds)
            threads, rng = ranks.threads(threads), np.random.default_rng(checked_seed(seed))

            raw = RawSettings(window, rate, hop, time, size, crop)
            data = prepare(
                x, y, groups, input_bits, raw, task == REGRESSION, choice.is_roomy(hidden), Picks(ignore, keep)
            )
            share = plan.held_out_share(len(data.classes), groups is not None) if validation is None else validation
            training, held = split(data, share if len(data.labels) > 1 or task == REGRESSION else 0, rng)
            net = design(data, training, hidden, choice, convolution, shifts, seconds, threads, rng)
            examples = TrainingSet(data, training, net, balance, choice, ranks, threads, rng)
        saved = Checkpoint(checkpoint, ranks, *examples.identity, int(seed))
        budget = Budget(epochs or (math.inf if seconds else examples.usual_epochs), seconds or math.inf, started)
        is_small = share == 0 and validation is None
        stand_ins = examples.trials(budget.epochs, budget.seconds) if is_small else None
        report = loop.reporter(progress, ranks.leads)
        last = examples.run(budget, held, lambda one: report(replace(one, model=net.whole(one.model))), saved)
    trained = clock.monotonic()

    unseen = stand_ins(last.model) if stand_ins else Unseen(held, last.model.network.scores(examples.bits[held]))
    if is_small and len(unseen.rows):
        answers = data.classes[unseen.rows], unseen.scores.argmax(axis=1)
        accuracy = float(np.equal(*answers).mean())
        last = replace(last, accuracy=accuracy, rows=unseen.rows, answers=answers, cross_validated=True)
    factor = sharpness(unseen.scores, data.classes[unseen.rows], examples.weights)
    model = examples.finished(scaled(last.model, factor))
    model = with_familiarity(model, data.x, data.classes, unseen._replace(scores=unseen.scores * factor))
    report(replace(last, model=model, seconds=last.seconds + clock.monotonic() - trained, finished=True))
    return model
