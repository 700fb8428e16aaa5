import copy
import hashlib
import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bitfinch
from bitfinch import BitfinchError, Codec
from bitfinch.codec import boltzmann_fitting, quality
from bitfinch.codec.boltzmann import Boltzmann
from tests.codec.reference import clouds, decoded_image
from tests.support import FIXTURES, data_file, need_module

TRAIN, TEST = clouds(400, 16, 16), clouds(20, 16, 16, seed=1)


def fit(images, ratio=16, **settings):
    return Codec.fit(images, ratio, **{"sweeps": 3, "progress": False} | settings)


def mse(a, b):
    return np.square(np.asarray(a, float) - b).mean()


def round_trip(codec, images):
    return np.array([codec.decode(codec.encode(image)) for image in images])


@pytest.fixture(scope="module")
def codec():
    return fit(TRAIN, fragment=8)


def test_on_cifar_a_brief_fit_beats_webp_at_192_bytes():
    need_module("PIL")
    from benchmarks.codec_peers import webp

    with np.load(data_file("cifar10.npz")) as data:
        x = data["x_train"]
    codec, test = fit(x[:1000], sweeps=4), x[-100:]
    assert {len(codec.encode(image)) for image in test} == {192}
    assert mse(round_trip(codec, test), test) < 0.85 * mse(round_trip(webp(192, 4), test), test)


@pytest.mark.parametrize(
    "settings",
    [
        {"fragment": 8},
        {"fragment": 5, "shared": False, "ratio": 7.3},
        {"fragment": 16, "ratio": 100},
        {"method": "adam", "shared": False, "sweeps": 4},
        {"method": "adam", "stack": (40, 30), "shared": False, "sweeps": 12},
        {"method": "adam", "stack": (24, 24), "shared": True, "sweeps": 1},
        {"method": "anneal", "fragment": 2, "shared": False, "sweeps": 2},
    ],
    ids=str,
)
def test_every_design_decodes_as_its_file_says_and_learns(settings, tmp_path):
    need_module("safetensors")
    images = np.ascontiguousarray(TRAIN[:, :14, :15])
    fit(images, **settings).save(tmp_path / "codec")
    codec, test = Codec.load(tmp_path / "codec"), TEST[:, :14, :15]
    codes = [codec.encode(image) for image in test]
    assert {len(code) for code in codes} == {int(14 * 15 * 3 / settings.get("ratio", 16))}
    expected = [decoded_image(tmp_path / "codec", code) for code in codes]
    assert np.array_equal([codec.decode(code) for code in codes], expected)
    assert mse(expected, test) < 0.3 * test.var()


def test_more_bytes_and_more_sweeps_each_lower_the_error(codec):
    errors = [mse(round_trip(fit(TRAIN[:100], ratio), TEST), TEST) for ratio in (768, 64, 4, 1)]
    assert all(np.diff(errors) < 0)
    assert errors[-1] < 2
    hasty = [codec.decode(codec.encode(image, sweeps=0)) for image in TEST]
    assert mse(round_trip(codec, TEST), TEST) < 0.97 * mse(hasty, TEST)


