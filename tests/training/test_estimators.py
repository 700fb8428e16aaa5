"""Both estimators against the natural gradient of a 5-2-2 net, found from all of its 16,384 sets of weights."""

from itertools import product
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitfinch.kernels.arrays import pack_bits
from bitfinch.training.distribution import Distribution
from bitfinch.training.nes import Batch, Nes, Settings
from bitfinch.training.whole_network import Generation, signed_ranks

ROWS = np.array(list(product([-1, 1], repeat=5)))
CLASSES = (ROWS @ [2, -1, 1, 0, 1] > 0).astype(int)
BITS = pack_bits(ROWS > 0)
ALL_WEIGHTS = np.array(list(product([-1, 1], repeat=14)))
FIRST, LAST = ALL_WEIGHTS[:, :10].reshape(-1, 2, 5), ALL_WEIGHTS[:, 10:].reshape(-1, 2, 2)


def small_distribution(seed):
    rng, distribution = np.random.default_rng(seed), Distribution((5, 2, 2), threads=1)
    for layer in distribution.layers:
        layer.matrix = rng.normal(0, 0.8, (layer.neurons, layer.inputs))
        layer.input_mean[:] = rng.uniform(-0.1, 0.1, layer.inputs)
    distribution.shifts[:-1], distribution.deviations[0][:] = rng.normal(0, 0.2, 4), 5**0.5
    distribution.base_scale[:] = 0.125  # as after 64 neurons
    return distribution


def all_logits(distribution):
    return np.concatenate([layer.matrix.ravel() for layer in distribution.layers]).astype(float)


def levels(distribution):
    """(nets, rows, neurons): how many deviations each hidden sum is above its threshold."""
    centred = ROWS - distribution.layers[0].input_mean
    return np.einsum("nji,ri->nrj", FIRST, centred) / distribution.deviations[0] + distribution.layer_shifts[0]


def log_likelihood(scores):
    return np.where(CLASSES, scores[..., 1], scores[..., 0]) - np.logaddexp(scores[..., 0], scores[..., 1])


def row_fitness(distribution, hidden):
    centred = np.broadcast_to(hidden - distribution.layers[1].input_mean, (len(LAST), len(ROWS), 2))
    return log_likelihood(centred @ LAST.swapaxes(1, 2) * distribution.scale + distribution.layer_shifts[1])


def natural_gradient(fitness, means, score_function):
    """By the definition: the inverse of the whole Fisher matrix, times the gradient."""
    chances = ((1 + ALL_WEIGHTS * means) / 2).prod(axis=1)
    fisher = score_function.T @ (score_function * chances[:, None])
    return np.linalg.solve(fisher, score_function.T @ (chances * fitness))


@pytest.mark.parametrize("seed", [0, 1])
def test_the_whole_network_estimator_has_the_natural_gradient_in_the_means_as_its_mean(seed):
    distribution = small_distribution(seed)
    means = np.tanh(all_logits(distribution))
    fitness = row_fitness(distribution, np.where(levels(distribution) > 0, 1, -1)).mean(axis=1)
    exact = natural_gradient(fitness, means, ALL_WEIGHTS / (1 + ALL_WEIGHTS * means))

    generation, known = Generation(distribution, 30_000, 0, np.random.default_rng(seed)), {}

    def measured(worker, mirrored):
        chain = generation.network(worker, mirrored)
        key = b"".join(weights.tobytes() for weights in chain.weights)
        if key not in known:
            known[key] = log_likelihood(chain.network(1).scores(BITS)).mean()
        return known[key]

    leads = np.array([measured(worker, False) - measured(worker, True) for worker in range(30_000)])
    estimate = np.concatenate([layer.ravel() for layer in generation.mean_gradients(leads)])
    assert np.linalg.norm(estimate - exact) < 0.08 * np.linalg.norm(exact)


def test_the_whole_network_estimator_scales_a_shifts_slope_by_its_variance():
    generation = Generation(small_distribution(0), 4000, 0.3, np.random.default_rng(0))

    def fitness(chain):
        return 2 * np.log(chain.scale[0])

    leads = np.array(
        [fitness(generation.network(i, False)) - fitness(generation.network(i, True)) for i in range(4000)]
    )
    assert np.allclose(generation.shift_gradient(leads), [0, 0, 0, 0, 2 * 0.3**2], atol=0.01)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_per_neuron_estimator_points_along_the_natural_gradient_in_the_logits(seed):
    distribution, noise = small_distribution(seed), 0.5
    logits, start = all_logits(distribution), [layer.matrix for layer in distribution.layers]
    distinct, which = np.unique(levels(distribution), return_inverse=True)
    fires = np.array([NormalDist(0, noise).cdf(level) for level in distinct])[which].reshape(-1, len(ROWS), 2)
    fitness = sum(
        np.where(np.array(bits) > 0, fires, 1 - fires).prod(axis=2) * row_fitness(distribution, np.array(bits))
        for bits in product([-1, 1], repeat=2)
    )
    exact = natural_gradient(fitness.mean(axis=1), np.tanh(logits), ALL_WEIGHTS - np.tanh(logits))

    plain_steps = Settings(128, len(ROWS), 0, 0, momentum_decay=0, variance_decay=0, logit_limit=1e9)
    nes, rng, estimate = Nes(distribution, plain_steps), np.random.default_rng(seed), 0
    batch = Batch(BITS, np.eye(2, dtype=np.uint8)[CLASSES], np.ones(len(ROWS), np.float32))
    for _ in range(3000):
        nes.step(batch, 1.0, noise, rng)
        estimate += all_logits(distribution) - logits
        for layer, own in zip(distribution.layers, start, strict=True):
            layer.matrix = own
    # The outputs follow the fitness's slope, which is a rougher guide to what a whole flip does.
    for layer, least in ((slice(10), 0.98), (slice(10, 14), 0.8)):
        cosine = estimate[layer] @ exact[layer] / np.linalg.norm(estimate[layer]) / np.linalg.norm(exact[layer])
        assert cosine > least


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=30))
def test_signed_ranks_keep_signs_order_and_ties_and_ignore_units(values):
    leads = np.array(values, float)
    ranks = signed_ranks(leads)
    assert np.array_equal(np.sign(ranks), np.sign(leads))
    assert np.array_equal(abs(ranks)[:, None] < abs(ranks), abs(leads)[:, None] < abs(leads))
    assert np.array_equal(signed_ranks(leads**3 * 1e9), ranks)
