"""The instructions that a prediction executes on ARM, from qemu, and their cycles on llvm-mca's models."""

import re
import runpy
import subprocess
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import ROOT

MCA = "llvm-mca-22"


class Family(NamedTuple):
    triple: str
    qemu: list[str]
    models: dict[str, str]  # a column's title, and llvm-mca's name
    bound: list[str]  # eor, cnt and add, on the registers of chain {0}


class Instruction(NamedTuple):
    address: int
    text: str

    @property
    def counts_bits(self) -> bool:
        return self.text.startswith(("cnt", "vcnt"))


def output(*command: object, given: str | None = None) -> str:
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        raise RuntimeError(f"{command[0]}: {done.stderr[-3000:]}")
    return done.stdout


def build(compiler: Sequence[str], program: Path) -> Path:
    """With the flags of a real build, of which Python adds the last two."""
    flags = runpy.run_path(str(ROOT / "csrc" / "build.py"))["FLAGS"]
    sources = ["benchmarks/neon_driver.c", "csrc/neon.c", "csrc/jobs.c", "csrc/packing.c", "csrc/pool.c"]
    output(*compiler, *flags, "-fPIC", "-fwrapv", "-static", "-Icsrc", *sources, "-lm", "-o", program)
    return program


def trace(family: Family, program: Path, rows: int, widths: Sequence[int], sparse: bool = False) -> list[Instruction]:
    """One call of bf_predict, in order. qemu lists each straight run of code once, and logs every entry to it."""
    log = output(*family.qemu, "-d", "in_asm,exec,nochain", "-D", "/dev/stdout", program, int(sparse), rows, *widths)
    runs = {}
    for listing in re.findall(r"^IN:.*\n((?:0x.*\n)+)", log, re.MULTILINE):
        lines = re.findall(r"0x(\w+): +(?:[0-9a-f]{4,8} )+ *(.*)", listing)
        runs[int(lines[0][0], 16)] = [Instruction(int(address, 16), text) for address, text in lines]
    entries = re.findall(r"^Trace.*\[\w+/(\w+)/.*\] ?(.*)", log, re.MULTILINE)
    calls = [list(call) for _, call in groupby(entries, lambda entry: entry[1] == "main")]
    last = [call for call in calls if call[0][1] == "bf_predict"][-1]
    return [instruction for address, _ in last for instruction in runs[int(address, 16)]]


def middle(executed: list[Instruction], counts: int) -> list[Instruction]:
    """From the middle `cnt` up to the one that many later."""
    places = [place for place, one in enumerate(executed) if one.counts_bits]
    return executed[places[len(places) // 2] : places[len(places) // 2 + counts]]


def inner_loop(executed: list[Instruction]) -> list[Instruction]:
    """One turn of the loop that counts the most bits."""
    [(hottest, _)] = Counter(one for one in executed if one.counts_bits).most_common(1)
    places = [place for place, one in enumerate(executed) if one == hottest]
    return min((executed[start:end] for start, end in pairwise(places)), key=len)


def cycles(family: Family, model: str, lines: Sequence[str], turns: int) -> float:
    """For one turn. The models take every branch as predicted, and every load as a hit in the first cache."""
    # A call becomes a jump, since its body follows; llvm-mca would charge it 100 cycles.
    source = "\n".join(re.sub(r"^bl ", "b ", line) for line in lines)
    source = re.sub(r"^((?:b|b\.?\w\w|cbn?z|tbn?z|adrp?) .*)#0x\w+$", r"\1start", source, flags=re.MULTILINE)
    # In 32 bits it would charge a load of two 128-bit registers as one, and miss that the second is written.
    source = re.sub(r"vld1.8 \{(d\d+, d\d+), (.*?)\}, (\[.*?\])", r"vld1.8 {\1}, \3\nvld1.8 {\2}, \3", source)
    options = [f"-mtriple={family.triple}", f"-mcpu={model}", "-mattr=+neon", f"-iterations={turns}"]
    report = output(MCA, *options, "-all-views=false", "-summary-view", given=f"start:\n{source}\n")
    facts = dict(re.findall(r"^([\w ]+): +(\d+)$", report, re.MULTILINE))
    if int(facts["Instructions"]) != turns * len(source.splitlines()):  # it drops what it cannot parse
        raise RuntimeError(f"{MCA} did not take every instruction for {model}")
    return int(facts["Total Cycles"]) / turns
