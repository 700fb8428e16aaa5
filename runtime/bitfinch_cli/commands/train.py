import logging
import os
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

import bitfinch
from bitfinch import BitfinchError, Model
from bitfinch.inputs.rows import Table, describe_column
from bitfinch.learning.side import for_inference
from bitfinch.training import methods
from bitfinch.training.cluster import Cluster, ClusterError, joined
from bitfinch.training.loop import Progress, reporter
from bitfinch.training.picking import LOG
from bitfinch_cli import options
from bitfinch_cli.output import listing, note, size_text
from bitfinch_cli.plotting import plot
from bitfinch_cli.reading.data import read_data
from bitfinch_cli.reading.dataset import Data
from bitfinch_cli.scoring import Errors, Tally


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser)
    parser.add_argument(
        "--hidden", type=options.sizes, nargs="+", metavar="WIDTH", help="hidden layers, as 512 or 64,64"
    )
    parser.add_argument("--input-bits", type=int, metavar="BITS", help="the most bits for one number")
    parser.add_argument("--method", default="nes", help=f"one of {', '.join(methods.NAMES)} (default: nes)")
    parser.add_argument("--task", default="classification", help="classification (the default), or regression")
    parser.add_argument("--activation-bits", type=int, default=1, metavar="BITS", help="1, or 8 for narrow layers")
    for name, purpose in (("convolution", "put a convolution in front"), ("shifts", "shift and bend them in training")):
        parser.add_argument(f"--{name}", action=BooleanOptionalAction, help=f"for an array of images: {purpose}")
    parser.add_argument("--epochs", type=int, help="passes over the data")
    parser.add_argument("--seconds", type=float, help="time to train for")
    parser.add_argument("--validation", type=float, metavar="SHARE", help="of the rows, to hold out")
    parser.add_argument("--group", metavar="COLUMN", help="hold out whole groups, such as people or days")
    for name, purpose in (
        ("ignore", "do not learn from it"),
        ("keep", "learn from it, even if it seems to give the label away"),
    ):
        parser.add_argument(
            f"--{name}", action="append", default=[], metavar="COLUMN", help=f"{purpose}; may be repeated"
        )
    parser.add_argument("--balance", type=float, metavar="SHARE", help="0: all rows count alike; 1: all classes do")
    parser.add_argument("--checkpoint", metavar="FILE", help="keep the run's state there, and go on from it")
    parser.add_argument("--cluster", action="store_true", help="share the work between mpirun's processes")
    options.add_plot(parser)
    plain = parser.add_argument_group("the method nes-plain")
    plain.add_argument("--workers", type=int, help=f"in a generation (default: {methods.USUAL_WORKERS})")
    plain.add_argument(
        "--worker-examples", type=int, metavar="ROWS", help=f"for each (default: {methods.USUAL_WORKER_EXAMPLES})"
    )
    series = parser.add_argument_group("a time series (with --rate, it is resampled to that)")
    series.add_argument("--window", metavar="LENGTH", help="in samples, as 128, or as a time, as 2.5s")
    series.add_argument("--hop", metavar="LENGTH", help="from one window to the next (default: half a window)")
    series.add_argument("--time", metavar="COLUMN", help="the time stamps (default: found by name)")
    pictures = parser.add_argument_group("pictures")
    pictures.add_argument(
        "--size", type=int, metavar="PIXELS", help="the side of the square they shrink to (default: 24)"
    )
    pictures.add_argument(
        "--crop", type=_box, metavar="L,T,R,B", help="left, top, right, bottom: in pixels or as shares"
    )
    options.add_seed(parser)
    options.add_threads(parser)


def _box(text: str) -> list[float]:
    if not re.fullmatch(r"(\d*\.?\d+%?[, ] ?){3}\d*\.?\d+%?", text.strip()):
        raise ArgumentTypeError(f"{text!r} is not four numbers, such as 0.2,0.1,0.8,0.9 or 800,300,3200,2700")
    return [float(number) / (100 if percent else 1) for number, percent in re.findall(r"([\d.]+)(%?)", text)]


