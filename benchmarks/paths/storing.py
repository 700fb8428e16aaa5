"""The rows that read or write files."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import bitfinch
import bitfinch_converters
from benchmarks.inference import onnxruntime_session
from benchmarks.paths.material import HIDDEN, Material
from benchmarks.paths.rows import Row, Trial
from bitfinch.files import write_atomically
from bitfinch_cli import options
from bitfinch_cli.reading.data import read_data

WIDTHS = (16, HIDDEN, 10 * HIDDEN)
CSV_ROWS = (100, 20_000, 200_000)


def onnx_file(material: Material, hidden: int) -> Path:
    return material.file(f"digits-{hidden}.onnx", partial(bitfinch_converters.to_onnx, material.digit_model(hidden)))


def rows(material: Material) -> Iterator[Row]:
    def reading(count: int) -> Trial:
        path, parser = material.csv(count), argparse.ArgumentParser()
        options.add_data(parser)
        own = partial(read_data, parser.parse_args([str(path)]), None, labelled=True, part="train")
        return Trial(own, {"pandas": partial(pd.read_csv, path)})

    def opening(read: Callable[..., object], file: Callable[[int], Path], hidden: int) -> Trial:
        session = partial(onnxruntime_session, onnx_file(material, hidden))
        return Trial(partial(read, file(hidden), threads=1), {"ONNX Runtime opens the export": session})

    def writing(write: Callable[[bitfinch.Model, Path], object], name: str, hidden: int) -> Trial:
        path = material.folder / name
        own = partial(write, material.digit_model(hidden), path)
        own()
        return Trial(own, {"Limit: writing and syncing its bytes": partial(write_atomically, path, path.read_bytes())})

    yield Row("Reading a CSV file of 11 columns", "rows", CSV_ROWS, reading)
    for name, trial in {
        "`load`": partial(opening, bitfinch.load, material.digit_file),
        "`from_onnx`": partial(opening, bitfinch_converters.from_onnx, partial(onnx_file, material)),
        "`save`": partial(writing, bitfinch.Model.save, "written.finch"),
        "`to_onnx`": partial(writing, bitfinch_converters.to_onnx, "written.onnx"),
        "`to_c`": partial(writing, bitfinch_converters.to_c, "written.h"),
    }.items():
        yield Row(name, "neurons", WIDTHS, trial)
