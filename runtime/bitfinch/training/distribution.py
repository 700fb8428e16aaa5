"""The search distribution: a Bernoulli for each weight and a Gaussian for each threshold."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.kernels.search import WeightSearch
from bitfinch.model.chain import Chain
from bitfinch.model.memory import LearningSection, Summary

LEAST_FIRING = 2.7  # neurons, so a narrow layer must start less sparse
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
    def fresh(
        cls,
        widths: Sequence[int],
        input_mean: Array,
        rng: np.random.Generator,
        threads: int,
        firing: tuple[float, float] = (0.029, 0.029),
    ) -> "Distribution":
        """`firing` is the least share of neurons that fire on a typical row: in the first layer, and in later ones."""
        self = cls(widths, threads)
        for layer in self.layers:
            rng.standard_normal(dtype=np.float32, out=layer.logits)
            layer.logits *= START_SPREAD
        self.layers[0].input_mean[:] = input_mean
        for index, deviation in enumerate(self.deviations):
            share = min(max(firing[index > 0], LEAST_FIRING / len(deviation)), 0.5)
            threshold = round(NormalDist().inv_cdf(1 - share), 2)
            self.layer_shifts[index][:] = -threshold
            self.layers[index + 1].input_mean[:] = -math.erf(threshold / math.sqrt(2))
            deviation[:] = max(1, math.sqrt((1 - self.layers[index].input_mean ** 2).sum()))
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

    @property
    def state(self) -> list[Array]:
        """All that training changes."""
        own = [array for layer in self.layers for array in (layer.logits, layer.input_mean)]
        return [*own, self.shifts, *self.deviations]

    def most_likely(self) -> Chain:
        return self.chain([layer.signs() for layer in self.layers], self.shifts)

    def most_likely_hidden(self, index: int) -> tuple[Array, Array]:
        """One layer's weights and thresholds."""
        weights, centres = self.layers[index].signs()
        return weights, _thresholds(centres - self.layer_shifts[index] * self.deviations[index])

    def chain(self, drawn: Sequence[tuple[Array, Array]], shifts: Array) -> Chain:
        """The network with these shifts, and each layer's drawn weights with their sums on the mean input."""
        weights, centres = zip(*drawn, strict=True)
        thresholds, start = [], 0
        for own, deviations in zip(centres, self.deviations, strict=False):
            thresholds.append(_thresholds(own - shifts[start : start + len(own)] * deviations))
            start += len(own)
        scale = self.base_scale * math.exp(shifts[-1])
        return Chain(self.widths, weights, thresholds, scale, shifts[start:-1] - centres[-1] * scale)

    def learning_section(self, summary: Summary) -> LearningSection:
        means = [layer.input_mean.astype(np.float16) for layer in self.layers]
        return LearningSection(means, [deviation.copy() for deviation in self.deviations], 1.0, summary)


def _thresholds(highest_off: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(np.floor(highest_off), -2e9), 2e9).astype(np.int32) + 1)
