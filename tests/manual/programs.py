"""The programs that a shell example may call. Any other is not found, and fails the example.

Those that cannot simply run in a test have a rule here, which checks what can be checked. The shell reaches a rule as
`python programs.py NAME ARGUMENT...`, so this module imports little."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[2]
PLAIN = ["cat", "cmp", "cp", "cut", "gzip", "head", "ls", "mkdir", "mv", "sed", "tail", "wc"]
# Termux's index cannot be reached from a test, so a name is looked up there by whoever adds it here.
TERMUX_PACKAGES = {"python", "python-pip", "python-numpy", "clang", "make", "pkg-config", "libffi", "termux-api"}


def bitfinch(*words):
    """Runs. The demo, which never ends, gets a free port and is stopped once it has served its page."""
    command = [sys.executable, "-m", "bitfinch_cli", *words]
    if words[:1] != ("demo",):
        os.execv(sys.executable, command)
    from urllib.request import ProxyHandler, build_opener

    with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert b"<html" in build_opener(ProxyHandler({})).open(demo.stdout.readline().strip(), timeout=60).read()
        finally:
            demo.send_signal(signal.SIGINT)
    sys.exit(demo.returncode)


def python(*words):
    """A script runs. Modules take long, so `-m` needs only to find one, and for the benchmarks the named parts."""
    if words[0] != "-m":
        os.execv(sys.executable, [sys.executable, *words])
    module, *rest = words[1:]
    if module == "pip":
        pip(*rest)
    elif module == "venv":
        _environment(rest[-1])
    else:
        sys.path.insert(0, str(ROOT))
        for name in [module, *(f"benchmarks.{part}" for part in rest if module == "benchmarks")]:
            assert find_spec(name), f"there is no module {name}"


def _environment(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    if not Path(folder, "bin").exists():
        Path(folder, "bin").symlink_to(os.environ["MANUAL_PROGRAMS"])


def pip(action, *words):
    """What it installs must be this project with extras that exist, or a package that pyproject.toml names."""
    text = (ROOT / "pyproject.toml").read_text()
    assert action == "install"
    for word in words:
        if not word.startswith("-"):
            name, extras = re.match(r"([^\[ ]+)(?:\[(.*?)\])?", word).groups("")
            assert name in (".", "bitfinch") or re.search(rf'"{re.escape(name)}["<>=]', text), f"{name} is unknown"
            assert set(re.findall(r"\w+", extras)) <= set(tomllib.loads(text)["project"]["optional-dependencies"])


def make(*words):
    """CI itself makes the targets, so this is a dry run."""
    subprocess.run(["make", "--dry-run", "-C", ROOT, *words], check=True, stdout=subprocess.DEVNULL)
    _environment(".venv")


def apt(action, *words):
    """Debian must have the packages."""
    assert action in ("install", "update")
    if names := {word for word in words if not word.startswith("-")}:
        known = subprocess.run(["apt-cache", "show", *names], capture_output=True, text=True).stdout
        assert names <= set(re.findall(r"^Package: (.*)", known, re.M)), f"Debian lacks one of {names}"


def pkg(action, *names):
    assert action == "install" and set(names) <= TERMUX_PACKAGES


def sudo(name, *words):
    RULES[name](*words)


def mpirun(placement, _, name, *words):
    """Runs, but as two ranks on this machine."""
    sys.path.insert(0, str(ROOT))
    from benchmarks.evolving import mpirun

    assert placement in ("-n", "--host")
    os.execvp("mpirun", [*mpirun(2), Path(os.environ["MANUAL_PROGRAMS"], name), *words])


RULES = {rule.__name__: rule for rule in (bitfinch, python, pip, make, apt, pkg, sudo, mpirun)} | {"python3": python}


def install(folder):
    """Fills the one folder on the examples' path, which also serves as a virtual environment's `bin`."""
    (folder / "activate").touch()
    for name in PLAIN:
        (folder / name).symlink_to(shutil.which(name))
    for name in RULES:
        settings = [f"PATH={os.environ['PATH']}", f"MANUAL_PROGRAMS={folder}"]
        command = shlex.join([shutil.which("env"), *settings, sys.executable, "-P", __file__, name])
        (folder / name).write_text(f'#!{shutil.which("sh")}\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)


if __name__ == "__main__":
    RULES[sys.argv[1]](*sys.argv[2:])
