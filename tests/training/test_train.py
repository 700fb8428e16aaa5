import signal
import threading

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError
from bitfinch.inputs.encoder import MAX_COLUMNS
from bitfinch.inputs.labels import MAX_CLASSES
from bitfinch.kernels.native import BACKENDS
from bitfinch.training import plan
from tests.support import accuracy, blobs, data_file


def test_defaults_learn_real_digits(digits, capsys):
    assert accuracy(bitfinch.train(digits.x, digits.y), digits.x_test, digits.y_test) > 0.96
    assert "accuracy" in capsys.readouterr().err


def test_a_few_passes_learn_mnist():
    with np.load(data_file("mnist.npz")) as data:
        model = bitfinch.train(data["x_train"], data["y_train"], hidden=(512,), epochs=8, progress=False)
        assert accuracy(model, data["x_test"], data["y_test"]) > 0.965


@pytest.mark.parametrize(
    ("hidden", "classes", "least"),
    [((1,), 2, 0.9), ((20,), 3, 0.9), ((1000,), 10, 0.95), ((65, 33, 64), 4, 0.9), (None, 1000, 0.8)],
)
def test_any_width_and_class_count_learns(hidden, classes, least):
    x, y = blobs(max(600, 12 * classes), 24, classes)
    model = bitfinch.train(x, y, hidden=hidden, epochs=8 if classes > 100 else 100, validation=0, progress=False)
    assert accuracy(model, *blobs(1000, 24, classes, seed=1)) > least


def test_the_file_depends_on_the_seed_but_not_on_threads_or_instruction_set(digits, monkeypatch):
    def trained(**settings):
        return bitfinch.train(digits.x, digits.y, hidden=(300, 70), epochs=2, progress=False, **settings).to_bytes()

    expected = trained(threads=1)
    assert [trained(threads=threads) for threads in (2, 3, 8)] == [expected] * 3
    assert trained(seed=1) != expected
    for name in BACKENDS:
        monkeypatch.setenv("BITFINCH_ISA", name)
        assert trained() == expected


def test_the_saved_model_scores_what_was_last_reported(digits, tmp_path):
    reports = []
    bitfinch.train(digits.x, digits.y, epochs=3, progress=reports.append).save(tmp_path / "m.finch")
    last = reports[-1]
    assert last.finished and last.held_out and 0.5 < last.accuracy < 1
    assert accuracy(bitfinch.load(tmp_path / "m.finch"), digits.x[last.rows], digits.y[last.rows]) == last.accuracy


def test_ctrl_c_returns_the_best_model_so_far(digits, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    reports = []

    def report(progress):
        reports.append(progress)
        if len(reports) == 2:  # a real signal, at some moment inside a later step
            threading.Timer(0.005, signal.raise_signal, [signal.SIGINT]).start()

    model = bitfinch.train(digits.x, digits.y, epochs=2000, progress=report)
    assert reports[-1].interrupted and reports[-1].done < 0.9
    assert accuracy(model, digits.x_test, digits.y_test) > 0.93


def test_a_time_budget_ends_training(digits):
    model = bitfinch.train(digits.x, digits.y, epochs=10**9, seconds=0.5, progress=False)
    assert accuracy(model, digits.x_test, digits.y_test) > 0.5


@pytest.mark.parametrize("labels", [["b", "a", "é"], [7, -2, 10**12], [0.5, 1.5, 2.0], [True, False]])
def test_labels_come_back_as_they_were_given(labels, tmp_path):
    x, y = blobs(90, 6, len(labels), spread=0.1)
    given = [labels[number] for number in y]
    bitfinch.train(x, given, epochs=100, progress=False).save(tmp_path / "m.finch")
    predicted = bitfinch.load(tmp_path / "m.finch").predict(x).tolist()
    assert predicted == given and type(predicted[0]) is type(given[0])


def test_probabilities_are_the_softmax_of_the_scores(digits, digit_model):
    odds = np.exp(digit_model.scores(digits.x_test).astype(float))
    assert np.allclose(digit_model.probabilities(digits.x_test), odds / odds.sum(axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.empty((0, 4)), "y": []}, "empty"),
        ({"x": [], "y": []}, "empty"),
        ({"y": [0] * 59}, "60 rows but 59 labels"),
        ({"balance": 2}, "balance must be a share"),
        ({"groups": [1] * 60}, "one group"),
        ({"groups": [1, 2]}, "one for each of the 60 rows"),
        ({"rate": 50}, "give the window's length"),
        ({"y": np.eye(60, 2)}, "not one-hot"),
        ({"y": [None] + [0, 1] * 29 + [1]}, "row 0, the label: it is missing"),
        ({"y": np.linspace(0, 1, 60)}, "not measurements"),
        ({"x": np.ones((60, 4))}, "nothing to learn from"),
        ({"hidden": (0,)}, "width must be a whole number"),
        ({"hidden": (60000, 60000)}, "past the limit"),
        ({"epochs": 1.5}, "epochs"),
        ({"seconds": -1}, "seconds"),
        ({"threads": 0}, "threads"),
        ({"method": "magic"}, "method"),
    ],
)
def test_bad_data_and_settings_are_refused_with_the_cause(change, message):
    x, y = blobs(60, 4, 2)
    with pytest.raises(BitfinchError, match=message):
        bitfinch.train(**{"x": x, "y": y} | change)


def test_a_thousand_classes_are_learned_even_at_a_short_budgets_high_rate():
    model = bitfinch.train(*blobs(20_000, 32, 1000, spread=0.8), epochs=1, progress=False)
    assert accuracy(model, *blobs(1000, 32, 1000, seed=1, spread=0.8)) > 0.3  # chance is 0.001


def test_the_default_net_for_the_widest_rows_is_within_the_limit():
    inputs = 2 * MAX_COLUMNS
    for classes in (2, MAX_CLASSES):
        assert plan.weight_count((inputs, *plan.hidden_widths(100, inputs, classes), classes)) > 32 * inputs