@given(st.integers(1, 70), st.integers(1, 70))
def test_an_image_of_any_size_comes_back_with_its_edges(codec, height, width):
    image = clouds(1, 70, 70)[0, :height, :width]
    code = codec.encode(image, sweeps=20)
    again, header = codec.decode(code), 0 if (height, width) == (16, 16) else 12
    assert (again.shape, again.dtype) == (image.shape, np.uint8)
    assert len(code) == header + max(image.size // 16, -(-height // 8) * -(-width // 8))
    if min(height, width) > 32:
        edges = [np.concatenate([one[-1], one[:, -1]]) for one in (image, again)]
        assert mse(*edges) < 0.5 * edges[0].var()


def test_a_busy_corner_gets_the_bits_that_a_flat_sky_does_not_need(codec):
    busy = clouds(1, 64, 64)[0]
    corner = np.full_like(busy, 128)
    corner[:16, :16] = busy[:16, :16]
    among_busy, among_flat = (mse(again[:16, :16], busy[:16, :16]) for again in round_trip(codec, [busy, corner]))
    assert among_flat < 0.6 * among_busy


@pytest.mark.parametrize("shape", [(16, 16), (16, 16, 1)])
def test_grey_images_keep_their_shape_and_colour_is_not_dropped(shape):
    codec = fit(TRAIN[..., 0].reshape(-1, *shape), 8)
    code = codec.encode(TEST[0, ..., 0])
    assert (len(code), codec.decode(code).shape) == (32, shape)
    assert codec.encode(TEST[0, ..., [0, 0, 0]].transpose(1, 2, 0)) == code
    with pytest.raises(BitfinchError, match="is in colour"):
        codec.encode(TEST[0])


def test_a_fixed_camera_s_background_costs_no_bytes(rng, tmp_path):
    view = rng.integers(40, 216, (140, 150, 3))  # noise, which no codec could compress
    frames = (view + (clouds(14, 140, 150) - 128.0) / 4).clip(0, 255).astype(np.uint8)
    codec = fit(frames[:12], 60)
    assert mse(round_trip(codec, frames[12:]), frames[12:]) < 0.02 * view.var()
    codec.save(tmp_path / "codec")
    need_module("safetensors")
    assert np.array_equal(codec.decode(code := codec.encode(frames[-1])), decoded_image(tmp_path / "codec", code))
    doubled = frames[-1].repeat(2, 0).repeat(2, 1)
    assert mse(round_trip(codec, [doubled]), doubled) < 0.02 * view.var()


def test_places_get_their_own_machines_only_where_they_differ(rng):
    patterns = rng.normal(0, 10, (4, 8, 4, 6, 3, 4))  # for each place, the few ways in which it varies
    images = 128 + np.einsum("aybxck,nabk->naybxc", patterns, rng.normal(size=(1500, 4, 4, 4))).reshape(-1, 32, 24, 3)
    assert not fit(images.clip(0, 255).astype(np.uint8), 64, fragment=8, sweeps=1).shared
    assert fit(clouds(300, 32, 24), 64, fragment=8, sweeps=1).shared


@pytest.mark.parametrize(
    "images", [np.zeros((1, 8, 8, 3), np.uint8), np.full((3, 1, 40), 255), np.ones((2, 300, 2, 3))]
)
@pytest.mark.parametrize("method", ["codes", "adam"])
def test_flat_and_thin_images_fit(images, method):
    expected = images * (255 if images.dtype == float else 1)
    assert mse(round_trip(fit(images, 4, method=method), images), expected) < 4


@pytest.mark.parametrize("settings", [{}, {"method": "adam", "shared": False, "sweeps": 2}], ids=str)
def test_a_seed_gives_one_codec_on_any_number_of_threads(settings):
    one, two, other = (fit(TRAIN[:60], 32, threads=n, seed=seed, **settings) for n, seed in ((1, 0), (2, 0), (2, 1)))
    assert one.to_bytes() == two.to_bytes() != other.to_bytes()
    assert copy.deepcopy(one).encode(TEST[0], header=True) == two.encode(TEST[0], header=True)


def test_ctrl_c_returns_the_codec_so_far():
    def press(progress):
        seen.append(progress)
        if not progress.finished:
            raise KeyboardInterrupt

    seen = []
    codec = fit(TRAIN[:60], 32, sweeps=20, progress=press)
    assert seen[-1].interrupted
    assert seen[-1].sweeps < 5
    assert mse(round_trip(codec, TEST), TEST) < 0.3 * TEST.var()


def test_foreign_short_and_boastful_bytes_are_refused_by_name(codec):
    whole, other = codec.encode(TEST[0], header=True), fit(TRAIN, fragment=8, seed=1)
    assert whole[12:] == codec.encode(TEST[0])
    faults = {
        other.encode(TEST[0], header=True): "from another codec",
        whole[:8] + struct.pack("<HH", 65535, 65535) + whole[12:]: "65,535 x 65,535 pixels is past the limits",
        whole[:8] + struct.pack("<HH", 6000, 6000) + whole[12:]: "6,000 x 6,000 pixels takes 6,750,012",
        whole[:8] + bytes(4): "past the limits",
        whole + b"\0": "too long",
        b"\xff" * 48: "damaged",
        "text": "takes the bytes",
    } | {whole[:length]: "cut short" for length in range(len(whole))}
    for data, message in faults.items():
        with pytest.raises(BitfinchError, match=message):
            codec.decode(data)
    with pytest.raises(BitfinchError, match="lacks its header"):
        codec.decode(whole[12:], header=True)


def test_a_model_is_no_codec_and_a_codec_no_model(codec, tmp_path):
    codec.save(tmp_path / "codec")
    with pytest.raises(BitfinchError, match="a bitfinch codec file, not a bitfinch model"):
        bitfinch.load(tmp_path / "codec")
    with pytest.raises(BitfinchError, match="a bitfinch model file, not a bitfinch codec"):
        Codec.load(FIXTURES / "v1.finch")
    with pytest.raises(BitfinchError, match="cut short"):
        Codec.from_bytes(codec.to_bytes()[:-1])


@pytest.mark.parametrize(
    ("images", "settings", "message"),
    [
        ([], {}, "no images"),
        (TRAIN[0], {}, r"for one, pass \[picture\]"),
        (TRAIN * -1.0, {}, "values must be from 0"),
        (TRAIN, {"ratio": 0.5}, "ratio must be"),
        (TRAIN, {"ratio": float("nan")}, "ratio must be"),
        (TRAIN, {"ratio": 1000}, "gets 0 bytes"),
        (TRAIN, {"fragment": 1, "ratio": 30}, "a larger fragment"),
        (TRAIN, {"fragment": 16, "ratio": 1}, "a smaller fragment"),
        (TRAIN, {"method": "jpeg"}, "method must be"),
        (TRAIN, {"stack": (8,)}, "stacked only"),
        (TRAIN, {"seconds": 0}, "seconds must be"),
        (np.zeros((1, 500, 500, 3), np.uint8), {"shared": False}, "share weights"),
        (np.zeros((1, 1, 70_000), np.uint8), {}, "past the limits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(images, settings, message):
    with pytest.raises(BitfinchError, match=message):
        fit(images, **settings)


@pytest.mark.parametrize("name", ["v1-codes", "v1-stacked"])
def test_stored_codecs_and_their_images_keep_decoding(name):
    codec, stored = Codec.load(FIXTURES / f"{name}.codec"), json.loads((FIXTURES / "v1-codec.json").read_text())[name]
    for code, digest in stored.items():
        assert hashlib.sha256(codec.decode(bytes.fromhex(code))).hexdigest() == digest


@given(st.integers(7, 90), st.integers(7, 30), st.sampled_from([1, 3]))
def test_mse_and_ssim_equal_scikit_image_s(monkeypatch, height, width, channels):
    metrics = need_module("skimage.metrics")
    monkeypatch.setattr(quality, "STRIP_VALUES", 1)
    a, b = clouds(2, height, width)[..., :channels]
    b = a // 2 + b // 3
    expected = metrics.mean_squared_error(a, b), metrics.structural_similarity(a, b, channel_axis=2)
    assert quality.compare(a, b) == pytest.approx(expected)


def test_the_report_is_of_the_real_bytes(codec):
    report, error = codec.report(TEST), mse(round_trip(codec, TEST), TEST)
    assert report[:4] == pytest.approx((20, 48, error, 10 * np.log10(255**2 / error)))


@pytest.mark.parametrize("is_gaussian", [True, False])
def test_adam_s_slopes_equal_finite_differences_of_the_softened_error(rng, is_gaussian):
    machine = Boltzmann(*(rng.normal(0, 0.5, part.shape) for part in Boltzmann.fresh(5, 3, is_gaussian, rng)))
    visible = rng.normal(size=(200, 5))
    inputs = machine.inputs(visible)
    width = boltzmann_fitting.WINDOW * np.sqrt(np.square(inputs).mean(axis=0)) + 1e-6

    def softened():
        hidden = np.sign(inputs) + np.tanh(machine.inputs(visible) / width) - np.tanh(inputs / width)
        return np.square(machine.means(hidden) - visible).sum() / 2 / len(visible)

    for part, slope in zip(machine, boltzmann_fitting.slopes(machine, visible), strict=True):
        for index in np.ndindex(part.shape):
            before = softened()
            part[index] += 1e-7
            assert (softened() - before) / 1e-7 == pytest.approx(slope[index], rel=1e-3, abs=1e-4)
            part[index] -= 1e-7
