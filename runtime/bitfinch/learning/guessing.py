"""Stand-ins for what a model's file does not say about its training rows."""

from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.encoder import Encoder
from bitfinch.kernels.arrays import Array, pack_bits, unpack_bits
from bitfinch.learning.head import Head
from bitfinch.model.chain import Chain
from bitfinch.model.familiarity import leads
from bitfinch.model.operations import Linear

READ_WEIGHTS = 1 << 20  # of the first layer: a sample of its neurons tells enough
VARIED_VALUES = 1 << 20
TRIES, CONVINCED_SHARE, LEAD_SHARE = 8, 0.6, 0.6


def variations(encoder: Encoder, x: Any, rng: np.random.Generator) -> Array:
    """Rows made of the same stuff as these, but shifted, flipped and turned, so that they show what is usual for a
    network's input without being near any one."""
    given = encoder.apply(lambda rows: rows[:: 1 + len(rows) // 64].astype(np.float32), x).reshape(-1, *encoder.shape)
    if len(given) == 0:
        raise BitfinchError("the data set is empty")
    axes = [axis for axis, size in enumerate(encoder.shape) if size >= 8]
    rows = given[rng.integers(len(given), size=int(np.clip(VARIED_VALUES // encoder.columns, 64, 1024)))]
    for row in rows:
        varied = np.flip(row, tuple(axis for axis in axes if rng.random() < 0.5))
        if len(axes) > 1 and row.shape[axes[-1]] == row.shape[axes[-2]] and rng.random() < 0.5:
            varied = varied.swapaxes(*axes[-2:])
        row[...] = (
            np.roll(varied, [round(rng.normal() * row.shape[axis] / 8) for axis in axes], axes) if axes else varied
        )
    if len(axes) < 2 and encoder.columns < 256:  # too few ways to shift
        rows += rng.standard_normal(rows.shape, np.float32) * (given.std() or 1) / 2
    return rows


def _signs(chain: Chain, index: int, neurons: slice | Array) -> Array:
    return unpack_bits(chain.weights[index][neurons], chain.widths[index]).astype(np.float32) * 2 - 1


def guess_mean(head: Head) -> Array:
    """Each input bit's mean. A quantile cut tells it by its rank. For shared levels, a threshold is roughly the
    neuron's weights times the mean plus a constant, which ridge regression solves for the mean."""
    encoder, width = head.base.encoder, head.width
    levels, shared, (low, high) = len(encoder.levels), len(encoder.levels) * encoder.columns, encoder.bounds
    counts = encoder.cut_counts.astype(np.intp)
    rank = np.arange(len(encoder.cuts)) - np.repeat(np.cumsum(counts) - counts, counts)
    by_rank = 1 - 2 * (rank + 1) / np.repeat(counts + 1, counts)
    mean = np.concatenate(
        [np.zeros(shared), by_rank, np.full(len(encoder.missing), -0.8), np.full(len(encoder.spans), -0.4)]
    )
    mean = np.append(mean, np.full(encoder.inputs - encoder.columns, -0.95))  # the buckets of text
    mean[(low == high) & np.isfinite(low)] = -0.6  # a word
    if levels:
        neurons = slice(min(512, max(16, READ_WEIGHTS // width)))
        signs = _signs(head.chain, 0, neurons)
        rest = head.chain.thresholds[0][neurons].clip(-width, width) - signs @ mean.astype(np.float32)
        signs = signs[:, :shared]
        by_level = signs.reshape(len(signs), levels, -1).sum(axis=2, dtype=np.float64)
        kernel = by_level @ by_level.T + 0.1 * (signs @ signs.T + width * np.eye(len(signs))) + 1e4
        dual = np.linalg.solve(kernel, rest)
        mean[:shared] = np.repeat(by_level.T @ dual, shared // levels) + 0.1 * (dual.astype(np.float32) @ signs)
    return np.round(mean.clip(-0.98, 0.98), 2)


def _readout_clusters(head: Head, mean: Array, classes: Array, rng: np.random.Generator) -> Array:
    """A side chain knows nothing of the classes, but the last layer beside it reads the same values."""
    last = [one for one in head.tail.front if isinstance(one, Linear)][-1:]
    tilt = rng.standard_normal((len(classes), head.bit_columns.max() + 1), np.float32)
    if last and last[0].inputs == tilt.shape[1]:
        weights = last[0].unpacked().reshape(-1, last[0].inputs).astype(np.float32)
        weights -= weights.mean(axis=0)
        tilt += 2 * weights[classes % len(weights)] / (weights.std() + 1e-9)
    return _tilted(np.arctanh(mean.clip(-0.98, 0.98), dtype=np.float32), 0.3 * tilt[:, head.bit_columns])


def guess_clusters(head: Head, mean: Array, classes: Array, rng: np.random.Generator) -> Array:
    """For each of `classes`, a probability for each input bit under which the model mostly answers that class:
    the mean input, tilted towards the weights of a random half of the neurons that vote for it."""
    if head.has_prior:
        return _readout_clusters(head, mean, classes, rng)
    chain, last = head.chain, len(head.chain.weights) - 1
    votes = _signs(chain, last, slice(None)) * np.sign(chain.scale)[:, None]
    tilt = votes[classes] * len(votes) - votes.sum(axis=0)
    for index in reversed(range(last)):
        voters = np.maximum(tilt, 0) * (rng.random(tilt.shape) < 0.5)
        voters = np.rint(voters * (64 / (voters.max(axis=1, keepdims=True) + 1e-9)))  # whole numbers sum exactly
        step = max(1, READ_WEIGHTS // chain.widths[index])
        parts = (slice(start, start + step) for start in range(0, chain.widths[index + 1], step))
        tilt = np.asarray(sum(voters[:, part].astype(np.float32) @ _signs(chain, index, part) for part in parts))
    if len(set(classes.tolist())) > 1:
        tilt -= tilt.mean(axis=0)
    tilt /= tilt.std(axis=1, keepdims=True) + 1e-9
    centre, strength = np.arctanh(mean.clip(-0.98, 0.98), dtype=np.float32), np.full(len(classes), 0.1, np.float32)
    # Real rows lie well inside their class. Where the file says how far, guesses go nearly as far.
    known = head.base.learning and head.base.learning.familiarity
    wanted_lead = LEAD_SHARE * known.usual_lead if known else 0
    for _ in range(12):
        shares = _tilted(centre, tilt * strength[:, None])
        tries = (head.scores(pack_bits(rng.random(shares.shape, np.float32) < shares)) for _ in range(TRIES))
        sure = [(scores.argmax(axis=1) == classes) & (leads(scores) >= wanted_lead) for scores in tries]
        convinced = np.mean(sure, axis=0) >= CONVINCED_SHARE
        if convinced.all():
            break
        strength[~convinced] *= 1.3
    return shares


def _tilted(centre: Array, tilt: Array) -> Array:
    """Probabilities, shifted by Newton's method so that as many bits are set as on the mean input."""
    logits, density = centre + tilt, np.tanh(centre).mean()
    for _ in range(3):
        means = np.tanh(logits)
        logits -= ((means.mean(axis=1) - density) / (1.01 - np.square(means).mean(axis=1)))[:, None]
    return np.asarray((1 + np.tanh(logits)) / 2)
