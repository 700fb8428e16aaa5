import math
from argparse import ArgumentParser, Namespace

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.errors import positive_seconds
from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.native import backend_name
from bitfinch_cli import options, self_check
from bitfinch_cli.output import report
from bitfinch_cli.processor import processor_name
from bitfinch_cli.standard_net import WIDTHS, random_model
from bitfinch_cli.timing import time_call

COMPARED_ROWS, COMPARED_MULTIPLY_ADDS = 67, 1 << 28  # at most, since the plainest back end is slow


def add_arguments(parser: ArgumentParser) -> None:
    standard = "-".join(map(str, WIDTHS))
    parser.add_argument("model", nargs="?", metavar="MODEL", help=f"a .finch file (default: a {standard} net)")
    parser.add_argument("--profile", help="a profile of corrections to this model")
    options.add_threads(parser)
    options.add_json(parser)
    parser.add_argument("--seconds", type=float, default=1.0, help="time to measure for (default: 1)")


def run(arguments: Namespace) -> None:
    model, seconds = _model(arguments), positive_seconds(arguments.seconds)
    batch = _random_rows(model, max(64, min(1024, (1 << 22) // model.encoder.columns)))
    backends = self_check.backends_to_check()
    self_check.check_against_numpy(backends)
    compared = min(COMPARED_ROWS, 1 + COMPARED_MULTIPLY_ADDS // (1 + model.multiply_adds))
    self_check.check_agreement(model, batch[:compared], backends)
    row = batch[:1]
    _, one = time_call(lambda: model.predict(row), seconds / 2)
    _, many = time_call(lambda: model.predict(batch), seconds / 2)
    processor, bits = processor_name(), 8 * np.dtype(np.intp).itemsize
    facts = {
        "processor": processor,
        "address_bits": bits,
        "widths": model.widths,
        "checked": backends,
        "isa": backend_name(),
        "threads": model.threads,
        "input_type": batch.dtype.name,
        "row_microseconds": one * 1e6,
        "batch_rows": len(batch),
        "rows_per_second": len(batch) / many,
        "gmac_per_second": model.multiply_adds * len(batch) / many / 1e9,
    }
    lines = {
        "processor": f"{processor}, {bits}-bit",
        "self-check": f"passed: {', '.join(backends)}",
        "model": f"{arguments.model or 'the standard net'}, {'-'.join(map(str, model.widths))}",
        "kernel": f"{facts['isa']}, up to {model.threads} threads, {batch.dtype.name} input",
        "one row": f"{one * 1e6:,.2f} us",
        f"{len(batch):,} rows": f"{facts['rows_per_second']:,.0f} rows/s, {facts['gmac_per_second']:,.0f} GMAC/s",
    }
    report(arguments.json, facts, lines)


def _model(arguments: Namespace) -> Model:
    if arguments.model is not None:
        return options.load_model(arguments)
    if arguments.profile is not None:
        raise BitfinchError("--profile needs the MODEL that it corrects")
    return random_model(WIDTHS, arguments.threads)


def _random_rows(model: Model, count: int) -> Array:
    """Of the type that the model is likeliest to get. Real rows often set fewer bits, and are then faster."""
    encoder = model.encoder
    if source := encoder.source:
        shape = (source.samples, source.channels) if isinstance(source, Windows) else (96, 128, 3)
        values = np.random.default_rng(0).integers(256, size=(min(count, 1 + (1 << 22) // math.prod(shape)), *shape))
        return values.astype(np.float32 if isinstance(source, Windows) else np.uint8)
    pixels = getattr(encoder, "takes_integers", len(encoder.levels) and 1 < encoder.levels.max() < 255)
    return (
        np.random.default_rng(0).integers(256, size=(count, *encoder.shape)).astype(np.uint8 if pixels else np.float32)
    )
