"""Rows and labels from numpy's own files."""

import zipfile
import zlib

import numpy as np

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import listing


def read_arrays(path: str, part: str, labelled: bool) -> tuple[Array, Array | None]:
    try:
        with open(path, "rb") as file:
            loaded = np.load(file)
            stored = {"x": loaded} if isinstance(loaded, np.ndarray) else loaded
            names = {name.lower(): name for name in stored}
            suffix = f"_{part}" if f"x_{part}" in names else ""
            wanted = [name + suffix for name in ("xy" if labelled else "x")]
            if not names.keys() >= set(wanted):
                pair = f"x and y, or x_{part} and y_{part}" if labelled else f"x or x_{part}"
                raise BitfinchError(f"it must hold {pair}, but holds {listing(list(stored)) or 'nothing'}")
            x, *y = (np.asarray(stored[names[name]]) for name in wanted)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError):
        raise BitfinchError(
            "it is damaged, is not a numpy file, or holds Python objects, which are not loaded"
        ) from None
    if x.ndim == 0 or len(x) == 0:
        raise BitfinchError("the data set is empty")
    return x, y[0] if y else None
