"""A convolutional front end for images. Its filters are the signs of typical patches, found without any labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.kernels.window import Shape, Window
from bitfinch.model.fusing import compile_program
from bitfinch.model.model import Model
from bitfinch.model.operations import Arrange, Linear, Operation, Pool, Threshold

FILTERS, KERNEL, GRID = 96, 5, 6  # the pooled result is at most GRID x GRID
USUAL_SIDE = 32  # larger images are read in strides
FIRING_SHARE = 0.15
PATCHES, ROUNDS = 40_000, 8


class Front:
    """From images to bits: 1-bit filters, the largest response in each part of the image, and a threshold."""

    def __init__(self, sample: Array, shape: Shape, threads: int, rng: np.random.Generator) -> None:
        """`sample` is some of the training images, each in the form that the model is to take."""
        height, width, channels = shape
        self._values, self._threads = ValueEncoder.of(sample.shape[1:], takes_integers=True), threads
        window = Window((KERNEL, KERNEL), (max(1, height // USUAL_SIDE), max(1, width // USUAL_SIDE)))
        cells = tuple(-(-side // GRID) for side in window.output(shape, 1)[:2])
        steps = zip(shape, (width * channels, channels, 1), strict=True)
        down, across, colours = (np.arange(count, dtype=np.int32) * step for count, step in steps)
        signs = _typical_patches(sample.reshape(-1, *shape), rng)
        self._operations: list[Operation] = [
            Arrange(0, down, across, colours),
            Linear(1, signs.shape[1], pack_bits(signs), window),
            Pool(2, Window(cells, cells), is_max=True),
        ]
        self._pooled = compile_program(self._values.columns, self._operations, threads)
        responses = np.sort(self._values.apply(self._pooled.scores, sample).reshape(-1, FILTERS), axis=0)
        thresholds = np.nextafter(responses[int(len(responses) * (1 - FIRING_SHARE))], np.float32(np.inf))
        self._operations.append(Threshold(3, thresholds))
        self._thresholds = np.resize(thresholds, self._pooled.outputs)
        # Training sees only the bits, as if they were the rows.
        self.bit_encoder = Encoder.of_levels((self._pooled.outputs,), np.zeros(1, np.float32))

    def encode(self, x: Any) -> Array:
        return self._values.apply(self._bits, x)

    def _bits(self, values: Array) -> Array:
        parts = np.split(values, range(256, len(values), 256))
        return np.concatenate([pack_bits(self._pooled.scores(part) >= self._thresholds) for part in parts])

    def attached(self, model: Model) -> Model:
        """The model of images, from one of their bits."""
        count = len(self._operations)
        learning = model.learning
        if learning and not model.is_regression:  # an import's probabilities use this scale, and these are calibrated
            learning = replace(learning, softmax_scale=1.0)
        operations = [*self._operations, *model.chain.operations(count, count)]
        return model.replace(encoder=self._values, operations=operations, learning=learning)


def _typical_patches(images: Array, rng: np.random.Generator) -> Array:
    """Truth values (FILTERS, KERNEL x KERNEL x channels), by k-means on the directions of patches with contrast."""
    views = np.lib.stride_tricks.sliding_window_view(images, (KERNEL, KERNEL), (1, 2))
    picked = views[tuple(rng.integers(size, size=PATCHES) for size in views.shape[:3])]
    patches = np.moveaxis(picked, 1, 3).reshape(PATCHES, -1).astype(np.float64)
    patches -= patches.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(patches, axis=1)
    patches = (patches / (lengths[:, None] + 1e-30))[lengths >= lengths.mean()]
    # In whole numbers sums are exact, so the filters do not depend on the machine's BLAS.
    patches = np.rint(patches * 127).astype(np.float32)
    centres = np.resize(patches, (FILTERS, patches.shape[1]))
    for _ in range(ROUNDS):
        sums = np.zeros(centres.shape)
        np.add.at(sums, (patches @ centres.T).argmax(axis=1), patches)
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        centres = np.where(lengths > 0, np.rint(sums * 127 / (lengths + 1e-30)), centres).astype(np.float32)
    # Half of a filter's weights are positive, so that it answers to contrast and not to brightness.
    return np.asarray(centres.argsort(axis=1, kind="stable").argsort(axis=1) >= centres.shape[1] / 2)
