"""Follows a page as a reader would: its examples in order, in one folder and one Python session."""

import io
import json
import os
import re
import subprocess
from contextlib import chdir, redirect_stdout

from tests.manual.own_files import MAKERS
from tests.platforms.building import need_program
from tests.support import ROOT, need_module

# What an example needs beyond the core, by the words that give it away.
MODULES = {
    "onnx": "onnx",
    "sklearn": "sklearn",
    "pandas": "pandas",
    "cartpole|gymnasium": "gymnasium",
    r"garage|\.(jpg|png)": "PIL",
    "--plot": "matplotlib",
    "bitfinch demo": "waitress",
    "mpirun": "mpi4py",
}
PROGRAMS = {"mpirun": "mpirun", r"\bapt install": "apt-cache"}
BUDGET = r"(--seconds |\bseconds=)[\d.]+"


class Reader:
    def __init__(self, folder, programs):
        self.folder, self.programs, self.names = folder, programs, {"__name__": "__main__"}
        (folder / "examples").symlink_to(ROOT / "examples")

    def follow(self, block):
        """Returns what the block prints."""
        if block.file:
            (self.folder / block.file).write_text(block.text)
        runners = {"python": self._python, "sh": self._shell, "c": self._c, "json": self._json}
        if block.language not in runners:
            assert block.file or block.language == "text", f"{block.place}: no rule runs {block.language!r}"
            return ""
        self._provide(block.text)
        return runners[block.language](block._replace(text=re.sub(BUDGET, r"\g<1>0.5", block.text)))

    def _provide(self, text):
        for table, need in ((MODULES, need_module), (PROGRAMS, need_program)):
            for pattern, name in table.items():
                if re.search(pattern, text):
                    need(name)
        if "python examples/" not in text:  # those write their own
            for name in set(re.findall(r"(?<!-o )(?<![\w.])[\w.]+", text)) & set(MAKERS):
                if not (self.folder / name).exists():
                    MAKERS[name](self.folder / name)

    def _python(self, block):
        """A comment after a `print` is the line that it must print."""
        page, line = block.place.split(":")
        with chdir(self.folder), redirect_stdout(io.StringIO()) as out:
            exec(compile("\n" * int(line) + block.text, ROOT / page, "exec"), self.names)
        for promised in re.findall(r"^ *print\(.*\)  # (.*)", block.text, re.M):
            assert promised in out.getvalue().splitlines(), f"{block.place} printed {out.getvalue()}"
        return out.getvalue()

    def _shell(self, block):
        settings = {"HOME": str(self.folder), "XDG_DATA_HOME": ""}
        script = f"PATH={self.programs}\n{block.text}"
        return self._run(block, ["bash", "-euo", "pipefail", "-c", script], os.environ | settings)

    def _c(self, block):
        (self.folder / "main.c").write_text(block.text)
        self._run(block, [need_program("cc"), "-std=c99", "-Wall", "-Werror", "main.c", "-o", "main"])
        return self._run(block, ["./main"])

    def _json(self, block):
        json.loads(block.text)
        return ""

    def _run(self, block, command, environment=None):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        result = subprocess.run(command, cwd=self.folder, env=environment, timeout=300, **streams)
        assert result.returncode == 0, f"{block.place}\n{block.text}\n{result.stderr}"
        return result.stdout
