"""Spoils a container of any kind and seals it again, so that the damage gets past the checksum to the reader."""

import copy
import hashlib
import json
import random

import numpy as np
from hypothesis import strategies as st

SEEDS = st.integers(0, 2**32 - 1)
_TYPES = {"F32": "<f4", "I32": "<i4", "U32": "<u4", "F16": "<f2", "I16": "<i2", "U16": "<u2", "I8": "|i1", "U8": "|u1"}
_WHOLE = [-(2**63), -(2**31), -1, 0, 1, 2, 3, 63, 64, 65, 255, 4096, 65535, 2**20, 2**31 - 1, 2**32, 2**64]
_REAL = [0.0, -1.0, 0.5, 1e-40, 6e4, 3e38, -3e38, float("inf"), -float("inf"), float("nan")]
_OTHER = [None, True, False, "", "x", "\ud800", [], [0], [[]], [2**20, 2**20], {}, {"0": 0}]


def opened(content):
    """The metadata, with its structure parsed, and copies of the tensors."""
    end = 8 + int.from_bytes(content[:8], "little")
    header, tensors = json.loads(content[8:end]), {}
    metadata = header.pop("__metadata__")
    for name, entry in header.items():
        data = content[end:][slice(*entry["data_offsets"])]
        tensors[name] = np.frombuffer(data, _TYPES[entry["dtype"]]).reshape(entry["shape"]).copy()
    return metadata | {"structure": json.loads(metadata["structure"])}, tensors


def sealed(metadata, tensors):
    """As docs/file-format.md defines it. Tensors keep their order, so some may be misaligned."""
    header, data = {"__metadata__": metadata | {"structure": json.dumps(metadata["structure"])}}, b""
    for name, tensor in tensors.items():
        kind = next(kind for kind, dtype in _TYPES.items() if dtype == tensor.dtype.str)
        header[name] = {"dtype": kind, "shape": tensor.shape, "data_offsets": [len(data), len(data) + tensor.nbytes]}
        data += tensor.tobytes()
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    content = len(text).to_bytes(8, "little") + text + data
    return content[:35] + hashlib.sha256(content[:35] + content[99:]).hexdigest().encode() + content[99:]


def mutated(content, seed):
    """With one to three changes to its structure or its tensors, and a right checksum."""
    (metadata, tensors), chance = opened(content), random.Random(seed)
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        if tensors and chance.random() < 0.5:
            _change_tensor(tensors, chance)
        else:
            metadata["structure"] = mutated_json(metadata["structure"], chance)
    return sealed(metadata, tensors)


def mutated_json(value, chance):
    """A copy in which one place, at any depth, is changed, dropped, repeated or overwritten by another."""
    root = [copy.deepcopy(value)]
    places = list(_places(root))
    node, key = chance.choice(places)
    old, action = node[key], chance.random()
    if action < 0.1 and node is not root:
        del node[key]
    elif action < 0.2 and isinstance(node, list):
        node.insert(key, copy.deepcopy(old))
    elif action < 0.35:
        other, other_key = chance.choice(places)
        node[key] = copy.deepcopy(other[other_key])
    elif action < 0.85 and type(old) is int:  # near misses get further than nonsense does
        node[key] = chance.choice([old - 1, old + 1, old * 2, old // 2, -old, chance.choice(_WHOLE)])
    elif action < 0.85 and type(old) is float:
        node[key] = chance.choice(_REAL)
    else:
        node[key] = copy.deepcopy(chance.choice(_WHOLE + _REAL + 2 * _OTHER))
    return root[0]


def _places(node):
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 24)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _change_tensor(tensors, chance):
    name = chance.choice(sorted(tensors))
    tensor, action = np.atleast_1d(tensors[name]), chance.randrange(10)
    axis = chance.randrange(tensor.ndim)
    if action == 0:
        del tensors[name]
    elif action == 1:
        tensors[name] = tensors[chance.choice(sorted(tensors))].copy()
    elif action == 2:
        kind = np.dtype(chance.choice(list(_TYPES.values())))
        tensors[name] = np.frombuffer(tensor.tobytes(), kind, tensor.nbytes // kind.itemsize).copy()
    elif action == 3:
        tensors[name] = chance.choice([tensor.T, tensor.ravel(), tensor[None], tensor[..., None]]).copy()
    elif action == 4 and tensor.size:
        size = tensor.shape[axis]
        kept = np.arange(chance.choice([0, 1, size - 1, size + 1, size // 2, size * 2]))
        tensors[name] = tensor.take(kept, axis, mode="wrap")
    elif action == 5:
        tensors[name] = np.frombuffer(chance.randbytes(tensor.nbytes), tensor.dtype).reshape(tensor.shape).copy()
    elif tensor.size:
        extreme = chance.choice(_REAL if tensor.dtype.kind == "f" else _WHOLE[:-1])
        with np.errstate(over="ignore"):
            tensor.flat[slice(None) if action == 6 else chance.randrange(tensor.size)] = np.array(extreme).astype(
                tensor.dtype
            )
