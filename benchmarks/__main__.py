"""Runs the benchmarks that are named, or all, and prints Markdown tables."""

import argparse
from importlib import import_module

from benchmarks.measuring import give_peers_one_thread

PARTS = ["inference", "threads", "training", "defaults", "startup", "feedback", "forgetting", "endurance"]
PARTS += ["convolution", "imports", "raw", "scarce", "unknown", "phone", "long", "depth", "tsetlin"]
PARTS += ["regression", "activations", "evolving", "experiments", "codec", "paths", "tables", "neon"]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS) + "; methods is the start of experiments")
chosen = parser.parse_args().parts or PARTS
if unknown := set(chosen) - {*PARTS, "methods"}:
    parser.error(f"there is no part {', '.join(unknown)}")
give_peers_one_thread()
for part in chosen:
    print(f"\n## {part}\n", flush=True)
    import_module(f"benchmarks.{part}").main()
