"""A chain of XNOR layers behind an encoder, run by one C call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bitfinch.kernels import native
from bitfinch.kernels.arrays import Array, blocks, pad, padded, zeros
from bitfinch.kernels.encoding import BitTests, already_encoded, row_source
from bitfinch.kernels.native import ffi, lib, pointer


class Runner:
    outputs: int

    def scores(self, x: Array) -> Array:
        """float32 (rows, outputs) for uint8 or float32 rows."""
        scores = np.empty((len(x), self.outputs), np.float32)
        self._run(x, ffi.from_buffer(_FLOATS, scores), _NULL)
        return scores

    def best(self, x: Array) -> Array:
        """The index of each row's first highest score."""
        best = np.empty(len(x), np.intp)
        self._run(x, _NULL, ffi.from_buffer(_INDICES, best))
        return best

    def _run(self, x: Array, scores: Any, best: Any) -> None:
        raise NotImplementedError


class Network(Runner):
    """`weights` are packed (neurons, words). A hidden neuron fires when its sum reaches its threshold, and a score
    is the last layer's sum times `scale` plus `bias`. It also takes uint64 rows that are encoded already."""

    def __init__(
        self,
        tests: BitTests,
        weights: Sequence[Array],
        thresholds: Sequence[Array],
        scale: Array,
        bias: Array,
        threads: int,
    ) -> None:
        backend = native.backend()
        self._tests, self.outputs = tests, len(weights[-1])
        self._layers: list[dict[str, Any]] = []
        width = tests.width
        for rows, threshold in zip(weights, [*thresholds, np.zeros(self.outputs)], strict=True):
            inputs, width = width, len(rows)
            if width == 0 or threshold.shape != (width,):
                raise ValueError("a layer needs neurons, and a threshold for each")
            # sum = inputs - 2 * mismatches
            limits = ((inputs - threshold.astype(np.int64)) // 2 + 1).clip(0, inputs + 1)
            self._layers.append(
                {
                    "words": blocks(inputs),
                    "neurons": width,
                    "weights": repack(backend, rows, blocks(inputs)),
                    "limits": pointer("int32_t", pad(limits, np.int32), padded(width)),
                }
            )
        self._pointers = {
            "encoder": tests.struct,
            "layers": ffi.new("bf_layer[]", self._layers),
            "scale": pointer("float", pad(np.broadcast_to(scale, width), np.float32), padded(width)),
            "bias": pointer("float", pad(np.broadcast_to(bias, width), np.float32, -np.inf), padded(width)),
        }
        sizes = {"backend": backend, "depth": len(weights), "threads": threads, "last_inputs": inputs}
        self._struct = ffi.new("bf_network *", sizes | self._pointers)

    def _run(self, x: Array, scores: Any, best: Any) -> None:
        if x.itemsize == 8:
            source, kind = pointer("uint64_t", x, len(x), self._tests.words), lib.BF_BITS
        else:
            source, kind = row_source(x, self._tests.columns)
        if status := _predict(self._struct, source, kind, len(x), scores, best):
            native.check(status)


# Looked up once: on one row, Python costs as much as the arithmetic.
_FLOATS, _INDICES, _NULL, _predict = ffi.typeof("float[]"), ffi.typeof("intptr_t[]"), ffi.NULL, lib.bf_predict


def sums(bits: Array, weights: Array, width: int, threads: int = 1) -> Array:
    """One layer's sums, float32 (rows, neurons), for packed rows and weights."""
    return Network(already_encoded(width), [weights], [], np.ones(1), np.zeros(1), threads).scores(bits)


def nearest(bits: Array, centres: Array, width: int) -> Array:
    """For each packed row, the first of the centres that differ from it in the fewest bits."""
    return Network(already_encoded(width), [centres], [], np.ones(1), np.zeros(1), threads=1).best(bits)


def distances(bits: Array, row: Array, width: int) -> Array:
    """In how many bits each packed row differs from this one, which is (1, words)."""
    return Network(already_encoded(width), [row], [], np.full(1, -0.5), np.full(1, width / 2), 1).scores(bits)[:, 0]


def repack(backend: Any, weights: Array, words: int) -> Any:
    """A pointer to the weights in the back end's own order."""
    size = padded(len(weights)) * words * 8
    packed = pointer("uint8_t", zeros(np.uint8, size), size)
    lib.bf_pack(backend, pointer("uint64_t", weights, len(weights), words), len(weights), words, packed)
    return packed
