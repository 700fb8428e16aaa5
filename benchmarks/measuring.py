"""What the benchmarks share."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
SEEDS = (0, 1, 2)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def give_peers_one_thread() -> None:
    """Call it before numpy is imported."""
    os.environ.update(ONE_THREAD)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they may hold a peer's BLAS below its best
        os.environ.pop(name, None)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def start(function: str, *arguments: object, python: str = sys.executable) -> subprocess.Popen[str]:
    """Call "module.function" of this package in a process of its own."""
    module, name = function.rsplit(".", 1)
    code = f"import json; from benchmarks.{module} import {name}; print(json.dumps({name}(*{arguments!r})))"
    return subprocess.Popen([python, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=ROOT)


def result(process: subprocess.Popen[str]) -> Any:
    out, err = process.communicate()
    if process.returncode:
        raise RuntimeError(err[-3000:])
    return json.loads(out.splitlines()[-1])


def process_figure(file: str, name: str) -> int:
    """Such as ("status", "VmHWM"), the peak memory in KiB."""
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def megabytes(name: str = "VmHWM") -> float:
    """This process's peak memory, or with "VmRSS" what it holds now."""
    return process_figure("status", name) * 1024 / 1e6
