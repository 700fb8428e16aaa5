import gzip
import re
from pathlib import Path

import pytest

import bitfinch


def rearranged(text, change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in text.splitlines())


FORMS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "quoted": lambda text: rearranged(text, lambda cells: [f'"{cell}"' for cell in cells]),
    "title": lambda text: "Pump log, March\n\n" + text,
    "empty rows": lambda text: text.replace("slow\n", "slow\n\n,,,\n"),
    "upper case": str.upper,
    "full-width letters": lambda text: text.replace("red", "\uff52ed"),
    "trailing minus": lambda text: re.sub(r"-([\d.]+)", r"\1-", text),
    "NA": lambda text: text.replace(",,", ",NA,"),
    "no header": lambda text: text.split("\n", 1)[1],
    "reordered and extra columns": lambda text: rearranged(text, lambda cells: [*cells[::-1], "note"]),
    "closing separators": lambda text: text.replace("\n", ",\n"),
    "saved index": lambda text: "".join(f"{n or ''},{line}" for n, line in enumerate(text.splitlines(True))),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_gives_the_same_answers(cli, table, form):
    content = FORMS[form]((table / "test.csv").read_text())
    Path("d.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    for command in ("predict", "eval"):
        assert cli(command, table / "m.finch", "d.csv").out == cli(command, table / "m.finch", table / "test.csv").out


def test_gzip_is_read(cli, table):
    Path("d.csv.gz").write_bytes(gzip.compress((table / "test.csv").read_bytes()))
    assert cli("eval", table / "m.finch", "d.csv.gz").out == cli("eval", table / "m.finch", table / "test.csv").out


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
