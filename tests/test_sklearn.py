import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError
from tests.support import blobs, need_module, python


@pytest.fixture
def classifier():
    need_module("sklearn")
    from bitfinch.sklearn import BitfinchClassifier

    return BitfinchClassifier


@pytest.mark.parametrize("estimator", ["BitfinchClassifier(epochs=60)", "BitfinchRegressor((128,), epochs=60)"])
def test_every_estimator_check_passes(classifier, estimator, monkeypatch):
    need_module("pandas")
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips; it must be set before the import
    code = f"""
from sklearn.utils.estimator_checks import check_estimator
from bitfinch.sklearn import BitfinchClassifier, BitfinchRegressor
for result in check_estimator({estimator}):
    print(result["status"])
"""
    results = python(code).split()
    assert len(results) > 40 and set(results) == {"passed"}


def test_it_learns_in_a_grid_search_and_its_model_can_be_saved(classifier, digits, tmp_path):
    from sklearn.model_selection import GridSearchCV

    x, x_test, names = digits.x.reshape(-1, 64), digits.x_test.reshape(-1, 64), np.array(list("qwertyuiop"))
    search = GridSearchCV(classifier(epochs=40), {"hidden": [(2,), (128,)]}, cv=2, scoring="neg_log_loss")
    best = search.fit(x, names[digits.y]).best_estimator_
    assert best.hidden == (128,) and best.score(x_test, names[digits.y_test]) > 0.92
    best.model_.save(tmp_path / "m.finch")
    assert np.array_equal(bitfinch.load(tmp_path / "m.finch").predict(x_test), best.predict(x_test))


def test_a_stream_that_starts_with_single_rows_learns_and_then_keeps_none(classifier, digits):
    x, stream = digits.x.reshape(-1, 64), classifier(epochs=60)
    stream.partial_fit(x[:1], digits.y[:1], classes=range(10))
    assert np.array_equal(stream.predict_proba(x[:3]), np.eye(10)[[digits.y[0]] * 3])
    for rows in np.split(np.arange(1, 1200), [1, 2, 3, *range(100, 1200, 100)]):
        stream.partial_fit(x[rows], digits.y[rows])
    assert stream.score(digits.x_test.reshape(-1, 64), digits.y_test) > 0.94
    assert stream._early is None


def test_a_class_that_comes_late_gets_its_own_column(classifier):
    x, y = blobs(1800, 12, 3)
    stream = classifier(epochs=20).partial_fit(x[y > 0], y[y > 0], classes=[0, 1, 2])
    assert not stream.predict_proba(x)[:, 0].any()
    stream.partial_fit(x[:90], y[:90])
    assert stream.score(*blobs(600, 12, 3, seed=1)) > 0.9


def test_a_refused_batch_names_the_cause_and_changes_nothing(classifier):
    x, y = blobs(90, 4, 3)
    with pytest.raises(BitfinchError, match="first call"):
        classifier().partial_fit(x, y)
    stream = classifier(epochs=20).fit(x, y)
    expected = stream.predict_proba(x)
    for arguments, message in [
        ((x, y + 1), "label 3 is not one of the classes"),
        ((x, y, [0, 1, 2, 3]), "must stay"),
        ((x[:, :3], y), "expecting 4 features"),
        ((x * np.nan, y), "missing"),
    ]:
        with pytest.raises(BitfinchError, match=message):
            stream.partial_fit(*arguments)
    assert np.array_equal(stream.predict_proba(x), expected)


def test_without_scikit_learn_it_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None\ntry: import bitfinch.sklearn\nexcept ImportError as e: print(e)"
    assert "pip install 'scikit-learn" in python(code)


def test_the_regressor_learns_from_a_stream(classifier, rng):
    from bitfinch.sklearn import BitfinchRegressor

    x = rng.uniform(-1, 1, (2500, 3))
    y, regressor = np.abs(x[:, 0]) + x[:, 1], BitfinchRegressor((256,), epochs=30)
    for part in np.split(np.arange(2000), [1, *range(100, 2000, 100)]):
        regressor.partial_fit(x[part], y[part])
    assert regressor.score(x[2000:], y[2000:]) > 0.95
