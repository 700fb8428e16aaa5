"""Real ARM Python under qemu, with Debian's numpy and cffi. This shows what is computed, never how fast."""

import os
import platform
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import bitfinch
from bitfinch_cli.commands.quickstart import slanted
from tests.platforms.building import build_copy, kernel_tests, need_program, run
from tests.support import ROOT, accuracy, need

SYSROOTS = Path(os.environ.get("BITFINCH_SYSROOTS") or ROOT / ".sysroots")
# 32-bit Raspberry Pi OS is built for ARMv6. Of Debian's ports only armel runs there.
PORTS = {
    "arm64": ("aarch64", "aarch64-linux-gnu", []),
    "armhf": ("arm", "arm-linux-gnueabihf", []),
    "armel": ("arm", "arm-linux-gnueabi", ["-march=armv6+fp", "-mfloat-abi=softfp"]),
}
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


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    @cache
    def built(port):
        headers = SYSROOTS / port / "usr" / "include"
        flags = [*PORTS[port][2], f"-I{next(headers.glob('python3.*'))}", "-idirafter", headers]
        return build_copy(tmp_path_factory.mktemp(port) / "copy", f"{PORTS[port][1]}-gcc", flags)

    def python(port, processor):
        root, (family, triple, _) = SYSROOTS / port, PORTS[port]
        qemu = need_program(f"qemu-{family}")
        need((root / ".whole").exists(), f"ARM Python: bash tests/platforms/sysroot.sh .sysroots {port}")
        libraries = ":".join(f"{root}/usr/lib/{triple}/{name}" for name in ("blas", "lapack"))
        settings = [f"PYTHONHOME={root}/usr", f"LD_LIBRARY_PATH={libraries}", f"PYTHONPYCACHEPREFIX={root}/cache"]
        options = [word for setting in settings for word in ("-E", setting)] + ["-U", "PYTHONDONTWRITEBYTECODE"]
        return [qemu, "-cpu", processor, "-L", root, *options, root / "usr/bin/python3"], built(port)

    return python


@pytest.mark.parametrize(
    ("port", "processor", "backends"),
    [
        ("arm64", "cortex-a53", ["neon", "portable"]),
        ("arm64", "cortex-a72", ["neon", "portable"]),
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
