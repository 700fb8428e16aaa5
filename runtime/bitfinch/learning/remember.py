"""`remember`: measure a model on some rows, and attach what learning needs."""

from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.labels import class_numbers
from bitfinch.kernels.arrays import Array
from bitfinch.model.memory import LearningSection, Summary
from bitfinch.model.model import Model
from bitfinch.training.examples import mean_input
from bitfinch.training.summary import summarise

MEASURED_VALUES = 1 << 21
USUAL_MARGIN = 6.0  # log odds between a trained classifier's first and second choice, on a typical row


def remember(model: Model, x: Any, y: Any = None) -> Model:
    """The same model with a new learning section: aggregates of these rows, which later learning will protect.
    Without `y`, the model's own answers group the rows."""
    bits = model.encoder.encode(x, model.threads)
    if len(bits) == 0:
        raise BitfinchError("the data set is empty")
    classes = model.network.best(bits) if y is None else class_numbers(model.labels, y, len(bits))
    rng, width = np.random.default_rng(0), model.encoder.width
    summary = summarise(bits, width, classes, rng)
    sample = bits[rng.permutation(len(bits))[: MEASURED_VALUES // max(model.chain.widths[1:])]]
    return model.replace(learning=measure(model, sample, mean_input(bits, width), summary))


def measure(model: Model, bits: Array, first_mean: Array, summary: Summary) -> LearningSection:
    chain, means, deviations = model.chain, [first_mean], []
    for index, thresholds in enumerate(chain.thresholds):
        sums = chain.sums(bits, index)
        # A few rows, or rows that are alike, must not make a neuron seem steady.
        deviations.append(np.sqrt(sums.var(axis=0) + 1 + chain.widths[index] / len(bits)).astype(np.float32))
        means.append((sums >= thresholds).mean(axis=0) * 2 - 1)
    if model.learning:
        scale = model.learning.softmax_scale
    else:
        margins = np.diff(np.sort(model.network.scores(bits), axis=1)[:, -2:], axis=1)
        scale = USUAL_MARGIN / max(float(np.median(margins)), 2 * float(np.abs(chain.scale).mean()), 1e-6)
    return LearningSection([mean.astype(np.float16) for mean in means], deviations, max(scale, 1e-8), summary)
