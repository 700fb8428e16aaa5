"""`to_onnx`: a model as a graph of standard operators, its encoder included."""

import base64
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bitfinch import Model, __version__
from bitfinch.files import FilePath, write_atomically
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.window import Window
from bitfinch.model import container, finch
from bitfinch.model.graph import Tensor
from bitfinch.model.operations import (
    Affine,
    Arrange,
    Clamp,
    Combine,
    Leak,
    Linear,
    Normalise,
    Operation,
    Pool,
    Threshold,
)
from bitfinch_converters.exportable import exportable

OPSET, IR_VERSION = 19, 9  # the first in which a mean pool has dilations
# Importing reads these, to give back the encoder and the labels as they were.
INTERFACE_KEY, BITS_KEY, INTERFACE_KIND = "bitfinch.interface", "bitfinch.bits", "bitfinch interface"
_FUNCTIONS = {"add": "Add", "multiply": "Mul", "softmax": "Softmax", "log softmax": "LogSoftmax", "sigmoid": "Sigmoid"}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, kind: int, shape: tuple[int, ...]) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return name

    def __call__(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """An input that is not a tensor's name is a constant."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        name = name or f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, np.float32 if type(value) is float else np.int64 if type(value) is list else None)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def to_onnx(model: Model, path: FilePath) -> None:
    """The input is `x`, and `words` if the model has text columns. The outputs are `scores` and `label`."""
    model = exportable(model)
    node, encoder, tensors = _Graph(), model.encoder, dict[str, Array]()
    interface = {"encoder": finch.write_encoder(encoder, tensors), "labels": finch.write_labels(model.labels)}
    packed = container.pack(
        INTERFACE_KIND, finch.VERSION, interface | {"target": model.target, "task": model.task}, tensors
    )
    metadata = {INTERFACE_KEY: base64.b64encode(packed).decode()}
    if isinstance(encoder, ValueEncoder):
        names = [node("Flatten", node.input("x", TensorProto.FLOAT, encoder.shape))]
    else:
        names = [_encoder(node, encoder)]
        metadata[BITS_KEY] = names[0]
    for operation, result in zip(model.operations, model.tensors[1:], strict=True):
        names.append(_operation(node, operation, names, model.tensors[operation.source], result))
    labels = model.labels.astype({"U": object, "f": np.float64, "b": bool}.get(model.labels.dtype.kind, np.int64))
    node("Gather", labels, node("ArgMax", node("Flatten", names[-1], name="scores"), axis=1, keepdims=0), name="label")
    outputs = [
        helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["rows", len(labels)]),
        helper.make_tensor_value_info("label", helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
    ]
    opsets = [helper.make_opsetid("", OPSET), *([helper.make_opsetid("ai.onnx.ml", 2)] if encoder.vocabularies else [])]
    graph = helper.make_graph(node.nodes, "bitfinch", node.inputs, outputs, node.constants)
    proto = helper.make_model(
        graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="bitfinch", producer_version=__version__
    )
    helper.set_model_props(proto, metadata)
    write_atomically(path, proto.SerializeToString())


def _encoder(node: _Graph, encoder: Encoder) -> str:
    """The bits, as +1 and -1."""
    words = sorted(encoder.vocabularies)
    numbers, parts = [column for column in range(encoder.columns) if column not in encoder.vocabularies], []
    if numbers:
        kind = TensorProto.DOUBLE if encoder.origins else TensorProto.FLOAT
        x = node("Flatten", node.input("x", kind, (len(numbers),) if words else encoder.shape))
        origins = np.array([encoder.origins.get(column, 0.0) for column in numbers])
        parts.append(node("Cast", node("Sub", x, origins), to=TensorProto.FLOAT) if encoder.origins else x)
    if words:
        node.input("words", TensorProto.STRING, (len(words),))
    for place, column in enumerate(words):
        keys = ["", *encoder.vocabularies[column]]
        codes: dict[str, Any] = {
            "keys_strings": keys,
            "values_floats": [np.nan, *map(float, range(len(keys) - 1))],
            "default_float": -1.0,
        }
        parts.append(node("LabelEncoder", node("Gather", "words", [place], axis=1), domain="ai.onnx.ml", **codes))
    values = node("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
    if len(encoder.missing):
        values = node("Where", node("IsNaN", values), -np.inf, values)
    tested = node("Gather", values, np.argsort(numbers + words)[encoder.bit_columns].astype(np.int32), axis=1)
    low, high = (bound.astype(np.float32) for bound in encoder.bounds)
    within = node("GreaterOrEqual", tested, low)
    if (high < np.inf).any():
        within = node("And", within, node("LessOrEqual", tested, high))
    return node("Where", within, 1.0, -1.0, name="bits")


def _operation(node: _Graph, operation: Operation, names: list[str], source: Tensor, result: Tensor) -> str:
    """A tensor is (rows, channels) where it has one position, and else (rows, height, width, channels)."""
    x = names[operation.source]

    def shaped(values: str) -> str:
        return node("Reshape", values, [-1, *(result.shape if result.size > result.shape[2] else result.shape[2:])])

    def windowed(
        kind: str, window: Window, fill: float, padding: list[tuple[int, ...]], *inputs: Any, **settings: Any
    ) -> str:
        """Of the window's padding, this much before and after is filled by a node of its own."""
        planes = node("Transpose", node("Reshape", x, [-1, *source.shape]), perm=[0, 3, 1, 2])
        if any(padding[0] + padding[1]):
            planes = node("Pad", planes, [0, 0, *padding[0], 0, 0, *padding[1]], fill)
        pads = (np.array(window.before + window.after) - (padding[0] + padding[1])).tolist()
        settings |= {
            "kernel_shape": window.kernel,
            "strides": window.strides,
            "dilations": window.dilations,
            "pads": pads,
        }
        return shaped(node("Transpose", node(kind, planes, *inputs, **settings), perm=[0, 2, 3, 1]))

    match operation:
        case Linear(window=window, groups=groups, fill=fill):
            weights: Any = operation.unpacked()
            weights = weights.reshape(-1, *weights.shape[2:]).transpose(0, 3, 1, 2) if window else weights[0, :, 0, 0].T
            if operation.is_binary:
                weights = node("Cast", weights.view(np.int8) * np.int8(2) - np.int8(1), to=TensorProto.FLOAT)
            if window is None:
                return node("MatMul", node("Flatten", x) if source.size > source.shape[2] else x, weights)
            return windowed(
                "Conv", window, fill, [window.before, window.after] if fill else [(0, 0)] * 2, weights, group=groups
            )
        case Threshold(_, thresholds):
            rows = np.atleast_2d(thresholds).astype(np.float32)
            step = 1 / len(rows)
            steps = [node("Where", node("GreaterOrEqual", x, row), step, -step) for row in rows]
            return node("Sum", *steps) if len(steps) > 1 else steps[0]
        case Affine(_, scale, bias):
            return node("Add", node("Mul", x, scale), bias)
        case Leak(_, slope):
            return node("PRelu", x, slope)
        case Clamp(_, low, high, rounds):
            return node("Round", node("Clip", x, low, high)) if rounds else node("Clip", x, low, high)
        case Pool(_, window, is_max, before, after):
            return windowed(
                "MaxPool" if is_max else "AveragePool", window, 0.0, [(0, 0)] * 2 if is_max else [before, after]
            )
        case Arrange(fill=fill):
            index = operation.index().ravel()
            if operation.only_reshapes(source.size):
                return shaped(x)
            flat = node("Pad", node("Flatten", x), [0, 0, 0, 1], fill) if index.min() < 0 else node("Flatten", x)
            return shaped(node("Gather", flat, np.where(index < 0, source.size, index).astype(np.int32), axis=1))
        case Combine(_, other, function):
            return node(_FUNCTIONS[function], x, names[other])
        case Normalise(_, function):
            return shaped(node(_FUNCTIONS[function], node("Flatten", x)))
