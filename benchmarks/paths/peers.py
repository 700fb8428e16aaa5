"""The runtimes that stand beside `predict`. They take an array and give scores, with no softmax and no labels."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import inference
from benchmarks.measuring import result, start
from benchmarks.paths.material import Material
from benchmarks.paths.rows import Call, Peers
from bitfinch.kernels.arrays import Array

_session = cache(inference.onnxruntime_session)


def net_folder(material: Material, widths: Sequence[int]) -> Path:
    """A dense ReLU net of these widths, as float and int8 files for both runtimes."""

    def write(folder: Path) -> None:
        folder.mkdir()
        litert = start("tensorflow_peers.write_litert", str(folder), list(widths), python=inference.TENSORFLOW_PYTHON)
        inference.write_onnx(folder, list(widths))
        inference.write_int8_onnx(folder, np.random.default_rng(0).random((64, widths[0])))
        result(litert)

    return material.file("net-" + "-".join(map(str, widths)), write)


def run_session(session: Any, x: Array) -> Call:
    return partial(session.run, [session.get_outputs()[0].name], {session.get_inputs()[0].name: x})


def _run_litert(path: Path, x: Array) -> Call:
    interpreter = inference.litert_interpreter(path, x.shape)
    (entry,), (end,) = interpreter.get_input_details(), interpreter.get_output_details()
    first, last, rows = entry["index"], end["index"], x.astype(entry["dtype"])

    def run() -> object:
        interpreter.set_tensor(first, rows)
        interpreter.invoke()
        return interpreter.get_tensor(last)

    return run


def dense(material: Material, widths: Sequence[int], rows: int) -> Peers:
    """Each runtime and setting on a net of these widths, with rows of the type that suits it best."""
    folder, x = net_folder(material, widths), np.random.default_rng(0).random((rows, widths[0]), np.float32)
    kinds = {"float": "float", "dynamic": "dynamic int8", "static": "static int8"}
    peers = {f"ONNX Runtime, {kinds[file]}": run_session(_session(folder / f"{file}.onnx"), x) for file in kinds}
    return peers | {
        f"LiteRT, {kinds[file]}": _run_litert(folder / f"{file}.tflite", x) for file in ("dynamic", "static")
    }


def after(name: str, first: Callable[[], object], peers: Peers) -> Peers:
    """The peers, each with the work that it needs beside the net."""
    return {f"{name} and {peer}": lambda call=call: (first(), call()) for peer, call in peers.items()}
