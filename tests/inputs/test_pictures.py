"""All pictures here are synthetic."""

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError, Learner
from bitfinch.inputs.pictures import Pictures, fit_pictures
from bitfinch.model.model import from_bytes
from tests.support import accuracy, need_module

pytestmark = pytest.mark.native


@pytest.fixture(scope="module")
def pil():
    return need_module("PIL.Image")


@pytest.fixture(scope="module")
def doors(pil):
    from examples.garage import photo

    def draw(count, seed, at_night=False):
        rng = np.random.default_rng(seed)
        return [photo(i % 2 == 0, at_night, rng) for i in range(count)], np.resize(["open", "closed"], count)

    return draw


@pytest.fixture(scope="module")
def model(doors):
    return bitfinch.train(*doors(10, 0), crop=(40, 60, 360, 270), progress=False)


def test_a_path_an_image_and_an_array_give_the_same_scores(model, doors, pil, tmp_path):
    doors(1, 1)[0][0].resize((1600, 1200)).save(path := tmp_path / "a.jpg")
    with pil.open(path) as image:
        pixels = np.asarray(image)
        forms = [str(path), [path], [image], pixels[None], [pixels / 255], [pixels.astype(np.uint16) * 257]]
        for form in [*forms, [np.dstack([pixels, np.full_like(pixels[..., 0], 255)])]]:
            assert np.abs(from_bytes(model.to_bytes()).scores(form) - model.scores([pixels])).max() == 0


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_turned_upright_as_pillow_does_it(orientation, pil, tmp_path, rng):
    exif, path = pil.Exif(), tmp_path / "a.png"
    exif[0x0112] = orientation
    pil.fromarray(rng.integers(256, size=(4, 6, 3), dtype=np.uint8)).resize((120, 80)).save(path, exif=exif)
    with pil.open(path) as image:
        upright = np.asarray(need_module("PIL.ImageOps").exif_transpose(image))
    source = fit_pictures([path], 8, (10, 20, 60, 70))
    assert source == fit_pictures([upright], 8, (10, 20, 60, 70))
    assert np.abs(source.thumbnail(path).astype(int) - source.thumbnail(upright)).max() <= 2
    assert np.abs(Pictures(8).thumbnail(upright[20:70, 10:60]).astype(int) - source.thumbnail(path)).mean() < 3


def test_five_photos_a_class_hold_in_other_light_and_other_modes(model, doors):
    x, y = doors(20, 2)
    for change in (
        lambda image: image.point(lambda value: value // 6),
        lambda image: image.point(lambda value: 120 + value // 2),
        lambda image: image.convert("L"),
        lambda image: image.convert("P"),
        lambda image: image.convert("CMYK"),
        lambda image: image.resize((100, 75)).convert("LA"),
    ):
        assert accuracy(model, [change(image) for image in x], y) >= 0.95


def test_corrections_need_the_photo_no_longer(doors, tmp_path):
    model = bitfinch.train(*doors(30, 0), progress=False)
    (image,), _ = doors(1, 3, at_night=True)
    image.save(path := tmp_path / "a.png")
    assert model.unfamiliarity(path)[0] > 1
    with Learner(model, tmp_path / "p") as learner:
        assert learner.feedback(path, "open").published
    path.unlink()
    with Learner(model, tmp_path / "p") as again:
        assert again.predict([image])[0] == "open" and again.model.unfamiliarity([image])[0] < 1
        assert accuracy(again, *doors(20, 4)) >= 0.95


def test_what_is_no_picture_is_refused_by_name(model, doors, pil, tmp_path):
    doors(1, 1)[0][0].save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:2000])
    (tmp_path / "text.jpg").write_text("hello")
    pil.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    for name, message in [("cut", "cannot be read"), ("text", "not a picture"), ("absent", "No such file")]:
        with pytest.raises(BitfinchError, match=f"row 1.*{name}.jpg.*{message}"):
            model.predict([tmp_path / "whole.jpg", tmp_path / f"{name}.jpg"])
    for x, message in [(tmp_path / "huge.png", "over 40,000,000"), (np.zeros((9, 9, 3)), r"pass \[picture\]")]:
        with pytest.raises(BitfinchError, match=message):
            model.predict(x)
    with pytest.raises(BitfinchError, match="inside the picture"):
        bitfinch.train([tmp_path / "whole.jpg"], crop=(0, 0, 500, 100))
