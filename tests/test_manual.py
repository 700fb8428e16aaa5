"""The manual's examples run, its links resolve, and what it names exists. A new page or example is found by itself."""

import inspect
import io
import re
from contextlib import redirect_stdout, suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import pytest

import bitfinch
from bitfinch_cli.main import COMMANDS, main
from tests.manual import pages, programs
from tests.manual.jobs import JOBS, rows_of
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


@pytest.mark.parametrize("page", [page for page in PAGES if pages.blocks(page)])
def test_the_examples_run(page, new_reader, cli, monkeypatch):
    reader = new_reader()
    monkeypatch.chdir(reader.folder)
    for block in pages.blocks(page):
        printed = reader.follow(block)
        for script, check in JOBS.items():
            if f"python examples/{script}" in block.text:  # its last command is `predict`
                check(cli, rows_of(re.split(r"\n(?=.*,label,confidence)", printed)[-1]))


def test_each_job_that_is_checked_is_in_the_manual():
    texts = "".join(block.text for page in PAGES for block in pages.blocks(page))
    assert [texts.count(f"python examples/{script}") for script in JOBS] == [1] * len(JOBS)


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
