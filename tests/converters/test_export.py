import subprocess

import numpy as np
import pytest

import bitfinch
import bitfinch_converters as converters
from benchmarks.datasets import IMPORTABLE
from tests.converters import graphs
from tests.inputs.test_rows import mixed_table
from tests.platforms.building import WARNINGS, need_program, run
from tests.programs import agrees, drawn_model
from tests.support import need_module

NAMES = np.array(['"; */ ??/ \\', "caf\u00e9 \U0001f426\n%s", "MODEL_x\t1"])
TARGETS = {
    "gcc": (["gcc"], []),
    "clang": (["clang"], []),
    "arm64": (["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64", "-cpu", "cortex-a53"]),
    "armv6": (["arm-linux-gnueabi-gcc", "-static"], ["qemu-arm", "-cpu", "arm1176"]),
}
PROGRAM = """
#include <stdio.h>
#include "1 net.h"
int main(void) {
    static VALUE x[model1_net_inputs];
    static float scores[model1_net_outputs];
    while (fread(x, sizeof x, 1, stdin) == 1) {
        SPECIAL
        if (model1_net_scores(x, scores)) return 3;
        fwrite(scores, sizeof scores, 1, stdout);
        fprintf(stderr, "%s|", model1_net_labels[model1_net_predict(x)]);
    }
    return 0;
}
"""


def in_c(model, x, folder, target="gcc", special=""):
    """Scores, labels and exit status."""
    (compiler, *flags), emulator = TARGETS[target]
    converters.to_c(model, folder / "1 net.h")
    (folder / "main.c").write_text(
        PROGRAM.replace("VALUE", "double" if x.dtype == float else "float").replace("SPECIAL", special)
    )
    run(
        [
            need_program(compiler),
            *flags,
            "-std=c99",
            "-pedantic",
            "-O2",
            *WARNINGS,
            folder / "main.c",
            "-o",
            folder / "main",
        ]
    )
    command = [*([need_program(emulator[0]), *emulator[1:]] if emulator else []), folder / "main"]
    result = subprocess.run(command, input=x.tobytes(), capture_output=True)
    scores = np.frombuffer(result.stdout, np.float32).reshape(-1, len(model.labels))
    return scores, result.stderr.decode().split("|")[:-1], result.returncode


@pytest.fixture(scope="module")
def table():
    """A model with words, gaps, timestamps and awkward class names, and rows for it."""
    (x, y), (test, _) = mixed_table(400, 0), mixed_table(40, 1)
    x["when"], test["when"] = 1.8e9 + np.arange(400.0), 1.8e9 + np.arange(40.0) * 9.3
    test["colour"][:2] = "pink"
    return bitfinch.train(
        x, NAMES[np.unique(y, return_inverse=True)[1]], (70, 20), epochs=60, keep=["when"], progress=False
    ), test


@pytest.mark.parametrize("target", TARGETS)
def test_c_agrees_exactly_with_a_trained_model_whatever_the_class_names(table, tmp_path, target):
    model, rows = table
    codes = [["blue", "green", "red", "pink"].index(word) for word in rows["colour"]]
    x = np.stack([rows["speed"], codes, rows["load"], rows["when"]], axis=1)
    special = 'const char *words[] = {"blue", "green", "red", "pink"}; x[1] = model1_net_word(1, words[(int)x[1]]);'
    scores, labels, _ = in_c(model, x, tmp_path, target, special)
    assert np.array_equal(scores, model.scores(rows)) and labels == model.predict(rows).tolist()
    assert set(labels) == set(NAMES)
    assert "malloc" not in (tmp_path / "1 net.h").read_text()


def test_c_takes_pixels_and_refuses_a_missing_one(digits, digit_model, tmp_path):
    x = digits.x_test[:30].astype(np.float32)
    x[-1, 3, 3] = np.nan
    scores, _, status = in_c(digit_model, x, tmp_path)
    assert np.array_equal(scores, digit_model.scores(x[:-1])) and status == 3


@pytest.mark.parametrize("seed", range(32))
def test_c_agrees_on_drawn_programs(seed, rng, tmp_path):
    model = drawn_model(seed)
    x = rng.integers(-2, 3, (3, model.encoder.columns)).astype(np.float32)
    assert agrees(model, in_c(model, x, tmp_path, list(TARGETS)[seed % 4])[0], model.scores(x))


@pytest.mark.parametrize("name", ["TFC_1W2A", "larq_conv_tf2onnx", "torch_bwn_relu_legacy", "torch_xnor_conv_dynamo"])
@pytest.mark.parametrize("target", ["gcc", "arm64"])
def test_c_agrees_on_real_imports(real, name, target, tmp_path):
    model, x, _ = real(name)
    assert np.allclose(in_c(model, x[:20], tmp_path, target)[0], model.scores(x[:20]), atol=1e-5)


def test_onnx_has_the_encoder_of_a_table(table, tmp_path):
    (model, rows), path = table, tmp_path / "m.onnx"
    need_module("onnx")
    converters.to_onnx(model, path)
    need_module("onnx").checker.check_model(path, full_check=True)
    feeds = {
        "x": np.stack([rows["speed"], rows["load"], rows["when"]], axis=1),
        "words": rows["colour"][:, None].astype(object),
    }
    scores, labels = need_module("onnxruntime").InferenceSession(path).run(None, feeds)
    assert np.allclose(scores, model.scores(rows), atol=1e-5) and labels.tolist() == model.predict(rows).tolist()
    again = converters.from_onnx(path)
    assert np.array_equal(again.scores(rows), model.scores(rows)) and np.array_equal(again.labels, model.labels)


def test_an_export_imports_again_even_without_its_metadata(digits, digit_model, tmp_path):
    onnx, x = need_module("onnx"), digits.x_test.astype(np.float32)
    converters.to_onnx(digit_model, tmp_path / "m.onnx")
    assert np.array_equal(graphs.run(str(tmp_path / "m.onnx"), x), digit_model.scores(x))
    proto = onnx.load(tmp_path / "m.onnx")
    proto.ClearField("metadata_props")
    onnx.save(proto, tmp_path / "m.onnx")
    assert np.array_equal(converters.from_onnx(tmp_path / "m.onnx").scores(x), digit_model.scores(x))


@pytest.mark.parametrize("name", IMPORTABLE)
def test_real_imports_export_to_standard_onnx_and_back(real, name, tmp_path):
    (model, x, _), path = real(name), tmp_path / "m.onnx"
    converters.to_onnx(model, path)
    need_module("onnx").checker.check_model(path, full_check=True)
    assert np.allclose(graphs.run(str(path), x), model.scores(x), atol=1e-4)
    assert np.array_equal(converters.from_onnx(path).predict(x), model.predict(x))


def test_the_command_writes_what_the_name_ends_in(cli, digits, digit_model, tmp_path):
    digit_model.save("m.finch")
    with bitfinch.Learner(digit_model, "p") as learner:
        learner.feedback(digits.x[0].T, label=3)
    cli("export", "m.finch", "-o", "small.finch", "--profile", "p")
    assert (tmp_path / "small.finch").read_bytes() == learner.model.replace(learning=None).to_bytes()
    cli("export", "m.finch", "-o", "digits.H")
    assert "digits_predict" in (tmp_path / "digits.H").read_text()
    assert "must end in" in cli("export", "m.finch", "-o", "m.txt", status=1).err
    assert "would overwrite" in cli("export", "m.finch", "-o", "m.finch", status=1).err
