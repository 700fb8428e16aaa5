"""Random lists of operations, and what they mean in plain numpy. Their numbers are small, so float32 is exact."""

import numpy as np

from bitfinch import Model
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import pack_bits
from bitfinch.kernels.window import Window
from bitfinch.model import graph
from bitfinch.model.operations import Affine, Arrange, Clamp, Combine, Leak, Linear, Normalise, Pool, Threshold
from tests import reference


def drawn_model(seed, threads=2):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 7, 2).tolist()
    shape = (height, width, int(rng.choice([1, 3, 16, 20, 64, 80])))
    steps = [width * shape[2], shape[2], 1] if seed % 2 else [width, 1, height * width]  # channels last, or first
    operations = [
        Arrange(0, *(np.arange(size, dtype=np.int32) * step for size, step in zip(shape, steps, strict=True)))
    ]
    first = graph.input_tensor(int(np.prod(shape)), is_bits=False)
    for _ in range(rng.integers(1, 4)):
        for kind in [*rng.choice(list(_DRAWS), rng.integers(3)), *["threshold"] * (rng.random() < 0.7), "linear"]:
            tensors = graph.tensors(first, operations)
            operations.append((_DRAWS | {"linear": _linear})[kind](rng, len(operations), tensors))
    if rng.random() < 0.4:
        operations.append(Affine(len(operations), np.float32([2**-8]), np.float32([0])))
        operations.append(Normalise(len(operations), str(rng.choice(["softmax", "log softmax", "sigmoid"]))))
    labels = np.arange(graph.tensors(first, operations)[-1].size)
    return Model(ValueEncoder.of((first.size,), True), operations, labels, threads=threads)


def _each(rng, tensors, choices):
    return rng.choice(np.float32(choices), rng.choice([1, tensors[-1].shape[2]]))


