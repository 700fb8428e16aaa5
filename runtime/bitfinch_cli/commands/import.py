import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import numpy as np

import bitfinch
import bitfinch_converters
from bitfinch_cli import options
from bitfinch_cli.output import describe_layers, note, size_text
from bitfinch_cli.reading.data import read_data
from bitfinch_cli.reading.labels import tidy_labels


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="ONNX", help="an ONNX or QONNX file of a 1-bit network")
    options.add_output(parser)
    parser.add_argument("--labels", help="the classes in order, as a,b,c or a file with one a line")
    units = "one number or one a channel, such as 1/255"
    parser.add_argument("--input-scale", type=_numbers, metavar="S", help=f"the graph gets x * S + O; {units}")
    parser.add_argument("--input-offset", type=_numbers, metavar="O", help="likewise")
    parser.add_argument(
        "--input-shape", type=options.sizes, metavar="SIZES", help="of a row, if the graph leaves it open"
    )
    parser.add_argument("--remember", dest="data", metavar="DATA", help="rows to make a learning section from")
    options.add_table_options(parser)
    options.add_threads(parser)
    # Otherwise argparse takes an offset such as -0.5/0.3 or -1,-2 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")


def _numbers(text: str) -> list[float]:
    try:
        fractions = [[float(part) for part in one.split("/")] for one in text.split(",")]
        return [first / float(np.prod(rest)) for first, *rest in fractions]
    except (ValueError, ZeroDivisionError):
        raise ArgumentTypeError(f"{text!r} is not a number such as 0.5 or 1/255, or a list of them") from None


def _labels(given: str) -> list[object]:
    text = Path(given).read_text("utf-8-sig") if os.path.isfile(given) or "," not in given else given
    lines = [line for line in text.splitlines() if line.strip()]
    return list(tidy_labels(lines[0].split(",") if len(lines) == 1 else lines))


def run(arguments: Namespace) -> None:
    options.check_output(arguments.output, arguments.source, arguments.data, arguments.labels)
    settings = {name: getattr(arguments, name) for name in ("input_scale", "input_offset", "input_shape", "threads")}
    model = bitfinch_converters.from_onnx(
        arguments.source, labels=arguments.labels and _labels(arguments.labels), **settings
    )
    layers = describe_layers(model)
    if arguments.data:
        data = read_data(arguments, model, labelled=False, part="train")
        with data.located():
            model = bitfinch.remember(model, data.x)
    model.save(arguments.output)
    print("".join(f"{number:3}  {text}\n" for number, text in enumerate(layers, 1)), end="")
    before, after = (size_text(os.path.getsize(path)) for path in (arguments.source, arguments.output))
    print(f"Saved {arguments.output}: {before} -> {after}, checked against the graph")
    if not getattr(model.encoder, "takes_integers", True):
        note("It takes floats as the graph does. For raw values such as pixels, give --input-scale and --input-offset.")
