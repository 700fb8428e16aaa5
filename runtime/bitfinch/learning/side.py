"""For a model that does not end in two dense 1-bit layers: a small chain beside its dense layers, which can learn."""

from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array, pack_bits, unpack_bits
from bitfinch.kernels.window import Window
from bitfinch.model import graph
from bitfinch.model.chain import Tail
from bitfinch.model.fusing import compile_program
from bitfinch.model.model import Model
from bitfinch.model.operations import Arrange, Linear, Normalise, Operation, Pool, Threshold
from bitfinch.training.side_chain import PAIRS, beside_bits, silent_chain

USUAL_BITS, MOST_LEVELS = 2048, 6
MEASURED_VALUES = 1 << 21


def learnable(model: Model, x: Any) -> Model:
    """The model itself, or the same with a side chain whose thresholds suit these rows."""
    if model.tail and len(model.tail.chain.weights) > 1:
        return model
    front, ending = list(model.operations), None
    if front and isinstance(last := front[-1], Normalise):
        front, ending = graph.leading_to(front, last.source), last.function
    layers = [one for one in front if isinstance(one, Linear)]
    if model.tensors[0].steps and len(layers) > 1 and not ending:
        if len(bits := model.encoder.encode(x)) == 0:
            raise BitfinchError("the data set is empty")
        return beside_bits(model, bits)
    if not layers or model.tensors[0].steps or model.tensors[-1].shape[:2] != (1, 1):
        raise BitfinchError("learning needs a classifier with a hidden layer")
    prior, tensors = len(front), graph.tensors(model.tensors[0], front)
    # The dense layers' widest input tells rows apart best.
    features = max((one.source for one in layers if not one.window), key=lambda n: tensors[n].size, default=None)
    if features is None:
        front.append(Pool(layers[-1].source, Window(tensors[layers[-1].source].shape[:2]), is_max=False))
        features, tensors = len(front), graph.tensors(model.tensors[0], front)
    count, steps, rng = tensors[features].size, tensors[features].steps, np.random.default_rng(0)
    sample = _measured(model, graph.leading_to(front, features), x, rng)
    if steps:
        cuts = np.tile(tensors[features].cuts, (count, 1))
    else:  # quantiles above the lowest value, which after a ReLU is most of them
        levels, ordered = int(np.clip(USUAL_BITS // count, 1, MOST_LEVELS)), np.sort(sample, axis=0)
        lowest = np.minimum((ordered == ordered[0]).sum(axis=0), len(ordered) - 1)
        places = lowest + (np.arange(levels)[:, None] + 0.5) / (levels + 1) * (len(ordered) - lowest)
        cuts = np.take_along_axis(ordered, places.astype(np.intp), axis=0).T
    flags = sample[:, :, None] >= cuts
    zero, index = np.zeros(1, np.int32), np.repeat(np.arange(count, dtype=np.int32), cuts.shape[1])
    front += [Arrange(features, zero, zero, index), Threshold(len(front) + 1, cuts.ravel().astype(np.float32))]
    chain = silent_chain(pack_bits(flags.reshape(len(flags), -1)), cuts.size, len(model.labels), rng)
    return model.replace(operations=Tail(tuple(front), len(front), chain, prior, ending).operations(), learning=None)


def for_inference(model: Model) -> Model:
    """Without the learning section, and without a side chain that has learned nothing."""
    tail = model.tail
    if model.is_one_class:  # whose only answer is its unfamiliarity
        return model
    if tail and tail.prior is not None and list(tail.chain.widths[1:-1]) == [2 * PAIRS] and not tail.chain.bias.any():
        chain = tail.chain
        votes = unpack_bits(chain.weights[1], 2 * PAIRS).T
        twins = all((part[:PAIRS] == part[PAIRS:]).all() for part in (chain.weights[0], chain.thresholds[0]))
        if twins and (votes[:PAIRS] != votes[PAIRS:]).all():
            front = graph.leading_to(tail.front, tail.prior)
            ending = [Normalise(len(front), tail.ending)] if tail.ending else []
            return model.replace(operations=[*front, *ending], learning=None)
    return model.replace(learning=None)


def _measured(model: Model, operations: list[Operation], x: Any, rng: np.random.Generator) -> Array:
    program = compile_program(model.encoder.columns, operations, model.threads)
    most = max(64, MEASURED_VALUES // (program.outputs * MOST_LEVELS))
    values = model.encoder.apply(lambda rows: program.scores(rows[rng.permutation(len(rows))[:most]]), x)
    if len(values) == 0:
        raise BitfinchError("the data set is empty")
    return values[rng.permutation(len(values))[:most]]
