import sys
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.inputs.rows import Table
from bitfinch.kernels.arrays import Array
from bitfinch_cli import options
from bitfinch_cli.output import csv_cell, needs_care
from bitfinch_cli.reading.data import read_parts
from bitfinch_cli.reading.dataset import Data

WRITTEN_CELLS = 1 << 16
_SHARES = np.array([f"{step / 1000:.3f}" for step in range(1001)], object)
_FLAGS = np.array(["no", "yes", ""], object)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser, labelled=False)
    parser.add_argument("more", nargs="*", metavar="PICTURE", help="further pictures")
    parser.add_argument("--id", metavar="COLUMN", help="a column to print beside each answer (default: an identifier)")
    parser.add_argument(
        "--with-rows", action="store_true", help="print the rows with their labels, to edit for `learn`"
    )


def run(arguments: Namespace) -> None:
    model = options.load_model(arguments)
    if arguments.with_rows and model.encoder.source:
        raise BitfinchError(f"--with-rows is for tables, but this model takes {model.encoder.source}")
    labels = np.array([csv_cell(label) for label in model.labels], object)
    for number, data in enumerate(read_parts(arguments, model, labelled=False)):
        with data.located():
            results = _results(model, labels, data.x)
        names, columns = _labelled_rows(model, data, results) if arguments.with_rows else _answers(data, results)
        if names and number == 0:
            print(",".join(map(csv_cell, names)))
        step = max(1, WRITTEN_CELLS // len(columns))
        for start in range(0, len(data.places), step):
            cells = [column[start : start + step].tolist() for column in columns]
            sys.stdout.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")


def _results(model: Model, labels: Array, x: Any) -> dict[str, Array]:
    """As text, by the name of their column."""
    if model.is_regression:
        values, unfamiliarity = model.estimates(x)
        results = {"value": np.array([f"{value:.7g}" for value in values.tolist()], object)}
    else:
        best, confidence, unfamiliarity = model.answers(x)
        results = {"label": labels[best], "confidence": _SHARES[np.rint(np.nan_to_num(confidence) * 1000).astype(int)]}
    return results | {"unfamiliar": _FLAGS[(unfamiliarity > 1) + 2 * np.isnan(unfamiliarity)]}


def _answers(data: Data, results: dict[str, Array]) -> tuple[list[str], list[Array]]:
    columns, names = data.shown or Table([], [])
    return [*(names or []), *results], [*map(_as_text, columns), *results.values()]


def _labelled_rows(model: Model, data: Data, results: dict[str, Array]) -> tuple[list[str], list[Array]]:
    """A table laid out as the training data was."""
    given = data.shown.columns if data.shown else data.x.reshape(len(data.x), -1).T
    columns, names, target = list(map(_as_text, given)), list(getattr(data.x, "names", None) or []), model.target
    place = target.position if target and len(columns) == model.encoder.columns else len(columns)
    columns.insert(place, next(iter(results.values())))
    if names:
        names.insert(place, (target and target.name) or "label")
    return names, columns


def _as_text(values: Array) -> Array:
    cells = values.tolist()
    if values.dtype.kind in "biuf":
        cells = ["" if value != value else repr(value).removesuffix(".0") for value in cells]
    elif values.dtype != object or needs_care(cells):
        cells = list(map(csv_cell, cells))
    return np.array(cells, object)
