"""Finds the manual's pages, and their examples, links, headings and code spans."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.support import ROOT

PAGES = [
    str(path.relative_to(ROOT)) for where in ("", "docs/", "examples/") for path in sorted(ROOT.glob(f"{where}*.md"))
]


class Block(NamedTuple):
    place: str
    language: str
    file: str  # as in ```csv rooms.csv
    text: str


def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())


def _inline(page, kind):
    return [child for token in _tokens(page) for child in token.children or [] if child.type == kind]


def blocks(page):
    return [
        Block(f"{page}:{token.map[0] + 1}", *token.info.partition(" ")[::2], token.content)
        for token in _tokens(page)
        if token.type in ("fence", "code_block")
    ]


def links(page):
    return [one.attrs["href"] for one in _inline(page, "link_open")] + [
        one.attrs["src"] for one in _inline(page, "image")
    ]


def spans(page):
    return [one.content for one in _inline(page, "code_inline")]


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    headings = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open"]
    texts = ["".join(child.content for child in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def option_tables(page):
    """For each table headed "Option of `function`": that function's name, and the names in its first column."""
    for name, rows in re.findall(r"^\| Option of `([\w.]+)` .*\n((?:\|.*\n)+)", (ROOT / page).read_text(), re.M):
        yield name, [option for row in rows.splitlines() for option in re.findall(r"`(\w+)`", row.split("|")[1])]
