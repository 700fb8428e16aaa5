import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

import bitfinch
from bitfinch import Learner
from bitfinch.inputs.labels import class_numbers, with_new_classes
from bitfinch.inputs.rows import Table
from bitfinch_cli import options, requests
from bitfinch_cli.output import note
from bitfinch_cli.reading.data import read_data
from bitfinch_cli.reading.dataset import FILE, LINE

MAX_LINE_BYTES = 16 << 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = f"Without DATA, it answers each JSON line on standard input with one line:\n{requests.FORMS}"
    options.add_model(parser, needs_profile=True)
    options.add_data(parser, required=False)
    parser.add_argument("--all", action="store_true", help="take DATA's rows even where the model is right already")
    parser.add_argument("--new-classes", action="store_true", help="add DATA's labels that the model lacks")
    parser.add_argument("--none-of-these", action="store_true", help="say that no class fits any of DATA's rows")
    parser.add_argument("--no-guard", action="store_true", help="accept any loss on what the model knew")
    parser.add_argument("--rebase", action="store_true", help="replay a profile of another model onto this one")


def run(arguments: Namespace) -> int:
    model = bitfinch.load(arguments.model, arguments.threads)
    with Learner(model, arguments.profile, guard=not arguments.no_guard, rebase=arguments.rebase) as learner:
        return _learn_table(learner, arguments) if arguments.data else _serve(learner)


def _serve(learner: Learner) -> int:
    failed = False
    for number, line in enumerate(_lines(), 1):
        if line is None or line.strip():
            reply = requests.answer(learner, line, number)
            failed |= not reply["ok"]
            print(json.dumps(reply), flush=True)
    return int(failed)


def _lines() -> Iterator[bytes | None]:
    """None for a line that is too long."""
    while line := sys.stdin.buffer.readline(MAX_LINE_BYTES):
        whole = len(line) < MAX_LINE_BYTES
        while len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
            line = sys.stdin.buffer.readline(MAX_LINE_BYTES)
        yield line if whole else None


def _learn_table(learner: Learner, arguments: Namespace) -> int:
    """Rows that the model gets right are passed over, so a file of predictions needs editing only where it is wrong."""
    model, denied = learner.model, arguments.none_of_these
    data = read_data(arguments, model, labelled=not denied, part="train")
    with data.located():  # any fault is found before anything is stored
        best, _, unfamiliarity = model.answers(data.x)
        classes = (
            with_new_classes(model.labels, data.y, len(best)) if arguments.new_classes and not denied else model.labels
        )
        wanted = best if denied else class_numbers(classes, data.y, len(best))
    # A recording or a photo is labelled on purpose, so there an unfamiliar one is news even if the answer is right.
    is_news = (wanted != best) | ((unfamiliarity > 1) & bool(model.encoder.source))
    chosen = np.flatnonzero(is_news | arguments.all | denied)
    if model.encoder.source:  # classes come in long runs there, and are learned better in turns
        chosen = np.random.default_rng(0).permutation(chosen)
    held = 0
    for index in chosen.tolist():
        said = (
            {"none_of_these": True} if denied else {"label": classes[wanted[index]], "new_class": arguments.new_classes}
        )
        result = learner.feedback(_row(data.x, index), **said)
        where = {FILE if data.unit == FILE else LINE: data.places.item(index)}
        print(json.dumps({"ok": True} | requests.outcome(result) | where), flush=True)
        held += not result.published
    note(f"Took {len(chosen):,} of {len(wanted):,} rows as feedback; the guard held back {held:,}.")
    return 0


def _row(x: Any, index: int) -> Any:
    if not isinstance(x, Table):
        return x[index]
    values = [column[index] for column in x.columns]
    return dict(zip(x.names, values, strict=True)) if x.names else np.array(values, object)
