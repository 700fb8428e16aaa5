"""A safetensors file with a format name, a version and a checksum. docs/file-format.md describes it."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.files import FilePath
from bitfinch.kernels.arrays import Array

MAX_FILE_BYTES = 256 << 20
MAX_HEADER_BYTES = 16 << 20
_DTYPES = {"F32": "<f4", "I32": "<i4", "U32": "<u4", "F16": "<f2", "I16": "<i2", "U16": "<u2", "I8": "|i1", "U8": "|u1"}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
# The checksum has a fixed place, so it can cover every other byte.
_OPENING = b'{"__metadata__":{"sha256":"'
_CHECKSUM = slice(8 + len(_OPENING), 8 + len(_OPENING) + 64)
T = TypeVar("T")


def _checksum(content: bytes | bytearray, *rest: memoryview) -> bytes:
    digest = hashlib.sha256(content[: _CHECKSUM.start])
    for part in (memoryview(content)[_CHECKSUM.stop :], *rest):
        digest.update(part)
    return digest.hexdigest().encode()


def stated_checksum(content: bytes) -> bytes:
    return bytes.fromhex(content[_CHECKSUM].decode())


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def pack(kind: str, version: int, structure: object, tensors: Mapping[str, Array]) -> bytes:
    metadata = {"sha256": "0" * 64, "format": kind, "version": str(version), "structure": _compact(structure)}
    header: dict[str, object] = {"__metadata__": metadata}
    ordered = sorted(tensors.items(), key=lambda item: -item[1].itemsize)  # so that each is aligned
    end = 0
    for name, tensor in ordered:
        start, end = end, end + tensor.nbytes
        header[name] = {"dtype": _NAMES[tensor.dtype.str], "shape": tensor.shape, "data_offsets": [start, end]}
    text = _compact(header).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > MAX_HEADER_BYTES or 8 + len(text) + end > MAX_FILE_BYTES:
        raise BitfinchError(f"the {kind} is too large to save: the limit is {MAX_FILE_BYTES >> 20} MiB")
    opening = bytearray(len(text).to_bytes(8, "little") + text)
    data = [np.ascontiguousarray(tensor).ravel().data for _, tensor in ordered]
    opening[_CHECKSUM] = _checksum(opening, *data)
    return b"".join([opening, *data])


def read(path: FilePath) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_FILE_BYTES:
                raise BitfinchError(f"{path}: the file is too large; the limit is {MAX_FILE_BYTES >> 20} MiB")
            return file.read(size or MAX_FILE_BYTES)  # a pipe has no size
    except OSError as error:
        raise BitfinchError(f"cannot read {path}: {error.strerror}") from None


def load(path: FilePath, from_bytes: Callable[[bytes, int], T], threads: int) -> T:
    content = read(path)
    try:
        return from_bytes(content, threads)
    except BitfinchError as error:
        raise BitfinchError(f"{path}: {error}") from None


@contextmanager
def making_sense() -> Iterator[None]:
    """Around the reading of a file whose checksum is right, but whose content may be anything."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise BitfinchError(f"the file is malformed ({type(error).__name__}: {error})") from None


def unpack(content: bytes, kind: str, newest_version: int) -> tuple[Any, dict[str, Array]]:
    """The structure and the tensors. A header that has the right checksum but makes no sense raises LookupError,
    TypeError or ValueError, as the caller's own reading of the structure will."""
    if content[8 : _CHECKSUM.start] != _OPENING:
        raise BitfinchError(f"this is not a {kind} file" if content else "the file is empty")
    data_start = 8 + int.from_bytes(content[:8], "little")
    if content[_CHECKSUM] != _checksum(content):
        raise BitfinchError("the file is cut short or altered: its checksum does not match. Copy it again")
    if data_start > min(len(content), 8 + MAX_HEADER_BYTES):
        raise ValueError("the header is too long")
    header = json.loads(content[8:data_start])
    metadata = header.pop("__metadata__")
    if metadata["format"] != kind:
        raise BitfinchError(f"this is a {metadata['format']} file, not a {kind} file")
    if int(metadata["version"]) > newest_version:
        raise BitfinchError(
            f"the file has format version {metadata['version']}, newer than this bitfinch reads ({newest_version}). "
            "Upgrade bitfinch"
        )
    tensors, end = {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, shape = np.dtype(_DTYPES[entry["dtype"]]), entry["shape"]
        if not all(type(size) is int and 0 <= size <= MAX_FILE_BYTES for size in shape):
            raise ValueError(f"tensor {name} has no valid shape")
        start, end = end, end + math.prod(shape) * dtype.itemsize
        if entry["data_offsets"] != [start, end] or data_start + end > len(content):
            raise ValueError(f"tensor {name} is out of place")
        tensors[name] = np.frombuffer(content, dtype, math.prod(shape), data_start + start).reshape(shape)
    if data_start + end != len(content):
        raise ValueError("there are bytes after the last tensor")
    return json.loads(metadata["structure"]), tensors
