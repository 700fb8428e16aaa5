"""The defaults of training, from the sizes of the data and the net alone."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError, whole_number
from bitfinch.model.chain import MAX_LAYERS, MAX_NEURONS

MAX_WEIGHTS = 1 << 25  # training takes 12 bytes for each
USUAL_WEIGHTS = 850_000  # about 100 KiB on disk
USUAL_WORK = 5e12  # rows seen x weights: some 15 s on two desktop cores
MEMBERS = 128
ROOMY_WIDTH = 128


def held_out_share(rows: int, has_groups: bool) -> float:
    """A small table cannot spare rows, and a few dozen would measure nothing."""
    return min(0.1, 5000 / rows) if rows >= 1000 or has_groups else 0.0


def hidden_widths(rows: int, inputs: int, classes: int) -> tuple[int, ...]:
    """One wide layer: deeper nets get noisier credit, and train no better."""
    wanted = max(3 * math.sqrt(rows), 256, 2 * classes)
    affordable = max(USUAL_WEIGHTS / (inputs + classes), 128)
    return (int(min(wanted, affordable, 1024)) // 64 * 64,)


def checked_widths(hidden: Any) -> tuple[int, ...]:
    widths = tuple(hidden) if np.iterable(hidden) and not isinstance(hidden, str) else (hidden,)
    whole_number("the number of hidden layers", len(widths), 1, MAX_LAYERS - 1)
    return tuple(whole_number("a hidden layer's width", width, 1, MAX_NEURONS) for width in widths)


def weight_count(widths: tuple[int, ...]) -> int:
    count = sum(inputs * neurons for inputs, neurons in pairwise(widths))
    if sum(inputs * max(neurons, 64) for inputs, neurons in pairwise(widths)) > MAX_WEIGHTS:
        raise BitfinchError(
            f"a net of {'-'.join(map(str, widths))} is past the limit of {MAX_WEIGHTS:,} weights; "
            "use narrower layers, fewer input bits or smaller rows"
        )
    return count


def epoch_count(rows: int, weights: int) -> int:
    """Enough steps for a small table to settle, and a bounded time for a large one."""
    settled = max(60, min(800, 200_000 // rows))
    return max(2, min(settled, round(USUAL_WORK / (rows * max(weights, 200_000)))))


def peak_rate(steps: float) -> float:
    return min(0.5, 13 / math.sqrt(steps))


def room(widths: tuple[int, ...]) -> float:
    """From 0 to 1. A net with a narrow layer has little room to overfit, and none to spare for noise."""
    return min(1, min(widths[1:-1]) / ROOMY_WIDTH)


def threshold_noise(learned: float, done: float, room: float) -> float:
    """In deviations. Noise blurs fine detail while rows are unlearned, and holds back overfitting once they are."""
    return room * (0.2 + 0.5 * learned) * (1 - 0.4 * done) + (1 - room) * 0.25 * (1 - 0.9 * done)


def blended_share(rows: int, room: float) -> float:
    return room * min(0.25 + 0.1 * min(1, 100 / rows), 15 / math.sqrt(rows))
