"""What the kernel should compute, in plain numpy on +1 and -1."""

import numpy as np


def signs(packed, width):
    index = np.arange(width)
    bits = packed[:, index // 64] >> (index % 64).astype(np.uint64) & np.uint64(1)
    return bits.astype(np.int64) * 2 - 1


def encode(x, column, low, high):
    values = np.where(np.isnan(x), -np.inf, x.astype(np.float32))[:, column]
    return np.where((low.astype(np.float32) <= values) & (values <= high.astype(np.float32)), 1, -1)


def scores(inputs, weights, thresholds, scale, bias):
    for matrix, threshold in zip(weights, thresholds, strict=False):
        inputs = np.where(inputs @ matrix.T >= threshold, 1, -1)
    return (inputs @ weights[-1].T).astype(np.float32) * scale.astype(np.float32) + bias.astype(np.float32)


def model_scores(model, x):
    chain, encoder = model.chain, model.encoder
    inputs = encode(x.reshape(len(x), -1), encoder.bit_columns, *encoder.bounds)
    weights = [signs(packed, width) for packed, width in zip(chain.weights, chain.widths, strict=False)]
    return scores(inputs, weights, chain.thresholds, chain.scale, chain.bias)


def unblocked(values, neurons):
    """(blocks, n, 64) as (n, neurons)."""
    return values.swapaxes(0, 1).reshape(values.shape[1], -1)[:, :neurons]


def in_order(terms):
    """A float32 sum over the first axis, first to last."""
    return np.cumsum(terms, axis=0, dtype=np.float32)[-1]


def draw(logits, mean, noise, key):
    """The weights (neurons with padding, inputs), and their sums on the mean input."""
    blocks, inputs, _ = logits.shape
    x = (np.arange(blocks * inputs, dtype=np.uint64) + np.uint64(key)).astype(np.uint32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        x = (x ^ x >> np.uint32(shift)) * np.uint32(factor)
    starts = (x % 4096).astype(np.intp).reshape(blocks, inputs, 1)
    weights = unblocked(np.where(logits >= noise[starts + np.arange(64)], 1, -1), None)
    terms = weights.astype(np.float32) * mean[:, None]
    return weights.T, in_order([in_order(terms[first : first + 32]) for first in range(0, inputs, 32)])


def population(inputs, layers):
    """Each hidden layer's outputs and the scores, as (rows, members, neurons). A layer is (weights, gain, offset,
    noise), with noise (members, neurons)."""
    values, fired = inputs[:, None, :], []
    for weights, gain, offset, noise in layers:
        level = ((weights.shape[1] - values @ weights.T) // 2).astype(np.float32) * gain + offset
        if noise is not None:
            values = np.where(np.rint(level.clip(-128, 127)) > noise, 1, -1)
            fired.append(values)
    return fired, level


def add_subtract_gradient(credit, inputs, mean):
    """credit' x (inputs - mean), with each neuron's credit in whole units of 1 / 30,000 of its summed size."""
    scale = np.float32(30000) / (in_order(np.abs(credit)) + np.float32(1e-12))
    whole, unit = np.rint(credit * scale).astype(np.int64), np.float32(1) / scale
    return (inputs.T @ whole).astype(np.float32) * unit - whole.sum(axis=0).astype(np.float32) * unit * mean[:, None]


def float_gradient(credit, activity, mean):
    return in_order(activity[:, :, None] * credit[:, None, :]) - in_order(credit) * mean[:, None]


def first_adam_step(gradient, momentum_decay, variance_decay):
    one, gradient = np.float32(1), gradient + np.float32(1e-15)
    variance = gradient * gradient * (one - np.float32(variance_decay)) + np.float32(1e-16)
    inverse_root = (0x5F3759DF - (variance.view(np.int32) >> 1)).astype(np.int32).view(np.float32)
    return gradient * (one - np.float32(momentum_decay)) * inverse_root
