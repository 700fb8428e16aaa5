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
from bitfinch.training.side_chain import layer_statistics
from bitfinch.training.summary import summarise

MEASURED_VALUES = 1 << 21
USUAL_MARGIN = 6.0  # log odds between a trained classifier's first and second choice, on a typical row


def remember(model: Model, x: Any, y: Any = None) -> Model:
    """The same model with a new learning section: aggregates of these rows, which later learning will protect.
    Without `y`, the model's own answers group the rows."""
    x, y = model.encoder.rows(x, None if model.is_regression else y)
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
    chain = head.chain
    means, deviations = layer_statistics(chain, head.bits(rows), first_mean)
    scale = head.base.learning.softmax_scale if head.base.learning else 1.0
    # With a softmax of its own, a model's scores are log odds.
    if not (head.base.learning or head.tail.ending or len(head.labels) == 1):
        margins = np.diff(np.sort(head.scores(rows), axis=1)[:, -2:], axis=1)
        scale = USUAL_MARGIN / max(float(np.median(margins)), 2 * float(np.abs(chain.scale).mean()), 1e-6)
    if head.base.is_regression and not head.base.learning:
        scale = 1 / max(float(head.scores(rows).std()), float(np.abs(chain.scale).max()), 1e-30)
    return LearningSection(means, deviations, max(scale, 1e-31), summary)
