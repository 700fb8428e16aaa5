import numpy as np
import pytest

import bitfinch
import bitfinch_converters as converters
from bitfinch.learning.side import for_inference
from bitfinch.model.model import from_bytes
from tests.cli.conftest import table_text
from tests.converters.test_export import in_c
from tests.inputs.test_rows import mixed_table
from tests.support import accuracy, blobs, need_module
from tests.training.test_eight_bit_nes import plain_tensors, signs


def train(x, y, hidden=(16,), **options):
    return bitfinch.train(x, y, hidden, **{"activation_bits": 8, "epochs": 40, "threads": 1} | options, progress=False)


def mirrored(digits):
    return np.ascontiguousarray(digits.x_test.reshape(-1, 8, 8)[:, :, ::-1]).reshape(digits.x_test.shape)


@pytest.fixture(scope="module")
def model(digits):
    return train(digits.x, digits.y, (20, 20), epochs=120)


@pytest.fixture(scope="module")
def tuned(model, digits):
    return bitfinch.finetune(model, mirrored(digits)[:300], digits.y_test[:300])


def test_a_narrow_net_beats_one_with_1_bit_activations(model, digits):
    plain = train(digits.x, digits.y, (20, 20), epochs=120, activation_bits=1)
    assert accuracy(model, *digits[2:]) > max(0.94, accuracy(plain, *digits[2:]))


def test_a_saved_model_scores_as_plain_numpy_does(model, digits):
    bits, lean = signs(model.encoder.encode(digits.x_test), model.encoder.width), for_inference(model)
    expected = plain_tensors(lean.operations, bits)[-1]
    assert lean.widths[1:] == [20, 20, 10] and all(layer.is_binary for layer in lean.layers.values())
    assert all(np.array_equal(from_bytes(one.to_bytes()).scores(digits.x_test), expected) for one in (model, lean))


def test_a_seed_gives_the_same_file_on_any_threads():
    x, y = blobs(1200, 5, 3)
    assert train(x, y, (70,), epochs=3).to_bytes() == train(x, y, (70,), epochs=3, threads=2).to_bytes()


@pytest.mark.parametrize("rows", [300, 3000])
def test_probabilities_are_calibrated_and_distant_rows_unfamiliar(rows):
    model, (x, y) = train(*blobs(rows, 4, 3, spread=1.2)), blobs(3000, 4, 3, seed=1, spread=1.2)
    assert model.probabilities(x).max(axis=1).mean() == pytest.approx(accuracy(model, x, y), abs=0.06)
    assert np.mean(model.unfamiliarity(x) > 1) < 0.05 and np.mean(model.unfamiliarity(x + 12) > 1) > 0.95


def test_finetuning_learns_new_rows_and_keeps_old_ones(model, tuned, digits):
    x, y = mirrored(digits)[300:], digits.y_test[300:]
    assert accuracy(tuned, x, y) > accuracy(model, x, y) + 0.1
    assert accuracy(tuned, *digits[2:]) > accuracy(model, *digits[2:]) - 0.05


def test_a_learner_takes_corrections_and_a_new_class(model, digits, tmp_path):
    x, y = mirrored(digits), digits.y_test
    inverted = digits.x.max() - digits.x[:60]
    with bitfinch.Learner(model, tmp_path / "p") as learner:
        for row in np.flatnonzero(model.predict(x) != y)[:3]:
            learner.feedback(x[row], label=y[row])
            assert learner.predict(x[row : row + 1]) == y[row]
        for row in inverted[:10]:
            learner.feedback(row, label=10, new_class=True)
    with bitfinch.Learner(model, tmp_path / "p") as again:
        assert accuracy(again, inverted[10:], 10) > 0.7 and accuracy(again, *digits[2:]) > 0.9


def test_a_stripped_model_learns_once_it_remembers(model, digits):
    lean, x, y = for_inference(model), mirrored(digits)[:40], digits.y_test[:40]
    with pytest.raises(bitfinch.BitfinchError, match="remember"):
        bitfinch.finetune(lean, x, y)
    assert accuracy(bitfinch.finetune(bitfinch.remember(lean, digits.x), x, y), x, y) > accuracy(lean, x, y) + 0.1


@pytest.mark.parametrize("name", ["model", "tuned"])
def test_exports_score_alike(name, request, digits, tmp_path):
    model, x = request.getfixturevalue(name), digits.x_test.astype(np.float32)
    converters.to_onnx(model, tmp_path / "m.onnx")
    session = need_module("onnxruntime").InferenceSession(tmp_path / "m.onnx")
    again = converters.from_onnx(tmp_path / "m.onnx")
    for scores in (session.run(["scores"], {"x": x})[0], in_c(model, x, tmp_path)[0], again.scores(x)):
        np.testing.assert_allclose(scores, model.scores(x), atol=1e-4)


def test_the_command_trains_on_words_and_gaps(cli, tmp_path):
    (tmp_path / "t.csv").write_text(table_text(1200, 0))
    result = cli("train", "t.csv", "-o", "m.finch", "--activation-bits", "8", "--hidden", "12", "--epochs", "60")
    (x, y), model = mixed_table(200, 1), bitfinch.load(tmp_path / "m.finch")
    assert f"-12-{len(model.labels)}," in result.out and accuracy(model, x, y) > 0.9


@pytest.mark.parametrize(
    ("classes", "options", "problem"),
    [
        (2, {"activation_bits": 4}, "must be 1 or 8, not 4"),
        (2, {"activation_bits": "8"}, "must be 1 or 8"),
        (2, {"hidden": (5000, 5000)}, "8,192 neurons"),
        (2, {"method": "anneal"}, "method"),
        (1, {}, "two classes"),
    ],
)
def test_what_cannot_be_trained_is_refused(classes, options, problem):
    with pytest.raises(bitfinch.BitfinchError, match=problem):
        train(*blobs(50, 3, classes), **options)
