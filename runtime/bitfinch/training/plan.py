"""The defaults of training, from the sizes of the data and the net alone."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError, whole_number
from bitfinch.model.chain import MAX_LAYERS, MAX_NEURONS

MAX_WEIGHTS = 34_000_000  # enough for 64 neurons on two bits of each value in the widest row. Each takes 12 bytes
USUAL_WEIGHTS = 850_000  # about 100 KiB on disk
USUAL_WORK = 5e12  # rows seen x weights: some 15 s on two desktop cores
ROOMY_WIDTH, USUAL_WIDTH, MOST_WIDTH = 128, 1024, 8192
WEIGHTS_A_SECOND, WEIGHTS_A_ROW = 25_000, 12  # what a long budget can train, and what the rows can support
REGRESSION_WIDTH, REGRESSION_SCALE = 1024, 0.5
MANY_ROWS, MANY_CLASSES = 100_000, 500
IMAGE_SECONDS, PIXELS_A_SECOND = 10, 2e6


class Pace(NamedTuple):
    """How NES goes about a net and its data."""

    room: float  # from 0 to 1: a net with a narrow layer has little room to overfit, and none to spare for noise
    blended_share: float
    noise: tuple[float, float] = (0.2, 0.5)  # of the thresholds, in deviations; and more, once all rows are learned
    learned_loss: float = 0.03
    rate: float = 1.0
    members: int = 128
    firing: float = 0.029  # the share of the first layer at the start; sparse starts learn better


def held_out_share(rows: int, has_groups: bool) -> float:
    """A small table cannot spare rows, and a few dozen would measure nothing."""
    return min(0.1, 5000 / rows) if rows >= 1000 or has_groups else 0.0


def has_time_for_images(seconds: float | None, pixels: int) -> bool:
    return (seconds or 0) >= max(IMAGE_SECONDS, pixels / PIXELS_A_SECOND)


def hidden_widths(rows: int, inputs: int, classes: int, seconds: float | None = None) -> tuple[int, ...]:
    """One wide layer: deeper nets train no better."""
    least = 128 if 128 * (inputs + max(classes, 64)) <= MAX_WEIGHTS else 64
    if seconds and seconds * WEIGHTS_A_SECOND > USUAL_WEIGHTS:
        weights = min(seconds * WEIGHTS_A_SECOND, rows * WEIGHTS_A_ROW)
        return (max(least, int(min(weights / (inputs + classes), MOST_WIDTH)) // 64 * 64),)
    wanted = max(3 * math.sqrt(rows), 256, 2 * classes)
    affordable = max(USUAL_WEIGHTS / (inputs + classes), least)
    return (int(min(wanted, affordable, USUAL_WIDTH)) // 64 * 64,)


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


def cosine_decay(done: float) -> float:
    """The factor on a rate, from 1 to 0, when this share of the budget is used."""
    return (1 + math.cos(math.pi * done)) / 2


def pace(widths: tuple[int, ...], rows: int, is_warped: bool, is_regression: bool, is_eight_bit: bool) -> Pace:
    # Behind a roomy first layer, later ones may be narrow.
    room = 1 if is_eight_bit else min(1, widths[1] / ROOMY_WIDTH, *(width / 64 for width in widths[2:-1]))
    usual = Pace(room, room * min(0.25 + 0.1 * min(1, 100 / rows), 15 / math.sqrt(rows)))
    if is_regression:
        return usual._replace(
            blended_share=room * min(0.3, 4 / math.sqrt(rows)), noise=(0.45, 0), learned_loss=0, firing=0.05
        )
    if widths[-1] >= MANY_CLASSES:  # the time then goes on each member's softmax, and fewer learn nearly as well
        usual = usual._replace(members=32)
    if is_warped and rows > 5000:  # no row comes twice, so less needs holding back
        return usual._replace(blended_share=0, noise=(0.2, 0.2), members=64)
    if widths[1] >= 4 * ROOMY_WIDTH and rows >= MANY_ROWS:
        share = USUAL_WIDTH / max(widths[1], USUAL_WIDTH)
        return usual._replace(
            noise=(0.3, 0.15), learned_loss=0.15, rate=0.75 * share**0.15, members=64, firing=0.029 * share**0.5
        )
    return usual


def threshold_noise(pace: Pace, learned: float, done: float) -> float:
    """Noise blurs fine detail while rows are unlearned, and holds back overfitting once they are."""
    roomy = (pace.noise[0] + pace.noise[1] * learned) * (1 - 0.4 * done)
    return pace.room * roomy + (1 - pace.room) * 0.25 * (1 - 0.9 * done)
