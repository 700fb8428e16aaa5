"""Natural evolution strategies with the whole-network estimator, which needs only one number for a network."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.model.chain import Chain
from bitfinch.training.cluster import Cluster
from bitfinch.training.distribution import Distribution

MAX_WORKERS = 4096

# Scores a network and its mirror image on the same examples or episode, which it chooses by the seed.
PairFitness = Callable[[Chain, Chain, int], tuple[float, float]]


class Settings(NamedTuple):
    workers: int
    rate: float  # of the logits: the typical size of a step
    shift_rate: float
    shift_noise: float  # the spread of thresholds, in deviations, and of biases and the scale's log
    logit_limit: float  # keeps every weight's other value in the draws


class Generation:
    """For each worker, a network and its mirror image: the same noise with its sign reversed.
    It follows from the random generator alone, so ranks need not send it to each other."""

    def __init__(self, distribution: Distribution, workers: int, shift_noise: float, rng: np.random.Generator) -> None:
        self._distribution = distribution
        *keys, self.seeds = rng.integers(1 << 32, size=(len(distribution.layers) + 1, workers)).tolist()
        self._noise = rng.standard_normal((workers, len(distribution.shifts)), np.float32) * np.float32(shift_noise)
        self._drawn = [
            [[layer.signs(key, mirrored) for key in own] for layer, own in zip(distribution.layers, keys, strict=True)]
            for mirrored in (False, True)
        ]

    def network(self, worker: int, mirrored: bool) -> Chain:
        shifts = self._distribution.shifts + self._noise[worker] * (-1 if mirrored else 1)
        return self._distribution.chain([layer[worker] for layer in self._drawn[mirrored]], shifts)

    def mean_gradients(self, leads: Array) -> Iterator[Array]:
        """Each layer's natural gradient in its weights' means m, from how far each network leads its mirror image.

        A pair differs in a weight with probability 1 - |m|, and its lead is then an unbiased sample of what the
        weight is worth, whatever the others are. The Fisher matrix is diagonal, with inverse 1 - m^2."""
        for layer, draws, mirrors in zip(self._distribution.layers, *self._drawn, strict=True):
            total = np.zeros((layer.neurons, layer.inputs), np.float32)
            for lead, (draw, _), (mirror, _) in zip(leads.astype(np.float32), draws, mirrors, strict=True):
                total += (unpack_bits(draw, layer.inputs) - unpack_bits(mirror, layer.inputs)).view(np.int8) * lead
            yield total * (1 + np.abs(np.tanh(layer.matrix))) / (2 * len(leads))

    def shift_gradient(self, leads: Array) -> Array:
        """The same in the means of the Gaussians."""
        return np.asarray((leads[:, None] * self._noise).mean(axis=0) / 2)


def signed_ranks(leads: Array) -> Array:
    """Only the order of the leads' sizes counts, so neither a fitness's units nor its outliers matter. Ties share
    a rank. They are scaled so that their mean, with random signs, has a spread of 1."""
    sizes, count = np.abs(leads), len(leads)
    ordered = np.sort(sizes)
    ranks = (ordered.searchsorted(sizes, "left") + ordered.searchsorted(sizes, "right") + 1) / 2
    return np.asarray(np.sign(leads) * ranks * (count / np.linalg.norm(np.arange(1, count + 1))))


class WholeNetworkNes:
    def __init__(self, distribution: Distribution, settings: Settings, cluster: Cluster) -> None:
        self._distribution, self._settings, self._cluster = distribution, settings, cluster
        for layer in distribution.layers:
            layer.logits.clip(-settings.logit_limit, settings.logit_limit, out=layer.logits)

    def step(self, fitness: PairFitness, decay: float, rng: np.random.Generator) -> None:
        """One generation, with the rates times `decay`. If the fitness raises, nothing has changed."""
        distribution, settings, cluster = self._distribution, self._settings, self._cluster
        generation = Generation(distribution, settings.workers, settings.shift_noise, rng)
        leads = np.zeros(settings.workers)
        with cluster.together():
            for worker in cluster.share(settings.workers):
                draw, mirror = generation.network(worker, False), generation.network(worker, True)
                first, second = fitness(draw, mirror, generation.seeds[worker])
                leads[worker] = first - second
        cluster.gather(leads)

        ranks, limit = signed_ranks(leads), settings.logit_limit
        for layer, gradient in zip(distribution.layers, generation.mean_gradients(ranks), strict=True):
            # Over the weight's standard deviation, 1 / cosh: settled weights then move as readily as open ones.
            logits = layer.matrix
            layer.matrix = (logits + gradient * np.cosh(logits) * (settings.rate * decay)).clip(-limit, limit)
        distribution.shifts += generation.shift_gradient(ranks) * (settings.shift_rate * decay / settings.shift_noise)
