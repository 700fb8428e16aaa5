import os
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import bitfinch
from bitfinch_cli.main import main
from tests.support import digit_split

settings.register_profile(
    "seeded",
    max_examples=int(os.environ.get("BITFINCH_EXAMPLES", "60")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def digits():
    return digit_split()


@pytest.fixture(scope="session")
def digit_model(digits):
    return bitfinch.train(digits.x, digits.y, epochs=60, progress=False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        result = Result(main(list(map(str, words))), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run
