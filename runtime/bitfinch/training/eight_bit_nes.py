"""The per-neuron estimator for 1-bit weights and 8-bit activations. The network only ever runs forward."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.model.operations import Operation
from bitfinch.training.checkpoint import State, attributes
from bitfinch.training.eight_bit_layer import LEVELS_PER_DEVIATION, Layer, levels
from bitfinch.training.nes import Batch, Settings
from bitfinch.training.observing import move_deviation, move_mean

MEMBERS = 32
# Beside those for bits: a level answers to far less noise than a threshold does, so its credit bears longer steps.
NOISE_FACTOR, RATE_FACTOR = 0.25, 2.0
NOISE_STARTS = 1 << 16  # a draw of noise starts at one of this many places in a table
LEAST_LOG_ODDS = -40.0  # keeps float32 from underflowing


class Evidence(NamedTuple):
    """What a generation finds of one layer, as means over the members."""

    credit: Array  # (neurons, rows)
    inputs: Array  # (inputs, rows), or the packed rows
    distances: Array  # (neurons, rows)


class EightBitNes:
    """It steps and observes as `Nes` does."""

    def __init__(
        self, widths: Sequence[int], input_mean: Array, max_rows: int, rng: np.random.Generator, threads: int
    ) -> None:
        self.settings, self.steps = Settings(MEMBERS, max_rows), 0
        sizes = enumerate(pairwise(widths), 2)
        self.layers = [Layer(*pair, number < len(widths), rng, threads) for number, pair in sizes]
        self.layers[0].weights.input_mean[:] = input_mean
        self._noise = rng.standard_normal(NOISE_STARTS + max(widths[1:-1]) * MEMBERS * max_rows, np.float32)

    @property
    def state(self) -> State:
        return [*(part for layer in self.layers for part in layer.state), *attributes(self, "steps")]

    def step(self, batch: Batch, rate: float, noise: float, rng: np.random.Generator) -> Array:
        """One generation. Returns each row's mean fitness."""
        self.steps += 1
        fitness, found = self.evaluate(batch, noise, rng)
        adam = self.settings.adam(rate * RATE_FACTOR, self.steps)
        for layer, evidence in zip(self.layers, found, strict=True):
            layer.step(adam, *evidence)
        return fitness

    def evaluate(self, batch: Batch, noise: float, rng: np.random.Generator) -> tuple[Array, list[Evidence]]:
        """Draw members that share one set of weights and differ in noise on each hidden neuron's value, and run them
        forward. A hidden neuron's credit is how its activation varies with the fitness over the members."""
        outputs, distances = [batch.bits], []
        for layer in self.layers:
            own = layer.distances(outputs[-1], _key(rng))
            distances.append(own.mean(axis=1))
            values = layer.values(own)
            outputs.append(levels(self._noisy(values, noise, rng)) if layer.is_hidden else values)
        *activations, scores = outputs[1:]

        fitness, slope = _fitness(scores, batch.allowed)
        mean = fitness.mean(axis=0)
        credits = [np.einsum("nmr,mr->nr", own, (fitness - mean) / MEMBERS) for own in activations]
        inputs = [batch.bits, *(own.mean(axis=1) for own in activations)]
        parts = zip([*credits, slope], inputs, distances, strict=True)
        return mean, [Evidence(credit * batch.importance, *rest) for credit, *rest in parts]

    def _noisy(self, values: Array, noise: float, rng: np.random.Generator) -> Array:
        """Each row has noise of its own, so that the errors of few members cancel over a batch."""
        shape, start = (len(values), MEMBERS, values.shape[2]), int(rng.integers(NOISE_STARTS))
        drawn = self._noise[start : start + math.prod(shape)].reshape(shape)
        noisy: Array = drawn * np.float32(noise * NOISE_FACTOR * LEVELS_PER_DEVIATION)
        noisy += values
        return noisy

    def observe(self, batch: Batch, weight: float, noise: float, rng: np.random.Generator) -> None:
        """Move each neuron's deviation, and each deeper layer's mean input, towards what a fair sample shows."""
        inputs = batch.bits
        for layer, following in pairwise(self.layers):
            distances = layer.distances(inputs, _key(rng))
            move_deviation(layer.deviation, distances, weight, axis=(1, 2))
            inputs = levels(self._noisy(layer.values(distances), noise, rng))
            move_mean(following.weights.input_mean, inputs.mean(axis=(1, 2)), weight)

    def most_likely(self) -> list[Operation]:
        """Operations on the encoder's bits."""
        operations: list[Operation] = []
        for layer in self.layers:
            operations += layer.most_likely(len(operations))
        return operations


def _fitness(scores: Array, allowed: Array) -> tuple[Array, Array]:
    """The log of the probability on the allowed classes, (members, rows), and its mean slope in the scores."""
    odds = np.exp(np.maximum(scores - scores.max(axis=0), LEAST_LOG_ODDS))
    right = odds * np.ascontiguousarray(allowed.T, np.float32)[:, None]
    total, wanted = odds.sum(axis=0), right.sum(axis=0)
    return np.log(wanted / total), (right / wanted - odds / total).mean(axis=1)


def _key(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 32))
