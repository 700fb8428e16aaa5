"""Few rows, rare classes, held-out rows and calibration. All but the digits is synthetic."""

import numpy as np
import pytest

import bitfinch
from bitfinch.inputs.fitting import fit_encoder
from bitfinch.training.preparing import RawSettings, prepare
from bitfinch.training.splitting import split
from tests.support import accuracy, blobs


def test_five_digits_a_class_do_as_well_as_the_nearest_neighbour(digits):
    rows = np.concatenate([np.flatnonzero(digits.y == digit)[:5] for digit in range(10)])
    x, y, reports = digits.x[rows], digits.y[rows], []
    model = bitfinch.train(x, y, progress=reports.append)
    distances = np.square(digits.x_test[:, None].astype(float) - x).reshape(len(digits.x_test), 50, -1).sum(axis=2)
    right = accuracy(model, digits.x_test, digits.y_test)
    assert right > np.mean(y[distances.argmin(axis=1)] == digits.y_test) - 0.03
    assert abs(model.probabilities(digits.x_test).max(axis=1).mean() - right) < 0.15
    assert reports[-1].cross_validated and len(set(reports[-1].rows)) == len(reports[-1].rows) == 30


def test_a_class_that_is_a_hundred_times_rarer_is_still_found(rng):
    x, y = rng.normal(size=(5050, 4)), np.arange(5050) < 50
    fresh = rng.normal(size=(2000, 4))
    x[y, 0] += 2  # so the best rule finds 84% of each class
    model, plain = (bitfinch.train(x, y, balance=balance, progress=False) for balance in (None, 0))
    assert model.predict(fresh + np.eye(4)[0] * 2).mean() > 0.7 and model.predict(fresh).mean() < 0.25
    assert plain.predict(fresh).mean() < 0.03


def test_probabilities_match_the_true_chances(rng):
    x = rng.normal(size=(20_000, 3))
    chance = 1 / (1 + np.exp(-3 * x[:, 0]))
    model = bitfinch.train(x[:10_000], rng.random(10_000) < chance[:10_000], epochs=10, progress=False)
    assert np.abs(model.probabilities(x[10_000:])[:, 1] - chance[10_000:]).mean() < 0.04
    assert np.allclose(model.replace(learning=None).probabilities(x), model.probabilities(x))


@pytest.mark.parametrize(("columns", "sign"), [(1, 1), (3, -1), (64, 1), (64, -1), (150, 1)])
def test_ten_and_thirty_times_the_usual_give_other_bits(columns, sign, rng):
    x = sign * rng.lognormal(-3, 0.2, (800, columns)) * (1 + np.arange(columns) * (columns != 64))
    encoder = fit_encoder(x, None)
    bits = [encoder.encode(x * factor) for factor in (3, 10, 30)]
    assert (bits[0] != bits[1]).any(axis=1).all() and (bits[1] != bits[2]).any(axis=1).all()


def test_whole_groups_are_held_out():
    (x, y), groups, reports = blobs(300, 4, 3), np.arange(300) // 30, []
    bitfinch.train(x, y, groups=[f"person {group}" for group in groups], epochs=2, progress=reports.append)
    assert reports[-1].held_out and np.bincount(groups[reports[-1].rows]).max() == len(reports[-1].rows) == 30


@pytest.mark.parametrize("form", ["series", "windows", "shuffled"])
@pytest.mark.parametrize("hop", [4, 8, 16])
def test_no_held_out_window_shares_a_sample_with_a_training_window(form, hop, rng):
    x, y = rng.normal(size=(20_000, 2)), np.arange(20_000) // 5000 % 2
    raw = RawSettings(window=32, hop=hop)
    data = prepare(x, y, None, None, raw)
    starts = data.x.first_rows
    if form != "series":
        starts = rng.permutation(starts) if form == "shuffled" else starts
        data = prepare(x[starts[:, None] + np.arange(32)], y[starts], None, None, raw)
    training, held = split(data, 0.1, rng)
    assert len(training) >= len(starts) / 2 and (len(held) > len(starts) / 12 or form == "shuffled")
    assert np.abs(starts[training, None] - starts[held]).min(initial=32) >= 32
