import csv
import gzip
import io
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

import bitfinch
from tests.cli.conftest import table_text
from tests.cli.forms import FORMS, OTHER_COLUMNS, saved

FEW_ROWS = table_text(40, 1).replace("slow\n", "fast\n", 1)  # with one that the model gets wrong
EXPECTED = []


def results(cli, table, path, trains):
    """What every command makes of a file."""
    model, found = table / "m.finch", []
    for command in (["predict"], ["eval", "--json"], ["finetune", "-o", "t.finch"]):
        found.append(cli(*command, model, path).out)
    answers = cli("learn", model, path, "--profile", f"{Path(path).stem}.profile").out.splitlines()
    with bitfinch.Learner(bitfinch.load(model), f"{Path(path).stem}.profile") as learner:
        found += [len(answers), learner.model.to_bytes(), Path("t.finch").read_bytes()]
    if trains:
        cli("train", path, "-o", "n.finch", "--epochs", 1, "--hidden", 8, "--validation", 0)
        trained = bitfinch.load("n.finch")
        found.append(trained.scores([[1.5, "red", 0.2], [7.5, "blue", None], [4.5, "green", -1]]).tolist())
    return found


@pytest.mark.parametrize("form", [*FORMS, *OTHER_COLUMNS])
def test_a_table_as_people_save_it_gives_the_same_in_every_command(cli, table, form):
    if not EXPECTED:
        Path("plain.csv").write_text(FEW_ROWS)
        EXPECTED.extend(results(cli, table, "plain.csv", True))
    found = results(cli, table, saved((FORMS | OTHER_COLUMNS)[form], FEW_ROWS), form in FORMS)
    assert found == EXPECTED[: len(found)] and found[3] > 0


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_is_read(cli, table, monkeypatch, pack):
    reading, writing = os.pipe()
    os.write(writing, pack((table / "test.csv").read_bytes()))
    os.close(writing)
    with open(reading) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        assert cli("predict", table / "m.finch", "-").out == cli("predict", table / "m.finch", table / "test.csv").out


def test_a_western_code_page_is_read_and_another_is_asked_about(cli):
    text = "Größe,Stadt,Maß\n" + "".join(
        f"{n % 7},{'Köln' if n % 2 else 'Genève'},{'€ß'[n % 3 > 0]}\n" for n in range(60)
    )
    for encoding in ("utf-8", "cp1252"):
        Path("d.csv").write_text(text, encoding)
        err = cli("train", "d.csv", "-o", encoding, "--epochs", 1).err
    assert Path("utf-8").read_bytes() == Path("cp1252").read_bytes() and 'as cp1252. If "Größe,Stadt' in err
    Path("d.csv").write_text("a,y\n" + "1,кошка\n2,собака\n" * 20, "cp1251")
    assert "--encoding" in cli("train", "d.csv", "-o", "m", status=1).err
    cli("train", "d.csv", "-o", "m", "--epochs", 1, "--encoding", "cp1251")
    assert bitfinch.load("m").labels.tolist() == ["кошка", "собака"]


def test_rows_are_printed_as_they_stand_and_read_back(cli, table):
    path = saved(FORMS["semicolons and decimal commas"], FEW_ROWS)
    printed = cli("predict", table / "m.finch", path, "--with-rows").out
    cells = [
        [row[:3] for row in csv.reader(io.StringIO(text), delimiter=mark)]
        for text, mark in [(printed, ","), (Path(path).read_text(), ";")]
    ]
    assert cells[0] == cells[1]
    Path("again.csv").write_text(printed)
    assert json.loads(cli("eval", table / "m.finch", "again.csv", "--json").out)["accuracy"] == 1


def test_categories_that_are_partly_numbers_are_known_in_a_file_of_one_row(cli):
    sizes = {"0,5": "a", "1,5": "b", "2,5": "a", "none": "b"}
    Path("d.csv").write_text("size;y\n" + "".join(f"{size};{label}\n" for size, label in sizes.items()) * 20)
    cli("train", "d.csv", "-o", "m", "--epochs", 30)
    for size, label in sizes.items():
        Path("one.csv").write_text(f"size;y\nnone;\n{size};\n")
        assert cli("predict", "m", "one.csv").out.splitlines()[2][0] == label


@pytest.mark.parametrize("layout", ["C", "F"])
def test_numpy_files_of_any_layout_are_read(cli, digits, digit_model, layout):
    digit_model.save("m")
    x = np.asarray(digits.x_test[:30], ">f8", order=layout)
    np.save("d.npy", x)
    np.savez_compressed("d.npz", X=x)
    for path in ("d.npy", "d.npz"):
        printed = [line.split(",")[0] for line in cli("predict", "m", path).out.splitlines()[1:]]
        assert printed == digit_model.predict(digits.x_test[:30]).astype(str).tolist()
        Path(path).write_bytes(Path(path).read_bytes()[:-40])
        assert "damaged" in cli("predict", "m", path, status=1).err


def test_a_column_named_label_holds_the_labels_wherever_it_stands(cli):
    Path("d.csv").write_text("Label,size,site\n" + "".join(f"{'ab'[n % 7 > 3]},{n % 7},s{n % 2}\n" for n in range(60)))
    cli("train", "d.csv", "-o", "m", "--epochs", 1, "--validation", 0)
    assert bitfinch.load("m").labels.tolist() == ["a", "b"]


def test_labels_that_differ_in_spelling_alone_are_one_class(cli):
    for cells, expected in [(["Cat", "cat ", "Cat", "dog"], ["Cat", "dog"]), (["1", "1.0", "2", "2.00"], [1, 2])]:
        Path("d.csv").write_text("a,y\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)) * 5)
        cli("train", "d.csv", "-o", "m.finch", "--epochs", 1)
        assert bitfinch.load("m.finch").labels.tolist() == expected


def test_dates_mean_the_same_in_any_spelling_and_a_doubt_is_asked_about(cli):
    text = "day,y\n" + "".join(
        f"2026-{month:02}-{day:02},{month > 6}\n" for month in range(1, 13) for day in (2, 9, 20)
    )
    Path("iso.csv").write_text(text)
    cli("train", "iso.csv", "-o", "m.finch")
    expected = cli("predict", "m.finch", "iso.csv").out
    for spelling in (r"\3/\2/\1", r"\2/\3/\1", r"\3.\2.\1"):
        Path("d.csv").write_text(re.sub(r"(\d+)-(\d+)-(\d+)", spelling, text))
        assert cli("predict", "m.finch", "d.csv").out == expected
    Path("d.csv").write_text("day\n02/11/2026\n")
    assert 'line 2, column "day": "02/11/2026" may have' in cli("predict", "m.finch", "d.csv", status=1).err
    assert "True" in cli("predict", "m.finch", "d.csv", "--dates", "dmy").out
    assert "False" in cli("predict", "m.finch", "d.csv", "--dates", "mdy").out
    Path("d.csv").write_text("day\n46023\n")
    assert "day numbers" in cli("predict", "m.finch", "d.csv", status=1).err


def test_a_faulty_first_row_is_not_taken_for_a_header(cli):
    rows = "".join(f"{n * 1.5},{n % 7},{-n},{n * n},{n % 2}\n" for n in range(30))
    Path("d.csv").write_text("#DIV/0!,5,1,9,0\n" + rows)
    assert "line 1" in cli("train", "d.csv", "-o", "m.finch", status=1).err
    Path("d.csv").write_text("400,500,600,700,kind\n" + rows)
    cli("train", "d.csv", "-o", "m.finch", "--epochs", 1)
    assert bitfinch.load("m.finch").encoder.names == ("400", "500", "600", "700")
