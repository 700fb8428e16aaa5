"""The table reader's parts, against Python's csv, float and datetime."""

import csv
import io
from argparse import ArgumentParser
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitfinch import BitfinchError
from bitfinch_cli import options
from bitfinch_cli.reading import table
from bitfinch_cli.reading.data import read_data
from bitfinch_cli.reading.dates import read_dates
from bitfinch_cli.reading.digits import read_numbers
from bitfinch_cli.reading.layout import Layout
from bitfinch_cli.reading.splitting import split_rows


def split(text, width, separator="\t"):
    return split_rows(text, iter([]), Layout(separator, width, None, 0, False, 0, ""), 0)


def cells_of(texts):
    return split("".join(f"x\t{text}\n" for text in texts), 2).cells.at(np.s_[:, 1])


@given(
    st.lists(st.lists(st.text('ab1é,;"\n ', max_size=10), min_size=3, max_size=3), max_size=12),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.booleans(),
)
def test_cells_are_those_that_the_csv_module_wrote(rows, separator, quoting, in_one_line):
    rows = [[cell.replace("\n", "") if in_one_line else cell for cell in row] for row in [["a", "b", "c"], *rows] * 5]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    cells = split(text.getvalue(), 3, separator).cells
    expected = [[cell.strip(" ") for cell in row] for row in rows if "".join(row).strip(" ")]
    columns = [cells.at(np.s_[:, column]).words().column().tolist() for column in range(3)]
    assert [list(row) for row in zip(*columns, strict=True)] == expected


@given(st.lists(st.floats(-1e200, 1e200), min_size=1), st.sampled_from([".0f", ".3f", "+.6g", ".8E", ".18e", ""]))
def test_numbers_are_those_of_float(values, form):
    texts = [text for value in values if len(text := format(value, form)) < 30 and not 0 < abs(value) < 1e-200] or ["0"]
    for mark in ".,":
        numbers = read_numbers(cells_of([text.replace(".", mark) for text in texts]))
        assert np.allclose(numbers.values, list(map(float, texts)), rtol=1e-15, atol=0) and not numbers.is_odd.any()
    exact = [place for place, text in enumerate(texts) if len(text) < 16 and "e" not in text.lower()]
    assert numbers.values[exact].tolist() == [float(texts[place]) for place in exact]


@given(st.lists(st.text("019.-+eE_x", min_size=1, max_size=5), min_size=1))
def test_what_float_refuses_is_no_number(texts):
    def expected(text):
        try:
            return np.nan if "_" in text else float(text)
        except ValueError:
            return np.nan

    numbers = read_numbers(cells_of(texts))
    read = ~numbers.is_odd  # what is odd, such as 1e999, is left to float()
    assert np.allclose(numbers.values[read], np.array(list(map(expected, texts)))[read], rtol=1e-15, atol=0)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S%z", "%d.%m.%Y %H:%M:%S"),
        *("%-m/%-d/%Y %-I:%M:%S %p", "%d/%m/%y", "%d-%b-%Y", "%A, %B %-d, %Y", "%a %-d %b %Y, %H:%M", "%H:%M:%S"),
    ],
)
def test_dates_are_those_of_strptime(form, rng):
    zone = timezone(-timedelta(hours=3, minutes=30)) if "%z" in form else UTC
    texts = [datetime.fromtimestamp(time, zone).strftime(form) for time in rng.uniform(9e8, 2.1e9, 200)]
    moments = [datetime.strptime(text, form.replace("%-", "%")) for text in texts]
    expected = [one.replace(year=max(one.year, 1970), tzinfo=one.tzinfo or UTC).timestamp() for one in moments]
    dates = read_dates(cells_of([*texts, "31/02/2026", "2026-13-01", "25:00", "soon"]))
    found = dates.month_first if form.startswith("%-m") else dates.day_first
    assert np.allclose(found, expected + [np.nan] * 4, rtol=0, atol=1e-5, equal_nan=True)


@pytest.fixture(params=[1 << 18, 16], ids=["at once", "in small blocks"])
def column(request, tmp_path, monkeypatch):
    """Reads the cells as a column in which each fills 70 rows, so that it passes the lines that give the layout."""
    monkeypatch.setattr(table, "BLOCK_CHARACTERS", request.param * 8)

    def read(cells, separator, *words):
        lines = [f'"{cell}"{separator}7\n' for cell in cells for _ in range(70)]
        Path(tmp_path / "d.csv").write_text(f"a{separator}b\n" + "".join(lines))
        options.add_data(parser := ArgumentParser())
        data = read_data(parser.parse_args([str(tmp_path / "d.csv"), *words]), None, False, "test")
        assert data.places.tolist() == list(range(2, 2 + len(lines)))
        return data.x.columns[0][::70].tolist()

    return read


def seconds(*day):
    return datetime(*day, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "separator", "words", "expected"),
    [
        (["1,234", "7", "2,5"], ",", [], [1.234, 7, 2.5]),
        (["1,234", "7", "2.5"], ",", [], [1234, 7, 2.5]),
        (["1,234", "1,234,567"], "\t", [], [1234, 1234567]),
        (["1,234", "7"], ";", [], [1.234, 7]),
        (["1.234", "7"], ";", [], [1.234, 7]),
        (["1.234", "7", "2,5", "1.234.567,5"], ";", [], [1234, 7, 2.5, 1234567.5]),
        (["1,234", "7"], ",", ["--decimal", "."], [1234, 7]),
        (["1,234", "1.234"], ",", ["--decimal", ","], [1.234, 1234]),
        (["0.5", "2,5"], ";", [], [0.5, 2.5]),
        (["unknown", "2,5", "3,5"], ";", [], ["unknown", 2.5, 3.5]),
        (["$1,234.50", "(12)", "5%", "1 000", "\u22123"], ",", [], [1234.5, -12, 5, 1000, -3]),
        (["01/02/2026", "13/02/2026"], ",", [], [seconds(2026, 2, 1), seconds(2026, 2, 13)]),
        (["01/02/2026", "02/13/2026"], ",", [], [seconds(2026, 1, 2), seconds(2026, 2, 13)]),
    ],
)
def test_a_later_cell_settles_how_an_earlier_one_is_read(column, cells, separator, words, expected):
    assert column(cells, separator, *words) == expected


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["7", "1,234"], ",", 'line 72, column "a": "1,234" may have a decimal or a thousands mark; give --decimal'),
        (["1,234", "1.234"], ";", 'line 2, column "a": "1,234" may have'),
        (["2.5", "1,234", "2,5"], ",", 'line 72, .* the file has both .*line 2, .*line 142, column "a": "2,5"'),
        (["01/02/2026", "03/04/2026"], ",", "line 2, .* give --dates"),
        (["13/02/2026", "01/02/2026", "02/13/2026"], ",", "line 72, .* the file has both"),
        (["7", 'a","b', "7"], ",", "line 72 has 3 cells"),
        (["7", "\0"], ",", "line 72 holds a zero byte"),
    ],
)
def test_a_doubt_or_a_contradiction_names_its_line(column, cells, separator, message):
    with pytest.raises(BitfinchError, match=message):
        column(cells, separator)


def test_a_quote_that_is_never_closed_does_not_swallow_the_rows_below_it():
    with pytest.raises(BitfinchError, match="line 2 opens a quote that is never closed"):
        split('1,a\n2,"b\n3,c\n', 2, ",")
    assert split('1,a\n2,5" pipe\n3,c\n', 2, ",").cells.at(np.s_[:, 1]).strings() == ["a", '5" pipe', "c"]
