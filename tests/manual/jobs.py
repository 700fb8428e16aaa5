"""What the jobs of examples/README.md must achieve. Each check gets the rows that its job printed last."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import bitfinch
from examples import bank


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def check_the_pump(cli, answers):
    states = ["healthy", "bearing", "loose", "very loose", "cavitation"]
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


def check_the_garage_door(cli, answers):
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


def check_the_bank_export(cli, answers):
    truth = bank.transactions(400)
    assert [row["Reference"] for row in answers] == [row[0] for row in truth]
    assert np.mean([row["label"] == true[-1] for row, true in zip(answers[300:], truth[300:], strict=True)]) > 0.95
    assert rows_of(cli("predict", "bank.finch", "bank.csv", "--id", "payee").out)[7]["Payee"] == truth[7][2]


JOBS = {"pump.py": check_the_pump, "garage.py": check_the_garage_door, "bank.py": check_the_bank_export}
