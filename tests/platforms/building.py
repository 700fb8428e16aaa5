"""Copies of the library with the kernel built another way, and runs of the kernel's tests against them."""

import os
import runpy
import shutil
import subprocess

from tests.support import ROOT, need

BUILD = runpy.run_path(str(ROOT / "csrc" / "build.py"))
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]
PYTEST = ["-m", "pytest", "-q", "-x", "-p", "no:cacheprovider"]


def run(command, cwd=ROOT, **environment):
    environment |= {"PYTEST_ADDOPTS": ""}  # what selects the outer tests must not select the inner ones
    command, settings = list(map(str, command)), os.environ | {key: str(value) for key, value in environment.items()}
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=settings, timeout=800)
    assert result.returncode == 0, f"status {result.returncode}\n{result.stdout[-6000:]}{result.stderr[-6000:]}"
    return result.stdout


def need_program(name):
    need(shutil.which(name), f"the program {name}; .ci/run shows how to install it")
    return name


def build_copy(folder, compiler, flags):
    """Returns the folder to put on PYTHONPATH."""
    shutil.copytree(ROOT / "runtime", folder, ignore=shutil.ignore_patterns("*.so", "*.egg-info", "__pycache__"))
    BUILD["ffi"].emit_c_code(str(folder / "glue.c"))
    library = folder / "bitfinch" / "kernels" / "_native.abi3.so"
    sources = [folder / "glue.c", *BUILD["SOURCES"]]
    run([need_program(compiler), "-shared", "-fPIC", "-Icsrc", *BUILD["FLAGS"], *flags, *sources, "-lm", "-o", library])
    return folder


def kernel_tests(python, copy, examples, also=(), **environment):
    """Returns the back ends that ran."""
    probe = "from bitfinch.kernels import native, _native; print(_native.__file__, *native.BACKENDS)"
    environment |= {"PYTHONPATH": copy or "", "BITFINCH_EXAMPLES": examples, "OPENBLAS_NUM_THREADS": 1}
    library, *backends = run([*python, "-c", probe], **environment).split()
    assert library.startswith(str(copy or ""))
    run([*python, *PYTEST, "-s", "-W", "default", "-m", "not native", "tests/kernels", *also], **environment)
    return backends
