import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bitfinch.kernels.arrays import pack_bits
from bitfinch.kernels.search import Adam, WeightSearch
from bitfinch.kernels.stepping import step_logits
from bitfinch.training.backprop import WINDOW, slopes
from bitfinch.training.distribution import Distribution
from bitfinch.training.nes import Batch
from tests import reference

seeds = st.integers(0, 2**32 - 1)


def smooth_step(levels):
    near = np.clip(levels / WINDOW, -1, 1)
    return 2 * near - near * abs(near)


@given(seeds, st.lists(st.sampled_from([3, 9, 70]), min_size=3, max_size=5))
def test_the_slopes_are_those_of_the_net_with_smooth_steps_around_its_signs(seed, widths):
    rng = np.random.default_rng(seed)
    inputs, classes = rng.choice([-1, 1], (40, widths[0])), rng.integers(widths[-1], size=40)
    batch = Batch(pack_bits(inputs > 0), np.eye(widths[-1], dtype=np.uint8)[classes], rng.random(40, np.float32))
    distribution = Distribution.fresh(widths, np.zeros(widths[0]), rng, 1)
    distribution.shifts[:] = rng.normal(0, 0.5, len(distribution.shifts))
    signs = [np.where(layer.matrix >= 0, 1.0, -1.0) for layer in distribution.layers]
    turns, nudges = [rng.normal(size=one.shape) for one in signs], [rng.normal(size=width) for width in widths[1:]]
    unmoved = []

    def fitness(distance):
        """After every parameter has moved this far in its own random direction."""
        values = inputs
        for index, shifts in enumerate(distribution.layer_shifts):
            sums, shifts = values @ (signs[index] + distance * turns[index]).T, shifts + distance * nudges[index]
            sums -= sums.mean(axis=0)
            levels = sums / np.sqrt(sums.var(axis=0) + 1) + shifts
            unmoved.append(levels)
            values = np.where(unmoved[index] > 0, 1, -1) + smooth_step(levels) - smooth_step(unmoved[index])
        scores = sums * distribution.scale.astype(float) * np.exp(distance) + shifts
        return batch.importance @ (scores[range(40), classes] - np.logaddexp.reduce(scores, axis=1))

    fitness(np.float64(0))
    found = slopes(distribution, batch)
    parts = [found.log_scale, *map(np.dot, found.shifts, nudges)]
    for slope, bits, turn in zip(found.sums, found.inputs, turns, strict=True):
        parts.append(np.sum(slope.T @ reference.signs(bits, turn.shape[1]) * turn))
    assert abs(sum(parts) - (fitness(1e-7) - fitness(-1e-7)) / 2e-7) < 1e-3 * np.abs(parts).sum()


@given(seeds, st.sampled_from([1, 64, 65, 130]), st.sampled_from([1, 64, 65, 130]), st.integers(1, 70))
def test_logits_follow_credit_times_centred_inputs(seed, inputs, neurons, rows):
    rng, layer = np.random.default_rng(seed), WeightSearch(inputs, neurons, 1)
    values, credit = rng.choice([-1, 1], (rows, inputs)), rng.normal(size=(rows, neurons))
    layer.input_mean[:] = rng.uniform(-1, 1, inputs)
    step_logits(layer, Adam(1, 0, 0, 1e9), credit.T, pack_bits(values > 0))
    assert np.allclose(layer.matrix, credit.T @ (values - layer.input_mean), atol=0.05)
