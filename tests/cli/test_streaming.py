"""`predict` and `eval` take a file a part at a time. Parts are made tiny here; the library, given all rows at once, is
the oracle. test_limits.py shows that memory stays bounded."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import bitfinch
from bitfinch_cli.reading import arrays, folders, series
from bitfinch_cli.reading import table as text_table
from tests.cli.conftest import table_text
from tests.support import FIXTURES, blobs, need_module


@pytest.fixture(autouse=True)
def tiny_parts(monkeypatch):
    for module, name, value in [
        (text_table, "BLOCK_CHARACTERS", 2000),
        (text_table, "PART_ROWS", 100),
        (arrays, "MOST_PART_ROWS", 70),
        (folders, "PART_PICTURES", 2),
        (series, "PIECE_VALUES", 0),
    ]:
        monkeypatch.setattr(module, name, value)


def printed(result, name):
    return [row[name] for row in csv.DictReader(result.out.splitlines())]


def test_a_table_gets_the_answers_and_the_score_of_a_whole_read(cli, table):
    rows = list(csv.reader(table_text(700, 5).splitlines()))[1:]
    for row in rows[:300]:  # whole parts have no label, or only one that the model lacks
        row[3] = "" if row in rows[:150] else "other"
    Path("d.csv").write_text(
        "key,speed,colour,load,state\n" + "".join(f"k{n},{','.join(r)}\n" for n, r in enumerate(rows))
    )
    expected = bitfinch.load(table / "m.finch").predict([row[:3] for row in rows]).tolist()
    result = cli("predict", table / "m.finch", "d.csv")
    assert printed(result, "label") == expected and printed(result, "key") == [f"k{n}" for n in range(700)]
    assert printed(cli("predict", table / "m.finch", "d.csv", "--with-rows"), "state") == expected
    result = cli("eval", table / "m.finch", "d.csv", "--json")
    facts = json.loads(result.out)
    assert (facts["rows"], facts["correct"]) == (550, sum(a == row[3] for a, row in zip(expected, rows, strict=True)))
    assert "150 rows with no label, the first on line 2" in result.err and "150 rows have a label that" in result.err


def test_a_fault_in_a_late_part_names_its_line(cli, table):
    Path("d.csv").write_text(table_text(600, 5) + "fast,red,1,slow\n")
    assert 'line 602, column "speed": "fast"' in cli("predict", table / "m.finch", "d.csv", status=1).err


def test_a_point_that_was_taken_for_decimal_stops_the_run_if_a_decimal_comma_follows(cli, table):
    Path("d.csv").write_text("speed\tcolour\tload\n" + "1.234\tred\t1\n" * 600 + "2,5\tred\t1\n")
    assert 'line 602, column "speed": "2,5"' in cli("predict", table / "m.finch", "d.csv", status=1).err
    result = cli("predict", table / "m.finch", "d.csv", "--decimal", ",")
    assert printed(result, "label")[0] == bitfinch.load(table / "m.finch").predict([[1234, "red", 1]])[0]


@pytest.mark.parametrize("order", "CF")
def test_a_regression_on_numpy_files_gets_the_figures_of_a_whole_read(cli, order):
    x = np.asarray(blobs(500, 4, 3)[0], order=order)
    y = 1e6 + x.sum(axis=1, dtype=float) + np.arange(500) / 100
    (model := bitfinch.train(x, y, hidden=(32,), task="regression", epochs=2, progress=False)).save("m")
    np.save("d.npy", x)
    np.savez_compressed("d.npz", x=x, y=y)
    for path in ("d.npy", "d.npz"):
        assert printed(cli("predict", "m", path), "value") == [f"{value:.7g}" for value in model.predict(x).tolist()]
    facts, errors = json.loads(cli("eval", "m", "d.npz", "--json").out), y - model.predict(x)
    expected = [np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), 1 - np.mean(errors**2) / y.var(), y.std()]
    assert np.allclose([facts[name] for name in ("rmse", "mae", "r2", "baseline_rmse")], expected, rtol=1e-8)
    x[333, 2] = np.inf
    np.save("d.npy", x)
    assert "d.npy row 333, column 3" in cli("predict", "m", "d.npy", status=1).err


def recording(rows, rate, rng):
    """Synthetic: a tone that changes now and then, with jitter, a pause and gaps."""
    times = np.arange(rows) / rate + rng.uniform(0, 0.1 / rate, rows) + 60 * (np.arange(rows) > 0.6 * rows)
    is_fast = np.arange(rows) // 1777 % 2 == 1
    signal = np.sin(times * np.where(is_fast, 90, 20)) + rng.normal(0, 0.1, rows)
    signal[rng.integers(1, rows - 1, rows // 300)] = np.nan
    return {"time": times.round(5), "level": signal.round(3)}, np.where(is_fast, "fast", "slow")


@pytest.fixture(scope="module")
def tone_model():
    x, y = recording(7000, 50, np.random.default_rng(1))
    return bitfinch.train(x, y, (32,), window=16, hop=7, rate=50, epochs=5, validation=0, progress=False)


@pytest.mark.parametrize("form", ["plain", "newest first", "dead for long", "twice the rate"])
def test_a_series_gets_the_windows_of_a_whole_read(cli, tone_model, rng, form):
    x, y = recording(20_000, 100 if form == "twice the rate" else 50, rng)
    x["level"][slice(3000, 13_000) if form == "dead for long" else slice(0)] = np.nan
    x, y = ({name: one[::-1] for name, one in x.items()}, y[::-1]) if form == "newest first" else (x, y)
    lines = (
        f"{t},{v},{label.upper() if n % 2 else label}\n"
        for n, (t, v, label) in enumerate(zip(*x.values(), y, strict=True))
    )
    Path("d.csv").write_text("time,level,state\n" + "".join(lines))
    tone_model.save("m")
    result, source = cli("predict", "m", "d.csv"), tone_model.encoder.source
    starts, expected = np.array(printed(result, "start"), float), x["time"][source.cut(x).first_rows]
    confidence = np.array(printed(result, "confidence"), float)
    assert len(starts) == len(expected)
    if form == "twice the rate":  # each piece is resampled from one of its own samples
        assert np.abs(starts - expected).max() < 0.012
    else:
        assert np.array_equal(starts, expected) and printed(result, "label") == tone_model.predict(x).tolist()
        assert np.allclose(confidence, tone_model.probabilities(x).max(axis=1), atol=6e-4)
    assert json.loads(cli("eval", "m", "d.csv", "--json").out)["rows"] == len(source.rows(x, y)[0])


def test_pictures_are_answered_in_order_though_a_whole_part_is_unreadable(cli, rng):
    image, files = need_module("PIL.Image"), [f"photos/{number}.png" for number in range(7)]
    Path("photos").mkdir()
    for file in files:
        image.fromarray(rng.integers(0, 256, (30, 30, 3), np.uint8)).save(file)
    for file in files[:2]:
        Path(file).write_text("no picture")
    result = cli("predict", FIXTURES / "v2-pictures.finch", "photos")
    expected = bitfinch.load(FIXTURES / "v2-pictures.finch").probabilities(files[2:]).max(axis=1)
    assert printed(result, "file") == files[2:] and result.err.count("Skipped") == 2
    assert np.allclose(np.array(printed(result, "confidence"), float), expected, atol=6e-4)
