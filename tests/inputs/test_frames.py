"""Data frames and arrays of any type and layout train the same model as plain ones, and get the same scores."""

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError
from tests.support import need_module

ROWS, RNG = 120, np.random.default_rng(0)
QUICKLY = {"hidden": (16,), "epochs": 1, "validation": 0, "progress": False}
Y = RNG.choice(["u", "v"], ROWS)


def with_gaps(values):
    return np.where(RNG.random(ROWS) < 0.1, None if values.dtype.kind == "U" else np.nan, values)


PLAIN = {
    "count": with_gaps(RNG.integers(0, 5000, ROWS)),
    "word": with_gaps(RNG.choice(["a", "b", "c"], ROWS)),
    "moment": with_gaps(RNG.integers(1_600_000_000, 1_700_000_000, ROWS)),
    "flag": with_gaps(RNG.integers(0, 2, ROWS)),
}
TYPED = {
    "nullable integers": ("count", lambda pd, one: one.astype("Int64")),
    "nullable floats": ("count", lambda pd, one: one.astype("Float32")),
    "nullable flags": ("flag", lambda pd, one: one.astype("boolean")),
    "numbers as strings": ("count", lambda pd, one: one.astype("string")),
    "numbers as categories": ("count", lambda pd, one: one.astype("category")),
    "categories": ("word", lambda pd, one: one.astype("category")),
    "strings": ("word", lambda pd, one: one.astype("string")),
    "moments": ("moment", lambda pd, one: pd.to_datetime(one, unit="s")),
    "moments in a zone": ("moment", lambda pd, one: pd.to_datetime(one, unit="s", utc=True).dt.tz_convert("+05:30")),
    "durations": ("count", lambda pd, one: pd.to_timedelta(one, unit="s")),
}


@pytest.mark.parametrize("kind", TYPED)
def test_a_column_of_any_type_means_what_its_plain_values_do(kind, tmp_path):
    pandas, (name, convert) = need_module("pandas"), TYPED[kind]
    frame, model = pandas.DataFrame(PLAIN, index=RNG.permutation(ROWS)), bitfinch.train(PLAIN, Y, **QUICKLY)
    frame[name] = convert(pandas, frame[name])
    assert bitfinch.train(frame, pandas.Series(Y, dtype="category"), **QUICKLY).to_bytes() == model.to_bytes()
    for form in (frame, frame.to_dict("records"), frame.to_numpy()):
        assert np.array_equal(model.scores(form), model.scores(PLAIN))
    with bitfinch.Learner(model, tmp_path / "p") as learner:
        stored = [learner.feedback(frame.iloc[row], "u").row for row in range(2)]
    assert np.array_equal(model.scores(stored), model.scores(PLAIN)[:2])


LAYOUTS = {
    "lists": lambda x: x.tolist(),
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "misaligned": lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "backwards": lambda x: x[::-1].copy()[::-1],
    "Fortran order": np.asfortranarray,
    "big-endian floats": lambda x: x.astype(">f4"),
    "big-endian integers": lambda x: x.astype(">i2"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_array_in_any_layout_trains_answers_and_tunes_alike(layout):
    x, y = np.random.default_rng(1).integers(0, 200, (ROWS, 6)).astype(np.float32), (Y == "u").astype(np.int32)
    other, model = LAYOUTS[layout](x), bitfinch.train(x, y, **QUICKLY)
    assert bitfinch.train(other, y.astype(">i4"), **QUICKLY).to_bytes() == model.to_bytes()
    assert all(map(np.array_equal, model.answers(other), model.answers(x)))
    tuned = [bitfinch.finetune(model, rows[:9], y[:9], guard=False).to_bytes() for rows in (x, other)]
    assert tuned[0] == tuned[1]


def test_an_iterator_of_labels_is_not_taken_for_one_label():
    with pytest.raises(BitfinchError, match="make a list"):
        bitfinch.train(PLAIN, iter(Y), **QUICKLY)
