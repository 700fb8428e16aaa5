"""For a model that does not end in two dense 1-bit layers: a small chain beside its last layer, which can learn.

Its neurons come in identical pairs with opposite output weights, so it adds exactly nothing until it has learned."""

from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.kernels.window import Window
from bitfinch.model import graph
from bitfinch.model.chain import Chain, Tail
from bitfinch.model.fusing import compile_program
from bitfinch.model.model import Model
from bitfinch.model.operations import Affine, Arrange, Clamp, Linear, Normalise, Operation, Pool, Threshold

PAIRS, FIRING_SHARE = 128, 0.15
USUAL_BITS, MOST_LEVELS = 2048, 6
FLIP_LOG_ODDS, USUAL_LOG_ODDS = 0.25, 3.0
WIDE=1
MEASURED_VALUES = 1 << 21


def learnable(model: Model, x: Any = None) -> Model:
    """The model itself, or the same with a side chain, whose thresholds suit the rows `x` if there are any."""
    if model.tail and len(model.tail.chain.weights) > 1:
        return model
    front, ending = list(model.operations), None
    if front and isinstance(last := front[-1], Normalise):
        front, ending = graph.leading_to(front, last.source), last.function
    layers = [one for one in front if isinstance(one, Linear)]
    if not layers or model.tensors[0].steps or model.tensors[-1].shape[:2] != (1, 1):
        raise BitfinchError("learning needs a classifier with a hidden layer")
    prior, features, tensors = len(front), layers[-1].source, graph.tensors(model.tensors[0], front)
    if WIDE:  # the dense layers' widest input tells rows apart best, but only bits can be cut without seeing rows
        usable = [one.source for one in layers if not one.window and (x is not None or tensors[one.source].steps)]
        features = max([features, *usable], key=lambda number: tensors[number].size)
    if layers[-1].window and features == layers[-1].source:
        front.append(Pool(features, Window(tensors[features].shape[:2]), is_max=False))
        features, tensors = len(front), graph.tensors(model.tensors[0], front)
    count, steps = tensors[features].size, tensors[features].steps
    shares = np.linspace(0, 1, 2 + (steps or int(np.clip(USUAL_BITS // count, 1, MOST_LEVELS))))[1:-1]
    rng = np.random.default_rng(0)
    sample = None if x is None else _measured(model, graph.leading_to(front, features), x, rng)
    if steps:
        cuts = np.tile([0.0] if steps == 1 else [-0.5, 0.5], (count, 1))
    elif sample is None:
        cuts = np.tile(_guessed_cuts(front, layers[-1], shares), (count, 1))
    else:  # above the lowest value, which after a ReLU is most of them
        above = np.where(sample > sample.min(axis=0), sample, np.nan)
        above[0] = sample.max(axis=0)
        cuts = np.nanquantile(above, shares - shares[0] / 2, axis=0).T
    flags = rng.random((512, count, 1)) > shares if sample is None else sample[:, :, None] >= cuts
    zero, index = np.zeros(1, np.int32), np.repeat(np.arange(count, dtype=np.int32), len(shares))
    front += [Arrange(features, zero, zero, index), Threshold(len(front) + 1, cuts.ravel().astype(np.float32))]
    chain = _silent_chain(flags.reshape(len(flags), -1), len(model.labels), rng)
    return model.replace(operations=Tail(tuple(front), len(front), chain, prior, ending).operations(), learning=None)


def _measured(model: Model, operations: list[Operation], x: Any, rng: np.random.Generator) -> Array:
    program = compile_program(model.encoder.columns, operations, model.threads)
    most = max(64, MEASURED_VALUES // (program.outputs * MOST_LEVELS))
    values = model.encoder.apply(lambda rows: program.scores(rows[rng.permutation(len(rows))[:most]]), x)
    if len(values) == 0:
        raise BitfinchError("the data set is empty")
    return values[rng.permutation(len(values))[:most]]


def _guessed_cuts(front: list[Operation], last: Linear, shares: Array) -> Array:
    """The last layer's inputs must be about large enough for it to give the usual log odds."""
    gains = [one.scale for one in front[front.index(last) :] if isinstance(one, Affine)]
    norm = last.inputs**0.5 if last.is_binary else np.linalg.norm(last.weights, axis=1).mean()
    size = USUAL_LOG_ODDS / (norm * np.prod([np.abs(gain).mean() for gain in gains]) + 1e-9)
    feeding = front[last.source - 1] if last.source else None
    if isinstance(feeding, Pool) or (isinstance(feeding, Clamp) and feeding.low == 0):
        return np.asarray(size * -np.log(1 - shares + shares[0] * 0.9))
    return np.asarray(size * np.arctanh(2 * shares - 1))


def _silent_chain(flags: Array, classes: int, rng: np.random.Generator) -> Chain:
    width = flags.shape[1]
    first, votes = pack_bits(np.tile(rng.random((PAIRS, width)) < 0.5, (2, 1))), rng.random((classes, PAIRS)) < 0.5
    weights = [first, pack_bits(np.concatenate([votes, ~votes], axis=1))]
    scale = np.full(1, FLIP_LOG_ODDS / 2, np.float32)
    chain = Chain([width, 2 * PAIRS, classes], weights, [], scale, np.zeros(classes, np.float32))
    thresholds = np.quantile(chain.sums(pack_bits(flags), 0), 1 - FIRING_SHARE, axis=0)
    return chain._replace(thresholds=[np.ceil(thresholds).astype(np.int32)])
