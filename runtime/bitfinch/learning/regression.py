"""Fine-tuning a regression. Where new rows lie they overrule the old function; elsewhere it is rehearsed."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bitfinch.inputs.targets import target_values
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.network import distances
from bitfinch.learning.head import Head
from bitfinch.learning.rehearsal import Rehearsal
from bitfinch.model.model import Model
from bitfinch.training.distribution import Distribution
from bitfinch.training.nes import Nes, Settings
from bitfinch.training.plan import cosine_decay
from bitfinch.training.regression import value_batch

MEMBERS, NOISE, RATE = 64, 0.3, 0.15
NEW_ROWS, REHEARSED_ROWS, POOL_ROWS, COMPARED_ROWS = 64, 64, 4096, 1024
PASSES, LEAST_STEPS, MOST_STEPS = 40, 100, 4000
LOGITS = (1.0, 6.0)  # the range of their sizes at the start
NEIGHBOURS, OWN_GROUND = 12, 0.85  # a rehearsal row must be this much nearer to its like than to the new rows


def finetune_regression(model: Model, x: Any, y: Any, seed: int) -> Model:
    head, rng = Head(model), np.random.default_rng([4, seed])
    bits = head.encode(x)
    targets, rehearsal = target_values(y, len(bits)), Rehearsal(head, rng)
    pool = _away_from(bits, rehearsal, head.width, rng)
    known = head.scores(pool)[:, 0].astype(np.float64)
    errors = targets - head.scores(bits)[:, 0]
    # The kernel works in units of the targets' spread, or of the errors if those are larger now.
    unit = min(rehearsal.learning.softmax_scale, 1 / (math.sqrt(np.square(errors).mean()) + 1e-30))
    distribution = Distribution.around(head.chain, replace(rehearsal.learning, softmax_scale=unit), model.threads)
    for layer in distribution.layers:
        layer.logits[:] = np.sign(layer.logits) * rng.uniform(*LOGITS, layer.logits.shape)
    distribution.layer_shifts[-1] += unit * errors.mean() * (1 - len(pool) / POOL_ROWS) ** 4
    nes = Nes(distribution, Settings(MEMBERS, NEW_ROWS + REHEARSED_ROWS))
    steps = min(MOST_STEPS, max(LEAST_STEPS, PASSES * len(bits) // NEW_ROWS))
    # A few rows must not pull as hard as many, and the few rehearsal rows that chance leaves among them hardly at all.
    rate, rehearsed = RATE * min(1, len(bits) / 200) ** 0.5, round(REHEARSED_ROWS * (len(pool) / POOL_ROWS) ** 2)
    for step in range(steps):
        new, old = rng.integers(len(bits), size=NEW_ROWS), rng.integers(max(len(pool), 1), size=rehearsed)
        batch = value_batch(np.concatenate([bits[new], pool[old]]), np.append(targets[new], known[old]) * unit)
        nes.step(batch, rate * cosine_decay(step / steps), NOISE, rng)
    chain = distribution.most_likely()
    chain = chain._replace(scale=chain.scale / np.float32(unit), bias=chain.bias / np.float32(unit))
    return model.replace(operations=Head(model, chain).operations())


def _away_from(bits: Array, rehearsal: Rehearsal, width: int, rng: np.random.Generator) -> Array:
    """Rehearsal rows from the regions that the new rows do not reach."""
    new = bits[rng.permutation(len(bits))[:COMPARED_ROWS]]
    pool, old = rehearsal.sample(POOL_ROWS, rng), rehearsal.sample(len(new), rng)

    def nearest(rows: Array) -> Array:
        parts = (
            np.sort(distances(part, rows, width))[:, : 1 + len(rows) // 16][:, :NEIGHBOURS]
            for part in np.array_split(pool, 8)
        )
        return np.concatenate([part.mean(axis=1) for part in parts])

    return np.asarray(pool[nearest(old) < OWN_GROUND * nearest(new)])
