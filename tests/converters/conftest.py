from functools import cache

import numpy as np
import pytest

import bitfinch_converters
from benchmarks.datasets import MODELS
from tests.support import need, need_module


@pytest.fixture(scope="session")
def real():
    """A function from a real file's name to its import, inputs and outputs."""

    @cache
    def imported(name):
        need_module("onnx")
        need((MODELS / f"{name}.onnx").exists(), f"the model {name}; see docs/benchmarks.md")
        with np.load(MODELS / f"{name}.expected.npz") as cases:
            return bitfinch_converters.from_onnx(MODELS / f"{name}.onnx"), cases["inputs"], cases["outputs"]

    return imported
