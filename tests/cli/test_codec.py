import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bitfinch import Codec
from tests.codec.reference import clouds
from tests.support import need_module

IMAGES = clouds(30, 24, 32)


@pytest.fixture
def pil():
    return need_module("PIL.Image")


@pytest.fixture
def scenes(cli, pil):
    """A folder of PNG files, and its codec."""
    Path("scenes/late").mkdir(parents=True)
    for index, image in enumerate(IMAGES):
        pil.fromarray(image).save(f"scenes/{'late/' * (index > 25)}{index:02}.png")
    Codec.fit("scenes", sweeps=2, fragment=8, progress=False).save("c.codec")
    return Codec.load("c.codec")


def test_fitting_reports_on_held_out_images_and_draws_them(cli, scenes, pil):
    Path("scenes/notes.jpg").write_text("no picture")
    result = cli("codec", "fit", "scenes", "-o", "new.codec", "--sweeps", 2, "--ratio", 32, "--json", "--plot", "p.png")
    facts, codec = json.loads(result.out), Codec.load("new.codec")
    assert "Skipped: scenes/notes.jpg" in result.err
    assert (facts["images"], facts["bytes_per_image"], facts["codec_bytes"]) == (
        3,
        72,
        Path("new.codec").stat().st_size,
    )
    assert facts["mse"] == codec.report(IMAGES[::10]).mse
    sheet = np.asarray(pil.open("p.png"))
    assert np.array_equal(sheet[6:78:3, 11:107:3], IMAGES[0])
    assert np.array_equal(sheet[6:78:3, 109:205:3], codec.decode(codec.encode(IMAGES[0])))
    np.savez("x.npz", x_train=IMAGES[:1], x_test=IMAGES[:5])
    assert f"{codec.report(IMAGES[:5])}, on 5 images" in cli("codec", "eval", "new.codec", "x.npz").out


def test_a_folder_goes_there_and_back_and_no_original_is_lost(cli, scenes, pil):
    cli("codec", "encode", "c.codec", "scenes", "-o", "small")
    assert {path.stat().st_size for path in Path("small").rglob("*.bfi")} == {12 + 144}
    cli("codec", "decode", "c.codec", "small", "-o", "back")
    assert np.array_equal(pil.open("back/late/29.png"), scenes.decode(scenes.encode(IMAGES[29])))
    assert "00.png exists" in cli("codec", "decode", "c.codec", "small", "-o", "scenes", status=1).err
    assert "must end in .bfi" in cli("codec", "encode", "c.codec", "scenes/00.png", "-o", "scenes/01.png", status=1).err
    assert "overwrite" in cli("codec", "encode", "c.codec", "scenes/00.png", "-o", "c.codec", status=1).err
    assert np.array_equal([np.asarray(pil.open(f"scenes/0{number}.png")) for number in (0, 1)], IMAGES[:2])
    cli("codec", "decode", "c.codec", "small", "-o", "back", "--force")
    shutil.copy("scenes/00.png", "scenes/00.jpg")
    assert "would both become" in cli("codec", "encode", "c.codec", "scenes", "-o", "twice", status=1).err


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_encoded_upright(cli, scenes, pil, orientation):
    exif = pil.Exif()
    exif[0x0112] = orientation
    pil.fromarray(IMAGES[0]).save("turned.JPG", exif=exif)
    cli("codec", "encode", "c.codec", "turned.JPG", "-o", "a.bfi")
    with pil.open("turned.JPG") as photo:
        upright = np.asarray(need_module("PIL.ImageOps").exif_transpose(photo))
    assert Path("a.bfi").read_bytes() == scenes.encode(upright, header=True)


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "LA", "1"])
def test_other_kinds_of_png_are_read_as_they_look_on_white(scenes, pil, mode):
    image = pil.fromarray(np.dstack([IMAGES[0], (IMAGES[1, ..., 0] > 128) * np.uint8(255)])).convert(mode)
    image.save("other.png")
    seen = pil.alpha_composite(pil.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    assert scenes.encode("other.png") == scenes.encode(np.asarray(seen))


def test_bare_files_have_exactly_the_budget(cli, scenes, pil):
    cli("codec", "encode", "c.codec", "scenes/00.png", "-o", "a.bfi", "--bare")
    assert Path("a.bfi").read_bytes() == scenes.encode(IMAGES[0])
    assert "lacks its header" in cli("codec", "decode", "c.codec", "a.bfi", "-o", "a.png", status=1).err
    cli("codec", "decode", "c.codec", "a.bfi", "-o", "a.png", "--bare")
    assert np.array_equal(pil.open("a.png"), scenes.decode(scenes.encode(IMAGES[0])))
    pil.fromarray(IMAGES[0, :9]).save("low.png")
    assert "32 x 24" in cli("codec", "encode", "c.codec", "low.png", "-o", "b.bfi", "--bare", status=1).err


def test_one_bad_file_is_named_and_stops_no_other(cli, scenes):
    cli("codec", "encode", "c.codec", "scenes/late", "-o", "small")
    Path("small/27.bfi").write_bytes(Path("small/27.bfi").read_bytes()[:100])
    assert (
        "small/27.bfi: the image has 100 bytes" in cli("codec", "decode", "c.codec", "small", "-o", "b", status=1).err
    )
    assert sorted(path.name for path in Path("b").iterdir()) == ["26.png", "28.png", "29.png"]
    assert "No such file" in cli("codec", "decode", "c.codec", "none.bfi", "-o", "a.png", status=1).err
    assert "not a bitfinch codec" in cli("codec", "decode", "scenes/00.png", "small", "-o", "c", status=1).err
