"""Arguments that several commands share."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace

import bitfinch
from bitfinch import BitfinchError, Model


def sizes(text: str) -> list[int]:
    if not re.fullmatch(r"\d+([,x-] ?\d+)*", text):
        raise ArgumentTypeError(f"{text!r} is not a list of sizes, such as 512, 64,64 or 3x32x32")
    return [int(size) for size in re.findall(r"\d+", text)]


def add_model(parser: ArgumentParser, needs_profile: bool = False) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .finch file")
    parser.add_argument("--profile", required=needs_profile, help="a profile of corrections to this model")
    add_threads(parser)


def add_threads(parser: ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, help="the most threads to use (default: all cores)")


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="of the random numbers (default: 0)")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_plot(parser: ArgumentParser) -> None:
    purpose = "draw recall and confusion to a .png, .svg or .pdf file (default: the model's name with .png)"
    parser.add_argument("--plot", nargs="?", const="", metavar="FILE", help=purpose)


def check_plot(arguments: Namespace, model: str, *inputs: str | None) -> None:
    if arguments.plot is not None:
        from bitfinch_cli.plotting import plotting_library

        arguments.plot = arguments.plot or os.path.splitext(model)[0] + ".png"
        check_output(arguments.plot, model, *inputs)
        plotting_library(arguments.plot)


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="where to save the model")


def add_data(parser: ArgumentParser, required: bool = True, labelled: bool = True) -> None:
    forms = "a CSV or TSV table (- for standard input), an .npz file, a picture, or a folder of pictures by class"
    parser.add_argument("data", nargs=None if required else "?", metavar="DATA", help=forms)
    if labelled:
        parser.add_argument("--label", help="the label of all rows, where DATA has none")
    parser.add_argument("--rate", type=float, metavar="HZ", help="the samples a second of a series without time stamps")
    add_table_options(parser)


def add_table_options(parser: ArgumentParser) -> None:
    table = parser.add_argument_group("reading a table (found from the file unless given)")
    table.add_argument(
        "--target", metavar="COLUMN", help="the labels' column, by name or number (default: label, or the last)"
    )
    table.add_argument("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    table.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    table.add_argument("--dates", choices=["dmy", "mdy"], help="whether the day or the month comes first")
    table.add_argument("--encoding", help="such as cp1251, if the file is neither Unicode nor cp1252")


def load_model(arguments: Namespace) -> Model:
    model = bitfinch.load(arguments.model, arguments.threads)
    if arguments.profile is None:
        return model
    from bitfinch.learning.personal import personalised

    return personalised(model, arguments.profile)


def check_output(output: str, *inputs: str | None) -> None:
    """Fail before the work, not after it."""
    folder = os.path.dirname(os.path.realpath(output))
    if os.path.isdir(output) or not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise BitfinchError(f"cannot write {output}: it must be a file in a folder that exists and is writable")
    for path in inputs:
        if path and os.path.exists(path) and os.path.exists(output) and os.path.samefile(path, output):
            raise BitfinchError(f"the output would overwrite {path}; choose another name")
