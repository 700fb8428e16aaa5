"""The rows that run a model."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import OrdinalEncoder

import bitfinch
import bitfinch_converters
from benchmarks import datasets
from benchmarks.imports import source_session
from benchmarks.inference import onnxruntime_session
from benchmarks.paths import peers
from benchmarks.paths.material import Material, repeated
from benchmarks.paths.rows import Peers, Row, Trial
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.kernels.window import Window
from bitfinch.model.operations import Arrange, Linear, Operation, Threshold

BATCHES, SMALL_BATCHES = (1, 1000, 10_000), (1, 100, 1000)
IMPORTS = ["TFC_1W1A", "torch_mlp_ste_dynamo", "torch_bwn_relu_dynamo", "torch_xnor_conv_dynamo", "larq_conv_tf2onnx"]
Subject = Callable[[], tuple[bitfinch.Model, Any]]  # a model and some rows for it
Chore = tuple[str, Callable[[Any], object]]  # what a peer must do with such rows, beside its net


def _dense_row(
    material: Material,
    name: str,
    subject: Subject,
    method: str = "predict",
    form: Callable[[Any], Any] = lambda x: x,
    chore: Callable[[], Chore] | None = None,
    widths: Callable[[bitfinch.Model], list[int]] = lambda model: model.widths,
    sizes: tuple[int, int, int] = BATCHES,
) -> Row:
    made, needed = cache(subject), chore and cache(chore)

    def trial(count: int) -> Trial:
        model, rows = made()
        x, others = form(repeated(rows, count)), peers.dense(material, widths(model), count)
        if needed:
            others = peers.after(needed()[0], partial(needed()[1], x), others)
        return Trial(partial(getattr(model, method), x), others)

    return Row(f"`{method}`, {name}", "rows", sizes, trial)


def _converting() -> Chore:
    return "numpy", partial(np.asarray, dtype=np.float32)


def _mixture(x: Array, count: int, covariance: str) -> Chore:
    fitted = GaussianMixture(count, covariance_type=covariance, reg_covar=1, max_iter=500, random_state=0).fit(x)
    return "a Gaussian mixture", fitted.score_samples


def _digit_rows(material: Material) -> Iterator[Row]:
    row = partial(_dense_row, material)

    def usual() -> tuple[bitfinch.Model, Array]:
        return material.digit_model(), material.digits[0]

    def variant(name: str, labels: Callable[[Array], Array], columns: slice = slice(None), **settings: Any) -> Subject:
        def subject() -> tuple[bitfinch.Model, Array]:
            x, y = material.digits
            x = np.ascontiguousarray(x[:, columns])
            return material.model(name, x, labels(y), input_bits=1, **settings), x

        return subject

    def floats(x: Array) -> Array:
        return x.astype(np.float32)

    yield row("784-512-10 on bytes", usual)
    yield row("on float32", usual, form=floats)
    yield row("on float64", usual, form=lambda x: x.astype(np.float64), chore=_converting)
    yield row("on lists", usual, form=np.ndarray.tolist, chore=_converting, sizes=SMALL_BATCHES)
    yield row("on bytes", usual, "scores")
    yield row("on bytes", usual, "probabilities")
    yield row("on float32", usual, "unfamiliarity", floats, lambda: _mixture(floats(usual()[1][:1000]), 10, "diag"))
    yield row("odd widths 777-333-65-7", variant("odd", lambda y: y % 7, slice(777), hidden=(333, 65)))
    yield row("a tiny net, 8-16-2", variant("tiny", lambda y: y % 2, slice(402, 410), hidden=(16,)))
    many = variant("many", lambda y: np.arange(len(y)) % 1000, hidden=(512,))
    yield row("1,000 classes", many)
    yield row("1,000 classes", many, "probabilities")
    eight_bit = variant("eight-bit", lambda y: y, hidden=(128,), activation_bits=8)
    yield row("8-bit activations, 784-128-10", eight_bit, widths=lambda _: [784, 128, 10])


def _table_rows(material: Material) -> Iterator[Row]:
    row = partial(_dense_row, material)

    def table() -> tuple[bitfinch.Model, pd.DataFrame]:
        return material.table_model(), material.table[0]

    def regression() -> tuple[bitfinch.Model, pd.DataFrame]:
        x = material.table[0]
        return material.model("regression", x.iloc[:, 1:], x.iloc[:, 0], task="regression"), x.iloc[:, 1:]

    def array(frame: pd.DataFrame) -> Array:
        return np.ascontiguousarray(frame, np.float32)

    def records(frame: pd.DataFrame) -> Any:
        return frame.to_dict("records")

    def picking() -> Chore:
        names = list(material.table[0])
        return "numpy", lambda rows: np.array([[one[name] for name in names] for one in rows], np.float32)

    def coding() -> Chore:
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, dtype=np.float32)
        return "OrdinalEncoder", encoder.fit(material.words[0]).transform

    def hashing() -> Chore:
        grams = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), n_features=1024, norm=None, binary=True)
        return "HashingVectorizer", lambda frame: grams.transform(frame["payee"])

    def bare(model: bitfinch.Model) -> list[int]:
        return [model.encoder.columns, *model.widths[1:]]

    yield row("a table of 10 columns", table, form=array)
    yield row("a table, beside a net on its bare columns", table, form=array, widths=bare)
    yield row("a table as a frame", table, chore=lambda: ("pandas", lambda frame: array(frame.to_numpy())))
    yield row("a table as dictionaries", table, form=records, chore=picking)
    yield row("a table", table, "probabilities", array)
    yield row("a table", table, "unfamiliarity", array, lambda: _mixture(array(table()[1][:1000]), 2, "full"))
    yield row("a regression", regression, form=array)
    yield row("8 columns of words", lambda: (material.model("words", *material.words), material.words[0]), chore=coding)
    yield row("free text", lambda: (material.model("text", *material.payees), material.payees[0]), chore=hashing)


def _raw_rows(material: Material) -> Iterator[Row]:
    def windows() -> tuple[bitfinch.Model, Array]:
        raw = material.motion
        return material.model("motion", raw.x, raw.y, **datasets.MOTION_WINDOW), raw.x

    def series(count: int) -> Trial:
        """At twice the model's rate, so that it must be resampled."""
        (model, rows), samples = windows(), 2 * (datasets.WINDOW + (count - 1) * datasets.HOP)
        x = np.column_stack([np.arange(samples) / 100, repeated(rows.reshape(-1, rows.shape[2]), samples)])
        limit = {"Limit: bitfinch on windows that are cut already": partial(model.predict, repeated(rows, count))}
        return Trial(partial(model.predict, x), limit)

    def photos(count: int) -> Trial:
        paths = repeated(material.photos[0], count).tolist()

        def decode() -> None:
            for path in paths:
                with Image.open(path) as image:
                    image.load()

        model = material.model("photos", *(part.tolist() for part in material.photos))
        return Trial(partial(model.predict, paths), {"Limit: Pillow only decodes them": decode})

    features = "plain numpy features", datasets.window_features
    yield _dense_row(material, "windows of 128 x 6 samples", windows, chore=lambda: features, sizes=SMALL_BATCHES)
    yield Row("`predict`, a series with time stamps", "windows", SMALL_BATCHES, series)
    yield Row("`predict`, photos of 2 megapixels, read on two threads", "files", (1, 10, 100), photos)


