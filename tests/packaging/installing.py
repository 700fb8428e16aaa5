"""Fresh environments outside the checkout, on the oldest and the newest Python."""

import os
import tomllib
from pathlib import Path

from tests.platforms.building import run
from tests.support import ROOT, need

PYTHONS = Path(os.environ.get("BITFINCH_PYTHONS") or ROOT / ".pythons")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = ("onnx", "images", "plots", "demo")
REQUIREMENTS = [*PROJECT["dependencies"], *(one for name in EXTRAS for one in PROJECT["optional-dependencies"][name])]
LOWEST = dict(requirement.split(">=") for requirement in REQUIREMENTS)


def base_python(age):
    need((PYTHONS / age / ".whole").exists(), "other Pythons: bash tests/packaging/pythons.sh .pythons")
    return PYTHONS / age / "bin" / "python"


class Environment:
    """The oldest one gets the lowest version of each requirement, and the newest the latest."""

    def __init__(self, folder, age):
        self.folder, self.age = folder, age
        self.python, self.bitfinch = folder / "bin" / "python", folder / "bin" / "bitfinch"
        self.constraints = folder / "constraints.txt"
        run([base_python(age), "-m", "venv", "--without-pip", folder])
        pins = [f"{name}=={version}" for name, version in LOWEST.items()]
        pins.append("pyparsing<3.3")  # later ones warn about the oldest matplotlib, and warnings are errors
        self.constraints.write_text("\n".join(pins if age == "oldest" else []))

    def run(self, *command, **settings):
        return run(command, cwd=self.folder, PYTHONPATH="", **settings)

    def install(self, requirement, **settings):
        pip = [base_python(self.age), "-m", "pip", "--python", self.python]
        self.run(*pip, "install", "--no-compile", "--constraint", self.constraints, requirement, **settings)
