"""Runs chosen rows of the table of paths."""

import argparse
from pathlib import Path

from benchmarks.measuring import give_peers_one_thread
from benchmarks.paths import main

parser = argparse.ArgumentParser("python -m benchmarks.paths", description=__doc__)
parser.add_argument("words", nargs="*", metavar="WORD", help="a part of a row's name (default: all rows)")
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keeps models and files for the next run")
arguments = parser.parse_args()
give_peers_one_thread()
main(arguments.words, arguments.keep)
