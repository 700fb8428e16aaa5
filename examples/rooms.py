"""Writes synthetic readings of a room's climate: data.csv with how it felt, and new.csv without."""

import sys
from pathlib import Path

import numpy as np


def write(path: str, count: int, seed: int, labelled: bool) -> None:
    lines = ["temperature,humidity" + ",feel" * labelled]
    for temperature, humidity in np.random.default_rng(seed).uniform([10, 20], [35, 90], (count, 2)):
        felt = temperature + humidity / 10
        feel = "cold" if felt < 23 else "fine" if felt < 31 else "hot"
        lines.append(f"{temperature:.1f},{humidity:.0f}" + f",{feel}" * labelled)
    Path(path).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    if Path("data.csv").exists() or Path("new.csv").exists():  # they may well be the reader's own
        sys.exit("data.csv or new.csv is here already, so nothing was written")
    write("data.csv", 1000, seed=0, labelled=True)
    write("new.csv", 10, seed=1, labelled=False)
