"""The files that `bitfinch codec` reads and writes."""

import io
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bitfinch import BitfinchError, Codec
from bitfinch.codec.images import pixels, spread
from bitfinch.inputs.picture_files import SUFFIXES, as_pictures, decoded, is_path, pillow, walk
from bitfinch.kernels.arrays import Array
from bitfinch_cli import options
from bitfinch_cli.output import note

SUFFIX = ".bfi"
SHOWN_SIDE, SHEET_WIDTH, SHEET_ROWS, GAP = 96, 1280, 3, 6


class Job(NamedTuple):
    source: Any  # a path or an array
    name: str  # for messages
    target: str


def _found(paths: Sequence[str], part: str, suffixes: tuple[str, ...] = SUFFIXES) -> Iterator[Job]:
    """A target here is a name below the output folder, without a suffix."""
    for path in paths:
        stem = os.path.splitext(os.path.basename(path))[0]
        if os.path.isdir(path):
            if not (files := list(walk(path, suffixes=suffixes))):
                raise BitfinchError(f"{path} holds no files that end in {', '.join(suffixes[:8])}")
            yield from (Job(file, file, os.path.splitext(os.path.relpath(file, path))[0]) for file in files)
        elif suffixes is SUFFIXES and _holds_arrays(path):
            images = _arrays(path, part)
            digits = len(str(len(images) - 1))
            yield from (Job(image, f"{path} image {i}", f"{stem}-{i:0{digits}}") for i, image in enumerate(images))
        else:
            yield Job(path, path, stem)


def _holds_arrays(path: str) -> bool:
    return path.lower().endswith((".npz", ".npy"))


def _arrays(path: str, part: str) -> Sequence[Array]:
    from bitfinch_cli.reading.arrays import read_arrays

    try:
        (x,) = (data.x for data in read_arrays(path, part, labelled=False, whole=True))
        return as_pictures(x[None] if x.ndim == 3 and x.shape[2] <= 4 else x)
    except (BitfinchError, OSError) as error:
        raise BitfinchError(f"{path}: {getattr(error, 'strerror', error)}") from None


def images_in(paths: Sequence[str], part: str) -> Sequence[Any]:
    """Paths and arrays. Files in a folder that are no pictures are left out, with a note."""
    if len(paths) == 1 and _holds_arrays(paths[0]):
        return _arrays(paths[0], part)
    images = []
    for job in _found(paths, part):
        try:
            if is_path(job.source) and job.source not in paths:
                decoded(job.source, header_only=True)
            images.append(job.source)
        except BitfinchError as error:
            note(f"Skipped: {error}.")
    return images


def plan_jobs(paths: Sequence[str], output: str, codec: str, encodes: bool, force: bool) -> list[Job]:
    """Before anything is written, so that no original is lost to a namesake."""
    jobs = list(_found(paths, "test", SUFFIXES if encodes else (SUFFIX,)))
    if len(jobs) == 1 and not (os.path.isdir(output) or os.path.isdir(paths[0]) or output.endswith(os.sep)):
        options.check_output(output, codec, *paths)
        if output.lower().endswith(SUFFIXES) if encodes else not output.lower().endswith(".png"):
            raise BitfinchError(f"{output} must end in {SUFFIX if encodes else '.png'}")
        return [jobs[0]._replace(target=output)]
    if os.path.exists(output) and not os.path.isdir(output):
        raise BitfinchError(f"{output} is a file, but several images need a folder")
    jobs = [job._replace(target=os.path.join(output, job.target + (SUFFIX if encodes else ".png"))) for job in jobs]
    claimed: dict[str, Job] = {}
    for job in jobs:
        if (other := claimed.setdefault(job.target.lower(), job)) is not job:
            raise BitfinchError(f"{other.name} and {job.name} would both become {job.target}")
        if os.path.lexists(job.target) and not force:
            raise BitfinchError(f"{job.target} exists; choose another folder, or give --force")
    return jobs


def png_bytes(image: Array) -> bytes:
    content = io.BytesIO()
    pillow().fromarray(image[..., 0] if image.shape[2:] == (1,) else image).save(content, "PNG", compress_level=1)
    return content.getvalue()


def side_by_side(codec: Codec, images: Sequence[Any]) -> Array:
    """Originals, each left of its reconstruction. Of a large image the middle is shown, as shrinking hides faults."""
    zoom = max(1, SHOWN_SIDE // max(codec.shape[:2]))
    height, width = (min(side * zoom, SHEET_WIDTH // 2 - 2 * GAP) for side in codec.shape[:2])
    columns = SHEET_WIDTH // (2 * width + 4 * GAP)
    chosen = spread(len(images), columns * SHEET_ROWS)
    cells = np.full(
        (math.ceil(len(chosen) / columns) * columns, 2, height + 2 * GAP, width + 2 * GAP, 3), 255, np.uint8
    )
    for cell, index in zip(cells, chosen, strict=False):
        original = pixels(images[index])
        decoded_again = pixels(codec.decode(codec.encode(original)))
        for half, left, image in zip(cell, (2 * GAP - 1, 1), (original, decoded_again), strict=True):
            y, x = (
                max(0, side - shown // zoom) // 2 for side, shown in zip(image.shape, (height, width), strict=False)
            )
            part = image[y : y + height // zoom, x : x + width // zoom].repeat(zoom, 0).repeat(zoom, 1)
            half[GAP : GAP + part.shape[0], left : left + part.shape[1]] = part
    rows = cells.reshape(-1, 2 * columns, *cells.shape[2:])[:, : 2 * len(chosen)]
    return rows.swapaxes(1, 2).reshape(len(rows) * rows.shape[2], -1, 3)
