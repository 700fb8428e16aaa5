"""The nodes that mix values: dense layers, convolutions, pooling and softmax."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.kernels.window import DENSE, Window
from bitfinch.model.operations import Affine, Linear, Normalise, Pool
from bitfinch_converters import expressions
from bitfinch_converters.building import Builder, Lattice, Value
from bitfinch_converters.elementwise import to_float
from bitfinch_converters.evaluating import window_of
from bitfinch_converters.source import Node


def _operands(inputs: list[Any]) -> tuple[Value, Any, Any]:
    """With None for those that are not given."""
    if not isinstance(inputs[0], Value) or any(isinstance(one, Value) for one in inputs[1:]):
        raise BitfinchError("its first input must come from the data, and the others must be constants")
    value, first, second = [*inputs, None, None][:3]
    return cast(Value, value), first, second


def dense(builder: Builder, node: Node, inputs: list[Any]) -> Value:
    (value, weights, bias), given = _operands(inputs), node.attributes.get
    index = value.index.T if given("transA") else value.index
    if weights.ndim != 2:
        raise BitfinchError("its weights must be a matrix")
    weights = weights if given("transB") else weights.T
    if weights.shape[1] != index.shape[-1]:
        raise BitfinchError(f"it has weights for {weights.shape[1]:,} inputs, but gets {index.shape[-1]:,}")
    if index.size == index.shape[-1]:
        value = builder.whole(replace(value, index=index.reshape(1, -1)))
        order = np.argsort(value.index.ravel())  # moving the weights once spares moving each row
        result = _linear(builder, value, weights[:, order], None, 1)
    else:
        value = builder.arranged(value, index.reshape(-1, *index.shape[-2:]))
        result = _linear(builder, value, weights[:, None, None], DENSE, 1)
    result = replace(result, index=result.index.reshape(*index.shape[:-1], -1))
    result = builder.apply(np.multiply, result, given("alpha", 1.0))
    return result if bias is None else builder.apply(np.add, result, bias * np.float32(given("beta", 1.0)))


def _channels_last(value: Value) -> Array:
    if value.ndim not in (3, 4) or len(value.index) != 1:
        raise BitfinchError("it must get (batch, channels) and one or two more dimensions")
    return value.index.reshape(value.index.shape[1], -1, value.index.shape[-1]).transpose(1, 2, 0)


def _channels_first(value: Value, rank: int) -> Value:
    index = value.index.transpose(2, 0, 1)[None]
    return replace(value, index=index if rank == 4 else index[:, :, 0])


def convolution(builder: Builder, node: Node, inputs: list[Any]) -> Value:
    value, weights, bias = _operands(inputs)
    index, groups = _channels_last(value), node.attributes.get("group", 1)
    window, fill = window_of(node, value.index.shape[2:], weights.shape[2:])[0], 0.0
    down, across, _ = np.nonzero(index >= 0)
    before, end = (int(down.min()), int(across.min())), (int(down.max()) + 1, int(across.max()) + 1)
    inner = index[before[0] : end[0], before[1] : end[1]]
    if inner.shape != index.shape and (value.fill == 0 or not window.is_padded):  # a Pad node becomes part of it
        after = np.add(window.after, index.shape[:2]) - end
        window = window._replace(before=tuple(np.add(window.before, before).tolist()), after=tuple(after.tolist()))
        index, fill = inner, value.fill
    weights = np.moveaxis(weights.reshape(*weights.shape[:2], *window.kernel), 1, 3)
    result = _linear(builder, builder.arranged(value, index), weights, window, groups, fill)
    return _channels_first(result if bias is None else builder.apply(np.add, result, bias), value.ndim)


def _sizes(weights: Array) -> tuple[Array, bool]:
    """Each neuron's median size of weight, and whether all its weights have that."""
    magnitudes = abs(weights)
    ends = np.array([magnitudes.min(axis=1), magnitudes.max(axis=1)], np.float64)
    sizes = ends[0] if np.array_equal(ends[0], ends[1]) else np.median(magnitudes.astype(np.float64), axis=1)
    return sizes, np.allclose(ends, sizes, rtol=1e-4, atol=0)


