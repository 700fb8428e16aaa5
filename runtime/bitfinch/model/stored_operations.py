"""An operation as an entry in a .finch file's structure and its tensors. Settings at their defaults are left out."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_args

import numpy as np

from bitfinch.kernels.arrays import Array, pack_bits, unpack_bits
from bitfinch.kernels.window import Window
from bitfinch.model.graph import MAX_VALUES
from bitfinch.model.operations import Arrange, Linear, Operation

_KINDS = {kind.__name__.lower(): kind for kind in get_args(Operation)}
_ARRAY_TYPES = {"weights": ("u1", "f4"), "thresholds": ("i4", "f4")} | dict.fromkeys(
    ("down", "across", "channels"), ("i4",)
)


def write_operation(operation: Operation, prefix: str, tensors: dict[str, Array]) -> dict[str, Any]:
    entry: dict[str, Any] = {"kind": type(operation).__name__.lower()}
    for field in fields(operation):
        value = getattr(operation, field.name)
        if not isinstance(value, np.ndarray):
            entry |= {field.name: value} if value != field.default else {}
        elif (
            isinstance(operation, Arrange)
            and value.min() >= -MAX_VALUES
            and len(steps := set(np.diff(value).tolist())) <= 1
        ):
            entry[field.name] = [int(value[0]), steps.pop() if steps else 0, len(value)]
        else:
            tensors[prefix + field.name] = value
    if isinstance(operation, Linear):
        entry["shape"] = [len(operation.weights), entry.pop("inputs")]
        if operation.is_binary:  # rows are not padded, so a weight costs exactly one bit
            flags = unpack_bits(operation.weights, operation.inputs)
            tensors[prefix + "weights"] = np.packbits(flags, bitorder="little")
    return entry


def read_operation(entry: dict[str, Any], prefix: str, tensors: Mapping[str, Array]) -> Operation:
    kind, stored, values = _KINDS[entry["kind"]], dict(entry), {}
    del stored["kind"]
    if kind is Linear:
        neurons, stored["inputs"] = _whole_numbers(stored.pop("shape"))
    for field in fields(kind):
        if field.name in stored:
            values[field.name] = _setting(kind, field.name, field.type, stored.pop(field.name))
        elif field.type == Array:
            values[field.name] = tensor = tensors[prefix + field.name]
            if tensor.dtype not in _ARRAY_TYPES.get(field.name, ("f4",)) or tensor.size == 0:
                raise ValueError(f"tensor {prefix}{field.name} has the wrong type")
    if stored:
        raise ValueError(f"an operation has no setting {next(iter(stored))!r:.40}")
    if kind is Linear and (stream := values["weights"]).dtype == np.uint8:
        count = neurons * values["inputs"]
        if not (0 < neurons <= MAX_VALUES and count > 0 and stream.shape == (-(-count // 8),)):
            raise ValueError("a layer's weights do not fit its shape")
        values["weights"] = pack_bits(np.unpackbits(stream, count=count, bitorder="little").reshape(neurons, -1))
    operation: Operation = kind(**values)
    return operation


def _setting(kind: type, name: str, wanted: object, value: Any) -> Any:
    if wanted == Array and kind is Arrange:
        first, step, count = _whole_numbers(value)
        if 0 < count <= MAX_VALUES and max(abs(first), abs(step) * count) <= 2 * MAX_VALUES:
            return (first + step * np.arange(count)).astype(np.int32)
    elif name == "window":
        return Window(*map(_whole_numbers, value))
    elif wanted == tuple[int, ...]:
        return _whole_numbers(value)
    elif type(value) is wanted:
        return value
    raise TypeError(f"{value!r:.40} is no valid {name}")


def _whole_numbers(values: Any) -> tuple[int, ...]:
    if not all(type(value) is int for value in values):
        raise TypeError(f"{values!r:.40} are not whole numbers")
    return tuple(values)
