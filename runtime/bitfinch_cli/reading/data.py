"""A data file of any kind as rows and labels, with errors that name the file and the line."""

import csv
import os
import zlib
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bitfinch import BitfinchError, Model
from bitfinch.model.finch import REGRESSION
from bitfinch_cli.reading.dataset import Data
from bitfinch_cli.reading.labels import tidy_labels

_TABLES, _ARRAYS = (".csv", ".tsv", ".gz"), (".npz", ".npy")


def read_data(arguments: Namespace, model: Model | None, labelled: bool, part: str) -> Data:
    """`part` is "train" or "test", for an .npz file that holds both. With a model, a series is cut into windows."""
    (data,) = _read(arguments, model, labelled, part, whole=True)
    return next(_windowed(iter([data]), arguments, model))


def read_parts(arguments: Namespace, model: Model, labelled: bool) -> Iterator[Data]:
    """The same rows, so few at a time that any file fits in memory."""
    return _windowed(_read(arguments, model, labelled, "test", whole=False), arguments, model)


def _read(arguments: Namespace, model: Model | None, labelled: bool, part: str, whole: bool) -> Iterator[Data]:
    path, label = arguments.data, getattr(arguments, "label", None) if labelled else None
    if label is not None and arguments.target is not None:
        raise BitfinchError("give --target or --label, not both")
    if _are_pictures(arguments):
        from bitfinch_cli.reading.folders import read_pictures

        yield from read_pictures(arguments, model, labelled, label, whole)
        return
    with _explained(path):
        if path.lower().endswith(_ARRAYS):
            from bitfinch_cli.reading.arrays import read_arrays

            parts = read_arrays(path, part, labelled and label is None, whole)
        elif model and model.encoder.source and model.encoder.source.kind == "pictures":
            raise BitfinchError("this model takes pictures: an image file, a folder of them, or an .npz file")
        else:
            from bitfinch_cli.reading.from_table import read_table

            parts = read_table(arguments, model, labelled, _wants_values(arguments, model), whole)
        for data in parts:
            yield data if label is None else data._replace(y=tidy_labels([label]).repeat(len(data.places)))


def _are_pictures(arguments: Namespace) -> bool:
    path, more = arguments.data.lower(), getattr(arguments, "more", None)
    if not path.endswith(_TABLES + _ARRAYS) or more:
        from bitfinch.inputs.picture_files import SUFFIXES

        if os.path.isdir(arguments.data) or path.endswith(SUFFIXES):
            return True
    if more:
        raise BitfinchError("only pictures may be given several at a time")
    return False


def _wants_values(arguments: Namespace, model: Model | None) -> bool:
    return model.is_regression if model else getattr(arguments, "task", None) == REGRESSION


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BitfinchError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise BitfinchError(
            f"{path} is not {getattr(error, 'encoding', 'Unicode')} text. Save it as UTF-8 CSV, "
            "or name its encoding, as in --encoding cp1251"
        ) from None
    except (BitfinchError, csv.Error, zlib.error, EOFError) as error:
        raise BitfinchError(f"{path}: {error}") from None


def _windowed(parts: Iterator[Data], arguments: Namespace, model: Model | None) -> Iterator[Data]:
    source: Any = model and model.encoder.source
    if not (model and source and source.kind == "windows"):
        return parts
    from bitfinch_cli.reading.series import Cutter

    return Cutter(source, getattr(arguments, "rate", None), model.is_regression).windows(parts)
