"""The search distribution: a Bernoulli for each weight and a Gaussian for each threshold."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.kernels.search import WeightSearch
from bitfinch.model.chain import Chain
from bitfinch.model.memory import LearningSection, Summary

START_THRESHOLD = 1.9  # deviations above the mean, so about 3% fire; sparse starts learn better
START_SPREAD = 2.0
CERTAIN_LOGIT = 100.0


class Distribution:
    """A hidden neuron fires when (sum - its sum on the mean input) / deviation + shift is above 0. An output's score
    is (sum - its sum on the mean input) x scale + shift. The last of `shifts` is the log of a factor on the scale."""

    def __init__(self, widths: Sequence[int], threads: int) -> None:
        self.widths = tuple(widths)
        self.layers = [WeightSearch(inputs, neurons, threads) for inputs, neurons in pairwise(widths)]
        self.shifts = np.zeros(sum(widths[1:]) + 1, np.float32)  # in one array, so that one Adam step moves all
        self.layer_shifts = np.split(self.shifts[:-1], np.cumsum(widths[1:-1]))
        self.deviations = [np.ones(width, np.float32) for width in widths[1:-1]]
        self.base_scale = np.ones(1, np.float32)

    @classmethod
    def fresh(cls, widths: Sequence[int], input_mean: Array, rng: np.random.Generator, threads: int) -> "Distribution":
        self = cls(widths, threads)
        for layer in self.layers:
            rng.standard_normal(dtype=np.float32, out=layer.logits)
            layer.logits *= START_SPREAD
            layer.input_mean[:] = -math.erf(START_THRESHOLD / math.sqrt(2))
        self.layers[0].input_mean[:] = input_mean
        for layer, shifts, deviation in zip(self.layers, self.layer_shifts, self.deviations, strict=False):
            shifts[:] = -START_THRESHOLD
            deviation[:] = max(1, math.sqrt((1 - layer.input_mean**2).sum()))
        self.base_scale[:] = widths[-2] ** -0.5
        return self

    @classmethod
    def around(cls, chain: Chain, learning: LearningSection, threads: int) -> "Distribution":
        """The distribution that always draws this network's weights."""
        self = cls(chain.widths, threads)
        self.base_scale = chain.scale * np.float32(learning.softmax_scale)
        for index, layer in enumerate(self.layers):
            signs = unpack_bits(chain.weights[index], layer.inputs).view(np.int8) * 2 - 1
            np.multiply(layer.blocked(signs), CERTAIN_LOGIT, out=layer.logits, dtype=np.float32)
            layer.input_mean[:] = learning.input_means[index]
            centres = layer.signs()[1]
            if index < len(self.deviations):
                self.deviations[index][:] = learning.deviations[index]
                self.layer_shifts[index][:] = (centres - (chain.thresholds[index] - 0.5)) / self.deviations[index]
            else:
                self.layer_shifts[index][:] = chain.bias * learning.softmax_scale + centres * self.base_scale
        return self

    @property
    def scale(self) -> Array:
        return self.base_scale * math.exp(self.shifts[-1])

    def most_likely(self) -> Chain:
        weights, thresholds = zip(*map(self.most_likely_hidden, range(len(self.deviations))), strict=True)
        last, centres = self.layers[-1].signs()
        bias = self.layer_shifts[-1] - centres * self.scale
        return Chain(self.widths, (*weights, last), thresholds, self.scale, bias)

    def most_likely_hidden(self, index: int) -> tuple[Array, Array]:
        """One layer's weights and thresholds."""
        weights, centres = self.layers[index].signs()
        highest_off = np.floor(centres - self.layer_shifts[index] * self.deviations[index])
        return weights, highest_off.clip(-2e9, 2e9).astype(np.int32) + 1

    def learning_section(self, summary: Summary) -> LearningSection:
        means = [layer.input_mean.astype(np.float16) for layer in self.layers]
        return LearningSection(means, [deviation.copy() for deviation in self.deviations], 1.0, summary)
