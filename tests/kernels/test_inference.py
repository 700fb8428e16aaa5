from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bitfinch import BitfinchError
from bitfinch.kernels import native
from bitfinch.kernels.arrays import pack_bits
from bitfinch.kernels.encoding import BitTests, already_encoded
from bitfinch.kernels.network import Network, distances
from tests import reference

widths = st.sampled_from([1, 2, 20, 63, 64, 65, 128, 1000]) | st.integers(1, 300)
seeds = st.integers(0, 2**32 - 1)
ODD_FLOATS = np.array([0.0, -0.0, 1e-45, -1e-45, 3e38, -3e38, 255, 256, -1, 0.5, 127.5, 128], np.float32)


def random_tests(rng, columns, bits):
    """Runs over one column, runs across columns, and strays."""
    parts = []
    while sum(map(len, parts)) < bits:
        first, count = rng.integers(columns), rng.integers(1, 100)
        parts.append((first + np.arange(count) * rng.choice([0, 1, 1, 7])) % columns)
    low = np.where(rng.random(bits) < 0.3, rng.choice(ODD_FLOATS, bits), rng.integers(0, 256, bits)).astype(float)
    low[rng.random(bits) < 0.05] = -np.inf
    unbounded = rng.integers(bits + 1)  # so many of the first bits have no upper bound
    low[:unbounded] = low[:unbounded].clip(min=ODD_FLOATS.min())
    is_bounded = (rng.random(bits) < 0.2) & (np.arange(bits) >= unbounded) | np.isinf(low)
    in_order = np.arange(columns - bits, columns) if bits <= columns and rng.random() < 0.5 else None
    return np.concatenate(parts)[:bits] if in_order is None else in_order, low, np.where(is_bounded, low, np.inf)


def random_rows(rng, rows, columns, dtype):
    x = rng.integers(0, 256, (rows, columns)).astype(dtype)
    if dtype != np.uint8:
        x = np.where(rng.random(x.shape) < 0.3, rng.choice(np.array([*ODD_FLOATS, np.nan]), x.shape), x).astype(dtype)
    return x * (1 - 1e-12) if dtype == np.float64 else x  # which rounds to the same float32


@given(seeds, widths, widths, st.integers(0, 70), st.sampled_from([np.uint8, np.float32, np.float64]))
def test_encoding_equals_the_reference(backend, fenced, seed, columns, bits, rows, dtype):
    rng = np.random.default_rng(seed)
    tests, x = random_tests(rng, columns, bits), random_rows(rng, rows, columns, dtype)
    encoded = BitTests(*tests, np.ones(columns, bool)).encode(fenced(x), threads=2)
    signs = reference.signs(encoded, encoded.shape[1] * 64)
    assert np.array_equal(signs[:, :bits], reference.encode(x.astype(np.float32), *tests))
    assert (signs[:, bits:] == -1).all()


@given(seeds, st.lists(widths, min_size=2, max_size=4), st.integers(0, 140), st.sampled_from([np.uint8, np.float32]))
@example(0, [784, 1000, 2], 1, np.uint8)
@example(0, [9, 1, 1000], 67, np.float32)
@example(0, [200, 32, 20, 10], 130, np.uint8)
@example(1, [8, 33, 7, 32], 64, np.float32)
def test_scores_equal_the_reference(backend, fenced, seed, sizes, rows, dtype):
    rng = np.random.default_rng(seed)
    tests, x = random_tests(rng, 30, sizes[0]), random_rows(rng, rows, 30, dtype)
    weights = [rng.choice([-1, 1], (neurons, inputs)) for inputs, neurons in pairwise(sizes)]
    thresholds = [rng.choice([-2, -1, 0, 1, 2, 5, -(2**31), 2**31 - 1], size).astype(np.int32) for size in sizes[1:-1]]
    # One scale and no bias makes ties.
    scale, bias = rng.normal(size=(2, sizes[-1])) if seed % 2 else (np.ones(1), np.zeros(sizes[-1]))
    packed = [pack_bits(matrix > 0) for matrix in weights]
    network = Network(BitTests(*tests, np.ones(30, bool)), packed, thresholds, scale, bias, threads=3)
    inputs = reference.encode(x, *tests)
    expected = reference.scores(inputs, weights, thresholds, scale, bias)
    assert np.array_equal(network.scores(fenced(x)), expected)
    assert np.array_equal(network.scores(pack_bits(inputs > 0)), expected)
    assert np.array_equal(network.best(fenced(x)), expected.argmax(axis=1))


