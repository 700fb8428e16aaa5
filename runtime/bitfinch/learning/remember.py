"""`remember`: measure a model on some rows, and attach what learning needs."""

from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.labels import class_numbers
from bitfinch.kernels.arrays import Array
from bitfinch.learning.head import Head
from bitfinch.learning.side import learnable
from bitfinch.model.memory import LearningSection, Summary
from bitfinch.model.model import Model
from bitfinch.training.examples import mean_input
from bitfinch.training.familiar import with_familiarity
from bitfinch.training.summary import summarise

MEASURED_VALUES = 1 << 21
USUAL_MARGIN = 6.0  # log odds between a trained classifier's first and second choice, on a typical row


def remember(model: Model, x: Any, y: Any = None) -> Model:
    """The same model with a new learning section: aggregates of these rows, which later learning will protect.
    Without `y`, the model's own answers group the rows."""
    x, y = model.encoder.rows(x, y)
    head = Head(learnable(model, x))
    rows = head.encode(x)
    if len(rows) == 0:
        raise BitfinchError("the data set is empty")
    classes = head.best(rows) if y is None else class_numbers(model.labels, y, len(rows))
    rng, bits = np.random.default_rng(0), head.bits(rows)
    summary = summarise(bits, head.width, classes, rng)
    sample = rows[rng.permutation(len(rows))[: MEASURED_VALUES // max(head.chain.widths[1:])]]
    learning = measure(head, sample, mean_input(bits, head.width), summary)
    return with_familiarity(head.base.replace(learning=learning), x, classes)


def measure(head: Head, rows: Array, first_mean: Array, summary: Summary) -> LearningSection:
    chain, means, deviations = head.chain, [first_mean], []
    for index, thresholds in enumerate(chain.thresholds):
        sums = chain.sums(head.bits(rows), index)
        # A few rows, or rows that are alike, must not make a neuron seem steady.
        deviations.append(np.sqrt(sums.var(axis=0) + 1 + chain.widths[index] / len(rows)).astype(np.float32))
        means.append((sums >= thresholds).mean(axis=0) * 2 - 1)
    scale = head.base.learning.softmax_scale if head.base.learning else 1.0
    if not (
        head.base.learning or head.tail.ending or len(head.labels) == 1
    ):  # with a softmax of its own, a model's scores are log odds
        margins = np.diff(np.sort(head.scores(rows), axis=1)[:, -2:], axis=1)
        scale = USUAL_MARGIN / max(float(np.median(margins)), 2 * float(np.abs(chain.scale).mean()), 1e-6)
    return LearningSection([mean.astype(np.float16) for mean in means], deviations, max(scale, 1e-8), summary)
