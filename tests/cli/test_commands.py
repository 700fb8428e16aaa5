import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bitfinch
from bitfinch_cli.commands.quickstart import slanted
from tests.support import accuracy, data_file, python


def test_quickstart_shows_a_gain_on_the_slanted_hand(cli):
    out = cli("quickstart", "-o", "digits.finch").out
    upright, slant = (tuple(map(float, pair)) for pair in re.findall(r"([\d.]+)% +([\d.]+)%", out))
    assert min(upright) > 95 and slant[1] > slant[0] + 15
    assert "KiB" in out and " us" in out and len(bitfinch.load("digits.finch").labels) == 10


def test_magic_works_as_it_is(cli):
    data = data_file("magic04.data")
    cli("train", data, "-o", "m.finch", "--epochs", 10)
    facts = json.loads(cli("eval", "m.finch", data, "--json").out)
    predicted = [line[0] for line in cli("predict", "m.finch", data).out.splitlines()[1:]]
    assert facts["rows"] == 19020 and facts["accuracy"] > 0.84
    assert facts["correct"] == sum(a == line[-1] for a, line in zip(predicted, data.read_text().split(), strict=True))


def test_commands_on_an_npz_file_agree_with_python(cli, digits):
    np.savez("d.npz", x_train=digits.x, y_train=digits.y, x_test=digits.x_test, y_test=digits.y_test)
    np.savez("hand.npz", x=slanted(digits.x[:80]), y=digits.y[:80])
    cli("train", "d.npz", "-o", "m.finch", "--hidden", "100,70", "--epochs", 30, "--seed", 3)
    model = bitfinch.train(digits.x, digits.y, hidden=(100, 70), epochs=30, seed=3, progress=False)
    assert Path("m.finch").read_bytes() == model.to_bytes()
    assert json.loads(cli("eval", "m.finch", "d.npz", "--json").out)["accuracy"] == accuracy(model, *digits[2:])
    info = json.loads(cli("info", "m.finch", "--json").out)
    assert info["widths"][1:] == [100, 70, 10] and info["bytes"] == Path("m.finch").stat().st_size
    assert json.loads(cli("bench", "m.finch", "--json", "--seconds", 0.05).out)["rows_per_second"] > 0
    cli("finetune", "m.finch", "hand.npz", "-o", "t.finch")
    assert Path("t.finch").read_bytes() == bitfinch.finetune(model, slanted(digits.x[:80]), digits.y[:80]).to_bytes()


def test_a_table_with_words_and_gaps_is_learned(cli, table):
    assert json.loads(cli("eval", table / "m.finch", table / "test.csv", "--json").out)["accuracy"] > 0.93
    assert "speed, colour, load" in cli("info", table / "m.finch").out
    assert "rows/s" in cli("bench", table / "m.finch", "--seconds", 0.05).out


def test_a_row_number_is_not_learned_from(cli):
    Path("d.csv").write_text("id,a,y\n" + "".join(f"{n},{n * 7 % 5},{n // 50}\n" for n in range(100)))
    assert 'column "id"' in cli("train", "d.csv", "-o", "m.finch", "--epochs", 1).err
    model = bitfinch.load("m.finch")
    assert np.array_equal(model.scores([[0, 1]]), model.scores([[99, 1]]))


def test_a_label_that_looks_like_a_formula_stays_text_and_reads_back(cli):
    Path("d.csv").write_text("a,y\n" + '1,=SUM(A1)\n2,"x,y"\n' * 30)
    cli("train", "d.csv", "-o", "m.finch")
    rows = list(csv.reader(cli("predict", "m.finch", "d.csv").out.splitlines()))
    assert [row[0] for row in rows[:3]] == ["label", "'=SUM(A1)", "x,y"]
    Path("again.csv").write_text(cli("predict", "m.finch", "d.csv", "--with-rows").out)
    assert "100.00%" in cli("eval", "m.finch", "again.csv").out


def test_ctrl_c_saves_the_best_model_so_far(table, tmp_path):
    command = [sys.executable, "-m", "bitfinch_cli", "train", table / "train.csv", "-o", tmp_path / "m", "--seconds=20"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert process.returncode == 0 and "stopped" in err
    assert len(bitfinch.load(tmp_path / "m").labels) == 3


def test_predict_imports_nothing_that_it_does_not_need(table):
    code = "import sys; from bitfinch_cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    modules = python(code, "predict", table / "m.finch", table / "test.csv").splitlines()[-1].split()
    assert not {"bitfinch.training", "bitfinch.learning", "sqlite3", "cffi"} & set(modules)


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("train d.csv -o out", "", "d.csv: the file is empty"),
        ("train d.csv -o out", "a,b,y\n", "the data set is empty"),
        ("train d.csv -o d.csv", "a,y\n1,2\n", "would overwrite d.csv"),
        ("train d.csv -o no/out", "a,y\n1,2\n", "cannot write no/out"),
        ("train d.csv -o out --target z", "a,y\n1,2\n", 'there is no column "z"'),
        ("train absent.csv -o out", "", "cannot read absent.csv"),
        ("predict M d.csv", "speed,colour,load\n1,red,2\nfast,red,2\n", 'line 3, column "speed": "fast" is not a'),
        ("predict M d.csv", "speed,colour,load\n1,red,2\n1,red\n1,red,2\n", "line 3 has 2 cells"),
        ("predict M d.csv", "speed,colour\n1,red\n", 'lacks: "load"'),
        ("predict M d.csv", "1,2\n", "takes 3 values a row"),
        ("predict d.csv d.csv", "1,2\n", "not a bitfinch model"),
        ("predict M d.csv --profile absent", "1,red,2\n", "there is no profile absent"),
        ("finetune M d.csv -o out", "1,red,2,fsat\n", 'line 1, the label: "fsat" is not one of'),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(cli, table, command, text, message):
    Path("d.csv").write_text(text)
    result = cli(*(table / "m.finch" if word == "M" else word for word in command.split()), status=1)
    assert message in result.err and result.err.count("\n") == 1 and not result.out
    assert [path.name for path in Path().iterdir()] == ["d.csv"] and Path("d.csv").read_text() == text
