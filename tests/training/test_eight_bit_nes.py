import numpy as np
import pytest

from bitfinch.inputs.fitting import fit_encoder
from bitfinch.kernels.arrays import pack_bits, unpack_bits
from bitfinch.kernels.search import Adam, WeightSearch
from bitfinch.kernels.stepping import step_logits
from bitfinch.model.fusing import compile_program
from bitfinch.model.operations import Affine, Clamp, Linear
from bitfinch.training.eight_bit_nes import EightBitNes
from bitfinch.training.nes import Batch


def signs(packed, width):
    return unpack_bits(packed, width) * np.float32(2) - 1


def plain_tensors(operations, x):
    tensors = [x]
    for one in operations:
        given = tensors[one.source]
        if isinstance(one, Linear):
            tensors.append(given @ signs(one.weights, one.inputs).T)
        else:
            is_affine = isinstance(one, Affine)
            tensors.append(given * one.scale + one.bias if is_affine else np.rint(given.clip(one.low, one.high)))
    return tensors


def quadrants(rows, seed):
    """No line parts these two classes."""
    x = np.random.default_rng(seed).normal(size=(rows, 2)).astype(np.float32)
    return x, (x[:, 0] * x[:, 1] > 0).astype(int)


def trained(hidden, steps):
    (x, y), rng = quadrants(256, 0), np.random.default_rng(0)
    encoder = fit_encoder(x, 16)
    batch = Batch(encoder.encode(x), np.eye(2, dtype=np.uint8)[y], np.ones(len(y), np.float32))
    nes = EightBitNes((encoder.width, *hidden, 2), signs(batch.bits, encoder.width).mean(axis=0), len(y), rng, 1)
    nes.observe(batch, 1, 0.3, rng)
    for step in range(steps):
        nes.step(batch, 0.5 * (1 - step / steps), 0.3, rng)
    return nes, encoder, batch


@pytest.mark.parametrize("hidden", [(16,), (70, 12)])
def test_it_learns_a_net_whose_activations_are_bytes_and_which_the_kernel_runs_as_numpy_does(hidden):
    nes, encoder, _ = trained(hidden, 200)
    operations, (x, y) = nes.most_likely(), quadrants(1000, 1)
    tensors = plain_tensors(operations, signs(encoder.encode(x), encoder.width))
    assert np.mean(tensors[-1].argmax(axis=1) == y) > 0.9
    activations = [tensors[number] for number, one in enumerate(operations, 1) if isinstance(one, Clamp)]
    assert [own.shape[1] for own in activations] == list(hidden)
    assert all(np.array_equal(own, own.astype(np.uint8)) and len(np.unique(own)) > 50 for own in activations)

    program = compile_program(encoder.tests, operations, 1)
    assert np.array_equal(program.scores(x), tensors[-1])
    assert np.array_equal(program.best(encoder.encode(x)), tensors[-1].argmax(axis=1))
    assert program.scores(x[:0]).shape == (0, 2)


def test_credit_points_along_the_gradient_that_it_never_computes():
    (nes, encoder, batch), rng = trained((10, 8), 10), np.random.default_rng(1)
    for layer in nes.layers:
        layer.weights.logits[:] = np.where(layer.weights.logits < 0, -100, 100)
    runs = [[evidence.credit.T for evidence in nes.evaluate(batch, 0.2, rng)[1]] for _ in range(30)]
    operations = nes.most_likely()
    tensors = plain_tensors(operations, signs(batch.bits, encoder.width))
    gradient = batch.allowed - np.exp(tensors[-1]) / np.exp(tensors[-1]).sum(axis=1, keepdims=True)
    # The second layer's activations also vary together with the first's noise, which biases their credit.
    for index, cosine in [(2, 0.99), (1, 0.8), (0, 0.95)]:
        credit = np.mean([run[index] for run in runs], axis=0)
        assert (credit * gradient).sum() > cosine * np.linalg.norm(credit) * np.linalg.norm(gradient)
        linear, affine = operations[3 * index : 3 * index + 2]
        is_open = (tensors[3 * index] > 0) & (tensors[3 * index] < 255)
        gradient = (gradient * affine.scale) @ signs(linear.weights, linear.inputs) * is_open


@pytest.mark.parametrize("from_bits", [True, False])
def test_a_plain_step_is_credit_times_centred_input(from_bits):
    rng, layer = np.random.default_rng(0), WeightSearch(70, 67, 1)
    layer.input_mean[:] = rng.uniform(-1, 1, 70)
    credit, bits = rng.normal(size=(67, 9)), pack_bits(rng.random((9, 70)) < 0.5)
    inputs = signs(bits, 70) if from_bits else rng.integers(256, size=(9, 70))
    step_logits(layer, Adam(0.5, 0, 0, 1e9), credit, bits if from_bits else inputs.T)
    np.testing.assert_allclose(layer.matrix, 0.5 * credit @ (inputs - layer.input_mean), atol=2e-3)


@pytest.mark.parametrize(("credit", "inputs"), [((3, 4), (5, 3)), ((2, 4), (5, 4)), ((3, 0), (5, 0))])
def test_a_step_refuses_arrays_that_do_not_fit_the_layer(credit, inputs):
    with pytest.raises(ValueError, match="rows"):
        step_logits(WeightSearch(5, 3, 1), Adam(1, 0, 0, 1), np.zeros(credit), np.zeros(inputs))
