from argparse import ArgumentParser, Namespace

import numpy as np

from bitfinch.inputs.labels import class_numbers
from bitfinch_cli import options
from bitfinch_cli.output import note, report
from bitfinch_cli.reading.data import read_data
from bitfinch_cli.scoring import Tally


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
        answers = model.answers(data.x)
        wanted = class_numbers(model.labels, data.y, len(answers.best), allow_some_unknown=True)
    if unknown := np.count_nonzero(wanted < 0):
        note(f"{unknown:,} rows have a label that the model lacks; they count as wrong.")
    tally = Tally(model.labels, wanted, answers.best)
    flagged = None if np.isnan(answers.unfamiliarity[0]) else int(np.count_nonzero(answers.unfamiliarity > 1))
    lines = tally.lines() | (
        {} if flagged is None else {"unfamiliar": f"{flagged / tally.rows:.2%} ({flagged:,} rows)"}
    )
    report(arguments.json, tally.facts() | {"unfamiliar": flagged} if arguments.json else {}, lines)
    if not arguments.json:
        print(f"\n{tally.table()}")
    if arguments.plot:
        tally.plot(arguments.plot, arguments.data)
