import copy
import hashlib
import json
import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bitfinch
from bitfinch import BitfinchError
from bitfinch.inputs.values import ValueEncoder
from bitfinch.model.model import from_bytes
from tests import reference
from tests.programs import expected_scores
from tests.support import FIXTURES, blobs, need_module


@pytest.fixture(scope="module", params=["chain", "graph"])
def small(request):
    if request.param == "graph":
        return bitfinch.load(FIXTURES / "v1-graph.finch").to_bytes()
    return bitfinch.train(*blobs(200, 3, 3), hidden=(20, 7), epochs=3, progress=False).to_bytes()


def opened(content):
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    header["__metadata__"]["structure"] = json.loads(header["__metadata__"]["structure"])
    return header, content[end:]


def sealed(header, data):
    """With a right checksum, as docs/file-format.md defines it."""
    header = copy.deepcopy(header)
    header["__metadata__"]["structure"] = json.dumps(header["__metadata__"]["structure"])
    text = json.dumps(header, separators=(",", ":")).encode()
    content = len(text).to_bytes(8, "little") + text + data
    return content[:35] + hashlib.sha256(content[:35] + content[99:]).hexdigest().encode() + content[99:]


def test_a_saved_model_comes_back_whole(digits, digit_model, tmp_path):
    digit_model.save(tmp_path / "m.finch")
    for again in (bitfinch.load(tmp_path / "m.finch"), pickle.loads(pickle.dumps(digit_model))):
        assert np.array_equal(again.scores(digits.x_test), reference.model_scores(digit_model, digits.x_test))
        assert again.to_bytes() == digit_model.to_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["m.finch"]


def test_the_safetensors_package_reads_the_documented_layout(digits, digit_model, tmp_path):
    digit_model.save(tmp_path / "m.finch")
    tensors = need_module("safetensors.numpy").load_file(tmp_path / "m.finch")
    values = digits.x_test.reshape(-1, 1, 64) >= tensors["encoder.levels"][:, None]
    inputs = np.where(values, 1, -1).reshape(len(values), -1)
    first, second = (np.unpackbits(tensors[f"{n}.weights"], bitorder="little").astype(int) * 2 - 1 for n in (1, 3))
    weights = [first.reshape(-1, inputs.shape[1]), second.reshape(10, -1)]
    expected = reference.scores(inputs, weights, [tensors["2.thresholds"]], tensors["4.scale"], tensors["4.bias"])
    assert np.array_equal(digit_model.scores(digits.x_test), expected)


def test_format_version_1_still_opens():
    model, expected = bitfinch.load(FIXTURES / "v1.finch"), json.loads((FIXTURES / "v1.json").read_text())
    assert model.scores(expected["rows"]).tolist() == expected["scores"]
    assert model.labels.tolist() == expected["labels"]
    assert len(model.learning.summary.classes) == expected["clusters"]
    model, x = bitfinch.load(FIXTURES / "v1-graph.finch"), np.arange(50.0).reshape(1, 2, 5, 5) % 7 - 3
    assert len({type(operation) for operation in model.operations}) == 9
    assert np.allclose(model.scores(x), expected["graph_scores"], atol=1e-6)
    assert np.allclose(model.scores(x), expected_scores(model, x), atol=1e-6)


@pytest.mark.parametrize(("hidden", "classes"), [((1,), 2), ((20, 20), 3), ((1000,), 1000)])
def test_a_weight_takes_one_bit_and_a_neuron_four_bytes(hidden, classes):
    model = bitfinch.train(*blobs(2 * classes + 50, 5, classes), hidden=hidden, epochs=1, progress=False)
    widths = (model.encoder.width, *hidden, classes)
    encoder_bytes = model.encoder.cuts.nbytes + model.encoder.cut_counts.nbytes
    limit = sum(a * b for a, b in pairwise(widths)) / 8 + 4 * sum(widths[1:]) + encoder_bytes + 2048
    assert len(model.replace(learning=None).to_bytes()) <= limit


def test_every_truncation_and_every_altered_byte_is_refused(small):
    for place in range(len(small)):
        for content in (small[:place], small[:place] + bytes([small[place] ^ 1]) + small[place + 1 :]):
            with pytest.raises(BitfinchError, match=r"cut short or altered|not a bitfinch model|empty"):
                from_bytes(content)


def test_newer_oversized_and_absent_files_are_refused_by_name(small, tmp_path):
    header, data = opened(small)
    assert from_bytes(sealed(header, data)).to_bytes() == small
    header["__metadata__"]["version"] = "99"
    (tmp_path / "newer").write_bytes(sealed(header, data))
    with (tmp_path / "large").open("wb") as file:
        file.truncate(300 << 20)
    for name, message in [("newer", "version 99.*Upgrade"), ("large", "too large"), ("absent", "No such file")]:
        with pytest.raises(BitfinchError, match=f"{name}.*{message}"):
            bitfinch.load(tmp_path / name)


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        if key != "sha256":
            yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def refused_or_right(content):
    try:
        model = from_bytes(content)
    except BitfinchError:
        return True
    x = np.ones((3, *model.encoder.shape), np.float32)
    if isinstance(model.encoder, ValueEncoder):
        return model.scores(x).shape == (3, len(model.labels))
    return np.array_equal(model.scores(x), reference.model_scores(model, x))


@pytest.mark.parametrize("value", [None, -1, 0, 1, 2**31, 10**30, 1.5, "", "F32", [], [0], [2**20, 2**20], {}, True])
def test_nonsense_under_a_right_checksum_is_refused_or_harmless(small, value):
    header, data = opened(small)
    for node, key in list(places(header)):
        if key != "__metadata__":
            original, node[key] = node[key], value
            assert refused_or_right(sealed(header, data)), key
            node[key] = original


@given(st.integers(0, 2**32 - 1))
def test_random_tensors_under_a_right_checksum_are_refused_or_harmless(small, seed):
    (header, data), rng = opened(small), np.random.default_rng(seed)
    start, data = rng.integers(len(data) - 16), bytearray(data)
    data[start : start + 16] = rng.bytes(16)
    assert refused_or_right(sealed(header, bytes(data)))


def test_a_failed_save_leaves_the_old_file(digit_model, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.finch").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(BitfinchError, match="No space left"):
        digit_model.save(tmp_path / "m.finch")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