def run(arguments: Namespace) -> int:
    with joined(arguments.cluster) as cluster:
        try:
            _train(arguments, cluster)
        except ClusterError:
            if cluster.leads:
                raise
            return 1  # the leader says why
    return 0


def _check_outputs(arguments: Namespace) -> None:
    options.check_output(arguments.output, arguments.data)
    options.check_plot(arguments, arguments.output, arguments.data)
    if arguments.checkpoint:
        options.check_output(arguments.checkpoint, arguments.data)
        if os.path.realpath(arguments.checkpoint) in map(os.path.realpath, [arguments.output, arguments.plot or ""]):
            raise BitfinchError(f"an output would overwrite the checkpoint {arguments.checkpoint}; choose another name")


def _train(arguments: Namespace, cluster: Cluster) -> None:
    with cluster.together():
        if cluster.leads:
            _check_outputs(arguments)
        data = read_data(arguments, None, labelled=True, part="train")
    printer: Callable[[Progress], object] = reporter(True, cluster.leads)
    reports: list[Progress] = []
    curve: list[tuple[float, float]] = []

    def report(progress: Progress) -> None:
        printer(progress)
        reports[:] = [progress]
        curve.append((progress.seconds, progress.accuracy))

    names = "input_bits method epochs seconds seed threads validation balance window rate hop time size crop"
    names += " workers worker_examples checkpoint cluster task activation_bits convolution shifts"
    settings = {name: getattr(arguments, name) for name in names.split()}
    hidden = arguments.hidden and [width for widths in arguments.hidden for width in widths]
    ignored = [] if data.group_column is None else [data.group_column]
    settings |= {"ignore": _columns(arguments.ignore, data) + ignored, "keep": _columns(arguments.keep, data)}
    with data.located(), _noting_log():
        model = bitfinch.train(data.x, data.y, hidden, groups=data.groups, progress=report, **settings)
    if not cluster.leads:
        return
    model = model.replace(target=data.target)
    model.save(arguments.output)
    _remark(model, data.x)
    widths, last = "-".join(map(str, for_inference(model).widths)), reports[0]
    print(f"Saved {arguments.output}: {widths}, {size_text(len(model.to_bytes()))}, {last.result}")
    if arguments.plot:
        tally = (Errors() if model.is_regression else Tally(model.labels)).add(*last.answers)
        plot(tally, arguments.plot, f"{last.kind.capitalize()} rows", curve[:-1] or curve)


@contextmanager
def _noting_log() -> Iterator[None]:
    def noted(record: logging.LogRecord) -> bool:
        note(record.getMessage())
        return False

    LOG.addFilter(noted)
    try:
        yield
    finally:
        LOG.removeFilter(noted)


def _columns(asked: list[str], data: Data) -> list[str | int]:
    """Names, or else the file's own column numbers from 1, as `train` takes them."""
    names, columns = getattr(data.x, "names", None) or [], list[str | int]()
    for one in asked:
        if not one.isdecimal() or one in names:
            columns.append(one)
        elif data.file_columns is None or int(one) - 1 in data.file_columns:
            columns.append(int(one) - 1 if data.file_columns is None else data.file_columns.index(int(one) - 1))
        else:
            raise BitfinchError(f"column {one} is not one of the table's inputs")
    return columns


def _remark(model: Model, x: object) -> None:
    source = model.encoder.source
    if source:
        channels = getattr(source, "names", None)
        note(f"The model takes {source}" + (f", from the channels {listing(channels)}." if channels else "."))
    elif isinstance(x, Table) and not model.encoder.used.all():
        unused = [describe_column(x.names, index) for index in np.flatnonzero(~model.encoder.used).tolist()]
        note(f"Not used, being constant, a group, left out or text that hardly repeats: {listing(unused)}.")
