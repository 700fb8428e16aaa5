"""`predict` on one thread, beside int8 and 1-bit runtimes with a net of the same shape. It draws the README's plot."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import ROOT, result, start, table
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.native import BACKENDS
from bitfinch_cli.plotting import BLUE
from bitfinch_cli.standard_net import random_model
from bitfinch_cli.timing import time_call

WIDTHS = [784, 1024, 1024, 1024, 10]
BATCHES = (1, 1024)
TENSORFLOW_PYTHON = os.environ.get("BITFINCH_TENSORFLOW_PYTHON") or str(ROOT / ".venv-tensorflow" / "bin" / "python")
Calls = Iterator[tuple[str, Callable[[], object]]]


def _trained_model() -> tuple[bitfinch.Model, Array]:
    """Trained in earnest, because a prediction's time depends on how many neurons fire."""
    data = datasets.mnist()
    x, x_test = (images.reshape(len(images), -1) for images in (data.x, data.x_test))
    model = bitfinch.train(x, data.y, WIDTHS[1:-1], 1, epochs=3, progress=False).replace(threads=1)
    print(f"The net's test accuracy: {np.mean(model.predict(x_test) == data.y_test):.2%}\n")
    return model, x_test[: BATCHES[1]]


def _own(model: bitfinch.Model, x: Array, rows: int) -> Calls:
    """Each call takes other rows, since one row's weights would stay in the first cache."""
    noise = np.random.default_rng(0).integers(256, size=x.shape, dtype=np.uint8)
    for kind, net, images in (("", model, x), (", half the bits set", random_model(WIDTHS, 1), noise)):
        for name in BACKENDS:
            with patch.dict(os.environ, BITFINCH_ISA=name):
                answers = map(net.replace().predict, cycle(np.split(images, len(images) // rows)))
                yield f"bitfinch, {name}{kind}", answers.__next__


def write_onnx(folder: Path, widths: list[int]) -> None:
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    rng, nodes, weights, last = np.random.default_rng(0), [], [], "x"
    for index, shape in enumerate(pairwise(widths)):
        weights.append(numpy_helper.from_array(rng.normal(0, 0.03, shape).astype(np.float32), f"w{index}"))
        nodes.append(helper.make_node("MatMul", [last, f"w{index}"], [last := f"sum{index}"]))
        if index < len(widths) - 2:
            nodes.append(helper.make_node("Relu", [last], [last := f"relu{index}"]))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", None])] for name in ("x", last)]
    graph = helper.make_graph(nodes, "net", ends[0], ends[1], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), folder / "float.onnx"
    )


def write_int8_onnx(folder: Path, x: Array) -> None:
    """The folder's float.onnx as dynamic.onnx and, calibrated on these rows, as static.onnx."""
    from onnxruntime import quantization

    logging.disable(logging.WARNING)

    class Calibration:
        get_next = partial(next, iter([{"x": x.astype(np.float32)}]), None)

    quantization.quantize_dynamic(folder / "float.onnx", folder / "dynamic.onnx")
    operators: dict[str, Any] = {"quant_format": quantization.QuantFormat.QOperator}
    operators["activation_type"] = quantization.QuantType.QUInt8
    quantization.quantize_static(folder / "float.onnx", folder / "static.onnx", Calibration(), **operators)


def onnxruntime_session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options)


def onnxruntime_calls(folder: Path, x: Array) -> Calls:
    """Of the folder's float.onnx."""
    write_int8_onnx(folder, x)
    feed = {"x": x.astype(np.float32)}  # converted outside the timing, in the peer's favour
    for name in ("dynamic", "static"):
        yield f"ONNX Runtime, {name} int8", partial(onnxruntime_session(folder / f"{name}.onnx").run, None, feed)


def litert_interpreter(path: Path, shape: tuple[int, ...]) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
    interpreter.allocate_tensors()
    return interpreter


def litert_calls(folder: Path, x: Array) -> Calls:
    for name in ("dynamic", "static"):
        interpreter = litert_interpreter(folder / f"{name}.tflite", x.shape)
        (entry,) = interpreter.get_input_details()
        interpreter.set_tensor(entry["index"], x.astype(entry["dtype"]))
        yield f"LiteRT, {name} int8", interpreter.invoke  # without copying in and out, in the peer's favour


def _best_int8(seconds: dict[str, list[float]]) -> Array:
    """For each batch."""
    return np.min([times for name, times in seconds.items() if "int8" in name], axis=0)


def plot(seconds: dict[str, list[float]]) -> None:
    """Every engine's time for each batch, on linear axes from zero."""
    from matplotlib.figure import Figure

    seconds = {name: times for name, times in seconds.items() if "portable" not in name}  # which no x86 needs
    figure = Figure((10, 4.3))
    figure.set_layout_engine("constrained", h_pad=0.12, w_pad=0.12)
    panels = figure.subplots(1, len(BATCHES), sharey=True)
    own = [name.startswith("bitfinch") for name in seconds]
    looks = [("One row", "\N{MICRO SIGN}s", 1e6, 1), (f"{BATCHES[1]:,} rows", "ms", 1e3, 2)]
    columns = zip(panels, looks, np.transpose(list(seconds.values())), _best_int8(seconds), strict=True)
    for panel, (title, unit, factor, digits), times, peer in columns:
        bars = panel.barh(list(seconds), times * factor, 0.68, color=[BLUE if ours else "#c3c8cd" for ours in own])
        labels = [
            f"{time * factor:.{digits}f} {unit}" + f"  ({peer / time:.1f}\N{MULTIPLICATION SIGN})" * ours
            for time, ours in zip(times, own, strict=True)
        ]
        texts = panel.bar_label(bars, labels, padding=5, bbox={"color": "white", "pad": 1})
        texts[times.argmin()].set_fontweight("bold")
        panel.axvline(peer * factor, color="#555555", linestyle=":", linewidth=1)
        panel.set_title(title, loc="left", fontweight="bold")
        panel.set(xlim=(0, 1.35 * times.max() * factor), xticks=[])
        panel.tick_params(length=0, pad=6)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    figure.suptitle(f"Time to predict with a net of {'-'.join(map(str, WIDTHS))}; shorter is better", size=13)
    notes = "Dotted: the best int8 runtime. In brackets: speed against it."
    figure.supxlabel(f"{notes} One thread; {processor}.", size=9, color="#555555")
    figure.savefig(ROOT / "docs" / "headline.png", dpi=130)


def main() -> None:
    model, x = _trained_model()
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        result(start("tensorflow_peers.write_litert", folder, WIDTHS, python=TENSORFLOW_PYTHON))
        write_onnx(Path(folder), WIDTHS)
        for rows in BATCHES:
            for calls in (
                _own(model, x, rows),
                onnxruntime_calls(Path(folder), x[:rows]),
                litert_calls(Path(folder), x[:rows]),
            ):
                for name, call in calls:
                    seconds.setdefault(name, []).append(time_call(call, 1.5)[1])
    larq = [
        result(start("tensorflow_peers.time_larq", WIDTHS, (rows, 1), 1, python=TENSORFLOW_PYTHON)) for rows in BATCHES
    ]
    seconds["Larq Compute Engine, 1-bit"] = larq
    peer = _best_int8(seconds)
    table(
        ["Engine", "Batch 1", "Against the best int8", "Batch 1,024", "Against the best int8", "GMAC/s"],
        (
            [
                name,
                f"{one * 1e6:.1f} us",
                f"{peer[0] / one:.1f}x",
                f"{many * 1e3:.2f} ms",
                f"{peer[1] / many:.1f}x",
                f"{model.weight_count * BATCHES[1] / many / 1e9:,.0f}",
            ]
            for name, (one, many) in seconds.items()
        ),
    )
    plot(seconds)
