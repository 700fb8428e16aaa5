"""Natural evolution strategies with the per-neuron estimator. The network only ever runs forward."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.kernels.search import LEVELS_PER_SIGMA, Adam, Population
from bitfinch.training.checkpoint import State, attributes
from bitfinch.training.cluster import Cluster
from bitfinch.training.distribution import Distribution
from bitfinch.training.observing import move_deviation, move_mean
from bitfinch.training.sharding import ShardedPopulation
from bitfinch.training.shifts import ShiftAdam, corrected


class Batch(NamedTuple):
    bits: Array  # packed (rows, words)
    allowed: Array  # uint8 (rows, classes): 1 for each class that would be a right answer
    importance: Array  # float32 (rows,)
    prior: Array | None = None  # float32 (rows, classes): what another part of the model adds to the scores


@dataclass(frozen=True)
class Settings:
    members: int
    max_rows: int
    threshold_rate: float = 0.03  # relative to the logits' rate, as is the next
    output_rate: float = 0.3  # of the biases and the scale
    momentum_decay: float = 0.9
    variance_decay: float = 0.999
    logit_limit: float = 6.0

    def adam(self, rate: float, steps: int) -> Adam:
        return corrected(Adam(rate, self.momentum_decay, self.variance_decay, self.logit_limit), steps)


class Nes:
    def __init__(self, distribution: Distribution, settings: Settings, cluster: Cluster | None = None) -> None:
        self.distribution, self.settings, self.steps = distribution, settings, 0
        sizes = distribution.layers, settings.members, settings.max_rows
        self.population = ShardedPopulation(*sizes, cluster) if cluster and cluster.size > 1 else Population(*sizes)
        self.shift_adam = ShiftAdam(distribution, settings.threshold_rate, settings.output_rate)

    @property
    def state(self) -> State:
        return [*self.shift_adam.state, *attributes(self, "steps")]

    def step(self, batch: Batch, rate: float, noise: float, rng: np.random.Generator) -> Array:
        """One generation. `noise` is the thresholds' spread, in deviations. Returns each row's mean fitness."""
        self.steps += 1
        fitness, sharpening = self.evaluate(batch, noise, rng)
        # A weight's logit follows its neuron's credit times its centred input.
        adam = self.settings.adam(rate, self.steps)
        totals = [self.population.update(index, adam) for index in range(len(self.population.layers))]
        self.shift_adam.step(totals, sharpening.sum(), adam)
        return fitness

    def evaluate(self, batch: Batch, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw members that share one set of weights, each with its own threshold noise, and run them forward.
        A neuron's credit is how its bit varies with the fitness over the members."""
        self._draw(noise, rng)
        fitness, sharpening = self.population.evaluate(*batch, _key(rng), observed_rows=0)
        return fitness, sharpening

    def _draw(self, noise: float, rng: np.random.Generator) -> list[Array]:
        distribution, all_centres = self.distribution, []
        for index, layer in enumerate(self.population.layers):
            hidden = index < len(distribution.deviations)
            centres = layer.weights.draw(_key(rng), packed=hidden)
            levels = LEVELS_PER_SIGMA / noise if hidden else 1.0
            scale = levels / distribution.deviations[index] if hidden else distribution.scale
            # The kernel counts mismatches, and sum = inputs - 2 * mismatches.
            layer.gain[:] = -2 * scale
            layer.offset[:] = (layer.weights.inputs - centres) * scale + distribution.layer_shifts[index] * levels
            all_centres.append(centres)
        return all_centres

    def observe(self, batch: Batch, weight: float, noise: float, rng: np.random.Generator) -> None:
        """Move each neuron's deviation, and each deeper layer's mean input, towards what a fair sample shows."""
        centres, rows = self._draw(noise, rng), len(batch.bits)
        self.population.evaluate(*batch, _key(rng), observed_rows=rows)
        for index, deviation in enumerate(self.distribution.deviations):
            move_deviation(deviation, self.population.sums(index).astype(np.float32) - centres[index], weight)
            mean = self.distribution.layers[index + 1].input_mean
            move_mean(mean, self.population.activity(index).mean(axis=0), weight)


def _key(rng: np.random.Generator) -> int:
    return int(rng.bit_generator.random_raw()) & 0xFFFFFFFF
