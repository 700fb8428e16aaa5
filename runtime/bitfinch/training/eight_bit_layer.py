"""One layer of the search distribution over nets with 1-bit weights and 8-bit activations.

Arrays are (neurons, members, rows), with one member where all are alike. Activations are whole numbers, so a layer's
sums are exact in whichever order a BLAS adds them."""

import math

import numpy as np

from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.kernels.network import sums
from bitfinch.kernels.search import Adam, WeightSearch
from bitfinch.kernels.stepping import step_logits
from bitfinch.model.operations import Affine, Clamp, Linear, Operation
from bitfinch.training.distribution import START_SPREAD
from bitfinch.training.shifts import direction

TOP_LEVEL = 255
LEVELS_PER_DEVIATION = 64  # so a neuron starts at 0 on the mean input, and saturates four deviations above it
REAL_RATE = 0.03  # of shifts and gains, relative to the logits' rate


def levels(values: Array) -> Array:
    """Activations, made in place."""
    return np.asarray(np.rint(values.clip(0, TOP_LEVEL, out=values), out=values))


class Layer:
    """A neuron's value is ((sum - its sum on the mean input) / deviation x exp(log gain) + shift) x unit."""

    def __init__(self, inputs: int, neurons: int, is_hidden: bool, rng: np.random.Generator, threads: int) -> None:
        self.weights, self.is_hidden = WeightSearch(inputs, neurons, threads), is_hidden
        self.weights.logits[:] = rng.standard_normal(self.weights.logits.shape, np.float32) * START_SPREAD
        self.deviation = np.full(neurons, LEVELS_PER_DEVIATION * math.sqrt(inputs), np.float32)
        self._unit = LEVELS_PER_DEVIATION if is_hidden else 1
        self._reals, self._moments = np.zeros((2, neurons), np.float32), np.zeros((2, 2, neurons), np.float32)
        self._shift, self._log_gain = self._reals

    @property
    def state(self) -> list[Array]:
        weights = self.weights
        return [weights.logits, weights.moments, weights.input_mean, self.deviation, self._reals, self._moments]

    def distances(self, inputs: Array, key: int) -> Array:
        """Under drawn weights, each sum less that on the mean input. The first layer's inputs are packed bits."""
        weights, centres = self.weights.signs(key)
        if inputs.dtype == np.uint64:
            totals = np.ascontiguousarray(sums(inputs, weights, self.weights.inputs, self.weights.threads).T)[:, None]
        else:
            signs = unpack_bits(weights, len(inputs)) * np.float32(2) - 1
            totals = (signs @ inputs.reshape(len(inputs), -1)).reshape(-1, *inputs.shape[1:])
        totals -= centres[:, None, None]
        return totals

    @property
    def _scale(self) -> Array:
        return np.asarray(self._unit * np.exp(self._log_gain) / self.deviation)

    def values(self, distances: Array) -> Array:
        values: Array = distances * self._scale[:, None, None]
        values += self._unit * self._shift[:, None, None]
        return values

    def step(self, adam: Adam, credit: Array, inputs: Array, distances: Array) -> None:
        """Each parameter follows its neuron's credit times what it multiplies. Arrays are means over the members."""
        step_logits(self.weights, adam, credit, inputs)
        gradient = np.array([credit.sum(axis=1), (credit * distances).sum(axis=1) * self._scale])
        self._reals += direction(self._moments, gradient, adam) * (REAL_RATE * adam.rate)

    def most_likely(self, source: int) -> list[Operation]:
        """To follow the operation with this number."""
        (weights, centres), scale = self.weights.signs(), self._scale
        linear = Linear(source, self.weights.inputs, weights)
        affine = Affine(source + 1, scale, self._unit * self._shift - centres * scale)
        clamp = Clamp(source + 2, 0.0, float(TOP_LEVEL), rounds=True)
        return [linear, affine, clamp] if self.is_hidden else [linear, affine]
