"""The data, models and files that the rows share. Each is made when first needed."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bitfinch
from benchmarks import datasets
from bitfinch.kernels.arrays import Array
from examples import bank, garage

HIDDEN = 512
TRAINING_ROWS = 4000  # the time of a prediction does not depend on how well the net is trained
WORD_COLUMNS, WORDS = 8, 12


def repeated(x: Any, count: int) -> Any:
    """The first rows of an array or a frame, and again from its start if there are too few."""
    rows = np.arange(count) % len(x)
    return x.iloc[rows].reset_index(drop=True) if isinstance(x, pd.DataFrame) else x[rows]


class Material:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder.resolve()

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            write(path)
        return path

    def model_file(self, name: str, x: Any, y: Any, **settings: Any) -> Path:
        def write(path: Path) -> None:
            bitfinch.train(x[:TRAINING_ROWS], y[:TRAINING_ROWS], epochs=2, progress=False, **settings).save(path)

        return self.file(f"{name}.finch", write)

    def model(self, name: str, x: Any, y: Any, **settings: Any) -> bitfinch.Model:
        return bitfinch.load(self.model_file(name, x, y, **settings), threads=1)

    @cached_property
    def digits(self) -> tuple[Array, Array]:
        data = datasets.mnist()
        return data.x.reshape(len(data.x), -1), data.y

    def digit_file(self, hidden: int = HIDDEN) -> Path:
        return self.model_file(f"digits-{hidden}", *self.digits, hidden=(hidden,), input_bits=1)

    def digit_model(self, hidden: int = HIDDEN) -> bitfinch.Model:
        return bitfinch.load(self.digit_file(hidden), threads=1)

    @cached_property
    def table(self) -> tuple[pd.DataFrame, Array]:
        """MAGIC: ten columns of measurements."""
        data = datasets.shuffled("magic", 19_020)
        columns = [f"measure {number}" for number in range(data.x.shape[1])]
        return pd.DataFrame(data.x.astype(np.float64).round(4), columns=columns), data.y

    def table_file(self) -> Path:
        return self.model_file("table", *self.table)

    def table_model(self) -> bitfinch.Model:
        return bitfinch.load(self.table_file(), threads=1)

    def csv(self, rows: int) -> Path:
        """The table, with its labels last."""
        x, y = self.table
        return self.file(f"table-{rows}.csv", lambda path: repeated(x.assign(kind=y), rows).to_csv(path, index=False))

    @cached_property
    def words(self) -> tuple[pd.DataFrame, Array]:
        """Synthetic columns of categories."""
        codes = np.random.default_rng(0).integers(WORDS, size=(WORD_COLUMNS, 10_000))
        columns = {
            f"field {number}": [f"kind {'abcdefghijkl'[code]}" for code in own] for number, own in enumerate(codes)
        }
        return pd.DataFrame(columns), codes.sum(axis=0) // 20

    @cached_property
    def payees(self) -> tuple[pd.DataFrame, Array]:
        """Synthetic free text, nearly all distinct."""
        _, _, payees, _, categories = zip(*bank.transactions(10_000), strict=True)
        return pd.DataFrame({"payee": payees}), np.array(categories)

    @cached_property
    def motion(self) -> datasets.RawMotion:
        raw = datasets.raw_motion()
        return raw._replace(x=raw.x[::4].astype(np.float32), y=raw.y[::4])

    @cached_property
    def photos(self) -> tuple[Array, Array]:
        """The paths of synthetic JPEG files of 1,600 x 1,200 pixels."""
        folder = self.file("photos", lambda path: garage.fill(str(path), 10, False, 0, (1600, 1200)))
        paths = sorted(folder.glob("*/*"))
        return np.array(paths), np.array([path.parent.name for path in paths])
