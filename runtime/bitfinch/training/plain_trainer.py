"""Whole-network NES on labelled rows: each worker scores its networks by -MSE on random examples of its own."""

from collections.abc import Iterator

import numpy as np

from bitfinch.model.chain import Chain
from bitfinch.training.checkpoint import State, attributes
from bitfinch.training.cluster import Cluster
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import Examples
from bitfinch.training.observing import observe
from bitfinch.training.whole_network import Settings, WholeNetworkNes

RATE, SHIFT_RATE, SHIFT_NOISE, LOGIT_LIMIT = 0.2, 0.04, 0.1, 2.75
OBSERVE_EVERY, OBSERVED_ROWS = 8, 512


def pass_length(rows: int, workers: int, worker_examples: int) -> int:
    """As many generations as it takes the workers to draw as many examples as there are."""
    return -(-rows // (workers * worker_examples))


class PlainTrainer:
    def __init__(
        self,
        distribution: Distribution,
        examples: Examples,
        rng: np.random.Generator,
        cluster: Cluster,
        workers: int,
        worker_examples: int,
    ) -> None:
        self._distribution, self._examples, self._rng = distribution, examples, rng
        self._network = distribution.most_likely().network(distribution.layers[0].threads)
        self._worker_examples, self._generations = worker_examples, 0
        self._pass_length = pass_length(len(examples.rows), workers, worker_examples)
        settings = Settings(workers, RATE, SHIFT_RATE, SHIFT_NOISE, LOGIT_LIMIT)
        self._nes = WholeNetworkNes(distribution, settings, cluster)

    @property
    def state(self) -> State:
        return [*self._distribution.state, self._rng, *attributes(self, "_generations")]

    def epoch(self) -> Iterator[float]:
        return (index / self._pass_length for index in range(self._pass_length))

    def step(self, done: float) -> None:
        if self._generations % OBSERVE_EVERY == 0:
            weight = max(0.1 * (1 - done), 1 / (self._generations / OBSERVE_EVERY + 1))
            observe(self._distribution, self._examples.sample(OBSERVED_ROWS, self._rng).bits, weight)
        self._nes.step(self._fitness, 1 - done, self._rng)
        self._generations += 1

    def _fitness(self, draw: Chain, mirror: Chain, seed: int) -> tuple[float, float]:
        batch = self._examples.sample(self._worker_examples, np.random.default_rng(seed))
        allowed = np.ascontiguousarray(batch.allowed.T, np.float32)  # with the rows last, numpy is several times faster

        def fitness(chain: Chain) -> float:
            self._network.load(chain.weights, chain.thresholds, chain.scale, chain.bias)
            errors = np.ascontiguousarray(self._network.scores(batch.bits).T)
            errors -= errors.max(axis=0)
            np.exp(errors, out=errors)
            errors /= errors.sum(axis=0)
            errors -= allowed
            return -float(np.einsum("cr,cr,r->", errors, errors, batch.importance)) / errors.size

        return fitness(draw), fitness(mirror)
