import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError, Model
from bitfinch.inputs.values import ValueEncoder
from bitfinch.model.operations import Affine
from tests.support import blobs


@pytest.fixture(scope="module")
def data():
    x, y = blobs(200, 6, 3)
    return (np.abs(x) * 20).astype(np.uint8), np.array(["ant", "bee", "cricket"])[y]


@pytest.fixture(scope="module", params=[1, 8])
def model(request, data):
    return bitfinch.train(*data, (20,), epochs=3, validation=0, activation_bits=request.param, progress=False)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64, ">f4", np.int64])
@pytest.mark.parametrize("method", ["predict", "scores", "probabilities"])
def test_a_row_alone_gets_what_it_gets_in_a_batch(model, data, method, dtype):
    x = np.asfortranarray(data[0][:20].astype(dtype))
    together = getattr(model, method)(x.tolist())
    for row in range(len(x)):
        alone = getattr(model, method)(x[row : row + 1])
        assert alone.dtype == together.dtype
        assert np.array_equal(alone, together[row : row + 1])
        alone[0] = 0  # the caller's own, so later answers stay right


def test_a_lone_list_or_dictionary_gets_what_it_gets_in_a_batch(data):
    columns = dict(zip("abcdef", data[0].T, strict=True))
    model, rows = bitfinch.train(columns, data[1], (20,), epochs=3, progress=False), data[0][:30].tolist()
    named = [dict(zip("fedcba", row[::-1], strict=True)) for row in rows]
    for form in (rows, list(map(tuple, rows)), named, [list(map(str, row)) for row in rows]):
        assert [model.predict([row])[0] for row in form] == model.predict(data[0][:30]).tolist()
    for row, message in [
        ([1] * 5, "5"),
        ([1, 1, None, 1, 1, 1], 'column "c"'),
        ([1e39] * 6, "row 0"),
        ({"a": 1}, '"b"'),
    ]:
        with pytest.raises(BitfinchError, match=message):
            model.predict([row])


@pytest.mark.parametrize("method", ["predict", "scores", "probabilities"])
@pytest.mark.parametrize("value", [np.float32("nan"), np.float32("inf"), np.float64(1e39)])
def test_a_bad_value_in_a_lone_row_is_named(model, method, value):
    row = np.zeros((1, 6), value.dtype)
    row[0, 4] = value
    with pytest.raises(BitfinchError, match="row 0, column 5"):
        getattr(model, method)(row)


def passing_on(classes, scale=1):
    return Model(ValueEncoder.of((classes,), True), [Affine(0, *np.float32([[scale], [0]]))], np.arange(classes))


@pytest.mark.parametrize("classes", [1, 2, 17, 33, 1000])
def test_probabilities_and_confidence_are_the_softmax(classes):
    scores = np.random.default_rng(0).normal(0, 20, (70, classes)).astype(np.float32)
    expected = np.exp(scores - np.logaddexp.reduce(scores.astype(float), axis=1, keepdims=True))
    assert np.allclose(passing_on(classes).probabilities(scores), expected, rtol=1e-5, atol=1e-30)
    assert np.allclose(passing_on(classes).answers(scores).confidence, expected.max(axis=1), rtol=1e-5)


def test_infinite_scores_give_an_error_and_no_probabilities():
    with pytest.raises(BitfinchError, match="scores are infinite"):
        passing_on(2, 1e20).probabilities(np.float32([[1e30, 0]]))


def test_estimates_are_a_regressions_values_and_unfamiliarity(data):
    x = data[0]
    model = bitfinch.train(x, x[:, 0] * 0.5, (20,), epochs=2, validation=0, task="regression", progress=False)
    values, unfamiliarity = model.estimates(x)
    assert np.array_equal(values, model.predict(x))
    assert np.array_equal(unfamiliarity, model.unfamiliarity(x))
    assert not model.answers(x).best.any()
