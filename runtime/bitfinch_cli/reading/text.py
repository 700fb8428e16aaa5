"""A file, a gzip file or standard input as text."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

from bitfinch import BitfinchError
from bitfinch_cli.output import note

MAX_LINE_CHARACTERS = 1 << 24


@contextmanager
def open_text(path: str, encoding: str | None) -> Iterator[TextIO]:
    with ExitStack() as files:
        raw: Any = files.enter_context(open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-"))
        if raw.peek(2).startswith(b"\x1f\x8b"):
            import gzip

            raw = gzip.GzipFile(fileobj=raw)
        found = json.detect_encoding(raw.peek(4)[:4])
        codecs.register_error("cp1252", _WesternLetters(path))
        try:
            file = io.TextIOWrapper(raw, encoding or found, "strict" if encoding or found != "utf-8" else "cp1252")
        except LookupError:
            raise BitfinchError(f"there is no encoding {encoding!r}") from None
        yield files.enter_context(file)


class _WesternLetters:
    """Reads what is not UTF-8 as Windows does in the West, and shows the first such word."""

    def __init__(self, path: str) -> None:
        self._path, self._is_first = path, True

    def __call__(self, error: Any) -> tuple[str, int]:
        if re.match(rb"[\x80-\xff]{3}", error.object[error.start : error.start + 3]):  # as in other scripts
            raise error
        if self._is_first:
            around = error.object[max(0, error.start - 12) : error.start + 12].decode("cp1252", "replace")
            note(f'{self._path} is read as cp1252. If "{" ".join(around.split())}" looks wrong, give --encoding.')
        self._is_first = False
        return error.object[error.start : error.end].decode("cp1252"), error.end


def read_line(file: TextIO) -> str:
    """Empty at the end of the file."""
    line = file.readline(MAX_LINE_CHARACTERS + 1)
    if len(line.removesuffix("\n")) > MAX_LINE_CHARACTERS:
        raise BitfinchError(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters")
    return line
