"""All data here is synthetic."""

import json
from pathlib import Path

import numpy as np
import pytest

import bitfinch
import bitfinch_converters
from bitfinch import BitfinchError
from bitfinch.model.model import from_bytes
from tests.support import need_module


def surface(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 4)).astype(np.float32)
    return x, 500 + 20 * (np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2]) + rng.normal(0, 1, rows)


def error(model, x, y):
    return float(np.sqrt(np.mean((model.predict(x) - y) ** 2)))


@pytest.fixture(scope="module")
def model():
    return bitfinch.train(*surface(3000, 0), (512,), task="regression", epochs=30, progress=False)


def test_it_fits_what_a_line_cannot_and_keeps_its_task_in_the_file(model):
    (x, y), loaded = surface(1000, 1), from_bytes(model.to_bytes())
    line = np.sqrt(np.linalg.lstsq(np.column_stack([x, np.ones(1000)]), y, rcond=None)[1][0] / 1000)
    assert error(loaded, x, y) < line / 3 and loaded.predict(x).shape == (1000,)
    assert np.mean(loaded.unfamiliarity(x) > 1) < 0.05 and loaded.unfamiliarity(x[:9] * 30).min() > 1


@pytest.mark.parametrize("unit", [1e-12, 1e15])
def test_the_targets_unit_does_not_matter(unit):
    x, y = surface(400, 0)
    small = bitfinch.train(x, y * unit, (128,), task="regression", epochs=60, progress=False)
    assert error(from_bytes(small.to_bytes()), x, y * unit) < 0.4 * y.std() * unit


def test_fine_tuning_follows_a_drift_everywhere(model):
    (x, y), (fresh, truth) = surface(300, 2), surface(1000, 1)
    tuned = bitfinch.finetune(model, x, y + 15 + 10 * x[:, 3])
    assert error(tuned, fresh, truth + 15 + 10 * fresh[:, 3]) < 5


@pytest.mark.parametrize("stripped", [False, True])
def test_fine_tuning_in_one_corner_leaves_the_rest(model, stripped):
    (x, y), (fresh, truth) = surface(1500, 2), surface(2000, 1)
    corner, inside, outside = x[:, 0] > 0.7, fresh[:, 0] > 0.75, fresh[:, 0] < 0.2
    base = bitfinch.remember(model.replace(learning=None), x) if stripped else model
    tuned = bitfinch.finetune(base, x[corner], y[corner] + 20)
    assert error(tuned, fresh[inside], truth[inside] + 20) < 6 and error(tuned, fresh[outside], truth[outside]) < 6


def test_a_window_gets_the_value_at_its_end():
    strength = 2 + np.sin(np.arange(30_000) / 900)
    x = np.sin(np.arange(30_000) * 0.7) * strength
    model = bitfinch.train(x, strength, (256,), task="regression", window=32, epochs=20, progress=False)
    assert error(model, x, strength[31::16]) < 0.1


def test_onnxruntime_gives_the_same_values_and_the_import_is_a_regression_again(model, tmp_path):
    runtime, x = need_module("onnxruntime"), surface(50, 1)[0]
    bitfinch_converters.to_onnx(model, path := tmp_path / "m.onnx")
    assert np.allclose(runtime.InferenceSession(path).run(["scores"], {"x": x})[0][:, 0], model.predict(x))
    assert np.allclose(bitfinch_converters.from_onnx(path).predict(x), model.predict(x))


def test_what_needs_classes_is_refused(model, tmp_path):
    x, y = surface(50, 0)
    for call, message in [
        (lambda: model.probabilities(x), "no probabilities"),
        (lambda: bitfinch.Learner(model, tmp_path / "p"), "finetune"),
        (lambda: bitfinch.train(x, y, task="regression", method="anneal"), "only the method nes"),
        (lambda: bitfinch.train(x, y, task="regression", activation_bits=8), "do not combine with regression"),
        (lambda: bitfinch.train(x, y, task="ranking"), "task must be"),
        (lambda: bitfinch.train(x, task="regression"), "one number for each"),
        (lambda: bitfinch.train(x, ["high"] * 50, task="regression"), '"high" is not a number'),
        (lambda: bitfinch.finetune(model, x, np.where(x[:, 0] > 0, np.nan, y)), "it is missing"),
    ]:
        with pytest.raises(BitfinchError, match=message):
            call()


@pytest.mark.native
def test_the_commands_read_and_print_values(cli):
    x, y = surface(1200, 0)
    rows = [
        ";".join(f"{value:.3f}" for value in [*row, price]).replace(".", ",") + " €"
        for row, price in zip(x, y, strict=True)
    ]
    Path("t.csv").write_text("\n".join(["a;b;c;d;price", "0;0;0;0;", *rows]), encoding="utf-8")
    assert "--task regression" in cli("train", "t.csv", "-o", "m", status=1).err
    assert "R squared 0.9" in cli("train", "t.csv", "-o", "m", "--task", "regression", "--epochs", 30, "--plot").out
    header, _, *lines = cli("predict", "m", "t.csv").out.splitlines()
    values = np.array([line.split(",")[0] for line in lines], float)
    assert header == "value,unfamiliar" and np.allclose(values, bitfinch.load("m").predict(x.round(3)))
    facts = json.loads(cli("eval", "m", "t.csv", "--json", "--plot", "e.png").out)
    assert facts["rmse"] == pytest.approx(np.sqrt(np.mean((values - y) ** 2)), rel=1e-3)
    assert "error on these 1,200 rows" in cli("finetune", "m", "t.csv", "-o", "n").out
    assert "a number" in cli("info", "n").out
