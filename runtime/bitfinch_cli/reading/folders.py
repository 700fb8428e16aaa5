"""Pictures from files, and from folders that are named after their classes."""

import os
import warnings
from collections.abc import Sequence

import numpy as np

from bitfinch import BitfinchError
from bitfinch.inputs.picture_files import SUFFIXES, walk
from bitfinch.inputs.pictures import Pictures, Thumbnails
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import note


def find_pictures(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files, and their labels: the folder just below the one that is given, or else that one."""
    found = []
    warnings.filterwarnings("ignore", "Image size")  # Pillow's, of a large photo; the limit is checked on reading
    for path in paths:
        if not os.path.isdir(path):
            found.append((path, ""))
            continue
        own = [(file, os.path.relpath(file, path).split(os.sep)[:-1]) for file in walk(path)]
        if not own:
            raise BitfinchError(f"{path} holds no pictures ({', '.join(SUFFIXES[:8])})")
        alone = "" if any(folders for _, folders in own) else os.path.basename(os.path.abspath(path))
        found += [(file, folders[0] if folders else alone) for file, folders in own]
    return [file for file, _ in found], [label for _, label in found]


def read_pictures(files: list[str], source: Pictures) -> tuple[Thumbnails, Array]:
    """Those that can be read, and which they are."""
    thumbnails, faults = source.shrink_readable(files)
    if len(faults) == len(files):
        raise BitfinchError(faults[0])
    for problem in faults.values():
        note(f"Skipped: {problem}.")
    return thumbnails, np.delete(np.arange(len(files)), list(faults))
