import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError
from tests import reference
from tests.support import accuracy, blobs


@pytest.mark.parametrize("section", ["trained", "remembered", "none"])
def test_fine_tuning_learns_a_new_hand_and_keeps_the_old(digits, hand, digit_model, section):
    model = digit_model if section == "trained" else digit_model.replace(learning=None)
    model = bitfinch.remember(model, digits.x) if section == "remembered" else model
    before = model.to_bytes()
    tuned = bitfinch.finetune(model, hand.x[:150], hand.y[:150])
    assert accuracy(tuned, hand.x_test, hand.y_test) > accuracy(model, hand.x_test, hand.y_test) + 0.15
    assert accuracy(tuned, digits.x_test, digits.y_test) > accuracy(model, digits.x_test, digits.y_test) - 0.025
    assert model.to_bytes() == before


def test_the_result_depends_on_the_seed_but_not_on_threads(hand, digit_model):
    def tuned(threads, seed):
        return bitfinch.finetune(digit_model.replace(threads=threads), hand.x[:40], hand.y[:40], seed).to_bytes()

    assert tuned(1, 0) == tuned(4, 0) != tuned(1, 1)


def test_a_new_class_is_added_only_when_asked_for(digits):
    known = digits.y != 4
    model, x = bitfinch.train(digits.x[known], digits.y[known], progress=False), digits.x[~known][:30]
    with pytest.raises(BitfinchError, match='"4" is not one of'):
        bitfinch.finetune(model, x, [4] * 30)
    right = bitfinch.finetune(model, x, [4] * 30, new_classes=True).predict(digits.x_test) == digits.y_test
    assert right[digits.y_test == 4].mean() > 0.7 and right[digits.y_test != 4].mean() > 0.94


def test_the_guard_stops_fine_tuning_on_shifted_labels(digits, digit_model):
    x, y = digits.x[:300], (digits.y[:300] + 1) % 10
    with pytest.warns(bitfinch.HeldBackWarning, match="points of accuracy"):
        guarded = bitfinch.finetune(digit_model, x, y)
    kept, lost = (accuracy(one, *digits[2:]) for one in (guarded, bitfinch.finetune(digit_model, x, y, guard=False)))
    assert kept > max(0.9, lost + 0.05)


def test_remember_measures_the_rows_and_changes_no_answer(digits, digit_model):
    model = bitfinch.remember(digit_model.replace(learning=None), digits.x, digits.y)
    inputs = reference.encode(digits.x.reshape(-1, 64), model.encoder.bit_columns, *model.encoder.bounds)
    sums = inputs @ reference.signs(model.chain.weights[0], inputs.shape[1]).T
    assert np.allclose(model.learning.input_means[0], inputs.mean(axis=0), atol=1e-3)
    assert np.allclose(model.learning.deviations[0], sums.std(axis=0), rtol=0.02)
    assert np.array_equal(model.scores(digits.x_test), digit_model.scores(digits.x_test))


def test_each_mean_in_a_summary_covers_twenty_distinct_rows():
    x, y = blobs(300, 8, 3)
    x[y == 1] = np.resize(x[y == 1][:19], (100, 8))
    summary = bitfinch.train(x, y, epochs=1, progress=False).learning.summary
    assert set(summary.classes.tolist()) == {0, 2} and summary.sizes.min() >= 20


@pytest.mark.parametrize("hidden", [(1,), (20, 20), (1000,)])
def test_any_shape_fine_tunes_even_from_a_handful_of_rows(hidden):
    model = bitfinch.train(*blobs(10, 6, 2, spread=0.2), hidden=hidden, progress=False)
    tuned = bitfinch.finetune(model, *blobs(20, 6, 2, seed=1, spread=0.2))
    assert accuracy(tuned, *blobs(200, 6, 2, seed=2, spread=0.2)) > 0.9
