"""Runs in an environment of its own, because Larq Compute Engine needs numpy 1."""

import os
import runpy
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import ROOT

os.environ["TF_USE_LEGACY_KERAS"] = "1"
time_call = runpy.run_path(str(ROOT / "runtime" / "bitfinch_cli" / "timing.py"))["time_call"]


def write_litert(folder: str, widths: list[int], side: int = 0) -> None:
    """Dynamic int8, and int8 throughout with uint8 input. With an image's side, the layers are 3x3 convolutions."""
    import tensorflow as tf

    kinds, shape = tf.keras.layers, (side, side, widths[0]) if side else (widths[0],)
    layers = [
        kinds.Conv2D(n, 3, padding="same", activation="relu") if side else kinds.Dense(n, "relu") for n in widths[1:]
    ]
    if not side:  # a lone output that is never above 0 could not be quantised
        layers[-1] = kinds.Dense(widths[-1])
    model = tf.keras.Sequential([tf.keras.Input(shape), *layers])
    for name in ("dynamic", "static"):
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if name == "static":
            converter.representative_dataset = lambda: [[np.random.default_rng(0).random((8, *shape), np.float32)]]
            converter.inference_input_type, converter.inference_output_type = tf.uint8, tf.int8
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        Path(folder, f"{name}.tflite").write_bytes(converter.convert())


def time_larq(widths: list[int], image: tuple[int, int], kernel: int) -> float:
    """It has no 1-bit dense layer: for those, use 1x1 convolutions, with the rows as an image's pixels."""
    import larq
    import larq_compute_engine as lce
    import tensorflow as tf

    layers: list[Any] = [tf.keras.Input((*image, widths[0]), batch_size=1)]
    for width in widths[1:]:
        signs = {"input_quantizer": "ste_sign", "kernel_quantizer": "ste_sign", "use_bias": False}
        layers += [
            larq.layers.QuantConv2D(width, kernel, padding="same", pad_values=1.0, **signs),
            tf.keras.layers.BatchNormalization(),
        ]
    content = lce.convert_keras_model(tf.keras.Sequential(layers))
    if b"LceBconv2d" not in content:
        raise RuntimeError("the model stayed float")
    engine = lce.testing.Interpreter(content, num_threads=1, use_indirect_bgemm=True).interpreter
    x = [np.random.default_rng(0).normal(size=(1, *image, widths[0])).astype(np.float32)]
    return float(time_call(lambda: engine.predict(x), 1.0)[1])
