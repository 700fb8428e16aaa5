"""Results go to standard output, and remarks to standard error."""

import json
import re
import sys
from collections.abc import Mapping, Sequence

from bitfinch.model.graph import describe
from bitfinch.model.model import Model

FORMULA_SIGNS = ("=", "+", "-", "@")
_SIGNED = r"\s*[-+][$€£¥]?[.,]?\d[\d.,]*([eE][-+]?\d+)?%?\s*"  # a number, and so no formula


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def report(as_json: bool, facts: Mapping[str, object], lines: Mapping[str, str]) -> None:
    if as_json:
        print(json.dumps(facts))
    else:
        width = max(map(len, lines))
        print("\n".join(f"{name:{width}}  {printable(text)}" for name, text in lines.items()))


def csv_cell(value: object) -> str:
    """A spreadsheet runs what starts like a formula, unless an apostrophe comes first."""
    text = str(value)
    if len(text) > 1 and text.lstrip()[:1] in FORMULA_SIGNS and not re.fullmatch(_SIGNED, text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def needs_care(cells: list[str]) -> bool:
    """Whether `csv_cell` might change any."""
    return bool(re.search(r'[",;\t\r\n]|\0\s*[-=+@]', "\0".join(["", *cells])))


def size_text(count: int) -> str:
    return f"{count / 1024:,.1f} KiB"


def listing(names: Sequence[object], most: int = 12) -> str:
    return ", ".join(map(str, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def describe_layers(model: Model) -> list[str]:
    return [
        f"{describe(layer, model.tensors[layer.source])}, {layer.inputs:,} -> {len(layer.weights):,}"
        for layer in model.layers.values()
    ]
