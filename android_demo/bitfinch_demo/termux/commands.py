"""Runs `termux-*` commands. Without the app they hang, and they print errors as plain text among their JSON."""

import codecs
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from threading import Event
from typing import Any

from bitfinch import BitfinchError

PATIENCE_SECONDS, POLL_SECONDS = 4.0, 0.25
LONGEST_OBJECT = 1 << 15
ADVICE = (
    "Run `pkg install termux-api`, install the Termux:API app from the store that Termux came from, "
    "and set its battery use to unrestricted"
)


class TermuxError(BitfinchError):
    pass


def is_termux() -> bool:
    return "TERMUX_VERSION" in os.environ or hasattr(sys, "getandroidapilevel")


def output(command: list[str], stop: Event | None, patience: float = PATIENCE_SECONDS) -> Generator[str, None, None]:
    """What a command prints, as it comes, until it ends or `stop` is set. Silence for `patience` seconds fails."""
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        )
    except OSError:
        raise TermuxError(f"{command[0]} is not installed. {ADVICE}") from None
    decode, heard = codecs.getincrementaldecoder("utf-8")("replace").decode, time.monotonic()
    with process:
        try:
            assert process.stdout
            while not (stop and stop.is_set()):
                if select.select([process.stdout], [], [], POLL_SECONDS)[0]:
                    if not (piece := os.read(process.stdout.fileno(), 1 << 16)):
                        return
                    yield decode(piece)
                    heard = time.monotonic()
                elif time.monotonic() - heard > patience:
                    raise TermuxError(f"{command[0]} does not answer. {ADVICE}")
        finally:
            with suppress(OSError):  # the whole group, because the command is a script around the real client
                os.killpg(process.pid, signal.SIGKILL)


def run(*command: str, stop: Event | None = None, patience: float = PATIENCE_SECONDS) -> str:
    return "".join(output(list(command), stop, patience))


def ask(*command: str, stop: Event | None = None, patience: float = PATIENCE_SECONDS) -> dict[str, Any]:
    """The JSON object that a command answers with."""
    objects = Objects()
    for found in objects.feed(run(*command, stop=stop, patience=patience)):
        return found
    raise TermuxError(f"{command[0]} gave no result{objects.quoted()}. {ADVICE}")


class Objects:
    """Finds the JSON objects in text that arrives in pieces."""

    def __init__(self) -> None:
        self._rest = self._remark = ""
        self._decode = json.JSONDecoder().raw_decode

    def feed(self, piece: str) -> list[dict[str, Any]]:
        text, found = self._rest + piece, []
        while True:
            remark, brace, text = text.partition("{")
            self._remark, text = (self._remark + remark).strip()[-200:], brace + text
            try:
                value, end = self._decode(text)
                found.append(value)
            except ValueError:
                # It is unfinished, unless the next one has begun: inner objects are indented.
                end = text.find("\n{") + 1 or (len(text) if len(text) > LONGEST_OBJECT else 0)
                if not end:
                    self._rest = text
                    return found
            text = text[end:]

    def quoted(self) -> str:
        """The plain text so far, for a message."""
        return f" ({json.dumps(self._remark)})" if self._remark else ""
