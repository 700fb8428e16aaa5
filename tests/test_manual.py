"""The manual's examples run, its links resolve, and what it names exists. A new page or example is found by itself."""

import csv
import inspect
import io
import json
import re
from collections import Counter
from contextlib import redirect_stdout, suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import bitfinch
from bitfinch_cli.main import COMMANDS, main
from examples import bank
from tests.manual import pages, programs
from tests.manual.pages import PAGES, Block
from tests.manual.reader import Reader
from tests.support import ROOT

pytestmark = pytest.mark.native
SOURCES = [
    path
    for top in ("runtime", "converters", "android_demo", "csrc", "benchmarks", "tests", "examples")
    for path in (ROOT / top).rglob("*")
    if path.suffix in (".py", ".c", ".h")
]


@pytest.fixture(scope="module")
def new_reader(tmp_path_factory):
    programs.install(folder := tmp_path_factory.mktemp("programs"))
    return lambda: Reader(tmp_path_factory.mktemp("reader"), folder)


@pytest.fixture(scope="module")
def followed(new_reader):
    """From a page to its reader's folder and what each example printed. No page is run twice."""

    @cache
    def follow(page):
        reader = new_reader()
        return reader.folder, [(block.text, reader.follow(block)) for block in pages.blocks(page)]

    return follow


@pytest.mark.parametrize("page", [page for page in PAGES if pages.blocks(page)])
def test_the_examples_run(page, followed):
    followed(page)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("", "anything"),
        ("python", "print(1 + 1)  # 3"),
        ("sh", "unheard-of | cat"),
        ("sh", "bitfinch info absent.finch\necho done"),
        ("sh", "pip install '.[absent]'"),
        ("sh", "make absent"),
        ("sh", "pkg install absent"),
        ("sh", "python -m benchmarks absent"),
    ],
)
def test_a_wrong_example_fails(language, text, new_reader):
    with pytest.raises(AssertionError):
        new_reader().follow(Block("page.md:1", language, "", text))


@pytest.mark.parametrize("page", PAGES)
def test_the_links_resolve(page):
    for link in pages.links(page):
        if not link.startswith("https://"):
            file, _, anchor = link.partition("#")
            target = (ROOT / page).parent / (file or Path(page).name)
            assert target.exists() and (not anchor or anchor in pages.anchors(target)), link


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {"README.md"} <= set(pages.links("README.md"))


@cache
def options_of(*command):
    """Those that its --help shows."""
    with redirect_stdout(io.StringIO()) as out, suppress(SystemExit):
        main([*command, "--help"])
    actions = re.search(r"^usage: .*?\{([\w,]+)\}", out.getvalue(), re.S) if command == ("codec",) else None
    deeper = [options_of(*command, action) for action in actions[1].split(",")] if actions else []
    return set(re.findall(r"--[\w-]+", out.getvalue())).union(*deeper)


@cache
def source_text():
    return "".join(path.read_text() for path in SOURCES)


def exists(span):
    """Whether the command, option, keyword, function, variable or source file is real. Other spans pass."""
    options = set(re.findall(r"(?<!\S)--[\w-]+", span))
    if found := re.match(r"bitfinch ([a-z]+)", span):
        return found[1] in COMMANDS and options <= options_of(found[1])
    if span.startswith("--"):
        return options <= options_of().union(*map(options_of, COMMANDS))
    if found := re.match(r"([a-z_]+)=", span):
        return bool(re.search(rf"\b{found[1]}: ", source_text()))
    if found := re.match(r"(bitfinch\w*)\.(?!h$)(\w+)", span):
        return found[2] == "sklearn" or found[2] in dir(resolve_name(found[1]))
    if found := re.match(r"(model|learner)\.(\w+)\(", span):
        return hasattr(getattr(bitfinch, found[1].title()), found[2])
    if found := re.match(r"BITFINCH_\w+", span):
        return f'"{found[0]}"' in source_text()
    if re.fullmatch(r"[\w/]+\.py", span):
        return (ROOT / span).exists() or any(path.match(span) for path in SOURCES)
    return True


@pytest.mark.parametrize("page", PAGES)
def test_what_a_page_names_exists(page):
    assert [span for span in pages.spans(page) if not exists(span)] == []
    for function, options in pages.option_tables(page):
        assert set(options) <= set(inspect.signature(resolve_name(f"bitfinch:{function}")).parameters)


def test_what_does_not_exist_is_noticed():
    absent = ["bitfinch fit", "bitfinch info M --seed 1", "--absent", "absent=1", "bitfinch.absent", "model.absent()"]
    assert not any(map(exists, [*absent, "training/absent.py", "BITFINCH" + "_ABSENT"]))


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def answers_of(followed, cli, monkeypatch):
    """From a script of examples/README.md to the rows that its last command printed. `cli` runs in its folder."""
    folder, printed = followed("examples/README.md")
    monkeypatch.chdir(folder)

    def answers(script):
        (out,) = [out for text, out in printed if f"examples/{script}" in text]
        return rows_of(re.split(r"\n(?=.*,label,confidence)", out)[-1])

    return answers


def test_the_pump(cli, answers_of):
    answers, states = answers_of("pump.py"), ["healthy", "bearing", "loose", "very loose", "cavitation"]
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


def test_the_garage_door(cli, answers_of):
    answers = answers_of("garage.py")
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


def test_the_bank_export(cli, answers_of):
    answers, truth = answers_of("bank.py"), bank.transactions(400)
    assert [row["Reference"] for row in answers] == [row[0] for row in truth]
    assert np.mean([row["label"] == true[-1] for row, true in zip(answers[300:], truth[300:], strict=True)]) > 0.95
    assert rows_of(cli("predict", "bank.finch", "bank.csv", "--id", "payee").out)[7]["Payee"] == truth[7][2]
