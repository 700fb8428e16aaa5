from itertools import pairwise

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from bitfinch.kernels import search
from bitfinch.kernels.arrays import blocks, pack_bits
from bitfinch.kernels.search import Adam, Population, WeightSearch
from tests import reference

widths = st.sampled_from([1, 20, 64, 65]) | st.integers(1, 140)
seeds = st.integers(0, 2**32 - 1)
trials = given(seeds, st.lists(widths, min_size=3, max_size=4), st.integers(1, 40), st.sampled_from([32, 64, 96]))


def random_layer(rng, inputs, neurons):
    layer = WeightSearch(inputs, neurons, threads=3)
    layer.logits[:] = rng.normal(0, 2, layer.logits.shape)
    layer.input_mean[:] = rng.uniform(-1, 1, inputs)
    return layer


class Trial:
    """A random population that the kernel has evaluated, and the same described for the reference."""

    def __init__(self, seed, sizes, rows, members):
        rng = np.random.default_rng(seed)
        self.layers = [random_layer(rng, *pair) for pair in pairwise(sizes)]
        self.population, self.described = Population(self.layers, members, rows), []
        for index, (layer, part) in enumerate(zip(self.layers, self.population.layers, strict=True)):
            hidden = index < len(sizes) - 2
            layer.draw(index + 1, packed=hidden)
            part.gain[:] = -rng.uniform(0.5, 1, layer.neurons) * (60 if hidden else 2) / layer.inputs**0.5
            part.offset[:] = -part.gain * layer.inputs / 2
            weights = reference.draw(layer.logits, layer.input_mean, search.weight_noise(), index + 1)[0]
            table = search.threshold_noise(members, blocks(layer.neurons) + search.NOISE_BLOCKS)
            noise = reference.unblocked(table, layer.neurons) if hidden else None
            self.described.append((weights[: layer.neurons], part.gain, part.offset, noise))
        self.inputs = rng.choice([-1, 1], (rows, sizes[0]))
        self.allowed = rng.random((rows, sizes[-1])) < 0.3
        self.allowed[np.arange(rows), rng.integers(sizes[-1], size=rows)] = True
        self.importance = rng.uniform(0, 2, rows).astype(np.float32)
        self.prior = rng.normal(size=self.allowed.shape).astype(np.float32)
        batch = pack_bits(self.inputs > 0), self.allowed.astype(np.uint8), self.importance, self.prior
        self.fitness, self.sharpening = self.population.evaluate(*batch, key=0, observed_rows=rows)

    def credit(self, index):
        return reference.unblocked(self.population.credit(index), self.layers[index].neurons)


@given(seeds, widths, widths)
def test_draws_equal_the_reference(backend, fenced, seed, inputs, neurons):
    layer = random_layer(np.random.default_rng(seed), inputs, neurons)
    weights, centres = reference.draw(layer.logits, layer.input_mean, search.weight_noise(), seed)
    assert np.array_equal(layer.draw(seed, packed=False), centres[:neurons])
    drawn = np.frombuffer(search.ffi.buffer(layer.drawn), np.uint64).reshape(-1, blocks(inputs))
    assert np.array_equal(reference.signs(drawn, inputs)[:neurons], weights[:neurons])
    likely = np.where(reference.unblocked(layer.logits, neurons).T >= 0, 1, -1)
    assert np.array_equal(reference.signs(layer.signs()[0], inputs), likely)


@given(seeds, widths, widths)
def test_a_mirrored_draw_meets_the_opposite_noise(backend, fenced, seed, inputs, neurons):
    layer, logits = WeightSearch(inputs, neurons, 1), np.random.default_rng(seed).normal(size=(neurons, inputs))
    layer.matrix = logits = logits.astype(np.float32)
    assert np.array_equal(layer.matrix, logits) and np.array_equal(reference.unblocked(layer.logits, neurons).T, logits)
    weights = reference.draw(layer.logits, layer.input_mean, -search.weight_noise(), seed)[0]
    assert np.array_equal(reference.signs(layer.signs(seed, mirrored=True)[0], inputs), weights[:neurons])


def test_a_drawn_weight_has_the_mean_tanh_of_its_logit(backend):
    layer = WeightSearch(2000, 64, threads=1)
    layer.logits[:], layer.input_mean[:] = np.linspace(-3, 3, 64), 1 / 2000
    means = np.mean([layer.draw(key * 7919, packed=True).copy() for key in range(1, 9)], axis=0)
    assert np.allclose(means, np.tanh(np.linspace(-3, 3, 64)), atol=0.03)


