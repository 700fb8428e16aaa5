"""Reading synthetic CSV files of each form for `train`, beside pandas with the right options."""

import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measuring import table
from bitfinch_cli import options
from bitfinch_cli.reading.data import read_data

ROWS, COPIES, ROUNDS = 100_000, (1, 10), 5


def forms(rows: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any], dict[str, Any]]]:
    """A name, the table, and pandas' options for writing and for reading it."""
    rng = np.random.default_rng(0)

    def numbers(columns: int, count: int = rows, decimals: int = 4) -> pd.DataFrame:
        return pd.DataFrame(rng.normal(size=(count, columns)).round(decimals)).add_prefix("c")

    yield "12 numbers", numbers(12), {}, {}
    yield "With decimal commas", numbers(12), *2 * [{"sep": ";", "decimal": ","}]
    yield "With `NA` in a twentieth", numbers(12).mask(rng.random((rows, 12)) < 0.05), {"na_rep": "NA"}, {}
    yield "With 17 digits, half the rows", numbers(12, rows // 2, 20), {}, {}
    yield "5,000 numbers, a 400th of the rows", numbers(5000, rows // 400), {}, {}
    words = pd.Series(rng.choice([f"word{number}" for number in range(300)], rows))
    texts = {"word": words, "phrase": words + ", " + words.shift(fill_value=""), "key": "U" + words.index.astype(str)}
    yield "4 numbers and 3 texts, all quoted", numbers(4).assign(**texts), {"quoting": 1}, {}
    dated = numbers(4).assign(when=pd.to_datetime(rng.integers(1_700_000_000, 1_800_000_000, rows), unit="s"))
    yield "4 numbers and an ISO date", dated, {}, {"parse_dates": ["when"]}


def seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def main() -> None:
    options.add_data(parser := ArgumentParser())
    results: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        own = partial(read_data, parser.parse_args([str(path)]), None, True, "train")
        for name, frame, writing, reading in forms(ROWS):
            labels = np.resize(["walk", "sit", "run"], len(frame))
            names, body = frame.assign(label=labels).to_csv(index=False, **writing).split("\n", 1)
            for copies in COPIES:
                path.write_text(f"{names}\n{body * copies}")
                calls = own, partial(pd.read_csv, path, **reading)
                ours, theirs = np.min([list(map(seconds, calls)) for _ in range(ROUNDS)], axis=0)
                results.setdefault(name, []).extend([f"{ours * 1e3:,.0f} ms", f"{ours / theirs:.1f}x"])
    header = [title for copies in COPIES for title in (f"{ROWS * copies:,} rows", "Of pandas' time")]
    table(["Table, with a label", *header], ([name, *figures] for name, figures in results.items()))
