import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import numpy as np

from bitfinch import Model
from bitfinch.inputs.rows import Table
from bitfinch.kernels.arrays import Array
from bitfinch_cli import options
from bitfinch_cli.output import csv_cell
from bitfinch_cli.reading.data import read_data


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser)
    parser.add_argument(
        "--with-rows", action="store_true", help="print the rows with their labels, to edit for `learn`"
    )


def run(arguments: Namespace) -> None:
    model = options.load_model(arguments)
    data = read_data(arguments, model, labelled=False, part="test")
    with data.located():
        answers = model.encoder.apply(lambda rows: _answers(model, rows), data.x)
    labels = [csv_cell(label) for label in model.labels]
    if arguments.with_rows:
        sys.stdout.writelines(_labelled_rows(model, data.x, [labels[best] for best in answers["best"]]))
        return
    print("label,confidence")
    for start in range(0, len(answers), 1 << 14):
        rows = answers[start : start + (1 << 14)].tolist()
        sys.stdout.write("".join([f"{labels[best]},{confidence:.3f}\n" for best, confidence in rows]))


def _answers(model: Model, rows: Array) -> Array:
    answers = np.empty(len(rows), [("best", np.int32), ("confidence", np.float32)])
    step = max(1, (1 << 18) // len(model.labels))  # with many classes, all rows' scores would not fit in memory
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        scores = model.network.scores(rows[part])
        answers["best"][part], answers["confidence"][part] = scores.argmax(axis=1), model.softmax(scores).max(axis=1)
    return answers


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