@trials
def test_without_classes_the_fitness_is_minus_half_the_squared_error(backend, fenced, seed, sizes, rows, members):
    trial = Trial(seed, [*sizes[:-1], 1], rows, members)
    batch = pack_bits(trial.inputs > 0), np.empty((rows, 0), np.uint8), trial.importance, trial.prior
    fitness, sharpening = trial.population.evaluate(*batch, key=0, observed_rows=0)
    fired, scores = reference.population(trial.inputs, trial.described)
    errors, weight = (scores + trial.prior[:, None])[..., 0], trial.importance
    advantage = (errors**2).mean(axis=1, keepdims=True) / 2 - errors**2 / 2
    assert np.allclose(fitness, -(errors**2).mean(axis=1) / 2, atol=1e-3)
    assert np.allclose(sharpening, -(errors * scores[..., 0]).mean(axis=1) * weight, atol=1e-3)
    assert np.allclose(trial.credit(len(fired))[:, 0], -errors.mean(axis=1) * weight, atol=1e-3)
    covariance = (advantage[..., None] * (fired[0] > 0)).mean(axis=1)
    assert np.allclose(trial.credit(0), covariance * weight[:, None], atol=5e-3)


@trials
def test_a_population_gives_the_reference_bits_fitness_and_credit(backend, fenced, seed, sizes, rows, members):
    trial = Trial(seed, sizes, rows, members)
    fired, scores = reference.population(trial.inputs, trial.described)
    assert np.array_equal(trial.population.sums(0), trial.inputs @ trial.described[0][0].T)
    scores = scores + trial.prior[:, None]
    odds = np.exp(scores.astype(float) - scores.max(axis=2, keepdims=True))
    allowed = odds * trial.allowed[:, None]
    fitness = np.log(allowed.sum(axis=2) / odds.sum(axis=2))
    slope = allowed / allowed.sum(axis=2, keepdims=True) - odds / odds.sum(axis=2, keepdims=True)
    weight = trial.importance[:, None]
    # The kernel's exp and log are approximations, so these are near; the next test shows them alike everywhere.
    assert np.allclose(trial.fitness, fitness.mean(axis=1), atol=1e-3)
    assert np.allclose(trial.credit(len(fired)), slope.mean(axis=1) * weight, atol=1e-3)
    assert np.allclose(trial.sharpening, (slope * scores).sum(axis=2).mean(axis=1) * weight[:, 0], atol=1e-2)
    for index, outputs in enumerate(fired):
        count = (outputs > 0).sum(axis=1).astype(np.float32)
        assert np.array_equal(trial.population.activity(index), count * np.float32(2 / members) - np.float32(1))
        covariance = ((fitness - fitness.mean(axis=1, keepdims=True))[:, :, None] * (outputs > 0)).mean(axis=1)
        assert np.allclose(trial.credit(index), covariance * weight, atol=2e-3)


@trials
def test_every_back_end_gives_the_same_bits_of_fitness_and_credit(backend, monkeypatch, seed, sizes, rows, members):
    results = []
    for name in (backend, "portable"):
        monkeypatch.setenv("BITFINCH_ISA", name)
        trial = Trial(seed, sizes, rows, members)
        credits = [trial.credit(index) for index in range(len(sizes) - 1)]
        results.append([values.tobytes() for values in (trial.fitness, trial.sharpening, *credits)])
    assert results[0] == results[1]


@trials
@example(1, [1100, 70, 3], 300, 32)
def test_updates_equal_the_reference(backend, fenced, seed, sizes, rows, members):
    trial, adam = Trial(seed, sizes, rows, members), Adam(0.5, 0.9, 0.999 if seed % 2 else 0, 3)
    for index, layer in enumerate(trial.layers):
        if index:
            step = reference.float_gradient(trial.credit(index), trial.population.activity(index - 1), layer.input_mean)
        else:
            step = reference.add_subtract_gradient(trial.credit(0), trial.inputs, layer.input_mean)
        if adam.variance_decay:
            step = reference.first_adam_step(step, adam.momentum_decay, adam.variance_decay)
        expected = (reference.unblocked(layer.logits, layer.neurons) + step * np.float32(adam.rate)).clip(-3, 3)
        totals = trial.population.update(index, adam)
        assert np.array_equal(reference.unblocked(layer.logits, layer.neurons), expected)
        assert np.allclose(totals, trial.credit(index).sum(axis=0), rtol=1e-2, atol=0.05)
