from dataclasses import replace

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError
from bitfinch.inputs.encoder import Encoder
from tests.support import accuracy, blobs, need_module


def mixed_table(rows, seed):
    """Synthetic: the label needs the number, the word and the gap."""
    rng = np.random.default_rng(seed)
    speed, colour = rng.uniform(0, 10, rows), rng.choice(["red", "green", "blue"], rows)
    gap = rng.random(rows) < 0.15
    y = np.where(gap, "broken", np.where((speed > 5) ^ (colour == "red"), "fast", "slow"))
    return {"speed": speed, "colour": colour, "load": np.where(gap, np.nan, rng.normal(size=rows))}, y


@pytest.fixture(scope="module")
def table_model():
    return bitfinch.train(*mixed_table(900, 0), epochs=100, progress=False)


def test_numbers_words_and_gaps_are_all_learned_from(table_model):
    assert accuracy(table_model, *mixed_table(500, 1)) > 0.95


def test_every_form_of_a_table_gives_the_same_scores(table_model):
    x, _ = mixed_table(40, 2)
    rows = [list(row) for row in zip(*(column.tolist() for column in x.values()), strict=True)]
    respelled = {" Load": x["load"], "extra": x["speed"], "COLOUR": np.char.upper(x["colour"]), "speed": x["speed"]}
    for form in (rows, np.array(rows, object), [dict(zip(x, row, strict=True)) for row in rows], respelled):
        assert np.array_equal(table_model.scores(form), table_model.scores(x))


def test_a_data_frame_is_read_by_column_name(table_model):
    x, _ = mixed_table(40, 2)
    frame = need_module("pandas").DataFrame(x)[["colour", "load", "speed"]]
    assert np.array_equal(table_model.scores(frame), table_model.scores(x))


def test_every_form_of_an_array_gives_the_same_scores(digits, digit_model):
    x = digits.x_test[:50]
    frozen = x.copy()
    frozen.flags.writeable = False
    strided = np.repeat(x, 2, axis=0)[::2]
    forms = [x.tolist(), x.reshape(50, 64), frozen, strided, np.asfortranarray(x), x[..., None]]
    for form in forms + [x.astype(kind) for kind in ("i8", "f2", "f4", "f8", ">f4")]:
        assert np.array_equal(digit_model.scores(form), digit_model.scores(x))
    assert digit_model.predict(x[:0]).shape == (0,)


def test_large_close_values_are_told_apart():
    seconds = 1.8e9 + np.arange(400.0)[:, None] / 4
    y = np.arange(400) // 200
    assert accuracy(bitfinch.train(seconds, y, progress=False), seconds, y) > 0.95


def test_rare_words_stay_out_of_the_file():
    x, y = mixed_table(400, 0)
    x["colour"] = np.append(x["colour"][1:], "mrs smith")
    assert b"smith" not in bitfinch.train(x, y, epochs=1, progress=False).to_bytes()


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((3, 5)), "takes 4 values a row, but these rows have 5"),
        (np.zeros(4), r"pass \[row\]"),
        ([[0, 0, 0, 0], [0, 0]], "differ in length"),
        ([[0, 0, 0, 0], [0, np.nan, 0, 0]], "row 1, column 2: the value is missing"),
        (np.float32([[0, 0, np.inf, 0]]), "row 0, column 3: the value is infinite"),
        ([[0, 0, 0, "fast"]], 'column 4: "fast" is not a number'),
        (np.zeros((1, 4), complex), "complex"),
        (None, "must be an array"),
    ],
)
def test_rows_that_do_not_fit_are_refused_with_the_cause(x, message):
    model = bitfinch.train(*blobs(60, 4, 2), epochs=1, progress=False)
    with pytest.raises(BitfinchError, match=message):
        model.predict(x)


def test_a_missing_column_is_named(table_model):
    with pytest.raises(BitfinchError, match='lacks: "load"'):
        table_model.predict({"speed": [1], "colour": ["red"]})


@pytest.mark.parametrize("cells", [[0, 255, 7], [1, 256, -3], [1, 2.5, True], [0.5, 2**60, 3], [1, "2.5", 3]])
def test_lists_dictionaries_and_frames_of_numbers_give_the_arrays_values(cells):
    pandas, names = need_module("pandas"), ("a", "b", "c")
    encoder = replace(Encoder.of_levels((3,), np.float32([1, 2])), names=names)
    rows = [[9, 8, 7], cells]
    named = [dict(zip(names[::-1], row[::-1], strict=True)) for row in rows]
    frames = [pandas.DataFrame(rows, columns=names), pandas.DataFrame(named)]
    for x in (rows, list(map(tuple, rows)), named, *frames):
        assert np.array_equal(encoder.values(x), np.float32([[float(cell) for cell in row] for row in rows]))
    for bad, problem in [([[1, 2, 3], [1, 2]], "differ in length"), ([{"a": 1, "b": 2}], 'lacks: "c"')]:
        with pytest.raises(BitfinchError, match=problem):
            encoder.values(bad)
