import fcntl
import os
import shutil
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


def pytest_collection_modifyitems(items):
    """The long tests go first, so that no worker ends alone on them."""
    items.sort(key=lambda item: item.path.parent.name not in ("packaging", "platforms"))


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, pytestconfig):
    """Gives the folder of this name, which `make(folder)` creates once for all of xdist's workers."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if hasattr(pytestconfig, "workerinput") else own

    def find(name, make):
        with open(shared / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (whole := shared / f"{name}.whole").exists():
                shutil.rmtree(shared / name, ignore_errors=True)
                make(shared / name)
                whole.touch()
        return shared / name

    return find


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
