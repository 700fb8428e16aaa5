import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from bitfinch_cli.commands import learn

ROW = {"speed": 4.5, "colour": "blue", "load": 0.5}


@pytest.fixture
def talk(cli, table, monkeypatch):
    def run(*requests, status=0):
        lines = [one if isinstance(one, bytes) else json.dumps(one).encode() for one in requests]
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\n".join(lines))))
        out = cli("learn", table / "m.finch", "--profile", "p", status=status).out
        return [json.loads(line) for line in out.splitlines()]

    return run


def test_each_answer_arrives_before_the_next_line_is_sent(table, tmp_path):
    command = [sys.executable, "-m", "bitfinch_cli", "learn", table / "m.finch", "--profile", tmp_path / "p"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for request, expected in [({}, "slow"), ({"label": "fast"}, "fast"), ({}, "fast")]:
            print(json.dumps({"row": ROW} | request), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["prediction"] == expected
    assert process.returncode == 0


def test_every_request_does_what_the_schema_says(talk):
    replies = talk(
        {"row": ROW, "wrong": "slow", "tag": [7]},
        {"row": [9, "green", None], "label": "odd", "new_class": True},
        {"relabel": 1, "label": "fast"},
        {"practice": 0.01},
        {"list": True},
        {"undo": True},
        {"forget": 1},
        {"row": ROW, "label": "fast"},
        {"reset": True},
        {"list": True},
    )
    assert all(reply["ok"] for reply in replies)
    assert (replies[0]["id"], replies[0]["tag"], replies[0]["published"]) == (1, [7], True)
    listed = [(one["id"], one["row"], one["label"]) for one in replies[4]["feedback"]]
    assert listed == [(1, ROW, "fast"), (2, [9, "green", None], "odd")]
    assert (replies[5]["removed"], replies[6]["removed"], replies[9]["feedback"]) == (2, 1, [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"{row", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[1, 2]", "JSON object"),
        (b"[" * 4000, "not JSON"),
        (b" " * 5000 + b"{}", "too long"),
        (b'{"row": [1, "red", 1], "label": "fast", "label": "slow"}', "given twice"),
        ({"row": ROW, "lable": "fast"}, 'no key "lable"'),
        ({"row": ROW, "label": "fsat"}, '"fsat" is not one of'),
        ({"row": ROW, "label": None}, "either label"),
        ({"row": ROW, "label": "x", "new_class": "no"}, "true or false"),
        ({"row": [1, 2], "label": "fast"}, "takes 3 values"),
        ({"row": {"speed": [1, 2], "colour": "red", "load": 1}}, "speed"),
        ({"row": None}, "takes 3 values"),
        ({"reset": False}, "must be true"),
        ({"undo": True, "label": "fast"}, "does not go with"),
        ({"undo": True, "reset": True}, "exactly one"),
        ({"undo": True}, "no feedback to undo"),
        ({"forget": "1"}, "whole number"),
        ({"relabel": 1}, "a label must be"),
        ({"practice": "long"}, "seconds"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_gets_an_error_line_and_the_stream_goes_on(talk, monkeypatch, line, message):
    monkeypatch.setattr(learn, "MAX_LINE_BYTES", 4096)
    error, after = talk(b"", line, {"row": ROW, "label": "slow"}, status=1)
    assert not error["ok"] and error["line"] == 2 and after["id"] == 1
    assert message in error["error"]


def test_an_edited_table_of_predictions_is_taken_as_corrections(cli, table):
    model = table / "m.finch"
    Path("new.csv").write_text("speed,colour,load\n1,red,0\n4.5,blue,0.5\n9,red,\n")
    edited = cli("predict", model, "new.csv", "--with-rows").out.replace("0.5,slow", "0.5,Fast")
    Path("edited.csv").write_text(edited + "1,red,1,fsat\n")
    assert "line 5" in cli("learn", model, "--profile", "p", "edited.csv", status=1).err
    Path("edited.csv").write_text(edited)
    assert json.loads(cli("learn", model, "--profile", "p", "edited.csv").out)["line"] == 3
    assert "Took 0 of 3" in cli("learn", model, "edited.csv", "--profile", "p").err
    assert "66.67%" in cli("eval", model, "edited.csv").out
    assert "100.00%" in cli("eval", model, "edited.csv", "--profile", "p").out
    assert cli("predict", model, "new.csv", "--with-rows", "--profile", "p").out == edited.replace("Fast", "fast")
