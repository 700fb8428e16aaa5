"""The jobs of examples/README.md, and their options. All data is synthetic."""

import csv
import json
import re
import runpy
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import bitfinch
from examples import bank, pump
from tests.support import ROOT, need_module

pytestmark = pytest.mark.native


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def run_example(cli, name):
    """The rows that its last command prints."""
    blocks = re.findall(r"```sh\npython examples/(\w+)\.py\n(.*?)```", (ROOT / "examples/README.md").read_text(), re.S)
    commands = dict(blocks)[name].splitlines()
    assert len(commands) <= 3
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    return rows_of([cli(*shlex.split(command)[1:]) for command in commands][-1].out)


def test_the_pump(cli):
    answers, states = run_example(cli, "pump"), ["healthy", "bearing", "loose", "very loose", "cavitation"]
    before = rows_of(cli("predict", "pump.finch", "today.csv").out)
    for number, state in enumerate(states):
        own = [i for i, row in enumerate(answers) if (float(row["start"]) - 1800199999) // 80 == number]
        assert len(own) >= 37
        assert np.mean([before[i]["unfamiliar"] == "no" for i in own]) == pytest.approx(
            float(state == "healthy"), abs=0.06
        )
        said = Counter("?" if answers[i]["unfamiliar"] == "yes" else answers[i]["label"] for i in own)
        assert said["?" if state == "cavitation" else state] >= 0.9 * len(own)
    table = np.loadtxt("today.csv", delimiter=",", skiprows=1, usecols=range(4))
    expected = bitfinch.load("pump.finch").unfamiliarity(table) > 1
    assert [row["unfamiliar"] == "yes" for row in before] == expected.tolist()
    assert (
        "1 s at 200 Hz" in cli("info", "pump.finch").out and "us" in cli("bench", "pump.finch", "--seconds", 0.05).out
    )


def test_the_garage_door(cli):
    need_module("PIL")
    answers = run_example(cli, "garage")
    assert len(answers) == 10 and sum(row["label"] == Path(row["file"]).parent.name for row in answers) >= 9
    Path("tonight/open/broken.jpg").write_text("not a photo")
    Path("tonight/open/.hidden.jpg").write_text("nor this")
    result = cli("eval", "door.finch", "tonight", "--json", "--profile", "door.profile")
    assert json.loads(result.out)["rows"] == 10 and "broken.jpg" in result.err and "hidden" not in result.err
    files = [row["file"] for row in answers[:2]]
    printed = [float(row["confidence"]) for row in rows_of(cli("predict", "door.finch", *files).out)]
    assert np.allclose(printed, bitfinch.load("door.finch").probabilities(files).max(axis=1), atol=6e-4)
    assert "--label" in cli("learn", "door.finch", files[0], "--profile", "p", status=1).err
    assert "broken.jpg" in cli("predict", "door.finch", "tonight/open/broken.jpg", status=1).err
    cli("learn", "door.finch", files[0], "--none-of-these", "--profile", "door.profile")
    assert cli("predict", "door.finch", files[0], "--profile", "door.profile").out.endswith(",yes\n")
    assert "cannot be exported" in cli("export", "door.finch", "-o", "door.h", status=1).err
    assert "us" in cli("bench", "door.finch", "--seconds", 0.05).out


def test_the_bank_export(cli):
    answers, truth = run_example(cli, "bank"), bank.transactions(400)
    assert [row["Reference"] for row in answers] == [row[0] for row in truth]
    assert np.mean([row["label"] == true[-1] for row, true in zip(answers[300:], truth[300:], strict=True)]) > 0.95
    assert rows_of(cli("predict", "bank.finch", "bank.csv", "--id", "payee").out)[7]["Payee"] == truth[7][2]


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
