"""Summarising the training rows as cluster means, so that a model can rehearse without storing any row."""

import itertools

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits, unpack_bits
from bitfinch.kernels.network import nearest
from bitfinch.model.memory import SHARE_STEPS, Summary

MIN_CLUSTER_ROWS = 20  # distinct ones: model files get shared
CLUSTERS_PER_CLASS, USUAL_CLUSTERS = 8, 256
ROWS_PER_CLUSTER = 128
ROUNDS = 3


def clusters_per_class(classes: int) -> int:
    return max(1, min(USUAL_CLUSTERS // classes, CLUSTERS_PER_CLASS))


def summarise(bits: Array, width: int, classes: Array, rng: np.random.Generator) -> Summary:
    """A class with too few distinct rows is left out."""
    sizes = np.bincount(classes)
    clusters = clusters_per_class(len(sizes))
    shares, owners, weights = [np.empty((0, width), np.uint8)], [], []
    for number, rows in enumerate(
        np.split(np.argsort(classes.astype(np.uint16), kind="stable"), np.cumsum(sizes)[:-1])
    ):
        sample = bits[rng.choice(rows, min(len(rows), clusters * ROWS_PER_CLUSTER), replace=False)]
        distinct = sample[list({row.tobytes(): index for index, row in enumerate(sample)}.values())]
        if len(distinct) >= MIN_CLUSTER_ROWS:
            means, counts = _cluster(distinct, width, min(clusters, len(distinct) // MIN_CLUSTER_ROWS))
            shares.append(np.rint(means * SHARE_STEPS).astype(np.uint8))
            owners += [number] * len(counts)
            weights += (counts * len(rows) // len(distinct)).tolist()
    return Summary(np.concatenate(shares), np.array(owners, np.uint16), np.array(weights, np.uint32))


def _cluster(bits: Array, width: int, clusters: int) -> tuple[Array, Array]:
    """k-means by Hamming distance, on rows in random order. A cluster that is too small joins its neighbours."""
    centres = bits[:clusters]
    for round_number in itertools.count(1):
        owner = nearest(bits, centres, width)
        counts = np.bincount(owner, minlength=len(centres))
        if round_number >= ROUNDS and counts.min() < MIN_CLUSTER_ROWS:
            centres = np.delete(centres, counts.argmin(), axis=0)
            continue
        sums = [unpack_bits(bits[owner == index], width).sum(axis=0, dtype=np.uint16) for index in range(len(centres))]
        means = np.array(sums, np.float32) / np.maximum(counts, 1)[:, None].astype(np.float32)
        if round_number >= ROUNDS:
            break
        centres = pack_bits(means > 0.5)
    return means, counts
