from argparse import ArgumentParser, Namespace

import numpy as np

from bitfinch import Model
from bitfinch.inputs.labels import class_numbers
from bitfinch.inputs.targets import target_values
from bitfinch.kernels.arrays import Array
from bitfinch_cli import options
from bitfinch_cli.output import note, report
from bitfinch_cli.plotting import plot
from bitfinch_cli.reading.data import Data, read_data
from bitfinch_cli.scoring import Errors, Tally


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser)
    options.add_json(parser)
    options.add_plot(parser)


def run(arguments: Namespace) -> None:
    options.check_plot(arguments, arguments.model, arguments.data, arguments.profile)
    model = options.load_model(arguments)
    data = read_data(arguments, model, labelled=True, part="test")
    with data.located():
        tally, unfamiliarity = judged(model, data)
    flagged = None if np.isnan(unfamiliarity[0]) else int(np.count_nonzero(unfamiliarity > 1))
    lines = tally.lines() | (
        {} if flagged is None else {"unfamiliar": f"{flagged / tally.rows:.2%} ({flagged:,} rows)"}
    )
    report(arguments.json, tally.facts() | {"unfamiliar": flagged} if arguments.json else {}, lines)
    if isinstance(tally, Tally) and not arguments.json:
        print(f"\n{tally.table()}")
    if arguments.plot:
        plot(tally, arguments.plot, arguments.data)


def judged(model: Model, data: Data) -> tuple[Tally | Errors, Array]:
    """Also each row's unfamiliarity."""
    best, _, unfamiliarity = model.answers(data.x)
    if model.is_regression:
        return Errors(target_values(data.y, len(best)), model.predict(data.x)), unfamiliarity
    wanted = class_numbers(model.labels, data.y, len(best), allow_some_unknown=True)
    if unknown := np.count_nonzero(wanted < 0):
        note(f"{unknown:,} rows have a label that the model lacks; they count as wrong.")
    return Tally(model.labels, wanted, best), unfamiliarity
