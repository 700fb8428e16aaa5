"""A model's parts as the structure and tensors of a .finch file, and back."""

from dataclasses import asdict
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.labels import MAX_CLASSES, MAX_LABEL_LENGTH, Target
from bitfinch.inputs.source import Source
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array
from bitfinch.model import container
from bitfinch.model.familiarity import Familiarity
from bitfinch.model.memory import LearningSection, Summary
from bitfinch.model.operations import Operation
from bitfinch.model.stored_operations import read_operation, write_operation

KIND, VERSION = "bitfinch model", 2
CLASSIFICATION, REGRESSION = "classification", "regression"
MAX_OUTPUTS = 1 << 20
_ENCODER_TENSORS: dict[str, type[np.generic]] = {
    "levels": np.float32,
    "cut_counts": np.uint16,
    "cuts": np.float32,
    "missing": np.uint32,
}
_FAMILIARITY_TENSORS: dict[str, type[np.generic]] = {
    "columns": np.uint32,
    "shapes": np.float16,
    **dict.fromkeys(("ranges", "units", "shape_limits", "limits", "taught"), np.float32),
}
_LABEL_TYPES = {"bool", "str", *(f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64))}
T = TypeVar("T")


class Parts(NamedTuple):
    encoder: Encoder
    operations: tuple[Operation, ...]
    labels: Array
    learning: LearningSection | None
    target: Target | None
    task: str


def to_bytes(parts: Parts, private: bool) -> bytes:
    tensors: dict[str, Array] = {}
    structure = {
        "encoder": write_encoder(parts.encoder, tensors),
        "operations": [write_operation(one, f"{number}.", tensors) for number, one in enumerate(parts.operations, 1)],
        "labels": write_labels(parts.labels),
        "learning": parts.learning and _write_learning(parts.learning, tensors, private),
        "target": parts.target,
        **({} if parts.task == CLASSIFICATION else {"task": parts.task}),
    }
    return container.pack(KIND, VERSION, structure, tensors)


def from_bytes(content: bytes) -> Parts:
    structure, arrays = container.unpack(content, KIND, VERSION)
    tensors = Tensors(arrays)
    encoder = read_encoder(structure["encoder"], tensors)
    return Parts(
        encoder,
        tuple(read_operation(one, f"{number}.", tensors) for number, one in enumerate(structure["operations"], 1)),
        read_labels(structure["labels"]),
        None if structure["learning"] is None else _read_learning(structure["learning"], tensors),
        None if structure["target"] is None else read_target(structure["target"], encoder.columns),
        structure.get("task", CLASSIFICATION),
    )


class Tensors(dict[str, Array]):
    def vector(self, name: str, dtype: type[np.generic]) -> Array:
        """An empty tensor is left out of the file."""
        tensor = self.get(name, np.empty(0, dtype))
        if tensor.dtype != dtype or tensor.ndim != 1:
            raise ValueError(f"tensor {name} has the wrong type")
        return tensor


def _typed(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} is not of type {kind.__name__}")
    return value


def _all_typed(values: object, kind: type[T]) -> tuple[T, ...]:
    return tuple(_typed(value, kind) for value in _typed(values, list))


def write_encoder(encoder: Encoder, tensors: dict[str, Array]) -> dict[str, Any]:
    tensors |= {f"encoder.{name}": getattr(encoder, name) for name in _ENCODER_TENSORS if len(getattr(encoder, name))}
    if isinstance(encoder, ValueEncoder):
        return {"shape": encoder.shape, "takes_integers": encoder.takes_integers}
    entry = {name: getattr(encoder, name) for name in ("shape", "names", "vocabularies", "origins")}
    tensors |= {"encoder.spans": encoder.spans.ravel()} if len(encoder.spans) else {}
    entry |= {"texts": encoder.texts} if encoder.texts else {}
    return entry | ({encoder.source.kind: asdict(encoder.source)} if encoder.source else {})


def _read_source(entry: dict[str, Any]) -> Source | None:
    """Imported when needed, so that other models start faster."""
    if "windows" in entry:
        from bitfinch.inputs.windows import Windows

        return Windows(**entry["windows"])
    if "pictures" in entry:
        from bitfinch.inputs.pictures import Pictures

        return Pictures(**entry["pictures"])
    return None


