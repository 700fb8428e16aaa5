"""A chain of XNOR layers behind an encoder, run by one C call."""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

from bitfinch.kernels import native
from bitfinch.kernels.arrays import Array, blocks, padded, zeros
from bitfinch.kernels.encoding import BitTests, already_encoded, row_source
from bitfinch.kernels.native import ffi, lib, pointer


class Runner:
    """What the kernel runs in one call. With an encoder, it also takes uint64 rows that are encoded already."""

    columns: int
    outputs: int
    struct: Any
    entry: Any  # the C function for rows, and that for one row's best output
    row_entry: Any
    _tests: BitTests | None

    def scores(self, x: Array) -> Array:
        """float32 (rows, outputs) for uint8 or float rows."""
        scores = np.empty((len(x), self.outputs), np.float32)
        self._run(x, ffi.from_buffer(_FLOATS, scores), _NULL)
        return scores

    def best(self, x: Array) -> Array:
        """The index of each row's first highest score."""
        best = np.empty(len(x), np.intp)
        self._run(x, _NULL, ffi.from_buffer(_INDICES, best))
        return best

    def _run(self, x: Array, scores: Any, best: Any) -> None:
        if self._tests and x.dtype.kind == "u" and x.itemsize == 8:
            source, kind = pointer("uint64_t", x, len(x), self._tests.words), lib.BF_BITS
        else:
            source, kind = row_source(x, self.columns)
        if status := self.entry(self.struct, source, kind, len(x), scores, best):
            native.check(status)


class Network(Runner):
    """`weights` are packed (neurons, words). A hidden neuron fires when its sum reaches its threshold, and a score
    is the last layer's sum times `scale` plus `bias`."""

    entry, row_entry = lib.bf_predict, lib.bf_predict_row

    def __init__(
        self,
        tests: BitTests,
        weights: Sequence[Array],
        thresholds: Sequence[Array],
        scale: Array,
        bias: Array,
        threads: int,
    ) -> None:
        self._tests, self._backend, self.columns, self.outputs = (
            tests,
            native.backend(),
            tests.columns,
            len(weights[-1]),
        )
        self._sizes = list(pairwise([tests.width, *map(len, weights)]))
        if not all(neurons for _, neurons in self._sizes):
            raise ValueError("a layer needs neurons")
        self._limits = [zeros(np.int32, padded(neurons)) for _, neurons in self._sizes]
        self._layers: list[dict[str, Any]] = [
            {
                "words": blocks(inputs),
                "neurons": neurons,
                "weights": _packed_space(neurons, blocks(inputs)),
                "limits": pointer("int32_t", limits, padded(neurons)),
            }
            for (inputs, neurons), limits in zip(self._sizes, self._limits, strict=True)
        ]
        for layer in self._layers[:-1]:
            if size := lib.bf_columns_size(layer["neurons"], layer["words"]):
                layer["columns"] = pointer("uint8_t", zeros(np.uint8, size), size)
        for layer in takewhile(lambda layer: layer["neurons"] <= lib.BF_NARROW, reversed(self._layers)):
            shape = layer["neurons"], layer["words"]
            layer["rows"] = pointer("uint64_t", zeros(np.uint64, *shape), *shape)
        self._scale, self._bias = zeros(np.float32, 2, padded(self.outputs))
        self._bias[:] = -np.inf
        self._pointers = {
            "encoder": tests.struct,
            "layers": ffi.new("bf_layer[]", self._layers),
            "scale": pointer("float", self._scale, padded(self.outputs)),
            "bias": pointer("float", self._bias, padded(self.outputs)),
        }
        sizes = {"backend": self._backend, "depth": len(weights), "threads": threads, "last_inputs": self._sizes[-1][0]}
        self.struct = ffi.new("bf_network *", sizes | self._pointers)
        self.load(weights, thresholds, scale, bias)

    def load(self, weights: Sequence[Array], thresholds: Sequence[Array], scale: Array, bias: Array) -> None:
        """Become another network of the same widths, which is faster than making one. Never for a model's own."""
        for (inputs, neurons), limits, threshold in zip(self._sizes[:-1], self._limits[:-1], thresholds, strict=True):
            if threshold.shape != (neurons,):
                raise ValueError("a layer needs a threshold for each neuron")
            # sum = inputs - 2 * mismatches
            limits[:neurons] = np.minimum(np.maximum((inputs + 2 - threshold.astype(np.int64)) // 2, 0), inputs + 1)
        for layer, rows in zip(self._layers, weights, strict=True):
            shape = layer["neurons"], layer["words"]
            source = pointer("uint64_t", rows, *shape)
            lib.bf_pack(self._backend, source, *shape, layer["weights"])
            if "rows" in layer:
                ffi.memmove(layer["rows"], source, rows.nbytes)
            if "columns" in layer:
                lib.bf_pack_columns(source, layer["limits"], *shape, layer["columns"])
        self._scale[: self.outputs], self._bias[: self.outputs] = scale, bias


# Looked up once: on one row, Python costs as much as the arithmetic.
_FLOATS, _INDICES, _NULL = ffi.typeof("float[]"), ffi.typeof("intptr_t[]"), ffi.NULL


def sums(bits: Array, weights: Array, width: int, threads: int = 1) -> Array:
    """One layer's sums, float32 (rows, neurons), for packed rows and weights."""
    return Network(already_encoded(width), [weights], [], np.ones(1), np.zeros(1), threads).scores(bits)


def nearest(bits: Array, centres: Array, width: int) -> Array:
    """For each packed row, the first of the centres that differ from it in the fewest bits."""
    return Network(already_encoded(width), [centres], [], np.ones(1), np.zeros(1), threads=1).best(bits)


def distances(bits: Array, others: Array, width: int) -> Array:
    """In how many bits each packed row differs from each of the others, float32 (rows, others)."""
    return Network(already_encoded(width), [others], [], np.full(1, -0.5), np.full(1, width / 2), 1).scores(bits)


def repack(backend: Any, weights: Array, words: int) -> Any:
    """A pointer to the weights in the back end's own order."""
    packed = _packed_space(len(weights), words)
    lib.bf_pack(backend, pointer("uint64_t", weights, len(weights), words), len(weights), words, packed)
    return packed


def _packed_space(neurons: int, words: int) -> Any:
    size = padded(neurons) * words * 8
    return pointer("uint8_t", zeros(np.uint8, size), size)
