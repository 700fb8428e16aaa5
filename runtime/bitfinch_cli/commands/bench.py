import math
from argparse import ArgumentParser, Namespace

import numpy as np

from bitfinch import Model
from bitfinch.errors import positive_seconds
from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.native import backend_name
from bitfinch_cli import options
from bitfinch_cli.output import report
from bitfinch_cli.timing import time_call


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_json(parser)
    parser.add_argument("--seconds", type=float, default=1.0, help="time to measure for (default: 1)")


def run(arguments: Namespace) -> None:
    model, seconds = options.load_model(arguments), positive_seconds(arguments.seconds)
    batch = _random_rows(model, max(64, min(1024, (1 << 22) // model.encoder.columns)))
    row = batch[:1]
    _, one = time_call(lambda: model.predict(row), seconds / 2)
    _, many = time_call(lambda: model.predict(batch), seconds / 2)
    facts = {
        "isa": backend_name(),
        "threads": model.threads,
        "input_type": batch.dtype.name,
        "row_microseconds": one * 1e6,
        "batch_rows": len(batch),
        "rows_per_second": len(batch) / many,
        "gmac_per_second": model.multiply_adds * len(batch) / many / 1e9,
    }
    lines = {
        "kernel": f"{facts['isa']}, up to {model.threads} threads, {batch.dtype.name} input",
        "one row": f"{one * 1e6:,.2f} us",
        f"{len(batch):,} rows": f"{facts['rows_per_second']:,.0f} rows/s, {facts['gmac_per_second']:,.0f} GMAC/s",
    }
    report(arguments.json, facts, lines)


def _random_rows(model: Model, count: int) -> Array:
    """The kernel's time depends on the values' type, and hardly on the values."""
    encoder = model.encoder
    if source := encoder.source:
        shape = (source.samples, source.channels) if isinstance(source, Windows) else (96, 128, 3)
        values = np.random.default_rng(0).integers(256, size=(min(count, 1 + (1 << 22) // math.prod(shape)), *shape))
        return values.astype(np.float32 if isinstance(source, Windows) else np.uint8)
    pixels = getattr(encoder, "takes_integers", len(encoder.levels) and 1 < encoder.levels.max() < 255)
    return (
        np.random.default_rng(0).integers(256, size=(count, *encoder.shape)).astype(np.uint8 if pixels else np.float32)
    )