@given(seeds, st.sampled_from([64, 513, 1024, 2100]), st.sampled_from([65, 128, 300, 512, 1030]), st.integers(1, 9))
@example(0, 65_472, 256, 4)
@example(1, 65_473, 256, 4)
def test_rows_with_few_set_bits_fire_the_same_neurons(backend, fenced, seed, inputs, neurons, rows):
    rng = np.random.default_rng(seed)
    counts = np.sort(rng.choice([0, 1, 15, 16, 17, 32, 33, inputs // 8, inputs // 4, inputs // 2, inputs], rows))
    flags = rng.permuted(np.arange(inputs) < counts[:, None], axis=1)
    weights = rng.integers(2, size=(neurons, inputs), dtype=bool)
    weights[:4] = [np.ones(inputs), np.zeros(inputs), flags[-1], ~flags[-1]]
    sums = np.array([inputs - 2 * np.count_nonzero(weights != row, axis=1) for row in flags])
    thresholds = sums[rng.integers(rows, size=neurons), np.arange(neurons)] + rng.integers(-2, 3, neurons)
    thresholds[-2:] = -(2**31), 2**31 - 1
    layers = [pack_bits(weights), pack_bits(np.eye(neurons, dtype=bool))]  # whose scores tell each bit
    network = Network(already_encoded(inputs), layers, [thresholds], np.ones(1), np.zeros(1), 1)
    fired = np.where(sums >= thresholds, 1, -1)
    assert np.array_equal(network.scores(fenced(pack_bits(flags))), 2 * fired - fired.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("width", [248, 256, 992, 1024, 4096, 70_000])
def test_counts_do_not_overflow_when_every_bit_differs(backend, width):
    ones = pack_bits(np.ones((5, width), bool))
    network = Network(already_encoded(width), [ones], [], np.ones(1), np.zeros(1), threads=1)
    assert (network.scores(np.zeros_like(ones)) == -width).all()
    assert distances(ones, np.zeros_like(ones[:1]), width)[:, 0].tolist() == [width] * 5


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, -np.nan])
@pytest.mark.parametrize("column", [0, 17, 69])
def test_infinities_and_unexpected_gaps_are_reported(backend, value, column):
    tests, x = BitTests(np.arange(70), np.zeros(70), np.ones(70), np.zeros(70, bool)), np.zeros((99, 70), np.float32)
    x[98, column] = value
    with pytest.raises(native.BadValueError):
        tests.encode(x, threads=2)


def test_buffers_of_the_wrong_shape_never_reach_c():
    weights = pack_bits(np.ones((3, 70), bool))
    with pytest.raises(ValueError, match="contiguous uint64"):
        Network(already_encoded(200), [weights], [], np.ones(1), np.zeros(1), 1)
    network = Network(already_encoded(70), [weights], [], np.ones(1), np.zeros(1), 1)
    for bad in (np.zeros((2, 1), np.uint64), np.zeros((2, 2)), np.zeros((2, 5), np.uint8)):
        with pytest.raises(ValueError, match="the kernel needs"):
            network.scores(bad)


def test_an_unknown_instruction_set_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv("BITFINCH_ISA", "sve9")
    with pytest.raises(BitfinchError, match=r"sve9.*portable"):
        native.backend()
