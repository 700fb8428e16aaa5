"""Real ARM Python under qemu, with Debian's numpy and cffi. This shows what is computed, never how fast."""

import platform
import sys

import numpy as np
import pytest

import bitfinch
from bitfinch_cli.commands.quickstart import slanted
from tests.platforms.building import kernel_tests, need_program, run
from tests.support import accuracy, need

THERE = """
import sys, numpy as np, bitfinch
folder = sys.argv[1]
model, data = bitfinch.load(folder + "/model.finch"), np.load(folder + "/data.npz")
bitfinch.finetune(model, data["slanted"], data["y"]).save(folder + "/tuned.finch")
with bitfinch.Learner(model, folder + "/profile") as learner:
    personal = learner.model.scores(data["x"])
    learner.feedback(data["slanted"][0], data["y"][0])
np.savez(folder + "/there.npz", bytes=model.scores(data["x"]), floats=model.scores(data["x"] + 0.25), personal=personal)
"""


@pytest.mark.parametrize(
    ("port", "processor", "backends"),
    [
        ("arm64", "cortex-a53", ["neon", "portable"]),
        ("armhf", "cortex-a7", ["neon", "portable"]),
        ("armel", "arm1176", ["portable"]),
    ],
)
def test_the_kernel_passes_on_arm(emulated, port, processor, backends):
    assert kernel_tests(*emulated(port, processor), examples=4) == backends


def test_the_kernel_passes_on_an_x86_without_avx():
    need(platform.machine() == "x86_64", "an x86-64 Python")
    python = [need_program("qemu-x86_64"), "-cpu", "Nehalem", "-U", "OPENBLAS_CORETYPE", sys.executable]
    assert kernel_tests(python, None, examples=4) == ["portable"]


@pytest.mark.parametrize(("port", "processor"), [("arm64", "cortex-a72"), ("armhf", "cortex-a7")])
def test_a_model_from_here_scores_alike_and_learns_on_arm(emulated, port, processor, digits, digit_model, tmp_path):
    python, copy = emulated(port, processor)
    digit_model.save(tmp_path / "model.finch")
    np.savez(tmp_path / "data.npz", x=digits.x_test, slanted=slanted(digits.x[:60]), y=digits.y[:60])
    with bitfinch.Learner(digit_model, tmp_path / "profile") as learner:
        for row, label in zip(slanted(digits.x[:50]), digits.y, strict=False):
            learner.feedback(row, label)
    run([*python, "-c", THERE, tmp_path], PYTHONPATH=copy)
    with np.load(tmp_path / "there.npz") as there:
        assert np.array_equal(there["bytes"], digit_model.scores(digits.x_test))
        assert np.array_equal(there["floats"], digit_model.scores(digits.x_test + 0.25))
        assert np.array_equal(there["personal"], learner.model.scores(digits.x_test))
    tuned, test = bitfinch.load(tmp_path / "tuned.finch"), (slanted(digits.x_test), digits.y_test)
    assert accuracy(tuned, *test) > accuracy(digit_model, *test) + 0.15
    with bitfinch.Learner(digit_model, tmp_path / "profile") as learner:
        assert len(learner) == 51
