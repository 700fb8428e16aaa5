"""Estimates for ARM, none of them a measurement: instructions under qemu, and cycles on llvm-mca's models."""

import os
import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks.measuring import table
from benchmarks.neon_tracing import Family, Instruction, build, cycles, inner_loop, middle, output, trace
from bitfinch_cli.standard_net import WIDTHS

# LLVM takes the A76 for an A57, but has a model of its sibling, the Neoverse N1. It has none of the A7.
ARM64 = Family(
    "aarch64",
    ["qemu-aarch64", "-cpu", "cortex-a53"],
    {"A53": "cortex-a53", "A72": "cortex-a72", "A76 (N1)": "neoverse-n1"},
    ["eor v1{0}.16b, v30.16b, v31.16b", "cnt v1{0}.16b, v1{0}.16b", "add v{0}.16b, v{0}.16b, v1{0}.16b"],
)
ARM32 = Family(
    "armv7a-linux-gnueabihf",
    ["qemu-arm", "-cpu", "cortex-a7"],
    {"A7 (A9)": "cortex-a9", "A72": "cortex-a72"},
    ["veor q{0}, q14, q15", "vcnt.8 q{0}, q{0}", "vadd.i8 q13, q12, q{0}"],
)
# As on Raspberry Pi OS, whose 32-bit form is built for ARMv6, and in Termux.
COMPILERS = {
    "64-bit": (
        ARM64,
        [
            *([gcc] for gcc in ["aarch64-linux-gnu-gcc", *os.environ.get("BITFINCH_OTHER_GCC", "").split()]),
            ["clang-22", "--target=aarch64-linux-gnu"],
        ],
    ),
    "32-bit": (
        ARM32,
        [
            ["arm-linux-gnueabi-gcc", "-march=armv6+fp", "-mfloat-abi=softfp"],
            ["clang-22", "--target=arm-linux-gnueabihf", "-mfpu=neon"],
        ],
    ),
}
LOOPS = {  # rows and neurons; many rows take a narrow layer through the same loop
    "many rows": (4, 64),
    "one row": (1, 64),
    "one row, 10 neurons": (1, 10),
}
BATCHES = (1, 64)  # the kernel takes any larger batch 64 rows at a time
LAYER_ROWS, TURNS = 8, 200


def _bound(family: Family, model: str) -> float:
    """Cycles for 128 bits, with eight independent chains and no loads."""
    return cycles(family, model, [line.format(chain) for line in family.bound for chain in range(8)], TURNS) / 8


def _costs(family: Family, executed: list[Instruction], bounds: dict[str, float], turns: int) -> list[str]:
    """Instructions and then cycles, for each `cnt`."""
    lines, counts = [one.text for one in executed], sum(one.counts_bits for one in executed)
    spent = {model: cycles(family, model, lines, turns) / counts for model in bounds}
    return [
        f"{len(lines) / counts:.2f}",
        *(f"{one:.2f} ({one / bounds[model] - 1:+.0%})" for model, one in spent.items()),
    ]


def _name(compiler: list[str]) -> str:
    version = output(*compiler, "-dumpversion").strip().split(".")[0]
    return f"{'clang' if 'clang' in compiler[0] else 'gcc'} {version}"


def main() -> None:
    least = 3 * sum(inputs * neurons for inputs, neurons in pairwise(WIDTHS)) / 128
    predictions = []
    for title, (family, compilers) in COMPILERS.items():
        bounds = {model: _bound(family, model) for model in family.models.values()}
        loops = [["bound", "", "3.00", *(f"{bound:.2f}" for bound in bounds.values())]]
        layers = []
        for compiler in compilers:
            name = _name(compiler)
            with tempfile.TemporaryDirectory() as folder:
                program = build(compiler, Path(folder, "predict"))
                for loop, (rows, neurons) in LOOPS.items():
                    executed = inner_loop(trace(family, program, rows, [1024, neurons]))
                    loops.append([loop, name, *_costs(family, executed, bounds, TURNS)])
                for rows in (LAYER_ROWS, 1) if family is ARM64 else ():  # the A9 model lacks a call's instructions
                    block = middle(trace(family, program, rows, [1024, 256, 1]), rows * 1024 * 64 // 128)
                    layers.append([rows, name, *_costs(family, block, bounds, 1)])
                totals = [
                    len(trace(family, program, rows, WIDTHS, sparse)) / rows
                    for sparse in (False, True)
                    for rows in BATCHES
                ]
            predictions.append([f"{title} {name}", *(f"{one:,.0f} ({one / least - 1:+.0%})" for one in totals)])
        columns = ["Compiler", "Instructions", *family.models]
        table([f"Estimate for 128 bits: {title} inner loop", *columns], loops)
        if layers:
            table([f"Estimate for 128 bits: {title} hidden layer, rows", *columns], layers)
    header = [
        f"Instructions a row under qemu (bound {least:,.0f})",
        *(f"{kind} {rows}" for kind in ("Batch", "Sparse, batch") for rows in BATCHES),
    ]
    table(header, predictions)
