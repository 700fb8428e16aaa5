"""Follows a graph from its input to its scores, for one row."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import onnx

from bitfinch import BitfinchError
from bitfinch_converters import elementwise, layers
from bitfinch_converters.building import Builder, Value
from bitfinch_converters.evaluating import evaluate
from bitfinch_converters.source import Node, Source

_MOVES = {"Identity", "Dropout", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Gather", "Slice", "Split"}
_MOVES |= {"Pad", "Expand", "Tile", "SpaceToDepth", "DepthToSpace"}


def walk(source: Source, start: Any, run: Callable[[Node, list[Any]], list[Any]], known: dict[str, Any]) -> Any:
    """`known` holds the constants, and gains those that nodes make of them."""
    values, batch = {"": None, source.input: start}, source.shape[0] if source.shape else None
    for node in source.nodes:
        if node.outputs[0] not in known:
            with node.blamed():
                inputs: list[Any] = [known[name] if name in known else values[name] for name in node.inputs]
                is_constant = all(name in known or not name for name in node.inputs)
                if not is_constant and batch not in (None, 1):
                    inputs = _for_one_row(node, inputs, [name in known for name in node.inputs], batch)
                results = evaluate(node, inputs) if is_constant else run(node, inputs)
            (known if is_constant else values).update(zip(node.outputs, results, strict=False))
    return values.get(source.output)


def _for_one_row(node: Node, inputs: list[Any], fixed: list[bool], batch: int | None) -> list[Any]:
    """A graph with a fixed batch size has that size in its constants."""
    first = inputs[0]
    if node.kind in ("Reshape", "Expand") and fixed[1] and first.dtype.kind == "f" and inputs[1][0] == batch:
        return [first, np.append(1, inputs[1][1:])]
    if node.kind not in elementwise.KINDS:
        return inputs
    rank = max(one.ndim for one, is_fixed in zip(inputs, fixed, strict=True) if one is not None and not is_fixed)
    return [
        one[:1] if is_fixed and one.ndim == rank > 1 and len(one) == batch and (one == one[:1]).all() else one
        for one, is_fixed in zip(inputs, fixed, strict=True)
    ]


def trace(source: Source, builder: Builder, start: Value, known: dict[str, Any]) -> Value:
    makers, last = {node.outputs[0]: node for node in source.nodes}, source.nodes[-1] if source.nodes else None
    while last and last.kind in _MOVES:
        last = makers.get(last.inputs[0])

    def apply(function: Any, *arguments: Any) -> Any:
        varies = any(isinstance(one, Value) for one in arguments)
        return builder.apply(function, *arguments) if varies else function(*arguments)

    def run(node: Node, inputs: list[Any]) -> list[Any]:
        builder.node = str(node)
        if not any(isinstance(one, Value) for one in inputs) or (
            node.kind == "CastLike" and not isinstance(inputs[0], Value)
        ):
            return evaluate(node, [np.zeros(1, np.float32) if isinstance(one, Value) else one for one in inputs])
        if node.kind in ("Shape", "Size"):
            return evaluate(node, [inputs[0].index])
        if node.kind in _MOVES:
            return _moved(builder, node, inputs)
        if node.kind == "Sigmoid" and node is last:
            return [layers.normalised(builder, inputs[0], "sigmoid")]
        if node.kind in elementwise.KINDS:
            return [elementwise.compute(node, apply, inputs)]
        if node.kind not in _LAYERS:
            raise BitfinchError("this operator is not supported")
        return [_LAYERS[node.kind](builder, node, inputs)]

    result = walk(source, start, run, known)
    if not isinstance(result, Value):
        raise BitfinchError("the graph's output does not depend on its input")
    return result


def _moved(builder: Builder, node: Node, inputs: list[Any]) -> list[Value]:
    """Running the node on the values' numbers shows where each goes. 0 stands for padding."""
    value, *settings = inputs
    if any(isinstance(one, Value) for one in settings):
        raise BitfinchError("where it moves values must not depend on the data")
    if node.kind in ("Identity", "Dropout"):
        return [value]
    if node.kind == "Pad" and node.attributes.get("mode", "constant") == "constant":
        given = settings[1] if len(settings) > 1 and settings[1] is not None else node.attributes.get("value", 0)
        pads = settings[0] if settings else node.attributes["pads"]
        fill = float(np.asarray(given).item()) if np.size(given) else 0.0
        value = replace(builder.whole(value) if value.fill != fill else value, fill=fill)
        proto = onnx.helper.make_node("Pad", ["x", "pads", "", "axes"][: max(2, len(inputs))], ["y"])
        plain = node._replace(proto=proto, inputs=list(proto.input), outputs=["y"], opset=max(node.opset, 11))
        node, settings = plain, [np.array(pads), None, *settings[2:]][: len(proto.input) - 1]
    return [replace(value, index=moved - 1) for moved in evaluate(node, [value.index + 1, *settings])]


def _joined(builder: Builder, node: Node, inputs: list[Any]) -> Value:
    """Each part is padded with zeros to the whole, and they are added."""
    if not all(isinstance(one, Value) for one in inputs):
        raise BitfinchError("it joins data with constants")
    first, axis = inputs[0], node.attributes["axis"]
    if all((one.tensor, one.expression, one.fill) == (first.tensor, first.expression, first.fill) for one in inputs):
        return replace(cast(Value, first), index=np.concatenate([one.index for one in inputs], axis))
    parts = [replace(builder.whole(one)) for one in inputs]  # copies, in case one is given twice
    total = None
    for part in parts:
        index = np.concatenate([one.index if one is part else np.full_like(one.index, -1) for one in parts], axis)
        widened = builder.whole(replace(part, index=index, fill=0.0))
        total = widened if total is None else builder.apply(np.add, total, widened)
    assert total
    return total


_LAYERS: dict[str, Callable[[Builder, Node, list[Any]], Value]] = {
    **dict.fromkeys(("MatMul", "Gemm"), layers.dense),
    **dict.fromkeys(("MaxPool", "AveragePool"), layers.pooling),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceMax", "ReduceSum"), layers.reduction),
    **dict.fromkeys(("Softmax", "LogSoftmax"), layers.softmax),
    "Conv": layers.convolution,
    "Concat": _joined,
}