def _linear(
    builder: Builder, value: Value, weights: Array, window: Window | None, groups: int, fill: float = 0.0
) -> Value:
    """Weights are 1-bit if all of a neuron's have one size. They have a row for each neuron, channels last."""
    weights = weights.reshape(len(weights), -1)
    weights = weights.astype(np.promote_types(weights.dtype, np.float32), copy=False)
    (sizes, is_binary), (neurons, inputs) = _sizes(weights), weights.shape
    source, scale, bias = builder.settled(value)
    tensor, is_padded = builder.tensors[source.tensor], bool(window and window.is_padded)
    fills, unit = (fill - bias) / np.where(scale == 0, 1, scale), float(abs(scale[0]))
    same_shape = window is None or tensor.shape == builder.tensors[value.tensor].shape
    shift, lattice = np.zeros(neurons), None
    pads_alike = not is_padded or (np.ptp(fills) == 0 and fills[0] in (-1, 0, 1))
    if is_binary and tensor.steps and same_shape and pads_alike and np.allclose(abs(scale), unit, rtol=1e-6, atol=0):
        # The inputs are scale x bit + bias: the scale's signs go into the weights, and the rest comes after.
        def for_each_weight(values: Array) -> Array:
            by_group = np.broadcast_to(values, tensor.shape[2]).reshape(groups, -1)
            return np.tile(by_group.repeat(neurons // groups, axis=0), inputs // by_group.shape[1])

        if bias.any():
            shift = (np.sign(weights, dtype=np.float64) * for_each_weight(bias)).sum(axis=1) * sizes
        weights, sizes, fill = (
            weights * for_each_weight(np.sign(scale).astype(np.int8)),
            sizes * unit,
            float(fills[0]) if is_padded else 0.0,
        )
        lattice = Lattice(inputs, 2 if tensor.steps == 1 and (fill or not is_padded) else 1)
    else:
        source = builder.scaled(source, scale, bias)
        source = source if same_shape else builder.arranged(source, value.index)
    stored = pack_bits(weights >= 0) if is_binary else to_float(weights)
    made = builder.add(Linear(source.tensor, inputs, stored, window, groups, fill + 0.0), lattice)
    after = expressions.affine(sizes[None], shift[None]) if is_binary else expressions.ITSELF
    return Value(made, builder.in_order(made), after)


def pooling(builder: Builder, node: Node, inputs: list[Any]) -> Value:
    (value,) = inputs
    window, declared = window_of(node, value.index.shape[2:], tuple(node.attributes["kernel_shape"]))
    counted = (window.before, declared) if node.attributes.get("count_include_pad") else ((0, 0), (0, 0))
    pool = Pool(0, window, node.kind == "MaxPool", *counted)
    return _channels_first(_pooled(builder, value, _channels_last(value), pool), value.ndim)


def _pooled(builder: Builder, value: Value, index: Array, pool: Pool) -> Value:
    value = builder.arranged(value, index)
    if not (pool.is_max and value.expression.shape[0] == 1 and expressions.never_falls(value.expression)):
        value = builder.arranged(builder.real(value), value.index)
    made = builder.add(replace(pool, source=value.tensor), builder.lattices.get(value.tensor) if pool.is_max else None)
    return Value(made, builder.in_order(made), value.expression)


def reduction(builder: Builder, node: Node, inputs: list[Any]) -> Value:
    value, axes, _ = _operands(inputs)
    axes = node.attributes.get("axes", range(2, value.ndim) if node.kind.startswith("Global") else axes)
    axes = sorted(int(axis) % value.ndim for axis in (() if axes is None else axes))
    if not axes or axes[0] == 0:
        raise BitfinchError("it mixes the rows of a batch")
    moved = np.moveaxis(value.index, axes, range(len(axes)))
    index = moved.reshape(-1, 1, moved[(0,) * len(axes)].size)
    result = _pooled(builder, value, index, Pool(0, Window((len(index), 1)), "Max" in node.kind))
    kept = result.index.reshape(moved.shape[len(axes) :])
    result = replace(result, index=np.expand_dims(kept, tuple(axes)) if node.attributes.get("keepdims", 1) else kept)
    return builder.apply(np.multiply, result, len(index)) if node.kind == "ReduceSum" else result


def softmax(builder: Builder, node: Node, inputs: list[Any]) -> Value:
    (value,) = inputs
    axis = node.attributes.get("axis", -1 if node.opset >= 13 else 1)
    covered = value.index.shape[axis] if node.opset >= 13 else np.prod(value.index.shape[axis:])
    if covered != value.index.size:
        raise BitfinchError("a softmax is supported only over all of a row's values")
    return normalised(builder, value, "softmax" if node.kind == "Softmax" else "log softmax")


def normalised(builder: Builder, value: Value, function: str) -> Value:
    flat = flattened(builder, value)
    return Value(builder.add(Normalise(flat.tensor, function)), flat.index.reshape(value.index.shape))


def flattened(builder: Builder, value: Value) -> Value:
    """In the graph's own order. After a 1-bit layer there is always an Affine, as a chain has it."""
    source, scale, bias = builder.settled(value)
    if source.tensor and isinstance(layer := builder.operations[source.tensor - 1], Linear) and layer.is_binary:
        source = replace(source, tensor=builder.add(Affine(source.tensor, to_float(scale), to_float(bias))))
    else:
        source = builder.scaled(source, scale, bias)
    return builder.arranged(source, value.index.reshape(1, 1, -1))
