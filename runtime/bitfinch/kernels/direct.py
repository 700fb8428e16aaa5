"""The shortest way from one row to its answer. A small net takes less time than a few lines of Python, so all that can
be looked up ahead is. These functions give None for what is not one plain row, or is refused by the kernel."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from bitfinch.kernels.arrays import Array
from bitfinch.kernels.encoding import KINDS
from bitfinch.kernels.native import ffi, lib
from bitfinch.kernels.network import Runner

Shortcut = Callable[[Any], Array | None]
MOST_VALUES = 1 << 13  # the row is copied, which for a longer one costs more than it spares
_FLOAT, _FLOATS = np.dtype(np.float32), ffi.typeof("float[]")


class OneRow:
    """For a runner, and the shapes and types in which a row needs no converting."""

    def __init__(self, runner: Runner, shapes: Collection[tuple[int, ...]], types: Collection[np.dtype[Any]]) -> None:
        if any(math.prod(shape) != runner.columns for shape in shapes):
            raise ValueError(f"the kernel needs {runner.columns} values a row")
        self._runner, self._shapes = runner, tuple((1, *shape) for shape in shapes if runner.columns <= MOST_VALUES)
        self._kinds = {dtype: KINDS[dtype] for dtype in types}

    def labelling(self, labels: Array, listed: Callable[[list[Any]], bytes | None]) -> Shortcut:
        """To the label of the best output, as an array of one. `listed` turns a list of one row into doubles."""
        ndarray, shapes, kind_of, runner = np.ndarray, self._shapes, self._kinds.get, self._runner
        run, size = runner.row_entry, 8 * runner.columns
        alone: dict[int, Array] = {}  # slicing each time would cost as much as copying

        def label(x: Any) -> Array | None:
            if type(x) is ndarray and x.shape in shapes and (kind := kind_of(x.dtype)) is not None:
                best = run(runner.struct, x.tobytes(), kind)
            elif type(x) is list and len(x) == 1 and (doubles := listed(x)) and len(doubles) == size:
                best = run(runner.struct, doubles, lib.BF_DOUBLES)
            else:
                return None
            if best not in alone:
                if best < 0:
                    return None
                alone[best] = labels[best : best + 1]
            return alone[best].copy()

        return label

    def scoring(self, then: Runner | None = None) -> Shortcut:
        """To the scores, which `then` may change in place."""
        ndarray, shapes, kind_of, runner = np.ndarray, self._shapes, self._kinds.get, self._runner
        run, empty, view, size, null = runner.entry, np.empty, ffi.from_buffer, (1, runner.outputs), ffi.NULL
        floats = lib.BF_FLOATS
        if then and not then.columns == then.outputs == runner.outputs:
            raise ValueError("the scores do not fit what follows")

        def scores(x: Any) -> Array | None:
            if type(x) is ndarray and x.shape in shapes and (kind := kind_of(x.dtype)) is not None:
                out = view(_FLOATS, result := empty(size, _FLOAT))
                if not run(runner.struct, x.tobytes(), kind, 1, out, null) and (
                    then is None or not then.entry(then.struct, out, floats, 1, out, null)
                ):
                    return result
            return None

        return scores
