"""Scaling a model's scores so that their softmax says how often it is right."""

from dataclasses import replace

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.model.model import Model, softmax
from bitfinch.model.operations import Affine

LEAST_ROWS = 6
MOST_FACTOR = 64.0


def sharpness(scores: Array, classes: Array, class_weights: Array) -> float:
    """The factor under which these labels are likeliest, from rows that the scores' network has not seen."""
    if len(classes) < LEAST_ROWS or scores.shape[1] < 2:
        return 1.0
    weights = class_weights[classes] / class_weights[classes].sum()
    # A model that got all of n rows right may still be wrong once in n + 2.
    doubt = 1 / (len(classes) + 2)
    own = scores[np.arange(len(classes)), classes]
    others = np.where(classes[:, None] == np.arange(scores.shape[1]), -np.inf, scores).max(axis=1)
    wanted = (weights * (own + doubt * (others - own))).sum()
    low, high = 1 / MOST_FACTOR, MOST_FACTOR
    for _ in range(12):  # at the best factor the expected score is the labels' own, and it rises with the factor
        factor = float(np.sqrt(low * high))
        expected = (weights * (softmax(scores * factor) * scores).sum(axis=1)).sum()
        low, high = (factor, high) if expected < wanted else (low, factor)
    return float(f"{factor:.2g}")


def scaled(model: Model, factor: float) -> Model:
    """Learning keeps the scale that training had."""
    *earlier, last = model.operations
    assert isinstance(last, Affine)
    operations = [*earlier, replace(last, scale=last.scale * factor, bias=last.bias * factor)]
    learning = model.learning and replace(model.learning, softmax_scale=model.learning.softmax_scale / factor)
    return model.replace(operations=operations, learning=learning)
