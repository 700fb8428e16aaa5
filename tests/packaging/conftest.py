import shutil
import sys

import pytest

from tests.packaging.installing import base_python
from tests.platforms.building import need_program, run
from tests.support import ROOT, need_module


@pytest.fixture(scope="session")
def repository(made_once):
    """The working tree as one commit, so that uncommitted changes are tested and nothing built is carried along."""
    base_python("oldest")  # without it nothing here runs, so a plain `make test` downloads no more

    def commit(folder):
        names = run([need_program("git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard"])
        for name in filter(lambda name: (ROOT / name).is_file(), names.split("\0")):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
        for words in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "All"]):
            run([*git, *words], cwd=folder)

    return made_once("repository", commit)


@pytest.fixture(scope="session")
def sdist(made_once, repository):
    need_module("build")
    command = [sys.executable, "-m", "build", "--sdist", repository, "--outdir"]
    (path,) = made_once("sdist", lambda folder: run([*command, folder], PYTHONPATH="")).iterdir()
    return path


@pytest.fixture(scope="session")
def wheel(made_once, sdist):
    """Built on the oldest Python, by gcc."""
    command = [base_python("oldest"), "-m", "pip", "wheel", "--no-deps", sdist, "--wheel-dir"]
    (path,) = made_once("wheel", lambda folder: run([*command, folder], PYTHONPATH="", CC="gcc")).iterdir()
    return path


@pytest.fixture(scope="session")
def git_url(repository):
    return f"git+{repository.as_uri()}"
