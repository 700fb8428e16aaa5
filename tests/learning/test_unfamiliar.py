"""All but the digits is synthetic."""

import json
import pickle
from contextlib import closing

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError, Learner
from bitfinch.kernels.arrays import pack_bits
from bitfinch.learning.personal import personalised
from bitfinch.model.familiarity import Clusters
from bitfinch.model.model import from_bytes
from tests.support import FIXTURES, accuracy, blobs


def flagged(model, x):
    return np.mean(model.unfamiliarity(x) > 1)


@pytest.fixture(scope="module")
def two():
    return bitfinch.train(*blobs(600, 8, 2), epochs=30, progress=False)


def test_distances_from_the_summary_equal_plain_numpys(rng):
    shares, flags = rng.integers(16, size=(5, 200), dtype=np.uint8), rng.random((9, 200)) < 0.4
    means, floor = shares / 15, 1.4
    ratios = (np.square(flags[:, None] - means).sum(axis=2) + floor) / ((means * (1 - means)).sum(axis=1) + floor)
    assert np.allclose(Clusters(shares).measure(pack_bits(flags))[0], np.log(ratios.min(axis=1)), atol=1e-4)


@pytest.mark.parametrize("rows", [10, 40, 2000])
@pytest.mark.parametrize("classes", [1, 2])
def test_few_usual_rows_are_flagged_and_one_wild_value_is(rows, classes):
    model, fresh = bitfinch.train(*blobs(rows, 8, classes), progress=False), blobs(500, 8, classes, seed=1)[0]
    assert flagged(model, fresh) <= (0.05 if rows > 10 else 0.15)
    assert flagged(from_bytes(model.to_bytes()), fresh + np.eye(8)[3] * 40) == 1


def test_usual_values_in_an_unusual_combination_are_flagged(rng):
    x = rng.normal(0, 0.1, (1000, 6)) + rng.integers(2, size=(1000, 1)) * 3
    assert flagged(bitfinch.train(x, progress=False), np.column_stack([x[:, :3], 3 - x[:, 3:]])) > 0.95


def test_images_of_another_kind_are_flagged(digit_model, digits, rng):
    assert flagged(digit_model, digits.x_test) < 0.05
    assert flagged(digit_model, 16 - digits.x_test) == flagged(digit_model, rng.integers(17, size=(50, 8, 8))) == 1


def test_later_dates_are_not_unfamiliar():
    x, y = blobs(400, 3, 2)
    days = 1.7e9 + np.arange(400) * 86400
    model = bitfinch.train(np.column_stack([x, days]), y, progress=False)
    assert flagged(model, np.column_stack([blobs(400, 3, 2, seed=1)[0], days + 2e8])) < 0.05


@pytest.mark.parametrize("at_once", [False, True])
def test_one_class_is_taught_others_which_become_familiar(at_once, tmp_path):
    (x, y), (fresh, truth) = blobs(1600, 12, 4, spread=0.3), blobs(400, 12, 4, seed=1, spread=0.3)
    model, taught = bitfinch.train(x[y == 0], 0, progress=False), np.flatnonzero((y == 1) | (y == 2))[:30]
    assert model.predict(fresh).tolist() == [0] * 400 and flagged(model, fresh[truth > 0]) > 0.95
    with Learner(model, tmp_path / "p") as learner:
        for row in [] if at_once else taught:
            learner.feedback(x[row], y[row], new_class=True)
    tuned = bitfinch.finetune(model, x[taught], y[taught], new_classes=True) if at_once else learner.model
    tuned = from_bytes(tuned.to_bytes())
    assert accuracy(tuned, fresh[truth < 3], truth[truth < 3]) > 0.95 and flagged(tuned, fresh[truth < 3]) < 0.08


def test_none_of_these_flags_its_like_and_teaches_no_class(two, tmp_path):
    (x, y), path = blobs(400, 8, 2, seed=1), tmp_path / "p"
    odd = x[y == 0].mean(axis=0) + np.eye(8)[0] * 1.2 + np.random.default_rng(0).normal(0, 0.05, (20, 8))
    assert flagged(two, odd) < 0.2
    with Learner(two, path) as learner:
        result = learner.feedback(odd[0], none_of_these=True)
        assert result.published and result.none_of_these
    for model in (learner.model, personalised(two, path), pickle.loads(pickle.dumps(learner.model))):
        assert np.array_equal(model.scores(x), two.scores(x))
        assert flagged(model, odd) == 1 and flagged(model, x) < 0.1
    assert learner.model.to_bytes() == two.to_bytes()  # the row stays in the profile
    with closing(Learner(two, path)) as again:
        for row in range(50):  # enough for a snapshot
            again.feedback(x[y == 1][row], 1)
    with Learner(two, path) as again:
        assert flagged(again.model, odd) == 1
        again.feedback(odd[0], 0)
        assert flagged(again.model, odd) < 0.2


def test_a_class_too_rare_for_the_summary_is_familiar_and_not_forgotten(tmp_path):
    (x, y), (fresh, truth) = blobs(1500, 12, 3), blobs(600, 12, 3, seed=1)
    kept = (y < 2) | (np.arange(1500) < 24)
    model, rare = bitfinch.train(x[kept], y[kept], progress=False), fresh[truth == 2]
    assert 2 not in model.learning.summary.classes and flagged(model, rare) < 0.2
    with Learner(model, tmp_path / "p") as learner:
        for row in blobs(180, 12, 3, seed=2, spread=1.0)[0][::3]:
            learner.feedback(row + 0.5, 0)
    assert accuracy(learner, rare, 2) > max(0.9, accuracy(model, rare, 2) - 0.04)


def test_a_model_that_knows_nothing_usual_says_so_until_it_is_told(two, tmp_path):
    bare, x = two.replace(learning=None), blobs(300, 8, 2)[0]
    assert np.isnan(bare.answers(x).unfamiliarity).all()
    with pytest.raises(BitfinchError, match="remember"):
        bare.unfamiliarity(x)
    with Learner(bare, tmp_path / "p") as learner, pytest.raises(BitfinchError, match="remember"):
        learner.feedback(x[0], none_of_these=True)
    told = bitfinch.remember(bare, x)
    assert flagged(told, x) < 0.05 and flagged(told, x * 20) == 1


@pytest.mark.parametrize("kind", ["windows", "text", pytest.param("pictures", marks=pytest.mark.native)])
def test_format_version_2_still_opens_and_its_preprocessing_is_unchanged(kind):
    model, expected = bitfinch.load(FIXTURES / f"v2-{kind}.finch"), json.loads((FIXTURES / "v2.json").read_text())[kind]
    assert np.allclose(model.scores(expected["rows"]), expected["scores"], atol=1e-5)
    tolerance = 0.07 if kind == "windows" else 1e-3  # the stored figures hold one machine's rounding noise
    assert np.allclose(model.unfamiliarity(expected["rows"]), expected["unfamiliarity"], rtol=tolerance)
