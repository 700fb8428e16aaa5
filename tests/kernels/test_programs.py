import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bitfinch import BitfinchError, Model
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import pack_bits
from bitfinch.kernels.window import Window
from bitfinch.model.model import from_bytes
from bitfinch.model.operations import Affine, Arrange, Clamp, Combine, Linear, Threshold
from tests.programs import agrees, drawn_model, expected_scores


@settings(max_examples=settings().max_examples * 3)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 5, 9]), st.sampled_from([np.float32, float, np.uint8]))
def test_programs_equal_the_reference(backend, fenced, seed, rows, dtype):
    model = from_bytes(drawn_model(seed).to_bytes())
    x = np.random.default_rng(seed).integers(-2 * (dtype != np.uint8), 3, (rows, model.encoder.columns))
    scores = model.scores(fenced(x.astype(dtype)))
    assert agrees(model, scores, expected_scores(model, x))
    assert np.array_equal(model.predict(fenced(x.astype(dtype))), scores.argmax(axis=1))


def stack(rng, channels, threads):
    """Three 3x3 convolutions that hand on bits, between channels-first ends."""
    counts = np.arange(max(channels, 6), dtype=np.int32)
    operations = [Arrange(0, counts[:5] * 6, counts[:6], counts[:channels] * 30)]
    for fill in (0.0, 1.0, -1.0):
        operations.append(Threshold(len(operations), rng.integers(-2, 3, channels).astype(np.int32)))
        weights, window = (
            pack_bits(rng.random((channels, 9 * channels)) < 0.5),
            Window((3, 3), before=(1, 1), after=(1, 1)),
        )
        operations.append(Linear(len(operations), 9 * channels, weights, window, 1, fill))
    operations.append(Arrange(len(operations), counts[:channels], counts[:5] * 6 * channels, counts[:6] * channels))
    return Model(ValueEncoder.of((channels, 5, 6), True), operations, np.arange(30 * channels), threads=threads)


@pytest.mark.parametrize("channels", [16, 24, 80])
def test_stacked_convolutions_equal_the_reference_on_several_threads(backend, fenced, rng, channels):
    model, x = stack(rng, channels, threads=3), rng.integers(-2, 3, (7, channels, 5, 6)).astype(np.float32)
    many = model.scores(fenced(np.tile(x, (5, 1, 1, 1))))
    assert np.array_equal(many, np.tile(expected_scores(model, x), (5, 1)))


def test_real_values_give_the_same_bits_on_every_back_end(backend, monkeypatch, rng):
    for seed in range(12):
        model = drawn_model(seed)
        x = rng.normal(size=(5, model.encoder.columns)).astype(np.float32)
        with monkeypatch.context() as patch:
            patch.setenv("BITFINCH_ISA", "portable")
            assert np.array_equal(model.scores(x), drawn_model(seed).scores(x))


@pytest.mark.parametrize("column", [0, 250, 479])
def test_a_value_that_is_not_finite_is_reported(backend, rng, column):
    x = np.zeros((3, 480), np.float32)
    x[2, column] = np.inf if column else np.nan
    with pytest.raises(BitfinchError, match=f"row 2, column {column + 1}"):
        stack(rng, 16, threads=1).predict(x)


@pytest.mark.parametrize("bits", [True, False])
def test_threads_share_one_large_image(backend, fenced, rng, bits):
    counts, window = np.arange(64, dtype=np.int32), Window((3, 3), before=(1, 1), after=(1, 1))
    operations = [Arrange(0, counts[:25] * 27 * 64, counts[:27] * 64, counts), Threshold(1, np.int32([[0], [1]]))][
        : 1 + bits
    ]
    neurons = 110 if bits else 7
    operations.append(Linear(len(operations), 576, pack_bits(rng.random((neurons, 576)) < 0.5), window))
    model = Model(ValueEncoder.of((25, 27, 64), True), operations, np.arange(25 * 27 * neurons), threads=3)
    x = fenced(rng.integers(-2, 3, (1, 25, 27, 64)).astype(np.float32))
    assert np.array_equal(model.scores(x), model.replace(threads=1).scores(x))


def convolution(rng, channels, groups, neurons, is_binary):
    counts, inputs = np.arange(max(channels, 6), dtype=np.int32), 9 * channels // groups
    weights = rng.integers(-2, 3, (neurons, inputs)).astype(np.float32)
    window = Window((3, 3), (1, 2), before=(1, 1), after=(1, 0))
    operations = [
        Arrange(0, counts[:5] * 6 * channels, counts[:6] * channels, counts[:channels]),
        Linear(1, inputs, pack_bits(weights > 0) if is_binary else weights, window, groups, 1.0),
        Affine(2, *rng.integers(-2, 3, (2, neurons)).astype(np.float32)),
    ]
    return Model(ValueEncoder.of((5, 6, channels), True), operations, np.arange(15 * neurons), threads=2)


@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.parametrize(("channels", "groups", "neurons"), [(2, 2, 2), (37, 37, 37), (12, 1, 70), (24, 3, 60)])
def test_depthwise_and_tabled_convolutions_equal_the_reference(
    backend, fenced, monkeypatch, rng, channels, groups, neurons, is_binary
):
    model = convolution(rng, channels, groups, neurons, is_binary)
    x = rng.integers(-2, 3, (5, 5, 6, channels)).astype(np.float32)
    assert np.array_equal(model.scores(fenced(x)), expected_scores(model, x))
    reals = rng.normal(size=x.shape).astype(np.float32)
    monkeypatch.setenv("BITFINCH_ISA", "portable")
    assert np.array_equal(model.scores(reals), model.replace().scores(reals))


@pytest.mark.parametrize("width", [1, 63, 130])
def test_layers_of_any_kind_read_an_encoders_bits(backend, fenced, rng, width):
    operations = [
        Linear(0, width, pack_bits(rng.random((7, width)) < 0.5)),
        Linear(0, width, rng.integers(-2, 3, (7, width)).astype(np.float32)),
        Combine(1, 2, "add"),
        Clamp(3, -9.0, 9.0),
    ]
    model = Model(Encoder.of_levels((width,), np.float32([2])), operations, np.arange(7))
    x = rng.integers(4, size=(70, width))
    expected = expected_scores(model, np.where(x >= 2, 1, -1))
    for rows in (x.astype(np.uint8), x.astype(np.float32), model.encoder.encode(x)):
        assert np.array_equal(model.network.scores(fenced(rows)), expected)
