"""Rows and labels from numpy's own files."""

import itertools
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
from numpy.lib import format as npy

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import listing
from bitfinch_cli.reading import limits
from bitfinch_cli.reading.dataset import ROW, Data

MOST_PART_ROWS = 1 << 16
# zipfile raises RuntimeError for a password or an unknown compression.
_DAMAGE = (ValueError, EOFError, SyntaxError, RuntimeError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)


class _Stored:
    """An array of which only the header has been read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._version = file, npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if self._version == (1, 0) else npy.read_array_header_2_0
        self.shape, self._is_by_column, self._dtype = read_header(file)
        if self._dtype.hasobject or min(self.shape, default=0) < 0:
            raise ValueError
        self.size = math.prod(self.shape) * self._dtype.itemsize

    def parts(self, rows: int) -> Iterator[Array]:
        starts, row_shape = range(0, self.shape[0], rows), self.shape[1:]
        if rows >= self.shape[0] or self._is_by_column or self._version > (2, 0):
            whole = self.whole(may_map=rows < self.shape[0])
            yield from (whole[start : start + rows] for start in starts)
            return
        limits.check_size(0, self.size // self.shape[0] * rows)
        for start in starts:
            shape = (min(rows, self.shape[0] - start), *row_shape)
            yield np.frombuffer(self._file.read(math.prod(shape) * self._dtype.itemsize), self._dtype).reshape(shape)

    def whole(self, may_map: bool = False) -> Array:
        if may_map and not isinstance(self._file, zipfile.ZipExtFile):
            return np.asarray(np.load(self._file.name, mmap_mode="r"))
        limits.check_size(0, self.size)
        self._file.seek(0)
        return np.asarray(npy.read_array(self._file))


def read_arrays(path: str, part: str, labelled: bool, whole: bool) -> Iterator[Data]:
    try:
        with ExitStack() as files:
            x, *others = _open(path, part, labelled, files)
            if not x.shape or not (count := x.shape[0]):
                raise BitfinchError("the data set is empty")
            if whole:
                limits.check_size(count, x.size + sum(y.size for y in others))
            rows = count if whole else min(MOST_PART_ROWS, max(1, 4 * limits.PART_VALUES * count // max(x.size, 1)))
            labels = _labels(others[0], count, rows) if others else itertools.repeat(None)
            for start, values, y in zip(range(0, count, rows), x.parts(rows), labels, strict=False):
                yield Data(path, values, y, np.arange(start, start + len(values)), ROW)
    except _DAMAGE:
        raise BitfinchError(
            "it is damaged, is not a numpy file, or holds Python objects, which are not loaded"
        ) from None


def _open(path: str, part: str, labelled: bool, files: ExitStack) -> list[_Stored]:
    file = files.enter_context(open(path, "rb"))  # noqa: SIM115
    archive = None if file.peek(6).startswith(npy.MAGIC_PREFIX) else files.enter_context(zipfile.ZipFile(file))
    stored = {name.removesuffix(".npy"): name for name in archive.namelist()} if archive else {"x": ""}
    names = {name.lower(): member for name, member in stored.items()}
    suffix = f"_{part}" if f"x_{part}" in names else ""
    wanted = [name + suffix for name in ("xy" if labelled else "x")]
    if not names.keys() >= set(wanted):
        pair = f"x and y, or x_{part} and y_{part}" if labelled else f"x or x_{part}"
        raise BitfinchError(f"it must hold {pair}, but holds {listing(list(stored)) or 'nothing'}")
    return [_Stored(files.enter_context(archive.open(names[name])) if archive else file) for name in wanted]


def _labels(y: _Stored, count: int, rows: int) -> Iterator[Array]:
    if not y.shape:  # one for all
        label = y.whole()
        return (np.broadcast_to(label, min(rows, count - start)) for start in range(0, count, rows))
    if y.shape[0] != count:
        raise BitfinchError(f"there are {count:,} rows but {y.shape[0]:,} labels")
    return y.parts(rows)
