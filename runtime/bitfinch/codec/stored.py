"""A codec's file, and the header of a compressed image. docs/codec.md describes both."""

import struct
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bitfinch.codec.boltzmann import ForwardCodes, Layer
from bitfinch.codec.codes import AnnealedCodes, Guide
from bitfinch.codec.tiling import Tiling
from bitfinch.errors import whole_number
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.machines import Machines, Weights
from bitfinch.model import container

KIND, VERSION = "bitfinch codec", 1
METHODS = ("codes", "anneal", "adam")
MOST_HIDDEN, MOST_LAYERS, MOST_WEIGHTS = 4096, 4, 1 << 25
MAGIC = b"BFI1"
HEADER = struct.Struct("<4s4sHH")  # that, the codec's identity, height and width


class Parts(NamedTuple):
    method: str
    shape: tuple[int, ...]  # of the fitted images, as the user had them
    tiling: Tiling
    coder: AnnealedCodes | ForwardCodes
    background: Array | None


def to_bytes(parts: Parts) -> bytes:
    layers, tensors = parts.coder.machines, parts.coder.tensors()
    for index, machines in enumerate(layers):
        tensors |= {f"{index}.{name}": part for name, part in machines.weights._asdict().items()}
    if parts.background is not None:
        tensors["background"] = parts.background
    structure = {
        "method": parts.method,
        "shape": parts.shape,
        "fragment": parts.tiling.fragment,
        "ratio": parts.tiling.ratio,
        "layers": len(layers),
        "class_bits": layers[0].class_bits,
        "level_bits": layers[0].level_bits,
    }
    return container.pack(KIND, VERSION, structure, tensors)


def from_bytes(content: bytes, threads: int) -> Parts:
    structure, tensors = container.unpack(content, KIND, VERSION)
    method, (fragment_height, fragment_width) = structure["method"], structure["fragment"]
    shape = height, width, *depth = tuple(whole_number("a side", side, 1, 1 << 16) for side in structure["shape"])
    if method not in METHODS or depth not in ([], [1], [3]):
        raise ValueError("the method or the channels are unknown")
    tiling = Tiling((height, width), sum(depth) or 1, (fragment_height, fragment_width), structure["ratio"])
    choices = [whole_number(name, structure[name], 0, 8) for name in ("class_bits", "level_bits")]
    layers = [
        Machines(Weights(*(tensors[f"{index}.{name}"] for name in Weights._fields)), choices[0], choices[1], threads)
        for index in range(whole_number("layers", structure["layers"], 1, 1 if method == "codes" else MOST_LAYERS))
    ]
    first, last, background = layers[0], layers[-1], tensors.get("background")
    if not (
        first.values == tiling.values
        and first.groups in (1, tiling.count)
        and all((upper.values, upper.groups) == (lower.hidden, first.groups) for lower, upper in pairwise(layers))
        and all(one.hidden <= MOST_HIDDEN and one.weights.rows.size <= MOST_WEIGHTS for one in layers)
        and last.least_bits <= tiling.fragment_bits
        and (
            background is None or (background.dtype == np.uint8 and background.shape == (*tiling.size, tiling.channels))
        )
    ):
        raise ValueError("the machines do not fit the images")
    if method == "codes":
        return Parts(
            method, shape, tiling, AnnealedCodes(first, Guide(*(tensors[x] for x in Guide._fields))), background
        )
    stack = [Layer(one, *(tensors[f"{i}.{name}"] for name in Layer._fields[1:])) for i, one in enumerate(layers)]
    return Parts(method, shape, tiling, ForwardCodes(stack), background)
