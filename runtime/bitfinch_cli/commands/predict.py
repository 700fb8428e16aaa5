import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.inputs.rows import Table
from bitfinch.kernels.arrays import Array
from bitfinch_cli import options
from bitfinch_cli.output import csv_cell
from bitfinch_cli.reading.data import read_data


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
    data = read_data(arguments, model, labelled=False, part="test")
    with data.located():
        answers = model.answers(data.x)
    if model.is_regression:
        results = {"value": np.array([f"{value:.7g}" for value in model.predict(data.x).tolist()], object)}
    else:
        shares = np.array([f"{step / 1000:.3f}" for step in range(1001)], object)
        results = {"label": np.array([csv_cell(label) for label in model.labels], object)[answers.best]}
        results["confidence"] = shares[np.rint(answers.confidence * 1000).astype(int)]
    if arguments.with_rows:
        sys.stdout.writelines(_labelled_rows(model, data.x, next(iter(results.values())).tolist()))
        return
    flags = (answers.unfamiliarity > 1) + 2 * np.isnan(answers.unfamiliarity)
    results["unfamiliar"], marks = np.array(["no", "yes", ""], object)[flags], data.identifiers or Table([], [])
    print(",".join([*map(csv_cell, marks.names or []), *results]))
    for part in (slice(start, start + (1 << 14)) for start in range(0, len(flags), 1 << 14)):
        cells = [*(_cells(column[part]) for column in marks.columns), *(column[part] for column in results.values())]
        sys.stdout.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")


def _labelled_rows(model: Model, x: Array | Table, labels: list[str]) -> Iterator[str]:
    """A table laid out as the training data was."""
    columns, names = x if isinstance(x, Table) else (list(x.reshape(len(x), -1).T), None)
    target = model.target
    place = target.position if target and len(columns) == model.encoder.columns else len(columns)
    if names:
        yield ",".join(map(csv_cell, [*names[:place], (target and target.name) or "label", *names[place:]])) + "\n"
    for start in range(0, len(labels), 1024):
        cells = [_cells(column[start : start + 1024]) for column in columns]
        rows = zip(*cells[:place], labels[start : start + 1024], *cells[place:], strict=True)
        yield "".join([",".join(row) + "\n" for row in rows])


def _cells(values: Array) -> list[str]:
    if values.dtype.kind in "iu":
        return list(map(str, values.tolist()))
    return [
        "" if value != value else csv_cell(value) if isinstance(value, str) else repr(value).removesuffix(".0")
        for value in values.tolist()
    ]
