from argparse import ArgumentParser, Namespace

import numpy as np

from bitfinch.inputs.labels import class_numbers
from bitfinch_cli import options
from bitfinch_cli.output import note, report
from bitfinch_cli.reading.data import read_data


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> None:
    model = options.load_model(arguments)
    data = read_data(arguments, model, labelled=True, part="test")
    with data.located():
        predicted = model.best(data.x)
        wanted = class_numbers(model.labels, data.y, len(predicted), allow_some_unknown=True)
    if unknown := np.count_nonzero(wanted < 0):
        note(f"{unknown:,} rows have a label that the model lacks; they count as wrong.")
    rows, correct = len(wanted), int(np.count_nonzero(predicted == wanted))
    facts = {"accuracy": correct / rows, "correct": correct, "rows": rows}
    report(arguments.json, facts, {"accuracy": f"{correct / rows:.2%} ({correct:,} of {rows:,} rows)"})
