"""All data is synthetic, but for scikit-learn's copies of Iris, Wine and Breast Cancer."""

from pathlib import Path

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError
from tests.support import accuracy, need_module

ROWS, NAMES = 300, np.array(["cat", "dog", "owl"])
QUICKLY = {"hidden": (32,), "epochs": 1, "validation": 0, "progress": False}
RNG = np.random.default_rng(0)
CLASSES = np.arange(ROWS) // 100  # sorted by class
HONEST = {"size": CLASSES + RNG.normal(0, 0.6, ROWS), "noise": RNG.normal(size=ROWS)}
LEAKS = {
    "copy": {"kind": np.char.upper(NAMES[CLASSES])},
    "renaming": {"sound": np.array(["miaow", "woof", "hoot"])[CLASSES]},
    "coding": {"code": np.array([7.5, -2, 40])[CLASSES]},
    "coding with gaps": {"code": np.where(RNG.random(ROWS) < 0.2, np.nan, CLASSES)},
    "one-hot": {f"is_{name}": number == CLASSES for number, name in enumerate(NAMES)},
    "row number": {"n": np.arange(1, ROWS + 1)},
    "falling row number": {"n": np.arange(ROWS, 0, -1.0)},
    "rising key": {"key": np.cumsum(RNG.integers(1, 9, ROWS))},
    "numbers given out by class": {"key": np.argsort(CLASSES + RNG.random(ROWS))},
    "named identifier": {"sample_id": RNG.permutation(10**6)[:ROWS]},
    "identifier of few owners": {"ownerId": np.char.add("o", (np.arange(ROWS) // 25).astype(str))},
    "day of collection": {"taken": (20_000 + np.arange(ROWS) // 20).astype("M8[D]")},
    "file name": {"file": [f"{name}_{number}.jpg" for number, name in enumerate(NAMES[CLASSES])]},
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_that_gives_the_label_away_is_left_out_and_named(leak, caplog):
    model = bitfinch.train(HONEST | LEAKS[leak], NAMES[CLASSES], **QUICKLY)
    assert np.array_equal(model.scores(HONEST), bitfinch.train(HONEST, NAMES[CLASSES], **QUICKLY).scores(HONEST))
    assert all(f'Left out: column "{name}"' in caplog.text for name in LEAKS[leak])
    caplog.clear()
    kept = bitfinch.train(HONEST | LEAKS[leak], NAMES[CLASSES], keep=list(LEAKS[leak]), **QUICKLY)
    assert kept.encoder.used.all() and not caplog.text


@pytest.mark.parametrize(
    "column",
    [
        10 * CLASSES + RNG.random(ROWS),
        np.sort(RNG.random(ROWS)),
        np.char.add(NAMES[CLASSES], RNG.choice(["let", "kin"], ROWS)),
        np.where(np.arange(ROWS) == 5, 1, CLASSES),
    ],
    ids=["separable sensor", "sweep", "finer categories", "nearly a copy"],
)
def test_a_column_that_may_be_honest_is_learned_from_with_a_note(column, caplog):
    model = bitfinch.train(HONEST | {"strong": column}, CLASSES, **QUICKLY)
    assert model.encoder.used.all() and 'column "strong" alone all but decides' in caplog.text
    assert not bitfinch.train(HONEST | {"strong": column}, CLASSES, ignore="Strong", **QUICKLY).encoder.used[2]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_real_measurements_sorted_by_class_are_all_learned_from(name, caplog):
    x, y = getattr(need_module("sklearn.datasets"), f"load_{name}")(return_X_y=True)
    assert bitfinch.train(x, y, **QUICKLY).encoder.used.all() and "Left out" not in caplog.text


def test_the_only_column_that_varies_is_learned_from(caplog):
    for column in (np.arange(ROWS), CLASSES):
        x = np.c_[column, np.ones(ROWS)]
        assert accuracy(bitfinch.train(x, CLASSES, **QUICKLY | {"epochs": 40}), x, CLASSES) > 0.9
    assert not caplog.text


def test_a_row_number_in_a_wide_array_has_no_say():
    x = np.c_[np.arange(ROWS), RNG.integers(0, 256, (ROWS, 60))]
    model = bitfinch.train(x, CLASSES, **QUICKLY)
    assert np.array_equal(model.scores(x), model.scores(np.c_[np.zeros(ROWS), x[:, 1:]]))


def test_a_regression_leaves_out_a_copy_of_its_target_but_not_a_trend():
    y = HONEST["size"] + np.arange(ROWS) / 10
    model = bitfinch.train(HONEST | {"copy": y, "year": 1700 + np.arange(ROWS)}, y, task="regression", **QUICKLY)
    assert model.encoder.used.tolist() == [True, True, False, True]


def test_a_series_leaves_out_a_channel_that_codes_the_label():
    x = {"time": np.arange(ROWS) / 50, **HONEST, "code": CLASSES * 2}
    assert bitfinch.train(x, CLASSES, window=16, **QUICKLY).encoder.source.names == ("size", "noise")


def test_the_command_line_says_so_and_takes_names_or_numbers(cli):
    rows = zip(NAMES[CLASSES], CLASSES, *HONEST.values(), strict=True)
    Path("d.csv").write_text("pet,code,size,noise\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    command = ["train", "d.csv", "-o", "m", "--target", "pet", "--epochs", 1, "--validation", 0]
    assert 'Left out: column "code" is a copy or a coding of the label' in cli(*command).err
    assert bitfinch.load("m").encoder.used.tolist() == [False, True, True]
    cli(*command, "--keep", "code", "--ignore", 4)
    assert bitfinch.load("m").encoder.used.tolist() == [True, True, False]
    assert "no input column 'colour'" in cli(*command, "--ignore", "colour", status=1).err


def test_the_name_of_a_column_is_not_taken_for_the_label_of_all_rows():
    with pytest.raises(BitfinchError, match='"size", which names a column'):
        bitfinch.train(HONEST, "size")
