"""The one wheel, built by gcc, on both Pythons; and a build by clang on each, from a git URL and from the sdist."""

import re
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.demo.rig import Server, wait_for
from tests.packaging.installing import EXTRAS, LOWEST, PROJECT, Environment
from tests.platforms.building import PYTEST, need_program, run
from tests.support import ROOT, need_module

PAGE = ROOT / "android_demo" / "bitfinch_demo" / "page"
KERNEL_TESTS = ["tests/kernels"]
# Where versions tend to differ: numpy's casting and parsing, Pillow, argparse, Flask and onnx.
WIDE_TESTS = [
    *("tests/kernels", "tests/inputs", "tests/model", "tests/cli", "tests/demo/test_server.py"),
    *("tests/learning/test_finetune.py", "tests/training/test_methods.py", "tests/converters/test_learning.py"),
    "--ignore=tests/cli/test_limits.py",
]
ORACLES = ["pandas", "scikit-learn", "scikit-image", "safetensors"]
FACTS = """
import platform, bitfinch.kernels._native as kernel
print(platform.python_version(), kernel.__file__)
"""


def fetch(address):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=30) as reply:
        return reply.read()


def check_origin(there, compiler):
    version, kernel = there.run(there.python, "-c", FACTS).split()
    assert version.startswith(PROJECT["requires-python"].removeprefix(">=")) == (there.age == "oldest")
    assert Path(kernel).is_relative_to(there.folder)
    assert (b"clang version" in Path(kernel).read_bytes()) == (compiler == "clang")


def check_quickstart(there):
    upright = re.search(r"upright +([\d.]+)%", there.run(there.bitfinch, "quickstart"))
    assert float(upright[1]) > 95


def check_demo(there):
    there.install("bitfinch[demo]")  # as its error message advises
    with Server(there.folder / "state", program=[there.bitfinch], environment={"PYTHONPATH": ""}) as server:
        root = server.address.partition("#")[0]
        assert fetch(root) == (PAGE / "index.html").read_bytes()
        for asset in PAGE.iterdir():
            assert fetch(f"{root}page/{asset.name}") == asset.read_bytes()
        doing = server.ask()["simulator"]["doing"]
        assert wait_for(lambda: server.ask()["answer"])["activity"] == doing
    assert server.process.returncode == 0 and "Traceback" not in server.remarks


def check_tests(there, tests):
    need_module("uv")
    extras = [one for name in (*EXTRAS, "test") for one in PROJECT["optional-dependencies"][name]]
    # uv, because pip backtracks for minutes to find oracles that accept an old numpy.
    uv = [sys.executable, "-m", "uv", "pip", "install", "--python", there.python, "--only-binary", ":all:"]
    there.run(*uv, "--constraint", there.constraints, *PROJECT["dependencies"], *extras, *ORACLES)
    numpy = there.run(there.python, "-c", "import numpy; print(numpy.__version__)")
    assert numpy.startswith(f"{LOWEST['numpy']}.") == (there.age == "oldest")
    run([there.python, *PYTEST, *tests], PYTHONPATH="", BITFINCH_EXAMPLES=8, OPENBLAS_NUM_THREADS=1)


@pytest.mark.parametrize(
    ("source", "age", "compiler", "tests"),
    [
        pytest.param("wheel", "oldest", "gcc", WIDE_TESTS, id="wheel-oldest"),
        pytest.param("wheel", "newest", "gcc", KERNEL_TESTS, id="wheel-newest"),
        pytest.param("git_url", "oldest", "clang", KERNEL_TESTS, id="git-oldest"),
        pytest.param("sdist", "newest", "clang", WIDE_TESTS, id="sdist-newest"),
    ],
)
def test_a_fresh_install_runs_the_quickstart_the_demo_and_the_tests(source, age, compiler, tests, request, tmp_path):
    """Each step installs only what it needs, so the quickstart shows that the core's requirements suffice."""
    there = Environment(tmp_path, age)
    there.install(request.getfixturevalue(source), CC=need_program(compiler))
    check_origin(there, compiler)
    check_quickstart(there)
    check_demo(there)
    check_tests(there, tests)
