"""Sharing out the input bits by how much each column matters. A 1-bit weight cannot be zero, so every bit of a column
that says little is noise in each neuron's sum."""

from typing import Any

import numpy as np

from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.rows import take
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.network import nearest

MOST_COLUMNS, BITS_A_COLUMN, MOST_BITS = 100, 50, 1600
ASKED_ROWS, ASKED_CLASSES, SEARCHED_VALUES = 3000, 16, 1 << 22
LEAST_WEIGHT, LEAST_BITS = 0.25, 6


def column_bits(encoder: Encoder, x: Any, classes: Array) -> dict[int, int]:
    """By the Relief rule: a column matters if a row differs more there from its nearest row of another class than
    from its nearest of its own. Empty where there is nothing to share out."""
    columns = np.flatnonzero(encoder.measured)
    if not (1 < len(columns) <= MOST_COLUMNS and len(encoder.cuts)):
        return {}
    rows = np.random.default_rng(0).permutation(len(classes))[: 2 * ASKED_ROWS + SEARCHED_VALUES // encoder.inputs]
    values, classes = encoder.values(take(x, rows)), classes[rows]
    bits, ranks = encoder.tests.encode(values, 1), np.empty((len(rows), len(columns)), np.float32)
    for place, column in enumerate(columns):
        ranks[:, place] = np.searchsorted(np.sort(values[:, column]), values[:, column]) / len(rows)
    differences = np.zeros((2, len(columns)))
    for number in np.argsort(-np.bincount(classes), kind="stable")[:ASKED_CLASSES]:
        asked = np.flatnonzero(classes[:ASKED_ROWS] == number)
        sides = [ASKED_ROWS + np.flatnonzero((classes[ASKED_ROWS:] == number) == same) for same in (True, False)]
        for total, others in zip(differences, sides if len(asked) and all(map(len, sides)) else [], strict=False):
            total += np.abs(ranks[asked] - ranks[others[nearest(bits[asked], bits[others], encoder.width)]]).sum(axis=0)
    weights = ((differences[1] + 1) / (differences[0] + 1) - 1).clip(0, 5) + LEAST_WEIGHT
    counts = weights / weights.sum() * min(BITS_A_COLUMN * len(columns), MOST_BITS)
    return dict(zip(columns.tolist(), np.maximum(counts, LEAST_BITS).astype(int).tolist(), strict=True))
