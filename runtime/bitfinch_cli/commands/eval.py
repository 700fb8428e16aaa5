from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.inputs.labels import class_numbers
from bitfinch.inputs.targets import target_values
from bitfinch_cli import options
from bitfinch_cli.output import note, report
from bitfinch_cli.plotting import plot
from bitfinch_cli.reading.data import read_parts
from bitfinch_cli.reading.dataset import Data
from bitfinch_cli.scoring import Errors, Tally


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser)
    options.add_json(parser)
    options.add_plot(parser)


def run(arguments: Namespace) -> None:
    options.check_plot(arguments, arguments.model, arguments.data, arguments.profile)
    model = options.load_model(arguments)
    tally, flagged = _judged(model, read_parts(arguments, model, labelled=True))
    lines = tally.lines() | (
        {} if flagged is None else {"unfamiliar": f"{flagged / tally.rows:.2%} ({flagged:,} rows)"}
    )
    report(arguments.json, tally.facts() | {"unfamiliar": flagged} if arguments.json else {}, lines)
    if isinstance(tally, Tally) and not arguments.json:
        print(f"\n{tally.table()}")
    if arguments.plot:
        plot(tally, arguments.plot, arguments.data)


def _judged(model: Model, parts: Iterator[Data]) -> tuple[Tally | Errors, int | None]:
    """Also how many rows are unfamiliar, if the model can tell."""
    tally = Errors() if model.is_regression else Tally(model.labels)
    flagged, first = 0, None
    for data in parts:
        first = first or data.take(np.arange(1))
        with data.located():
            if model.is_regression:
                given, unfamiliarity = model.estimates(data.x)
                tally.add(target_values(data.y, len(given)), given)
            else:
                given, _, unfamiliarity = model.answers(data.x)
                tally.add(class_numbers(model.labels, data.y, len(given), allow_unknown=True), given)
        flagged += int(np.count_nonzero(unfamiliarity > 1))
    if not (first and tally.rows):
        raise BitfinchError("no window of the series has a label")
    if isinstance(tally, Tally) and (unknown := tally.rows - int(tally.sizes.sum())):
        if unknown == tally.rows:
            with first.located():
                class_numbers(model.labels, first.y, 1)  # says what is wrong
        note(f"{unknown:,} rows have a label that the model lacks; they count as wrong.")
    return tally, None if np.isnan(unfamiliarity[0]) else flagged