def _depthwise() -> bitfinch.Model:
    """Three pairs of a depthwise 3x3 and a 1x1 convolution, all 1-bit, on 16 x 16 x 64 values."""
    rng, counts = np.random.default_rng(0), np.arange(64, dtype=np.int32)
    operations: list[Operation] = [Arrange(0, counts[:16] * 16 * 64, counts[:16] * 64, counts)]
    for inputs, window, groups in 3 * [(9, Window((3, 3), before=(1, 1), after=(1, 1)), 64), (64, Window((1, 1)), 1)]:
        operations.append(Threshold(len(operations), rng.normal(size=64).astype(np.float32)))
        operations.append(Linear(len(operations), inputs, pack_bits(rng.random((64, inputs)) < 0.5), window, groups))
    return bitfinch.Model(ValueEncoder.of((16, 16, 64), True), operations, np.arange(16 * 16 * 64), threads=1)


def _graph_rows(material: Material) -> Iterator[Row]:
    def row(name: str, subject: Callable[[], tuple[bitfinch.Model, Array, Any]], sizes: tuple[int, int, int]) -> Row:
        made = cache(subject)

        def trial(count: int) -> Trial:
            model, rows, session = made()
            x = repeated(rows, count).astype(np.float32)
            others: Peers = {"ONNX Runtime, the same graph": peers.run_session(session, x)}
            return Trial(partial(model.scores, x), others)

        return Row(f"`scores`, {name}", "rows", sizes, trial)

    def exported(name: str, model: bitfinch.Model, x: Array) -> tuple[bitfinch.Model, Array, Any]:
        path: Path = material.file(f"{name}.onnx", partial(bitfinch_converters.to_onnx, model))
        return model, x, onnxruntime_session(path)

    def convolution() -> tuple[bitfinch.Model, Array, Any]:
        x, y = material.digits[0].reshape(-1, 28, 28), material.digits[1]
        return exported("convolution", material.model("convolution", x, y, convolution=True), x)

    def depthwise() -> tuple[bitfinch.Model, Array, Any]:
        return exported("depthwise", _depthwise(), np.random.default_rng(0).normal(size=(10, 16, 16, 64)))

    def imported(name: str) -> tuple[bitfinch.Model, Array, Any]:
        model = bitfinch_converters.from_onnx(datasets.MODELS / f"{name}.onnx", threads=1)
        with np.load(datasets.MODELS / f"{name}.expected.npz") as cases:
            return model, cases["inputs"], source_session(name, model)

    yield row("a trained convolution", convolution, SMALL_BATCHES)
    yield row("depthwise convolutions", depthwise, (1, 10, 100))
    yield from (row(f"imported {name}", partial(imported, name), SMALL_BATCHES) for name in IMPORTS)


def rows(material: Material) -> Iterator[Row]:
    for part in (_digit_rows, _table_rows, _graph_rows, _raw_rows):
        yield from part(material)
