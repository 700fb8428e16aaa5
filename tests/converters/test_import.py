import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bitfinch
import bitfinch_converters as converters
from benchmarks.datasets import IMPORTABLE, MODELS
from bitfinch import BitfinchError
from bitfinch.model.model import from_bytes
from tests.converters.graphs import Graph, drawn_graph, run
from tests.support import accuracy, data_file, need_module


@pytest.fixture(autouse=True)
def with_onnx():
    need_module("onnx")


@pytest.mark.parametrize("name", IMPORTABLE)
def test_real_files_give_their_expected_outputs(real, name):
    model, x, expected = real(name)
    model = from_bytes(model.to_bytes())
    if expected.dtype.kind == "i":
        assert np.array_equal(model.predict(x), expected.ravel())
    else:
        clear = np.diff(np.sort(expected, axis=1)[:, -2:], axis=1)[:, 0] > 1e-5
        assert np.abs(model.scores(x) - expected).max() < 1e-3
        assert np.array_equal(model.predict(x)[clear], expected.argmax(axis=1)[clear])
    assert np.allclose(model.probabilities(x).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(("name", "node"), [("refuse_TFC_2W2A", "MatMul_20"), ("refuse_unsw_nb15_w2a2", "0/Gemm")])
def test_real_files_that_are_not_1_bit_are_refused_by_node(real, name, node):
    with pytest.raises(BitfinchError, match=f'{node}".*not 1-bit'):
        real(name)


def test_tfc_scores_on_raw_mnist_what_its_source_does(real, cli):
    data, names = data_file("mnist.npz"), "0,1,2,3,4,5,6,7,8,9"
    with np.load(data) as mnist, pytest.raises(BitfinchError, match="--input-scale"):
        real("TFC_1W1A")[0].predict(mnist["x_test"])
    out = cli("import", MODELS / "TFC_1W1A.onnx", "-o", "m.finch", "--input-scale", "1/255", "--labels", names).out
    assert out.count("dense, 1-bit weights, 1-bit input") == 4 and "236.9 KiB -> 9." in out
    assert json.loads(cli("eval", "m.finch", data, "--json").out)["correct"] == 9296
    assert Path("m.finch").stat().st_size < 12 * 1024


def test_declared_units_let_a_normalised_graph_take_pixels(real, cli):
    model, x, _ = real("torch_xnor_conv_dynamo")
    units = ["--input-scale", "1/255/0.3081", "--input-offset", "-0.1307/0.3081"]
    cli("import", MODELS / "torch_xnor_conv_dynamo.onnx", "-o", "m.finch", *units)
    with np.load(data_file("mnist.npz")) as mnist:
        assert accuracy(bitfinch.load("m.finch"), mnist["x_test"][:200], model.predict(x)) > 0.99


@settings(max_examples=settings().max_examples * 3)
@given(st.integers(0, 2**32 - 1))
def test_drawn_graphs_agree_with_onnxruntime_and_survive_export_and_import(tmp_path, seed):
    graph, output = drawn_graph(seed)
    path, x = graph.save(output, tmp_path / "drawn.onnx"), graph.rows(6)
    expected, model = run(str(path), x).reshape(len(x), -1), from_bytes(converters.from_onnx(path).to_bytes())
    converters.to_onnx(model, path)
    for scores in (model.scores(x), run(str(path), x), converters.from_onnx(path).scores(x)):
        assert np.allclose(scores[:, -expected.shape[1] :], expected, rtol=1e-5, atol=1e-4)


def same_as_onnxruntime(graph, output, path, x=None, **options):
    x = graph.rows(30) if x is None else x
    model = converters.from_onnx(graph.save(output, path / "g.onnx", **options))
    assert np.allclose(model.scores(x), run(str(path / "g.onnx"), x).reshape(len(x), -1), rtol=1e-5, atol=1e-5)
    return model


@pytest.mark.parametrize(("kind", "at_zero"), [("sign", 0), ("larq", 1), ("at least", 1), ("mended", 1), ("above", -1)])
def test_each_spelling_keeps_its_own_value_at_zero_and_counts_bits(tmp_path, kind, at_zero):
    graph = Graph([3])
    output = graph("MatMul", graph.activate("x", kind), np.array([[1, 1], [1, -1], [1, -1]]))
    model = same_as_onnxruntime(graph, output, tmp_path)
    assert model.scores(np.float32([[0, -0.0, 0], [1e-30, 5, -1e-30]])).tolist() == [[3 * at_zero, -at_zero], [1, 1]]
    assert model.tensors[model.operations[1].source].steps == (1 if at_zero else 2)


def test_bi_real_nets_polynomial_straight_through_is_a_sign(tmp_path):
    graph = Graph([4])
    smooth = graph("Mul", graph("Mul", "x", "x"), graph("Cast", graph("Less", "x", 1), to=1))
    bits = graph("Add", graph("Sub", graph("Sign", "x"), smooth), smooth)
    model = same_as_onnxruntime(graph, graph.dense(bits), tmp_path)
    assert model.tensors[1].steps == 2


def test_xnor_nets_input_scales_are_kept(tmp_path):
    graph = Graph([5, 6, 6])
    sizes = graph("AveragePool", graph("ReduceMean", graph("Abs", "x"), [1]), kernel_shape=[3, 3])
    scaled = graph("Mul", graph("Conv", graph("Sign", "x"), graph.weights(7, 5, 3, 3)), sizes)
    same_as_onnxruntime(
        graph, graph("GlobalAveragePool", graph("PRelu", scaled, graph.rng.normal(size=(7, 1, 1)))), tmp_path
    )


def test_a_step_up_and_down_again_is_not_taken_for_a_constant(tmp_path):
    graph = Graph([4])
    bump = graph("Cast", graph("Equal", graph("Sign", graph("Sub", "x", 77)), 0), to=1)
    with pytest.raises(BitfinchError, match="Equal"):
        converters.from_onnx(graph.save(graph.dense(bump), tmp_path / "g.onnx"))


def test_circular_padding_is_followed(tmp_path):
    graph = Graph([3, 7])
    bits = graph("Sign", "x")
    ring = graph("Concat", graph("Slice", bits, [-1], [7], [2]), bits, graph("Slice", bits, [0], [1], [2]), axis=2)
    same_as_onnxruntime(graph, graph("Conv", ring, graph.weights(4, 3, 3)), tmp_path)


def test_8_bit_activations_and_a_fixed_batch_size(tmp_path):
    graph = Graph([2, 4])
    flat = graph("Add", graph("Reshape", "x", [30, 8]), np.tile(np.arange(8), (30, 1)))
    rounded = graph("DequantizeLinear", graph("QuantizeLinear", flat, 0.03), 0.03)
    model = same_as_onnxruntime(
        graph,
        graph("MatMul", rounded, graph.weights(5, 8).T),
        tmp_path,
        graph.rng.normal(size=(30, 2, 4)).astype("f4"),
        batch=30,
    )
    assert all(layer.is_binary for layer in model.layers.values())


def test_a_lone_score_becomes_two_classes(tmp_path):
    graph = Graph([5])
    output = graph("Sigmoid", graph("MatMul", graph("Sign", "x"), graph.weights(1, 5).T))
    model, x = converters.from_onnx(graph.save(output, tmp_path / "g.onnx"), labels=["no", "yes"]), graph.rows(20)
    chance = run(str(tmp_path / "g.onnx"), x)[:, 0]
    assert np.allclose(model.probabilities(x)[:, 1], chance, atol=1e-6)
    assert np.array_equal(model.predict(x) == "yes", chance > 0.5)


def test_units_may_differ_by_channel(tmp_path):
    graph, scale, offset = Graph([3, 4, 4]), np.float32([0.5, 2, -1]), np.float32([1, 0, -3])
    path, x = graph.save(graph.convolve("x"), tmp_path / "g.onnx"), graph.rows(5)
    model = converters.from_onnx(path, input_scale=scale, input_offset=offset)
    expected = run(str(path), x * scale[:, None, None] + offset[:, None, None])
    assert np.array_equal(model.scores(x.astype(int)), expected.reshape(5, -1))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g: g.dense(g("Relu", g.dense("x", False)), False), r'node "\w+" \(\w+\): the model is not 1-bit'),
        (lambda g: g.dense(g("Sign", g.dense(g("Sign", g.dense("x")), False))), "the model is not 1-bit"),
        (lambda g: g.dense(g("Tanh", g.dense("x"))), r'node "tanh\d" \(Tanh\): this is no binarisation'),
        (lambda g: g.dense(g("Cast", g("Equal", "x", 77), to=1)), r'node "equal0" \(Equal\)'),
        (lambda g: g.dense(g("CumSum", "x", [1])), r'node "cumsum0" \(CumSum\): this operator is not supported'),
        (lambda g: g("MatMul", "x", np.ones((7, 2))), "weights for 7 inputs, but gets 8"),
        (lambda g: g("MatMul", "x", np.full((8, 2), np.nan)), "matmul0"),
        (lambda g: g("Relu", "nowhere"), 'nothing in the graph makes the tensor "nowhere"'),
        (lambda g: g("Relu", "relu0"), "depends on its own result"),
        (lambda g: g("Relu", "x"), "no dense or convolution layer"),
    ],
)
def test_what_cannot_be_converted_is_refused_with_the_reason(tmp_path, build, message):
    graph = Graph([8])
    with pytest.raises(BitfinchError, match=message):
        converters.from_onnx(graph.save(build(graph), tmp_path / "g.onnx"))


