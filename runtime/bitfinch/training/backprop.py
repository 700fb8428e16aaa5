"""Straight-through backpropagation with batch normalisation: the usual way to train a 1-bit net, as a baseline.

The logits serve as the real-valued weights, of which the network uses only the signs."""

from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits, unpack_bits
from bitfinch.kernels.network import sums
from bitfinch.kernels.search import Adam
from bitfinch.kernels.stepping import step_logits
from bitfinch.model.model import softmax
from bitfinch.training.checkpoint import State, attributes
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import BatchTrainer, Examples
from bitfinch.training.nes import Batch
from bitfinch.training.observing import observe
from bitfinch.training.plan import cosine_decay
from bitfinch.training.shifts import ShiftAdam, corrected

RATE, THRESHOLD_RATE, OUTPUT_RATE, LOGIT_LIMIT = 0.12, 0.02, 0.1, 6.0
WINDOW = 0.7  # deviations to either side of a threshold
OBSERVE_EVERY = 8


class Slopes(NamedTuple):
    """Of the batch's summed fitness, for each layer."""

    inputs: list[Array]  # packed
    sums: list[Array]  # (rows, neurons)
    shifts: list[Array]  # (neurons,)
    log_scale: float


def slopes(distribution: Distribution, batch: Batch) -> Slopes:
    """Forward with signs, and back as if each sign were a smooth step across the window."""
    inputs, weights, standardised, deviations = [batch.bits], [], [], []
    for layer, shifts in zip(distribution.layers, distribution.layer_shifts, strict=True):
        weights.append(layer.signs()[0])
        centred = sums(inputs[-1], weights[-1], layer.inputs, layer.threads)
        centred -= centred.mean(axis=0)
        if layer is not distribution.layers[-1]:
            deviations.append(np.sqrt(np.square(centred).mean(axis=0) + 1))
            standardised.append(centred / deviations[-1])
            inputs.append(pack_bits(standardised[-1] > -shifts))

    scaled = centred * distribution.scale
    slope = (batch.allowed - softmax(scaled + distribution.layer_shifts[-1])) * batch.importance[:, None]
    log_scale, by_shift = float(np.vdot(slope, scaled)), [slope.sum(axis=0)]
    by_sum = [(slope - slope.mean(axis=0)) * distribution.scale]
    for index in reversed(range(len(standardised))):
        values = standardised[index]
        signs = unpack_bits(weights[index + 1], values.shape[1]) * np.float32(2) - 1
        nearness = np.maximum(WINDOW - np.abs(values + distribution.layer_shifts[index]), 0)
        slope = by_sum[0] @ signs * nearness * (2 / WINDOW**2)
        by_shift.insert(0, slope.sum(axis=0))
        by_sum.insert(0, (slope - slope.mean(axis=0) - values * (slope * values).mean(axis=0)) / deviations[index])
    return Slopes(inputs, by_sum, by_shift, log_scale)


class BackpropTrainer(BatchTrainer):
    def __init__(self, distribution: Distribution, examples: Examples, rng: np.random.Generator) -> None:
        super().__init__(examples, rng)
        self._distribution = distribution
        self._shift_adam, self._steps = ShiftAdam(distribution, THRESHOLD_RATE, OUTPUT_RATE), 0

    @property
    def state(self) -> State:
        return [*self._shift_adam.state, self._rng, *attributes(self, "_steps")]

    def step(self, done: float) -> None:
        distribution, batch = self._distribution, self._examples.batch(self._rows, self._rng)
        decay = cosine_decay(done)
        if self._steps % OBSERVE_EVERY == 0:
            observe(distribution, batch.bits, max(0.05 + 0.2 * decay, 1 / (self._steps / OBSERVE_EVERY + 1)))
        self._steps += 1
        adam = corrected(Adam(RATE * decay, 0.9, 0.999, LOGIT_LIMIT), self._steps)
        found = slopes(distribution, batch)
        for layer, slope, bits in zip(distribution.layers, found.sums, found.inputs, strict=True):
            step_logits(layer, adam, slope.T, bits)
        self._shift_adam.step(found.shifts, found.log_scale, adam)
