import warnings
from argparse import ArgumentParser, Namespace

import bitfinch
from bitfinch.inputs.labels import class_numbers
from bitfinch.inputs.targets import target_values
from bitfinch_cli import options
from bitfinch_cli.output import note
from bitfinch_cli.reading.data import read_data
from bitfinch_cli.scoring import Errors


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser)
    options.add_output(parser)
    parser.add_argument("--new-classes", action="store_true", help="add the labels that the model lacks")
    parser.add_argument("--no-guard", action="store_true", help="accept any loss on what the model knew")
    options.add_seed(parser)


def run(arguments: Namespace) -> None:
    options.check_output(arguments.output, arguments.data, arguments.profile)
    model = options.load_model(arguments)
    data = read_data(arguments, model, labelled=True, part="train")
    with data.located(), warnings.catch_warnings(record=True, action="always") as caught:
        tuned = bitfinch.finetune(
            model, data.x, data.y, arguments.seed, new_classes=arguments.new_classes, guard=not arguments.no_guard
        )
    for warning in caught:
        note(f"Warning: {warning.message}. Give --no-guard to go on regardless.")
    tuned.save(arguments.output)
    if model.is_regression:
        values = target_values(data.y, len(answers := model.predict(data.x)))
        before, after = (Errors().add(values, one).error for one in (answers, tuned.predict(data.x)))
        print(
            f"Saved {arguments.output}: the error on these {len(values):,} rows went from {before:.4g} to {after:.4g}"
        )
        return
    best = [one.best(data.x) for one in (model, tuned)]
    wanted = class_numbers(tuned.labels, data.y, len(best[0]))  # new classes come after the old ones
    before, after = ((one == wanted).mean() for one in best)
    print(f"Saved {arguments.output}: accuracy on these {len(wanted):,} rows went from {before:.2%} to {after:.2%}")
