"""Convolutions, shifts, deep nets and spans. All but the digits is synthetic."""

import numpy as np
import pytest

import bitfinch
import bitfinch_converters
from bitfinch import BitfinchError
from bitfinch.inputs.fitting import fit_encoder
from bitfinch.kernels.arrays import unpack_bits
from bitfinch.model.model import from_bytes
from bitfinch.training import plan
from tests.programs import expected_scores
from tests.support import accuracy, blobs, need_module


def enlarged(images):
    """20 x 20, with a margin to move in."""
    return np.pad(images.reshape(-1, 8, 8).repeat(2, axis=1).repeat(2, axis=2), [(0, 0), (2, 2), (2, 2)]).astype(
        np.uint8
    )


def train(x, y, **settings):
    return bitfinch.train(x, y, **{"epochs": 20, "progress": False} | settings)


@pytest.fixture(scope="module")
def convolutional(digits):
    reports = []
    model = train(enlarged(digits.x), digits.y, seconds=600, progress=reports.append)
    assert all(len(report.model.predict(enlarged(digits.x[:2]))) == 2 for report in reports)
    return model


def test_with_time_for_it_images_get_a_convolution_that_equals_plain_numpy(convolutional, digits):
    x, model = enlarged(digits.x_test), from_bytes(convolutional.to_bytes())
    assert [bool(layer.window) for layer in model.layers.values()] == [True, False, False]
    assert all(layer.is_binary for layer in model.layers.values())
    assert np.allclose(model.scores(x[:20]), expected_scores(model, x[:20]), atol=1e-4)
    assert np.array_equal(model.scores(x), model.scores(x.astype(float)))
    assert accuracy(model, x, digits.y_test) > 0.96 and accuracy(model, np.roll(x, 1, axis=2), digits.y_test) > 0.9
    assert np.allclose(model.probabilities(x), model.replace(learning=None).probabilities(x))
    assert np.mean(model.unfamiliarity(x) > 1) < 0.05


def test_a_convolutional_model_learns_and_exports(convolutional, digits, tmp_path):
    x, y = enlarged(digits.x_test)[:, :, ::-1], digits.y_test
    tuned = bitfinch.finetune(convolutional, x[:200], y[:200], guard=False)
    assert accuracy(tuned, x[200:], y[200:]) > accuracy(convolutional, x[200:], y[200:]) + 0.08
    runtime, rows = need_module("onnxruntime"), x[:20].astype(np.float32)
    bitfinch_converters.to_onnx(tuned, path := tmp_path / "m.onnx")
    assert np.allclose(runtime.InferenceSession(path).run(["scores"], {"x": rows})[0], tuned.scores(rows), atol=1e-4)


def test_colour_images_of_any_size_take_a_convolution(rng):
    y = np.arange(120) % 2
    x = (
        rng.random((120, 70, 23, 3))
        + np.where(y[:, None, None], np.arange(70)[:, None] % 4, np.arange(23) % 4)[..., None]
    )
    assert accuracy(train(x[:80], y[:80], convolution=True, hidden=(128,), validation=0), x[80:], y[80:]) == 1


def test_without_time_or_without_images_the_net_is_dense(digits):
    x, y = blobs(300, 400, 3)
    for rows, labels, seconds in [(enlarged(digits.x), digits.y, 5), (x.reshape(-1, 20, 20), y, 600)]:
        assert not any(layer.window for layer in train(rows, labels, epochs=1, seconds=seconds).layers.values())
    with pytest.raises(BitfinchError, match="array of images"):
        train(*blobs(50, 7, 2), shifts=True)


def test_shifts_make_a_dense_net_hold_on_shifted_images(digits):
    x, moved = enlarged(digits.x).reshape(-1, 400), np.roll(enlarged(digits.x_test), (1, 1), (1, 2)).reshape(-1, 400)
    plain, shifted = (
        accuracy(train(x, digits.y, epochs=60, shifts=shifts), moved, digits.y_test) for shifts in (False, True)
    )
    assert shifted > plain + 0.05


def test_a_deep_net_does_about_as_well_as_its_first_layer_alone(digits):
    one, three = (train(digits.x, digits.y, hidden=hidden, epochs=200) for hidden in [(256,), (256, 64, 64)])
    assert three.widths[1:] == [256, 64, 64, 10] and accuracy(three, *digits[2:]) > accuracy(one, *digits[2:]) - 0.015


def test_spans_are_the_stretches_that_they_say(rng):
    x = rng.normal(size=(2000, 2)).astype(np.float32)
    x[::9, 1] = np.nan
    encoder = fit_encoder(x, None, column_bits={0: 40, 1: 60})
    columns, low, high = encoder.spans.T
    values, found = x[:, columns.astype(int)], unpack_bits(encoder.encode(x), encoder.width)[:, -len(low) :]
    assert np.array_equal(found, (values >= low) & (values <= high)) and 0.1 < found.mean() < 0.25


def test_many_rows_give_their_bits_to_the_columns_that_matter_and_a_long_budget_a_wider_net(rng, monkeypatch, tmp_path):
    monkeypatch.setattr(plan, "MANY_ROWS", 1000)
    x = rng.random((60_000, 6), np.float32)
    y = (x[:, 1] * 6).astype(int) % 2 ^ (x[:, 4] * 6).astype(int) % 2  # a chessboard: neither column tells alone
    short, long = (from_bytes(train(x, y, epochs=2, seconds=seconds).to_bytes()) for seconds in (20, 600))
    bits = np.bincount(long.encoder.bit_columns)
    assert bits[[1, 4]].min() > 1.5 * bits[[0, 2, 3, 5]].max() and long.widths[1] > 1.5 * short.widths[1]
    assert accuracy(long, x, y) > 0.9
    bitfinch_converters.to_onnx(long, path := tmp_path / "m.onnx")
    assert np.allclose(
        need_module("onnxruntime").InferenceSession(path).run(["scores"], {"x": x[:50]})[0],
        long.scores(x[:50]),
        atol=1e-4,
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": (128, 64)},
        {"activation_bits": 8, "hidden": (16,)},
        {"task": "regression", "hidden": (64,)},
        {"convolution": True, "shifts": True, "hidden": (64,)},
    ],
    ids=str,
)
def test_each_design_resumes_from_its_checkpoint_to_the_same_model(settings, digits, monkeypatch, tmp_path):
    from bitfinch.training import checkpoint

    def crash(progress):
        if progress.done > 0.5:
            raise SystemError

    x, y, settings = enlarged(digits.x), digits.y, settings | {"epochs": 4}
    monkeypatch.setattr(checkpoint, "MOST_INTERVAL", 0)
    with pytest.raises(SystemError):
        train(x, y, checkpoint=tmp_path / "c", progress=crash, **settings)
    reports = []
    resumed = train(x, y, checkpoint=tmp_path / "c", progress=reports.append, **settings)
    assert reports[0].done > 0.25 and resumed.to_bytes() == train(x, y, threads=1, **settings).to_bytes()
