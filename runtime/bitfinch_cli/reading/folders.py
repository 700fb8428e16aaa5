"""Pictures from files, and from folders that are named after their classes."""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.inputs.cells import distinct_cells
from bitfinch.inputs.picture_files import SUFFIXES, walk
from bitfinch.inputs.pictures import Pictures, fit_pictures
from bitfinch.inputs.rows import Table
from bitfinch_cli.output import note
from bitfinch_cli.reading.dataset import FILE, Data
from bitfinch_cli.reading.labels import tidy_labels

PART_PICTURES = 256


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


def read_pictures(
    arguments: Namespace, model: Model | None, labelled: bool, label: str | None, whole: bool
) -> Iterator[Data]:
    """Those that can be read. The others are named, and skipped."""
    files, folders = find_pictures([arguments.data, *getattr(arguments, "more", [])])
    labels = np.array([folder if label is None else label for folder in folders], object)
    if labelled and (loose := labels == "").any():
        if loose.all():
            raise BitfinchError(f"say what {files[0]} shows with --label")
        note(f"Left out {loose.sum():,} pictures that are in no class's folder, such as {files[loose.argmax()]}.")
        files, labels = [file for file, out in zip(files, loose, strict=True) if not out], labels[~loose]
    source = model.encoder.source if model else fit_pictures(files, arguments.size, arguments.crop)
    if not isinstance(source, Pictures):
        raise BitfinchError(
            f"{arguments.data}: this model was not trained on picture files, and takes a table or an array"
        )
    step, has_any = len(files) if whole else PART_PICTURES, False
    for start in range(0, len(files), step):
        some = files[start : start + step]
        thumbnails, faults = source.shrink_readable(some)
        has_any |= len(faults) < len(some)
        if not has_any and start + step >= len(files):
            raise BitfinchError(faults[0])
        for problem in faults.values():
            note(f"Skipped: {problem}.")
        if len(kept := start + np.delete(np.arange(len(some)), list(faults))):
            names = np.array([files[index] for index in kept], object)
            y = tidy_labels(*distinct_cells(labels[kept]), model.labels if model else None) if labelled else None
            yield Data(arguments.data, thumbnails, y, names, FILE, shown=Table([names], [FILE]))