def _window(rng, shape):
    dilations = [int(rng.choice([1, 1, 2])) for _ in range(2)]
    kernel = [
        int(rng.integers(1, min(3, (size - 1) // gap + 1) + 1)) for size, gap in zip(shape, dilations, strict=False)
    ]
    before, after = (tuple(int(rng.integers(taps)) for taps in kernel) for _ in range(2))
    return Window(tuple(kernel), tuple(rng.choice([1, 1, 2], 2).tolist()), tuple(dilations), before, after)


def _linear(rng, source, tensors):
    shape, window, groups = tensors[-1].shape, None, 1
    inputs = tensors[-1].size
    if rng.random() < 0.7:
        window, groups = _window(rng, shape), int(rng.choice([1, 1, np.gcd(shape[2], 2), np.gcd(shape[2], 8)]))
        inputs = window.kernel[0] * window.kernel[1] * shape[2] // groups
    weights = rng.integers(-1, 2, (groups * rng.choice([1, 7, 16, 40, 80] if groups < 3 else [1, 3]), inputs))
    stored = weights.astype(np.float32) if rng.random() < 0.2 else pack_bits(weights + rng.random(weights.shape) > 0.5)
    return Linear(source, inputs, stored, window, groups, float(rng.choice([-1, 0, 1, 2])) if window else 0.0)


def _threshold(rng, source, tensors):
    size = (rng.choice([1, 1, 1, 2, 4]), rng.choice([1, tensors[-1].shape[2]]))
    thresholds = np.sort(rng.integers(-2, 3, size), axis=0).astype(rng.choice([np.int32, np.float32]))
    return Threshold(source, thresholds[0] if len(thresholds) == 1 else thresholds)


def _arrange(rng, source, tensors):
    height, width, channels = tensors[-1].shape
    picks = [
        rng.integers(-1, size, rng.integers(1, 6)) * step
        for size, step in [(height, width * channels), (width, channels)]
    ]
    return Arrange(source, *(part.astype(np.int32) for part in (*picks, np.arange(channels)[::-1])), 1.0)


def _combine(rng, source, tensors):
    alike = [number for number, tensor in enumerate(tensors) if tensor.shape == tensors[-1].shape]
    return Combine(source, int(rng.choice(alike)), "multiply" if tensors[-1].steps else "add")


_DRAWS = {
    "threshold": _threshold,
    "affine": lambda rng, source, tensors: Affine(source, _each(rng, tensors, [-1, 0.5]), _each(rng, tensors, [0, 1])),
    "flip": lambda rng, source, tensors: Affine(source, _each(rng, tensors, [-1, 1]), np.float32([0])),
    "leak": lambda rng, source, tensors: Leak(source, _each(rng, tensors, [-1, 0.5])),
    "clamp": lambda rng, source, _: Clamp(source, -3.0, 7.0, bool(rng.integers(2))),
    "pool": lambda rng, source, tensors: Pool(source, _window(rng, tensors[-1].shape), True),
    "mean": lambda rng, source, _: Pool(source, Window((2, 2), before=(1, 0), after=(0, 1)), False, (1, 0), (0, 0)),
    "arrange": _arrange,
    "combine": _combine,
}


def _taps(x, window, fill):
    """(rows, height, width, taps, channels)"""
    x = np.pad(x, [(0, 0), *zip(window.before, window.after, strict=True), (0, 0)], constant_values=fill)
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(window.kernel, window.dilations, strict=True)]
    (down, across), (gap_down, gap_across) = window.strides, window.dilations
    views = np.lib.stride_tricks.sliding_window_view(x, spans, (1, 2))[:, ::down, ::across, :, ::gap_down, ::gap_across]
    return views.reshape(*views.shape[:4], -1).swapaxes(3, 4)


def _result(operation, x, values):
    flat = x.reshape(len(x), 1, 1, -1)
    match operation:
        case Linear(_, inputs, weights, window, groups, fill):
            weights = (reference.signs(weights, inputs) if weights.dtype == np.uint64 else weights).astype(np.int64)
            parts = np.split(_taps(x, window, fill) if window else flat[:, :, :, None], groups, axis=4)
            whole = (np.rint(part * 4096).astype(np.int64).reshape(*part.shape[:3], -1) for part in parts)
            return (
                np.concatenate([a @ b.T for a, b in zip(whole, np.split(weights, groups), strict=True)], axis=3) / 4096
            )
        case Threshold(_, thresholds):
            return np.mean([np.where(x >= row, 1.0, -1.0) for row in np.atleast_2d(thresholds)], axis=0)
        case Affine(_, scale, bias):
            return x * scale + bias
        case Leak(_, slope):
            return np.where(x < 0, x * slope, x)
        case Clamp(_, low, high, rounds):
            return np.rint(x.clip(low, high)) if rounds else x.clip(low, high)
        case Pool(_, window, True):
            return _taps(x, window, -np.inf).max(axis=3)
        case Pool(_, window, False, before, after):
            counted = np.pad(x, [(0, 0), *zip(before, after, strict=True), (0, 0)])
            rest = (tuple(np.subtract(*pair)) for pair in ((window.before, before), (window.after, after)))
            return np.nanmean(_taps(counted, Window(*window[:3], *rest), np.nan), axis=3)
        case Arrange(_, down, across, channels, fill):
            index = sum(np.where(part < 0, -(10**9), part).astype(np.int64) for part in np.ix_(down, across, channels))
            return np.where(index < 0, fill, flat[:, 0, 0, index.clip(min=0).astype(np.intp)])
        case Combine(_, other, function):
            return x + values[other] if function == "add" else x * values[other]
    if operation.function == "sigmoid":
        return (1 + np.tanh(x / 2)) / 2
    logs = x - np.logaddexp.reduce(flat, axis=3, keepdims=True)
    return np.exp(logs) if operation.function == "softmax" else logs


def expected_scores(model, x):
    values = [x.reshape(len(x), 1, 1, -1).astype(np.float64)]
    for operation in model.operations:
        values.append(_result(operation, values[operation.source], values))
    return values[-1].reshape(len(x), -1)


def agrees(model, scores, expected):
    """Exactly, but for a last softmax."""
    if isinstance(model.operations[-1], Normalise):
        return np.allclose(scores, expected, rtol=2e-5, atol=2e-5)
    return np.array_equal(scores, expected)
