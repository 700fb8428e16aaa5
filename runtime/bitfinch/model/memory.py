"""A model's learning section: what fine-tuning and `unfamiliarity` need, and scores do not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch.model.familiarity import Clusters, Familiarity

RARE_SHARE = 0.01  # of the rows: rarer n-grams are all alike
SHARE_STEPS = 15  # a cluster's mean bit is kept in 4 bits


@dataclass(frozen=True, eq=False)
class Summary:
    """Aggregates of the training rows, from which rehearsal rows are sampled."""

    shares: Array  # uint8 (clusters, bits): how often each input bit is set, from 0 to SHARE_STEPS
    classes: Array  # (clusters,)
    sizes: Array  # (clusters,): the rows behind each


@dataclass(frozen=True, eq=False)
class LearningSection:
    input_means: Sequence[Array]  # of each layer, from -1 to 1
    deviations: Sequence[Array]  # of each hidden neuron's sum
    softmax_scale: float  # turns scores into log odds, or a regression's into units of its targets' deviation
    summary: Summary
    familiarity: Familiarity | None = None

    @cached_property
    def clusters(self) -> Clusters:
        """The summary's, or if it has none the mean input."""
        shares, mean = self.summary.shares, self.input_means[0].astype(np.float32)
        return Clusters(shares if len(shares) else np.rint((mean[None] + 1) * (SHARE_STEPS / 2)).astype(np.uint8))

    def distances(self, bits: Array, buckets: Array) -> tuple[Array, Array]:
        """As `Clusters.measure`. Where rows end in text, the rarity of its n-grams counts most: a strange word sets
        no more bits than a known one."""
        distances, typical = self.clusters.measure(bits)
        if buckets.shape[1]:
            rarity = -np.log((self.input_means[0][-buckets.shape[1] :].astype(np.float32) + 1) / 2 + RARE_SHARE)
            distances = distances / 8 + (np.einsum("rb,b->r", buckets, rarity) + 3) / (buckets.sum(axis=1) + 1) / 2
        return distances, typical

    def with_familiarity(self, familiarity: Familiarity | None) -> "LearningSection":
        other = replace(self, familiarity=familiarity)
        if familiarity:  # learning asks at each feedback, and the clusters stay the same
            vars(other)["clusters"] = self.clusters
        return other

    def check(self, inputs: int, widths: Sequence[int]) -> None:
        summary = self.summary
        if not (
            [mean.shape for mean in self.input_means] == [(width,) for width in widths[:-1]]
            and [deviation.shape for deviation in self.deviations] == [(width,) for width in widths[1:-1]]
            and all((np.abs(mean) <= 1).all() for mean in self.input_means)
            and all(((deviation > 1e-3) & (deviation < 1e7)).all() for deviation in self.deviations)
            and 1e-32 < self.softmax_scale < 1e32
            and summary.shares.shape == (len(summary.classes), widths[0])
            and summary.classes.shape == summary.sizes.shape == (len(summary.classes),)
            and (summary.classes < widths[-1]).all()
            and (summary.sizes > 0).all()
            and (self.familiarity is None or self.familiarity.fits(inputs, widths[0]))
        ):
            raise BitfinchError("the learning section does not fit the layers")
