"""The ways in which people and their programs save one table. Each takes plain CSV text."""

import gzip
import re
from pathlib import Path


def rearranged(text, change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in text.splitlines())


def with_decimal_commas(text, separator):
    return text.replace(",", separator).replace(".", ",")


def quoted(text):
    return rearranged(text, lambda cells: [f'"{cell}"' for cell in cells])


FORMS = {
    "semicolons and decimal commas": lambda text: with_decimal_commas(text, ";"),
    "tabs and decimal commas": lambda text: with_decimal_commas(text, "\t"),
    "quoted decimal commas": lambda text: quoted(text).replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", " | "),
    "aligned with spaces": lambda text: rearranged(text, lambda row: [f"{x or '?':>8}" for x in row]).replace(",", " "),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "spaces before quotes": lambda text: quoted(text).replace(",", ", "),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR, and none at the end": lambda text: text.strip().replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "cp1252": lambda text: ("Pumpe Süd, März\n" + re.sub(r"\n(?=\d)", "\n€", text)).encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "quoted": quoted,
    "title": lambda text: "Pump log, March\n\n" + text,
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty lines": lambda text: text.replace("\n", "\n\n"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "joined files": lambda text: "".join([*(lines := text.splitlines(True))[:9], "\ufeff", lines[0], *lines[9:]]),
    "upper case": str.upper,
    "full-width letters": lambda text: text.replace("red", "\uff52ed"),
    "trailing minus": lambda text: re.sub(r"-([\d.]+)", r"\1-", text),
    "exponents": lambda text: re.sub(r"\d+\.\d+", lambda match: f"{float(match[0]):.6E}", text),
    "NA": lambda text: text.replace(",,", ",NA,"),
    "question marks": lambda text: text.replace(",,", ",?,"),
    "no header": lambda text: text.split("\n", 1)[1],
    "closing separators": lambda text: text.replace("\n", ",\n"),
    "saved index": lambda text: "".join(f"{n or ''},{line}" for n, line in enumerate(text.splitlines(True))),
}
# These give the same only to a model that knows its columns' names.
OTHER_COLUMNS = {
    "reordered and extra columns": lambda text: rearranged(text, lambda cells: [*cells[::-1], "note"]),
    "a note of two lines": lambda text: rearranged(text, lambda cells: ['"5"" pipe,\nbent"', *cells]),
}


def saved(form, text):
    content = form(text)
    Path("saved.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "saved.csv"
