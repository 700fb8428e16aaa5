"""An ONNX file as its input, its constants, and the nodes that lead to its scores."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import onnx
from onnx import external_data_helper, numpy_helper

from bitfinch import BitfinchError
from bitfinch.files import FilePath
from bitfinch.kernels.arrays import Array

MAX_SOURCE_BYTES = 1 << 30
MAX_NODES = 100_000


class Node(NamedTuple):
    name: str
    kind: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: dict[str, Any]
    opset: int
    proto: onnx.NodeProto

    def __str__(self) -> str:
        return f'node "{self.name}" ({self.kind})'

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """A graph that makes no sense can raise anything, in numpy and in onnx's evaluator."""
        try:
            yield
        except NodeError:
            raise
        except Exception as error:
            cause = error if isinstance(error, BitfinchError) else f"it cannot be evaluated ({error!s:.200})"
            raise NodeError(f"{self}: {cause}") from None


class NodeError(BitfinchError):
    """Its message names the node."""


class Source(NamedTuple):
    input: str
    shape: tuple[int | None, ...]  # None where it may vary
    input_type: int
    constants: dict[str, Array]
    nodes: list[Node]
    output: str
    metadata: dict[str, str]


def read_source(path: FilePath, start_key: str) -> Source:
    """Where the metadata has `start_key`, that names the tensor to treat as the input."""
    model = _load(path)
    graph, metadata = model.graph, {entry.key: entry.value for entry in model.metadata_props}
    if not (graph.output and 0 < len(graph.node) <= MAX_NODES):
        raise BitfinchError(f"this is not an ONNX model with 1 to {MAX_NODES:,} nodes")
    if model.functions:
        from onnx import inliner

        graph = inliner.inline_local_functions(model).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    inputs = [one for one in graph.input if one.name not in constants]
    start = metadata.get(start_key)
    if not inputs or (len(inputs) > 1 and not start):
        raise BitfinchError(f"the graph has {len(inputs)} inputs, but a model takes one")
    opset = max((one.version for one in model.opset_import if one.domain in ("", "ai.onnx")), default=13)
    nodes = [_node(proto, opset) for proto in graph.node]
    output, start = graph.output[0].name, start or inputs[0].name
    for node in _leading_to(nodes, output, {start, *constants}):
        if node.kind in ("ArgMax", "TopK") and node.attributes.get("largest", 1):
            output = node.inputs[0]
    kind = inputs[0].type.tensor_type
    shape = tuple(size.dim_value if size.dim_value > 0 else None for size in kind.shape.dim)
    return Source(
        start, shape, kind.elem_type, constants, _leading_to(nodes, output, {start, *constants}), output, metadata
    )


def _load(path: FilePath) -> onnx.ModelProto:
    with open(path, "rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > MAX_SOURCE_BYTES:
            raise BitfinchError(f"the file is too large; the limit is {MAX_SOURCE_BYTES >> 20:,} MiB")
        model = onnx.load_model_from_string(file.read(size or MAX_SOURCE_BYTES))  # read() allocates all of it
    folder = os.path.realpath(os.path.dirname(os.path.abspath(path)))
    in_nodes = [one.t for node in model.graph.node for one in node.attribute if one.HasField("t")]
    for tensor in filter(external_data_helper.uses_external_data, [*model.graph.initializer, *in_nodes]):
        location = external_data_helper.ExternalDataInfo(tensor).location
        target = os.path.realpath(os.path.join(folder, location))
        if os.path.commonpath([folder, target]) != folder:
            raise BitfinchError(f'tensor "{tensor.name}" has its data outside the model\'s folder, in {location}')
        if not os.path.isfile(target) or os.path.getsize(target) > MAX_SOURCE_BYTES:
            raise BitfinchError(f'tensor "{tensor.name}" has its data in {location}, which is missing or too large')
        external_data_helper.load_external_data_for_tensor(tensor, folder)
        tensor.data_location = onnx.TensorProto.DEFAULT
    if any(external_data_helper.uses_external_data(tensor) for tensor in _tensors_in_functions(model)):
        raise BitfinchError("a function in the graph has external data, which is not supported")
    return model


def _tensors_in_functions(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    return [one.t for function in model.functions for node in function.node for one in node.attribute]


def _node(proto: onnx.NodeProto, opset: int) -> Node:
    values = {one.name: onnx.helper.get_attribute_value(one) for one in proto.attribute}
    attributes = {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}
    name = proto.name or next(iter(proto.output), "")
    return Node(name, proto.op_type, list(proto.input), list(proto.output), attributes, opset, proto)


def _leading_to(nodes: list[Node], output: str, given: set[str]) -> list[Node]:
    """In an order in which they can run, which not every exporter keeps."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    done, opened, ordered, wanted = {"", *given}, set(), [], [output]
    while wanted:
        if wanted[-1] in done:
            wanted.pop()
            continue
        if wanted[-1] not in makers:
            raise BitfinchError(f'nothing in the graph makes the tensor "{wanted[-1]}"')
        node = nodes[index := makers[wanted[-1]]]
        missing = [name for name in node.inputs if name not in done]
        if missing and index in opened:
            raise BitfinchError(f"{node} depends on its own result")
        opened.add(index)
        wanted += missing[::-1]
        if not missing:
            ordered.append(node)
            done.update(node.outputs)
    return ordered
