"""Per-neuron NES on a cluster: each rank evaluates its share of a step's rows."""

from collections.abc import Sequence

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.kernels.search import Population, WeightSearch
from bitfinch.training.cluster import Cluster


class ShardedPopulation(Population):
    """Ranks exchange the rows' credit, not gradients, and each makes the whole update. No sum is cut in parts, so
    the model is the same on any number of ranks."""

    def __init__(self, weights: Sequence[WeightSearch], members: int, max_rows: int, cluster: Cluster) -> None:
        super().__init__(weights, members, max_rows)
        self._cluster = cluster

    def evaluate(
        self, bits: Array, allowed: Array, importance: Array, prior: Array | None, key: int, observed_rows: int
    ) -> Array:
        if observed_rows or len(bits) < self._cluster.size:  # rare, and few rows
            return super().evaluate(bits, allowed, importance, prior, key, observed_rows)
        share = self._cluster.share(len(bits))
        own = slice(share.start, share.stop)
        super().evaluate(bits[own], allowed[own], importance[own], None if prior is None else prior[own], key, 0)
        sizes = [part[:, 0].size for part in self.findings()]
        by_row = np.empty((len(bits), sum(sizes)), np.float32)
        columns = [
            part.reshape(len(bits), len(found), -1).swapaxes(0, 1)
            for part, found in zip(np.split(by_row, np.cumsum(sizes)[:-1], axis=1), self.findings(), strict=True)
        ]
        for column, found in zip(columns, self.findings(), strict=True):
            column[:, own] = found
        self._cluster.gather(by_row)
        self.take_rows(bits)
        for column, found in zip(columns, self.findings(), strict=True):
            found[:] = column
        return columns[0][:, :, 0]
