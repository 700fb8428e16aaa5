"""A model file that makes no sense is refused, or else it runs. Under the sanitizers, this also tries the kernel."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings

import bitfinch
from bitfinch import BitfinchError
from bitfinch.model.model import from_bytes
from tests.fuzzing.mutation import SEEDS, mutated, opened, sealed
from tests.support import FIXTURES, blobs

# Weights such as 3e38 are valid, and numpy remarks on what becomes of them.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
QUICKLY = {"epochs": 1, "progress": False, "validation": 0}


def images(rows):
    return np.random.default_rng(0).integers(0, 256, (rows, 16, 16), np.uint8), np.arange(rows) % 3


TRAINED = {
    "deep": lambda: bitfinch.train(*blobs(90, 3, 3), hidden=(70, 7), **QUICKLY),
    "regression": lambda: bitfinch.train(*blobs(90, 3, 3), hidden=(20,), task="regression", **QUICKLY),
    "8-bit": lambda: bitfinch.train(*blobs(90, 3, 3), hidden=(9,), activation_bits=8, **QUICKLY),
    "convolution": lambda: bitfinch.train(*images(90), hidden=(9,), convolution=True, **QUICKLY),
}


@pytest.fixture(scope="module", params=["v1", "v1-graph", "v2-pictures", "v2-text", "v2-windows", *TRAINED])
def content(request):
    if request.param in TRAINED:
        return TRAINED[request.param]().to_bytes()
    return (FIXTURES / f"{request.param}.finch").read_bytes()


def rows_for(model, count=3):
    """In the shape that the model asks for, whatever has become of that."""
    source, rng = model.encoder.source, np.random.default_rng(0)
    if source and source.kind == "pictures":
        return rng.integers(0, 256, (count, 30, 40, 3), np.uint8)
    shape = (source.samples, source.channels) if source else model.encoder.shape
    return rng.normal(size=(count, *shape)).astype(np.float32)


def load_and_run(content):
    """Whether it got as far as answering."""
    try:
        model = from_bytes(content, threads=1)
        x = rows_for(model)
        scores = model.scores(x)
    except BitfinchError:
        return False
    assert scores.shape == (len(x), len(model.labels))
    assert len(model.predict(x)) == len(model.answers(x).best) == len(x)
    assert np.array_equal(from_bytes(model.to_bytes()).scores(x), scores, equal_nan=True)
    return True


def test_sealing_keeps_a_model_whole_and_mutants_get_past_the_checksum(content):
    assert from_bytes(sealed(*opened(content))).to_bytes() == from_bytes(content).to_bytes()
    assert {load_and_run(mutated(content, seed)) for seed in range(30)} == {True, False}


@given(SEEDS)
def test_a_mutated_model_is_refused_or_runs(content, seed):
    load_and_run(mutated(content, seed))


def load_and_finetune(content):
    with suppress(BitfinchError):
        model = from_bytes(content, threads=1)
        x = rows_for(model, 2)
        bitfinch.finetune(model, x, model.predict(x), guard=False).scores(x)


@settings(max_examples=settings().max_examples // 3 + 1)
@given(SEEDS)
def test_a_mutated_model_is_refused_or_learns(content, seed):
    load_and_finetune(mutated(content, seed))
