"""Runs the benchmarks that are named, or all, and prints Markdown tables."""

import argparse
import os
from importlib import import_module

from benchmarks.measuring import ONE_THREAD

PARTS = ["inference", "threads", "training", "defaults", "startup", "feedback", "forgetting", "endurance"]
PARTS += ["convolution", "imports", "raw", "scarce", "unknown", "phone", "long", "depth", "tsetlin"]
PARTS += ["regression", "activations", "evolving", "experiments"]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS) + "; methods is the start of experiments")
chosen = parser.parse_args().parts or PARTS
if unknown := set(chosen) - {*PARTS, "methods"}:
    parser.error(f"there is no part {', '.join(unknown)}")
os.environ.update(ONE_THREAD)  # for the peers; before numpy is imported
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they may hold a peer's BLAS below its best
    os.environ.pop(name, None)
for part in chosen:
    print(f"\n## {part}\n", flush=True)
    import_module(f"benchmarks.{part}").main()
