"""ONNX's and QONNX's operators on single values, spelled in a few primitives.

`apply(function, *arguments)` either computes a primitive or records it, so this one spelling serves both."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import onnx

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch_converters.source import Node

Apply = Callable[..., Any]
ONE = np.float32(1)


def leak(x: Array, slope: Array) -> Array:
    return np.where(x < 0, x * slope, x)


def to_float(x: Any) -> Array:
    return np.asarray(x, np.float32)


_DIRECT: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "Min": np.minimum,
    "Sum": np.add,
    "PRelu": leak,
    "Sign": np.sign,
    "Round": np.rint,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Equal": np.equal,
    "Not": np.logical_not,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Where": np.where,
    "Tanh": np.tanh,
    "Pow": np.power,
    "Sigmoid": lambda x: (np.tanh(x / 2) + 1) / 2,
}
_ROUNDINGS = {"ROUND": np.rint, "HALF_EVEN": np.rint, "FLOOR": np.floor, "CEIL": np.ceil}
KINDS = {
    *_DIRECT,
    *("Relu", "LeakyRelu", "Abs", "Neg", "Clip", "HardSigmoid", "BatchNormalization", "Cast", "CastLike"),
    *("BipolarQuant", "Quant", "IntQuant", "MultiThreshold", "QuantizeLinear", "DequantizeLinear"),
}


def compute(node: Node, apply: Apply, inputs: list[Any]) -> Any:
    x, *rest = inputs
    given = node.attributes.get

    def affine(value: Any, scale: Any, bias: Any) -> Any:
        return apply(np.add, apply(np.multiply, value, to_float(scale)), to_float(bias))

    def clip(value: Any, low: Any, high: Any) -> Any:
        value = value if low is None else apply(np.maximum, value, to_float(low))
        return value if high is None else apply(np.minimum, value, to_float(high))

    def along(axis: int, values: Array) -> Array:
        return to_float(values).reshape([-1] + [1] * (x.ndim - 1 - axis % x.ndim) if values.size > 1 else [])

    def at_least(threshold: Any) -> Any:
        return apply(to_float, apply(np.greater_equal, x, to_float(threshold)))

    match node.kind:
        case "Max" | "Min" | "Sum":
            return reduce(lambda a, b: apply(_DIRECT[node.kind], a, b), inputs)
        case "Relu":
            return clip(x, 0, None)
        case "LeakyRelu" | "Abs":
            return apply(leak, x, to_float(-1 if node.kind == "Abs" else given("alpha", 0.01)))
        case "Neg":
            return apply(np.multiply, x, -ONE)
        case "Clip":
            return clip(x, *[*rest, None, None][:2] if rest else (given("min"), given("max")))
        case "HardSigmoid":
            return clip(affine(x, given("alpha", 0.2), given("beta", 0.5)), 0, 1)
        case "BatchNormalization":
            if given("training_mode"):
                raise BitfinchError("it is in training mode; export the model for inference")
            gain, shift, mean, variance = (along(1, one) for one in rest)
            scale = ONE / np.sqrt(variance + np.float32(given("epsilon", 1e-5))) * gain
            return affine(x, scale, shift - mean * scale)
        case "Cast" | "CastLike":
            to = rest[0].dtype if rest else onnx.helper.tensor_dtype_to_np_dtype(given("to", 0))
            if to.kind == "b":
                return apply(np.not_equal, x, 0 * ONE)
            return apply(np.trunc, apply(to_float, x)) if to.kind in "iu" else apply(to_float, x)
        case "BipolarQuant":
            return apply(np.multiply, affine(at_least(0), 2, -1), rest[0])
        case "Quant" | "IntQuant":
            scale, zero, bits = rest[0], rest[1], int(rest[2].item())
            signed, narrow = given("signed", 1), given("narrow", 0)
            x = apply(np.add, apply(np.divide, x, scale), zero)
            if bits == 1 and signed:
                whole = affine(at_least(0), 2, -1)
            else:
                limits = (narrow - 2 ** (bits - 1), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1 - narrow)
                whole = apply(_ROUNDINGS[given("rounding_mode", "ROUND").upper()], clip(x, *limits))
            return apply(np.multiply, apply(np.subtract, whole, zero), scale)
        case "MultiThreshold":
            axis = -1 if given("data_layout", "NCHW").endswith("C") else 1
            count = reduce(lambda a, b: apply(np.add, a, b), (at_least(along(axis, one)) for one in rest[0].T))
            return affine(count, given("out_scale", 1.0), given("out_bias", 0.0))
        case "QuantizeLinear" | "DequantizeLinear":
            zero = rest[1] if len(rest) > 1 and rest[1] is not None else np.zeros(1, np.uint8)
            scale, shift = (along(given("axis", 1), one) for one in (rest[0], zero))
            if node.kind == "DequantizeLinear":
                return apply(np.multiply, apply(np.subtract, apply(to_float, x), shift), scale)
            whole = apply(np.add, apply(np.rint, apply(np.divide, x, scale)), shift)
            return clip(whole, np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max)
    return apply(_DIRECT[node.kind], *inputs)
