"""A small chain of 1-bit layers that can learn later, beside a network that cannot.

Its neurons come in identical pairs with opposite output weights, so it adds exactly nothing until it has learned."""

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.model.chain import Chain, Tail
from bitfinch.model.model import Model

PAIRS, FIRING_SHARE = 192, 0.04
FLIP_LOG_ODDS = 0.2
MEASURED_ROWS = 4096


def silent_chain(bits: Array, width: int, classes: int, rng: np.random.Generator) -> Chain:
    """Its thresholds suit these packed rows."""
    first, votes = pack_bits(np.tile(rng.random((PAIRS, width)) < 0.5, (2, 1))), rng.random((classes, PAIRS)) < 0.5
    weights = [first, pack_bits(np.concatenate([votes, ~votes], axis=1))]
    scale = np.full(1, FLIP_LOG_ODDS / 2, np.float32)
    chain = Chain([width, 2 * PAIRS, classes], weights, [], scale, np.zeros(classes, np.float32))
    thresholds = np.quantile(chain.sums(bits, 0), 1 - FIRING_SHARE, axis=0)
    return chain._replace(thresholds=[np.ceil(thresholds).astype(np.int32)])


def sample(bits: Array) -> Array:
    return np.ascontiguousarray(bits[:: -(-len(bits) // MEASURED_ROWS)])


def beside_bits(model: Model, bits: Array) -> Model:
    """The model with a side chain on its encoder's bits, of which these are some rows."""
    chain = silent_chain(sample(bits), model.encoder.width, len(model.labels), np.random.default_rng(0))
    return model.replace(operations=Tail(model.operations, 0, chain, len(model.operations), None).operations())


def layer_statistics(chain: Chain, bits: Array, first_mean: Array) -> tuple[list[Array], list[Array]]:
    """Each layer's mean input and each hidden layer's deviations, as a learning section holds them."""
    means, deviations = [first_mean], []
    for index, thresholds in enumerate(chain.thresholds):
        sums = chain.sums(bits, index)
        # A few rows, or rows that are alike, must not make a neuron seem steady.
        deviations.append(np.sqrt(sums.var(axis=0) + 1 + chain.widths[index] / len(bits)).astype(np.float32))
        means.append((sums >= thresholds).mean(axis=0) * 2 - 1)
    return [mean.astype(np.float16) for mean in means], deviations