def test_a_wrong_conversion_is_caught_before_anything_is_written(tmp_path, monkeypatch, cli):
    graph = Graph([8])
    graph.save(graph.dense(graph("Sign", "x")), tmp_path / "g.onnx")
    monkeypatch.setattr("bitfinch_converters.layers.pack_bits", lambda flags: bitfinch.kernels.arrays.pack_bits(~flags))
    assert "agrees with the graph on only" in cli("import", "g.onnx", "-o", "m.finch", status=1).err
    assert not Path("m.finch").exists()


def test_a_broken_file_is_refused_or_harmless(tmp_path, rng):
    graph, output = drawn_graph(4)
    content, refused = graph.proto(output).SerializeToString(), 0
    for trial in range(120):
        broken, place = bytearray(content), rng.integers(min(len(content), 900))
        broken[place:] = b"" if trial % 3 == 0 else rng.bytes(1) + broken[place + 1 :]
        (tmp_path / "b.onnx").write_bytes(broken)
        try:
            converters.from_onnx(tmp_path / "b.onnx")
        except BitfinchError as error:
            refused += "b.onnx" in str(error)
    assert refused > 60


@pytest.mark.parametrize("place", ["weights.bin", "../outside.bin", "link.bin", "ABSOLUTE", "absent.bin"])
def test_external_data_is_read_only_from_the_models_folder(tmp_path, place):
    graph, folder, weights = Graph([2]), tmp_path / "model", np.float32([[1, -1], [1, 1]])
    proto = graph.proto(graph("MatMul", "x", weights))
    folder.mkdir()
    for path in (folder / "weights.bin", tmp_path / "outside.bin"):
        path.write_bytes(weights.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    tensor = proto.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = graph.onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=place.replace("ABSOLUTE", str(tmp_path / "outside.bin")))
    (folder / "g.onnx").write_bytes(proto.SerializeToString())
    if place == "weights.bin":
        assert converters.from_onnx(folder / "g.onnx").scores([[2.0, 1.0]]).tolist() == [[3, -1]]
    else:
        with pytest.raises(BitfinchError, match="missing" if place == "absent.bin" else "outside the model's folder"):
            converters.from_onnx(folder / "g.onnx")
