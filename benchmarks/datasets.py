"""The public data sets, from the folder that BITFINCH_DATA names. docs/benchmarks.md says where to get them."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array

FOLDER = Path(os.environ.get("BITFINCH_DATA") or Path(__file__).parents[2] / "shared" / "data")
MODELS = FOLDER.parent / "models"
IMPORTABLE = [
    *("TFC_1W1A", "TFC_1W2A", "finn_tfc_w1a1_multithreshold", "gtsrb48_larq", "larq_conv_tf2onnx", "larq_mlp_tf2onnx"),
    *(
        f"{net}_{exporter}"
        for net in ("brevitas_mlp", "torch_bwn_relu", "torch_mlp_ste", "torch_mlp_where", "torch_xnor_conv")
        for exporter in ("dynamo", "legacy")
    ),
]
WINDOW, HOP = 128, 64
MOTION_WINDOW = {"window": WINDOW, "rate": 50}


class Split(NamedTuple):
    x: Array
    y: Array
    x_test: Array
    y_test: Array


def _as_split(file: str) -> Split:
    with np.load(FOLDER / file) as data:
        return Split(*(data[name] for name in ("x_train", "y_train", "x_test", "y_test")))


def mnist() -> Split:
    return _as_split("mnist.npz")


def cifar() -> Split:
    return _as_split("cifar10.npz")


def shuffled(name: str, training_rows: int) -> Split:
    """For the tables that are stored sorted."""
    with np.load(FOLDER / f"{name}.npz") as data:
        x, y = data["x"], data["y"]
    first, rest = np.split(np.random.default_rng(0).permutation(len(y)), [training_rows])
    return Split(x[first], y[first], x[rest], y[rest])


def rotated(images: Array, degrees: float) -> Array:
    from scipy import ndimage

    return np.asarray(ndimage.rotate(images, degrees, axes=(1, 2), reshape=False, order=1))


class Motion(NamedTuple):
    """One entry for each window."""

    x: Array
    upside_down: Array
    y: Array
    person: Array
    trial: Array


class RawMotion(NamedTuple):
    x: Array  # (windows, samples, channels)
    y: Array
    person: Array
    trial: Array


def raw_motion() -> RawMotion:
    with np.load(FOLDER / "motion.npz") as data:
        signal, offsets = data["x"] * data["scale"], data["recording_offsets"]
        # Recording 11 is a copy of recording 4.
        recordings = [number for number in range(len(offsets) - 1) if number != 11]
        starts = np.concatenate([np.arange(offsets[i], offsets[i + 1] - WINDOW + 1, HOP) for i in recordings])
        windows = signal[starts[:, None] + np.arange(WINDOW)]
        labels = data["class_names"][data["y"][starts]]
        return RawMotion(windows, labels, data["subject"][starts], data["trial"][starts])


def motion() -> Motion:
    windows, *rest = raw_motion()
    return Motion(
        window_features(windows), window_features(windows * np.array([-1, -1, 1, -1, -1, 1], np.float32)), *rest
    )


def window_features(windows: Array) -> Array:
    """Statistics and band energies of the six channels and of both sensors' magnitudes, and axis correlations."""
    sizes = np.linalg.norm(windows.reshape(-1, WINDOW, 2, 3), axis=3)
    channels = np.concatenate([windows, sizes], axis=2)
    mean, deviation = channels.mean(axis=1), channels.std(axis=1)
    standard = (channels - mean[:, None]) / (deviation[:, None] + 1e-6)
    power = np.abs(np.fft.rfft(channels - mean[:, None], axis=1)) ** 2
    bands = np.log(np.add.reduceat(power, [1, 4, 7, 12, 24], axis=1) + 1e-6)
    pairs = [(0, 1), (0, 2), (1, 2), (3, 4), (3, 5), (4, 5)]
    parts = [
        mean,
        deviation,
        *np.quantile(channels, [0, 0.25, 0.75, 1], axis=1),
        (standard**3).mean(axis=1),
        np.abs(np.diff(channels, axis=1)).mean(axis=1),
        bands.reshape(len(windows), -1),
        np.stack([(standard[:, :, a] * standard[:, :, b]).mean(axis=1) for a, b in pairs], axis=1),
    ]
    return np.concatenate(parts, axis=1).astype(np.float32)
