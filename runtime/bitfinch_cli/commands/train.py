import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

import numpy as np

import bitfinch
from bitfinch.inputs.rows import Table, describe_column
from bitfinch.kernels.arrays import Array
from bitfinch.training.loop import Progress, ProgressPrinter
from bitfinch_cli import options
from bitfinch_cli.output import listing, note, size_text
from bitfinch_cli.reading.data import read_data


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser)
    parser.add_argument("--hidden", type=_widths, nargs="+", metavar="WIDTH", help="hidden layers, as 512 or 64,64")
    parser.add_argument("--input-bits", type=int, metavar="BITS", help="the most bits for one number")
    parser.add_argument("--method", default="nes", help="nes (the default)")
    parser.add_argument("--epochs", type=int, help="passes over the data")
    parser.add_argument("--seconds", type=float, help="time to train for")
    parser.add_argument("--validation", type=float, metavar="SHARE", help="of the rows, to hold out")
    options.add_seed(parser)
    options.add_threads(parser)


def _widths(text: str) -> list[int]:
    if not re.fullmatch(r"\d+([,x-] ?\d+)*", text):
        raise ArgumentTypeError(f"{text!r} is not a list of widths, such as 512 or 64,64")
    return [int(width) for width in re.findall(r"\d+", text)]


def run(arguments: Namespace) -> None:
    options.check_output(arguments.output, arguments.data)
    data = read_data(arguments, None, labelled=True, part="train")
    x = data.x
    if isinstance(x, Table):  # a row number would predict the labels of a sorted file, and of no other
        columns = zip(x.columns, x.names or [""] * len(x.columns), strict=True)
        x = Table(
            [np.zeros(len(one), np.uint8) if _is_identifier(one, name) else one for one, name in columns], x.names
        )
    printer = ProgressPrinter()
    reports: list[Progress] = []

    def report(progress: Progress) -> None:
        printer(progress)
        reports[:] = [progress]

    settings = {
        name: getattr(arguments, name)
        for name in ("input_bits", "method", "epochs", "seconds", "seed", "threads", "validation")
    }
    hidden = arguments.hidden and [width for widths in arguments.hidden for width in widths]
    with data.located():
        model = bitfinch.train(x, data.y, hidden, progress=report, **settings).replace(target=data.target)
    model.save(arguments.output)
    if isinstance(x, Table) and not model.encoder.used.all():
        unused = [describe_column(x.names, index) for index in np.flatnonzero(~model.encoder.used).tolist()]
        note(f"Not used, being constant, an identifier or text that hardly repeats: {listing(unused)}.")
    widths = "-".join(map(str, model.widths))
    print(f"Saved {arguments.output}: {widths}, {size_text(len(model.to_bytes()))}, {reports[0].result}")


def _is_identifier(values: Array, name: str) -> bool:
    if values.dtype.kind not in "uif" or len(values) < 10:
        return False
    named = re.search(r"(?i:(^|[\W_])id$|^index$)|[a-z]I[dD]$", name)
    return bool(len(np.unique(values)) == len(values) if named else len(values) >= 20 and (np.diff(values) == 1).all())
