"""Five 3x3 convolutions of 32x32x128 -> 128 on one thread, each engine in the layout that suits it best."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import bitfinch_converters
from benchmarks.inference import TENSORFLOW_PYTHON, Calls, litert_calls, onnxruntime_calls
from benchmarks.measuring import result, start, table
from bitfinch.kernels.native import BACKENDS
from bitfinch_cli.timing import time_call

LAYERS, SIDE, CHANNELS = 5, 32, 128
MULTIPLY_ADDS = LAYERS * SIDE * SIDE * 9 * CHANNELS * CHANNELS


def _write(path: Path, binary: bool, channels_last: bool) -> Path:
    """Sign, convolution and batch normalisation; or for int8, convolution and ReLU."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    rng, nodes, constants = np.random.default_rng(0), list[onnx.NodeProto](), list[TensorProto]()

    def add(kind: str, *arrays: object, **attributes: object) -> None:
        names = [f"c{len(constants) + index}" for index in range(len(arrays))]
        constants.extend(map(numpy_helper.from_array, (np.asarray(one, np.float32) for one in arrays), names))
        last = nodes[-1].output[0] if nodes else "x"
        nodes.append(helper.make_node(kind, [last, *names], [f"t{len(nodes)}"], **attributes))  # type: ignore[arg-type]

    if channels_last:
        add("Transpose", perm=[0, 3, 1, 2])
    for _ in range(LAYERS):
        weights = rng.normal(0, 0.03, (CHANNELS, CHANNELS, 3, 3))
        if binary:
            add("Sign")
            add("Add", 0.1)
            add("Sign")
        add("Conv", np.sign(weights) if binary else weights, pads=[1] * 4)
        if binary:
            add("BatchNormalization", *rng.normal(size=(3, CHANNELS)), np.full(CHANNELS, 1000))
        else:
            add("Relu")
    if channels_last:
        add("Transpose", perm=[0, 2, 3, 1])
    shape = [1, SIDE, SIDE, CHANNELS] if channels_last else [1, CHANNELS, SIDE, SIDE]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("x", nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, "net", inputs, outputs, constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return path


def _own(folder: Path) -> Calls:
    for name, channels_last in [*((name, True) for name in BACKENDS), (next(iter(BACKENDS)), False)]:
        with patch.dict(os.environ, BITFINCH_ISA=name):
            model = bitfinch_converters.from_onnx(_write(folder / "bits.onnx", True, channels_last), threads=1)
        x = np.random.default_rng(0).standard_normal((1, *model.encoder.shape), np.float32)
        yield f"bitfinch, {name}{'' if channels_last else ', channels first'}", partial(model.scores, x)


def _all(folder: Path) -> Iterator[tuple[str, float]]:
    x = np.random.default_rng(0).integers(256, size=(1, SIDE, SIDE, CHANNELS))
    result(
        start("tensorflow_peers.write_litert", str(folder), [CHANNELS] * (LAYERS + 1), SIDE, python=TENSORFLOW_PYTHON)
    )
    _write(folder / "float.onnx", binary=False, channels_last=True)
    for calls in (_own(folder), onnxruntime_calls(folder, x), litert_calls(folder, x)):
        yield from ((name, time_call(call, 1.5)[1]) for name, call in calls)
    larq = start("tensorflow_peers.time_larq", [CHANNELS] * (LAYERS + 1), (SIDE, SIDE), 3, python=TENSORFLOW_PYTHON)
    yield "Larq Compute Engine, 1-bit", result(larq)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        seconds = dict(_all(Path(folder)))
    peers = min(one for name, one in seconds.items() if "int8" in name), seconds["Larq Compute Engine, 1-bit"]
    rows = (
        [name, f"{MULTIPLY_ADDS / one / 1e9:,.0f}", *(f"{peer / one:.1f}x" for peer in peers)]
        for name, one in seconds.items()
    )
    table(["Engine", "GMAC/s", "Against the best int8", "Against Larq"], rows)
