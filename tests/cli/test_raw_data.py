"""The commands' options for raw data, and their reports. All data is synthetic."""

import csv
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import bitfinch
from examples import pump
from tests.support import need_module

pytestmark = pytest.mark.native


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def test_a_recording_without_stamps_is_read_at_the_rate_that_is_given(cli):
    for name, rate in (("a", 200), ("b", 400)):
        pump.record("stamped.csv", [("healthy", 20), ("bearing", 20)], seed=rate, rate=rate)
        lines = Path("stamped.csv").read_text().splitlines()
        Path(f"{name}.csv").write_text("".join(line.split(",", 1)[1] + "\n" for line in lines))
    assert "time stamps, or the rate" in cli("train", "a.csv", "--window", "1s", "-o", "m", status=1).err
    cli("train", "a.csv", "--window", "1s", "--rate", 200, "--epochs", 5, "-o", "m")
    result = json.loads(cli("eval", "m", "b.csv", "--rate", 400, "--json").out)
    assert 74 <= result["rows"] <= 78 and result["accuracy"] > 0.95
    assert rows_of(cli("predict", "m", "a.csv").out)[1]["start_line"] == "102"


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        (lambda i: f"{i % 40 / 7:.2f}", "measurements"),
        (lambda i: f"2026-01-{1 + i % 28:02}", "dates"),
        (lambda i: 18 + i * i % 59, "amounts or counts"),
        (lambda i: f"note {i}", "hardly repeats"),
        (lambda i: "GBP", "the same in all rows"),
    ],
)
def test_a_last_column_that_is_no_label_gets_a_question(cli, cell, reason):
    Path("t.csv").write_text("size,colour,last\n" + "".join(f"{i % 17},{'ab'[i % 2]},{cell(i)}\n" for i in range(400)))
    error = cli("train", "t.csv", "-o", "m", status=1).err
    assert reason in error and "--target" in error and not Path("m").exists()
    cli("train", "t.csv", "-o", "m", "--target", "colour", "--epochs", 1)


def test_a_group_column_is_held_out_whole_and_not_learned_from(cli):
    Path("t.csv").write_text("size,state,site\n" + "".join(f"{i % 17},{i % 17 > 8},s{i // 40}\n" for i in range(400)))
    assert "40 held-out rows" in cli("train", "t.csv", "-o", "m", "--group", "site", "--epochs", 5).out
    assert bitfinch.load("m").encoder.used.tolist() == [True, False]


def test_eval_agrees_with_scikit_learn_and_draws(cli, table):
    metrics, model = need_module("sklearn.metrics"), table / "m.finch"
    text = (table / "test.csv").read_text()
    Path("t.csv").write_text(text.replace("slow\n", "fast\n", 9))
    truth = [row["state"] for row in rows_of(Path("t.csv").read_text())]
    given = [row["label"] for row in rows_of(cli("predict", model, "t.csv").out)]
    facts = json.loads(cli("eval", model, "t.csv", "--json", "--plot", "e.svg").out)
    assert facts["confusion"] == metrics.confusion_matrix(truth, given).tolist()
    assert np.allclose(list(facts["recall"].values()), metrics.recall_score(truth, given, average=None))
    assert facts["majority_baseline"] == max(Counter(truth).values()) / 100
    assert re.search(rf"fast +\d+ +{facts['recall']['fast']:.1%}", cli("eval", model, "t.csv").out)
    assert "Confusion" in Path("e.svg").read_text()
    Path("t.csv").write_text(text.replace("slow", r"$\oops{$"))  # not to be read as mathematics
    cli("train", "t.csv", "-o", "m.finch", "--epochs", 2, "--plot")
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    assert ".png, .svg" in cli("train", "t.csv", "-o", "n.finch", "--plot", "x.txt", status=1).err
