import sys
from argparse import ArgumentParser, Namespace

from bitfinch_cli import options
from bitfinch_cli.output import csv_cell
from bitfinch_cli.reading.data import read_data


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser)


def run(arguments: Namespace) -> None:
    model = options.load_model(arguments)
    data = read_data(arguments, model, labelled=False, part="test")
    with data.located():
        bits = model.encoder.encode(data.x, model.threads)
    labels = [csv_cell(label) for label in model.labels]
    print("label,confidence")
    step = max(1, (1 << 18) // len(labels))  # with many classes, all rows' scores would not fit in memory
    for start in range(0, len(bits), step):
        scores = model.network.scores(bits[start : start + step])
        rows = zip(scores.argmax(axis=1).tolist(), model.softmax(scores).max(axis=1).tolist(), strict=True)
        sys.stdout.write("".join([f"{labels[best]},{confidence:.3f}\n" for best, confidence in rows]))
