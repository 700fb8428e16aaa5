"""`from_onnx`: a 1-bit ONNX or QONNX graph as a model, checked against the graph."""

import base64
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from bitfinch import BitfinchError, Model
from bitfinch.files import FilePath
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.labels import Target, as_classes
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.model import container, finch, graph
from bitfinch.model.operations import Arrange, Combine, Linear, Normalise, Operation, sources
from bitfinch_converters import layers
from bitfinch_converters.building import Builder, Value
from bitfinch_converters.evaluating import evaluate
from bitfinch_converters.onnx_out import BITS_KEY, INTERFACE_KEY, INTERFACE_KIND
from bitfinch_converters.source import Source, read_source
from bitfinch_converters.tracing import trace, walk

CHECKED_ROWS = 12
AGREEING_SHARE = 0.3  # in a large net, rounding flips some bit that lies on its threshold in many rows


def from_onnx(
    path: FilePath,
    *,
    labels: Sequence[Any] | None = None,
    input_scale: float | Sequence[float] | None = None,
    input_offset: float | Sequence[float] | None = None,
    input_shape: Sequence[int] | None = None,
    threads: int | None = None,
) -> Model:
    """The graph gets x * input_scale + input_offset; either may have a value for each channel. Until one is given,
    the model takes floats as they are and refuses integers. `input_shape` is for a graph that leaves it open."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return _convert(_read(path), labels, input_scale, input_offset, input_shape, threads)
    except BitfinchError as error:
        raise BitfinchError(f"{path}: {error}") from None


def _read(path: FilePath) -> Source:
    try:
        return read_source(path, BITS_KEY)
    except OSError as error:
        raise BitfinchError(f"cannot read it: {error.strerror or error}") from None
    except (BitfinchError, MemoryError):
        raise
    except Exception as error:  # protobuf and onnx raise many kinds
        raise BitfinchError(f"this is not an ONNX model, or it is damaged ({error!s:.200})") from None


def _convert(
    source: Source, labels: Any, scale: Any, offset: Any, shape: Sequence[int] | None, threads: int | None
) -> Model:
    encoder, known_labels, target, task = _interface(source)
    declared, is_bits = scale is not None or offset is not None, bool(encoder and not isinstance(encoder, ValueEncoder))
    if is_bits and declared:
        raise BitfinchError("this graph has its own encoder, which takes rows in their own units")
    if encoder is None or declared:
        whole = onnx.helper.tensor_dtype_to_np_dtype(source.input_type or onnx.TensorProto.FLOAT).kind in "iu"
        encoder = ValueEncoder.of(_row_shape(source, shape), declared or whole)
    row = (encoder.width,) if is_bits else encoder.shape
    units = _units(scale, 1.0, row), _units(offset, 0.0, row)
    builder, known = Builder(graph.input_tensor(encoder.width, is_bits)), dict(source.constants)
    start = Value(0, np.arange(encoder.width).reshape(1, *row))
    if declared:
        start = builder.apply(np.add, builder.apply(np.multiply, start, units[0]), units[1])
    last = layers.flattened(builder, trace(source, builder, start, known)).tensor
    _refuse_unless_binary(builder, last)
    operations, outputs = graph.leading_to(builder.operations, last), builder.tensors[last].size
    if outputs > finch.MAX_OUTPUTS:
        raise BitfinchError(f"the graph has {outputs:,} outputs; the limit is {finch.MAX_OUTPUTS:,}")
    model = Model(encoder, operations, np.arange(outputs), target=target, threads=threads)
    _check(model, source, known, row, units, is_bits)
    if outputs == 1 and task == finch.CLASSIFICATION:
        operations, outputs = _two_classes(operations), 2
    labels = known_labels if labels is None else as_classes(labels)
    if labels is not None and len(labels) != outputs:
        raise BitfinchError(f"the graph has {outputs:,} classes, but {len(labels):,} labels are given")
    return model.replace(operations=operations, labels=np.arange(outputs) if labels is None else labels, task=task)


def _interface(source: Source) -> tuple[Encoder | None, Array | None, Target | None, str]:
    """What bitfinch's own export notes of its input and output."""
    if INTERFACE_KEY not in source.metadata:
        return None, None, None, finch.CLASSIFICATION
    try:
        content = base64.b64decode(source.metadata[INTERFACE_KEY])
        structure, tensors = container.unpack(content, INTERFACE_KIND, finch.VERSION)
        encoder = finch.read_encoder(structure["encoder"], finch.Tensors(tensors))
        target = structure["target"] and finch.read_target(structure["target"], encoder.columns)
        return encoder, finch.read_labels(structure["labels"]), target, structure.get("task", finch.CLASSIFICATION)
    except (BitfinchError, LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise BitfinchError(f'its metadata "{INTERFACE_KEY}" is damaged: {error}') from None


def _row_shape(source: Source, given: Sequence[int] | None) -> tuple[int, ...]:
    declared = source.shape[1:]
    if given is None and not (declared and all(declared)):
        raise BitfinchError(f"its input's shape {source.shape} does not tell a row's; give --input-shape")
    shape = tuple(int(size or 0) for size in (declared if given is None else given))
    if declared and (
        len(shape) != len(declared) or any(a not in (None, b) for a, b in zip(declared, shape, strict=True))
    ):
        raise BitfinchError(f"rows of shape {shape} do not fit its input's {source.shape}")
    return shape


def _units(given: Any, default: float, row: tuple[int, ...]) -> Array:
    try:
        values = np.array(default if given is None else given, np.float32).ravel()
    except (TypeError, ValueError):
        values = np.array([np.nan])
    axes = [axis for axis in {0, len(row) - 1} if row[axis] == len(values)]
    if not np.isfinite(values).all() or (len(values) != 1 and len(axes) != 1) or (default and not values.all()):
        raise BitfinchError(f"{given!r} is no scale or offset for rows of {row}: give a number, or one a channel")
    return values.reshape(-1, *[1] * (len(row) - 1 - axes[0])) if len(values) > 1 else values


def _refuse_unless_binary(builder: Builder, last: int) -> None:
    """Float weights may be in a first layer, a last layer, or a 1x1 shortcut into a sum."""
    operations = dict(enumerate(builder.operations[:last], 1))
    depth, after, before_sum = {0: 0}, {last: False}, set()
    for number, one in operations.items():
        depth[number] = max(depth[source] for source in sources(one)) + isinstance(one, Linear)
    for number, one in reversed(operations.items()):
        for source in sources(one) if number in after else ():
            after[source] = after.get(source, False) or after[number] or isinstance(one, Linear)
            if isinstance(one, Combine) or (number in before_sum and not isinstance(one, Linear)):
                before_sum.add(source)
    used = {number: one for number, one in operations.items() if isinstance(one, Linear) and number in after}
    floats = {number: layer for number, layer in used.items() if not layer.is_binary}
    for number, layer in floats.items():
        is_shortcut = number in before_sum and math.prod(layer.window.kernel if layer.window else ()) == 1
        is_shortcut = is_shortcut and any(
            depth[n] >= depth[number] and _joins(operations, n, number) for n in used.keys() - floats.keys()
        )
        if len(floats) == len(used) or (depth[number] > 1 and after[number] and not is_shortcut):
            count = max(len(np.unique(row)) for row in layer.weights)
            raise BitfinchError(
                f"{builder.nodes[number]}: the model is not 1-bit. A neuron's weights here take {count:,} values, not "
                "+c and -c; only a first, last or shortcut layer beside 1-bit ones may"
            )
    if not used:
        raise BitfinchError("the model is not 1-bit: it has no dense or convolution layer")


def _joins(operations: dict[int, Operation], binary: int, shortcut: int) -> bool:
    """Whether a 1-bit layer runs beside the shortcut: neither needs the other."""
    first, second = sorted((binary, shortcut))
    needs = {first}
    for number in range(first + 1, second + 1):
        if needs.intersection(sources(operations[number])):
            needs.add(number)
    return second not in needs


def _check(
    model: Model, source: Source, known: dict[str, Any], row: tuple[int, ...], units: tuple[Array, Array], is_bits: bool
) -> None:
    rng, errors = np.random.default_rng(0), []
    for trial in range(CHECKED_ROWS):
        given = [rng.normal(size=row), rng.random(row) * (rng.random(row) < 0.5), rng.integers(256, size=row)][
            trial % 3
        ]
        given = np.round(given * 32) / 32  # sums of these are exact, so ties fall alike
        x = ((given - units[1]) / units[0] if trial % 3 < 2 else given).astype(np.float32)[None]
        fed = np.where(rng.random(x.shape) < 0.5, 1, -1).astype(np.float32) if is_bits else x * units[0] + units[1]
        expected = walk(source, fed, evaluate, known).ravel()
        scores = model.network.scores(pack_bits(fed > 0) if is_bits else x)[0]
        errors.append(abs(scores - expected).max() / max(1, abs(expected).max()))
    if (agreeing := sum(error < 1e-3 for error in errors)) < AGREEING_SHARE * CHECKED_ROWS:
        raise BitfinchError(f"the converted model agrees with the graph on only {agreeing} of {CHECKED_ROWS} test rows")


def _two_classes(operations: list[Operation]) -> list[Operation]:
    """A lone score is the log odds of the second class, so the first gets 0."""
    last, zero = operations[-1], np.zeros(1, np.int32)
    kept = operations[:-1] if isinstance(last, Normalise) else operations
    kept = [*kept, Arrange(len(kept), zero, zero, np.array([-1, 0], np.int32))]
    return [*kept, Normalise(len(kept), "softmax")] if isinstance(last, Normalise) else kept
