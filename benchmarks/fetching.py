"""`python -m benchmarks.fetching` downloads MNIST, MAGIC and Covertype (24 MB) where they are missing."""

import gzip
import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

import numpy as np

from benchmarks.datasets import FOLDER
from bitfinch.files import write_atomically
from bitfinch.kernels.arrays import Array

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"


def _mnist(content: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(content)) as data:
        return {name: data[name] for name in ("x_train", "y_train", "x_test", "y_test")}


def _magic(content: bytes) -> dict[str, Array]:
    cells = np.loadtxt(io.BytesIO(content), str, delimiter=",")
    return {"x": cells[:, :-1].astype(np.float32), "y": (cells[:, -1] == "h").astype(np.uint8)}


def _covertype(content: bytes) -> dict[str, Array]:
    cells = np.loadtxt(io.BytesIO(gzip.decompress(content)), np.int16, delimiter=",")
    return {"x": cells[:, :-1], "y": (cells[:, -1] - 1).astype(np.uint8)}


class Source(NamedTuple):
    address: str
    read: Callable[[bytes], dict[str, Array]]
    sha256: str  # of the arrays that the published figures come from


SOURCES = {
    "mnist.npz": Source(
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz",
        _mnist,
        "06b0d1f124c4e5fa796686ade41a9b778edacc8622f2195a352ef479ad44fc16",
    ),
    "magic.npz": Source(
        f"{UCI}/magic/magic04.data", _magic, "bfa275bca767e34a50780decc5fbecc6122e51c4f823025fe6b4a7dad4a55451"
    ),
    "covertype.npz": Source(
        f"{UCI}/covtype/covtype.data.gz", _covertype, "b80c88de46e36ff2aa41038189e171834b91c8919553bf94eedcf18a398e118f"
    ),
}


def fetch(source: Source, path: Path) -> None:
    with urlopen(source.address, timeout=60) as response:
        arrays = source.read(response.read())
    if hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest() != source.sha256:
        raise SystemExit(f"{source.address} does not hold the expected data")
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, file.getvalue())


if __name__ == "__main__":
    for name, source in SOURCES.items():
        if not (FOLDER / name).exists():
            print(f"{source.address} -> {FOLDER / name}", flush=True)
            fetch(source, FOLDER / name)
