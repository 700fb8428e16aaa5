"""Imported models beside ONNX Runtime on one thread, and TFC_1W1A on all of MNIST, before and after fine-tuning."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import bitfinch
import bitfinch_converters
from benchmarks import datasets
from benchmarks.inference import onnxruntime_session
from benchmarks.measuring import SEEDS, table
from bitfinch_cli.timing import time_call


def source_session(name: str, model: bitfinch.Model) -> Any:
    """On the source file; it cannot run QONNX, so there on bitfinch's export."""
    if name.startswith(("torch", "larq", "gtsrb")):
        return onnxruntime_session(datasets.MODELS / f"{name}.onnx")
    with tempfile.TemporaryDirectory() as folder:
        bitfinch_converters.to_onnx(model, f"{folder}/m.onnx")
        return onnxruntime_session(Path(folder, "m.onnx"))


def _compare(name: str) -> list[str]:
    model = bitfinch_converters.from_onnx(datasets.MODELS / f"{name}.onnx", threads=1)
    with np.load(datasets.MODELS / f"{name}.expected.npz") as cases:
        x, expected = cases["inputs"], cases["outputs"]
    layers, tensors, session = model.layers.items(), model.tensors, source_session(name, model)
    by_bits = sum(one.inputs * tensors[at].size for at, one in layers if one.is_binary and tensors[one.source].steps)
    if expected.dtype.kind == "f":
        error = f"{abs(model.scores(x) - expected).max():.0e}"
    else:
        error = f"{np.count_nonzero(model.predict(x) != expected.ravel())} labels"
    row = [name, f"{len(model.to_bytes()) / 1024:.1f} KiB", error, f"{by_bits / model.multiply_adds:.0%}"]
    for rows in (x[:1], x):
        peer = partial(session.run, [session.get_outputs()[0].name], {session.get_inputs()[0].name: rows})
        own, other = (time_call(call, 0.5)[1] for call in (partial(model.scores, rows), peer))
        row += [f"{own * 1e6:,.1f} us", f"{other / own:.1f}x"]
    return row


def _fine_tune() -> None:
    data, model = (
        datasets.mnist(),
        bitfinch_converters.from_onnx(datasets.MODELS / "TFC_1W1A.onnx", input_scale=1 / 255),
    )
    remembered, turned = bitfinch.remember(model, data.x), datasets.rotated(data.x_test, 30)

    def scores(one: bitfinch.Model) -> list[float]:
        return [(one.predict(x) == data.y_test).mean() for x in (data.x_test, turned)]

    rows = [["As imported", *scores(model)]]
    for name, base in [("Fine-tuned, with a summary", remembered), ("Fine-tuned, without", model)]:
        picks = ((seed, np.random.default_rng(seed).choice(len(data.y), 500, replace=False)) for seed in SEEDS)
        runs = [
            scores(bitfinch.finetune(base, datasets.rotated(data.x[at], 30), data.y[at], seed)) for seed, at in picks
        ]
        rows.append([name, *np.median(runs, axis=0)])
    table(["TFC_1W1A on MNIST", "Upright", "Rotated"], ([name, f"{a:.2%}", f"{b:.2%}"] for name, a, b in rows))


def main() -> None:
    header = ["File", "Size", "Largest error", "Bit by bit", "Batch 1", "Faster by", "Batch 200", "Faster by"]
    table(header, map(_compare, datasets.IMPORTABLE))
    _fine_tune()