def read_encoder(entry: dict[str, Any], tensors: Tensors) -> Encoder:
    if "takes_integers" in entry:
        return ValueEncoder.of(_all_typed(entry["shape"], int), _typed(entry["takes_integers"], bool))
    return Encoder(
        shape=_all_typed(entry["shape"], int),
        names=None if entry["names"] is None else _all_typed(entry["names"], str),
        vocabularies={int(key): _all_typed(words, str) for key, words in _typed(entry["vocabularies"], dict).items()},
        origins={int(key): _typed(origin, float) for key, origin in _typed(entry["origins"], dict).items()},
        texts={int(key): _typed(buckets, int) for key, buckets in _typed(entry.get("texts", {}), dict).items()},
        source=_read_source(entry),
        spans=tensors.vector("encoder.spans", np.float32).reshape(-1, 3),
        **{name: tensors.vector(f"encoder.{name}", dtype) for name, dtype in _ENCODER_TENSORS.items()},
    )


def write_labels(labels: Array) -> dict[str, Any]:
    kind = "str" if labels.dtype.kind == "U" else labels.dtype.name
    if labels.dtype.kind in "iu" and labels.tolist() == list(range(labels[0], int(labels[0]) + len(labels))):
        return {"type": kind, "first": int(labels[0]), "count": len(labels)}
    return {"type": kind, "values": labels.tolist()}


def read_labels(entry: dict[str, Any]) -> Array:
    if entry["type"] not in _LABEL_TYPES:
        raise ValueError("the labels have no valid type")
    values = entry["values"] if "values" in entry else range(entry["first"], entry["first"] + entry["count"])
    named = entry.get("values", [])
    if len(values) > MAX_OUTPUTS or len(named) > MAX_CLASSES or any(len(str(one)) > MAX_LABEL_LENGTH for one in named):
        raise ValueError("the labels are too many or too long")
    return np.array(values, entry["type"])


def read_target(entry: list[Any], columns: int) -> Target:
    name, position = entry
    if not 0 <= _typed(position, int) <= columns:
        raise ValueError("the label column has no valid place")
    return Target(None if name is None else _typed(name, str), position)


def _write_learning(learning: LearningSection, tensors: dict[str, Array], private: bool) -> dict[str, Any]:
    tensors |= {f"learning.input_mean.{i}": mean.astype(np.float16) for i, mean in enumerate(learning.input_means)}
    tensors |= {f"learning.deviation.{i}": values.astype(np.float32) for i, values in enumerate(learning.deviations)}
    summary = learning.summary
    shares = np.append(summary.shares.ravel(), np.zeros(summary.shares.size % 2, np.uint8))
    tensors["learning.shares"] = shares[::2] | shares[1::2] << 4
    tensors |= {
        "learning.classes": summary.classes.astype(np.uint16),
        "learning.sizes": summary.sizes.astype(np.uint32),
    }
    if known := learning.familiarity:
        tensors |= {f"familiar.{name}": getattr(known, name) for name in _FAMILIARITY_TENSORS}
        if private and known.denied is not None:
            tensors["familiar.denied"] = known.denied.view(np.uint8)
    return {"layers": len(learning.input_means), "softmax_scale": learning.softmax_scale}


def _read_learning(entry: dict[str, Any], tensors: Tensors) -> LearningSection:
    layers = min(_typed(entry["layers"], int), len(tensors))
    means = [tensors.vector(f"learning.input_mean.{i}", np.float16) for i in range(layers)]
    deviations = [tensors.vector(f"learning.deviation.{i}", np.float32) for i in range(layers - 1)]
    classes, pairs = tensors.vector("learning.classes", np.uint16), tensors.vector("learning.shares", np.uint8)
    shape = len(classes), len(means[0])
    shares = np.stack([pairs & 15, pairs >> 4], axis=1).ravel()[: shape[0] * shape[1]].reshape(shape)
    summary = Summary(shares, classes, tensors.vector("learning.sizes", np.uint32))
    return LearningSection(
        means, deviations, _typed(entry["softmax_scale"], float), summary, _read_familiarity(tensors)
    )


def _read_familiarity(tensors: Tensors) -> Familiarity | None:
    if "familiar.limits" not in tensors:
        return None
    parts = {name: tensors[f"familiar.{name}"] for name in _FAMILIARITY_TENSORS}
    if any(parts[name].dtype != dtype for name, dtype in _FAMILIARITY_TENSORS.items()):
        raise ValueError("a tensor of what is familiar has the wrong type")
    if (
        parts["columns"].ndim != 1
        or parts["shape_limits"].ndim != 1
        or (len(parts["columns"]) and not parts["ranges"].size)
    ):
        raise ValueError("a tensor of what is familiar has the wrong shape")
    denied = tensors.get("familiar.denied")
    return Familiarity(**parts, denied=None if denied is None else denied.copy().view(np.uint64))
