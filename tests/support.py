import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from benchmarks.datasets import FOLDER, Split

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"


def need(present, what):
    """Skip where something is absent, except in CI, which must have everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_module(name):
    try:
        return __import__(name, fromlist=["_"])
    except ImportError:
        need(False, f"the package {name}")


def data_file(name):
    need((FOLDER / name).exists(), f"the data set {name}; see docs/benchmarks.md")
    return FOLDER / name


def digit_split():
    with files("bitfinch_cli").joinpath("digits/digits.npz").open("rb") as file, np.load(file) as data:
        order = np.random.default_rng(1).permutation(len(data["y"]))
        x, y = data["x"][order], data["y"][order]
    return Split(x[:1200], y[:1200], x[1200:], y[1200:])


def blobs(rows, columns, classes, seed=0, spread=0.5):
    """Synthetic: one Gaussian for each class. The centres do not depend on the seed."""
    centres = np.random.default_rng(99).normal(size=(classes, columns))
    y = np.arange(rows) % classes
    return (centres[y] + np.random.default_rng(seed).normal(0, spread, (rows, columns))).astype(np.float32), y


def accuracy(model, x, y):
    return float(np.mean(model.predict(x) == y))


def python(code, *arguments, **options):
    """The output of a program in a process of its own."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=ROOT, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
