"""Nodes run on plain arrays: to fold constants, to follow where values move, and to check an import."""

import math
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.window import Window
from bitfinch.model.graph import MAX_VALUES
from bitfinch_converters import elementwise
from bitfinch_converters.source import Node

_OWN_KINDS = {"BatchNormalization", "BipolarQuant", "Quant", "IntQuant", "MultiThreshold", "Sigmoid"}
_OWN_KINDS |= {"QuantizeLinear", "DequantizeLinear"}
_SUMS = ("MatMul", "Gemm")
_UNBOUNDED = ("Loop", "Scan", "If")


def evaluate(node: Node, inputs: list[Any]) -> list[Array]:
    if node.kind in _OWN_KINDS:
        return [np.asarray(elementwise.compute(node, lambda function, *values: function(*values), inputs))]
    if node.kind == "GlobalMaxPool":  # in this and the next three, some releases of onnx's own evaluator err
        return [inputs[0].max(axis=tuple(range(2, inputs[0].ndim)), keepdims=True)]
    if node.kind in ("MaxPool", "AveragePool"):
        return [_pool(node, inputs[0])]
    if node.kind == "Conv":
        return [_convolve(node, *inputs)]
    if node.kind in ("Softmax", "LogSoftmax") and node.opset < 13:  # these flattened their input
        axis, shape = node.attributes.get("axis", 1), inputs[0].shape
        flat = node._replace(opset=13, proto=onnx.helper.make_node(node.kind, node.inputs, node.outputs))
        return [evaluate(flat, [inputs[0].reshape(math.prod(shape[:axis]), -1)])[0].reshape(shape)]
    if node.kind in _UNBOUNDED or node.proto.domain not in ("", "ai.onnx"):
        raise BitfinchError("this operator is not supported")
    if node.kind in ("ConstantOfShape", "Expand") and math.prod(inputs[-1].tolist()) > 16 * MAX_VALUES:
        raise BitfinchError("its result is too large")
    if node.kind in _SUMS:  # without rounding noise, so that a tie is one
        inputs = [None if one is None else one.astype(np.float64) for one in inputs]
    feeds = {name: value for name, value in zip(node.inputs, inputs, strict=True) if name}
    evaluator = ReferenceEvaluator(_alone(node, feeds))
    results = [np.asarray(one) for one in evaluator.run(None, feeds)]
    return [one.astype(np.float32) for one in results] if node.kind in _SUMS else results


def _alone(node: Node, feeds: dict[str, Array]) -> onnx.ModelProto:
    inputs, outputs = (list(map(onnx.helper.make_empty_tensor_value_info, names)) for names in (feeds, node.outputs))
    graph = onnx.helper.make_graph([node.proto], "node", inputs, outputs)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", node.opset)])


def window_of(node: Node, sizes: tuple[int, ...], kernel: tuple[int, ...]) -> tuple[Window, tuple[int, ...]]:
    """In two dimensions, with the padding that `ceil_mode` adds; and the padding at the end without that."""
    given, rank = node.attributes.get, len(sizes)
    if rank not in (1, 2) or len(kernel) != rank:
        raise BitfinchError("only windows in one or two dimensions are supported")
    strides, dilations, pads = (
        given("strides", [1] * rank),
        given("dilations", [1] * rank),
        given("pads", [0] * 2 * rank),
    )
    mode, axes = given("auto_pad", "NOTSET"), [(1, 1, 1, 0, 0, 0)] * (2 - rank)
    for size, taps, stride, gap, before, after in zip(
        sizes, kernel, strides, dilations, pads[:rank], pads[rank:], strict=True
    ):
        span, more = (taps - 1) * gap + 1, 0
        if mode.startswith("SAME"):
            total = max(0, (size - 1) // stride * stride + span - size)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            after = total - before
        elif given("ceil_mode") and mode == "NOTSET":
            last = -((span - size - before - after) // stride) * stride  # a window must not start in the end's padding
            more = max(0, last + span - size - before - after) if last < size + before else 0
        axes.append((taps, stride, gap, before, after + more, after))
    *parts, declared = zip(*axes, strict=True)
    return Window(*parts), declared


def _views(planes: Array, window: Window) -> Array:
    """Of padded planes: (rows, channels, height, width, down, across)."""
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(window.kernel, window.dilations, strict=True)]
    steps = (slice(None, None, step) for step in (1, 1, *window.strides, *window.dilations))
    return np.asarray(np.lib.stride_tricks.sliding_window_view(planes, tuple(spans), (2, 3))[tuple(steps)])


def _convolve(node: Node, x: Array, weights: Array, bias: Array | None = None) -> Array:
    window, groups = window_of(node, x.shape[2:], weights.shape[2:])[0], node.attributes.get("group", 1)
    planes = x.reshape(*x.shape[:2], -1, x.shape[-1]).astype(np.float64)
    views = _views(np.pad(planes, [(0, 0), (0, 0), *zip(window.before, window.after, strict=True)]), window)
    kernels = weights.reshape(*weights.shape[:2], *window.kernel).astype(np.float64)
    pairs = zip(np.split(views, groups, axis=1), np.split(kernels, groups), strict=True)
    sums = np.concatenate([np.tensordot(part, own, ((1, 4, 5), (1, 2, 3))) for part, own in pairs], axis=3)
    result: Array = np.moveaxis(sums + (0 if bias is None else bias), 3, 1).astype(np.float32)
    return result if x.ndim == 4 else result[:, :, 0]


def _pool(node: Node, x: Array) -> Array:
    window, declared = window_of(node, x.shape[2:], tuple(node.attributes["kernel_shape"]))
    planes = x.reshape(*x.shape[:2], -1, x.shape[-1])
    fill = 0 if node.attributes.get("count_include_pad") else np.nan
    planes = np.pad(planes, [(0, 0), (0, 0), *zip(window.before, declared, strict=True)], constant_values=fill)
    beyond = [(0, end - own) for end, own in zip(window.after, declared, strict=True)]
    planes = np.pad(planes, [(0, 0), (0, 0), *beyond], constant_values=np.nan)
    views = _views(planes, window)
    result: Array = np.nanmax(views, (4, 5)) if node.kind == "MaxPool" else np.nanmean(views, (4, 5))
    return result if x.ndim == 4 else result[:, :, 0]
