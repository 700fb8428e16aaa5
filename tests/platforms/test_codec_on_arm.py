import numpy as np
import pytest

from bitfinch import Codec
from tests.codec.reference import clouds
from tests.platforms.building import run
from tests.support import FIXTURES

THERE = """
import sys, pathlib, numpy as np, bitfinch
folder = pathlib.Path(sys.argv[1])
for path in folder.glob("*.codec"):
    codec = bitfinch.Codec.load(path)
    own = codec.encode(np.load(folder / "image.npy"), sweeps=10)
    decoded = [codec.decode(code) for code in (path.with_suffix(".bfi").read_bytes(), own)]
    np.savez(path.with_suffix(".npz"), decoded=decoded, code=np.frombuffer(own, np.uint8))
"""


@pytest.mark.parametrize(("port", "processor"), [("arm64", "cortex-a53"), ("armhf", "cortex-a7"), ("armel", "arm1176")])
def test_bytes_from_either_side_decode_to_the_same_pixels_on_arm(emulated, port, processor, tmp_path):
    (python, copy), image = emulated(port, processor), clouds(1, 37, 50, seed=1)[0]
    codecs = {path.stem: Codec.load(path) for path in FIXTURES.glob("*.codec")}
    codecs["fresh"] = Codec.fit(clouds(20, 16, 16), 24, sweeps=1, fragment=8, progress=False)
    np.save(tmp_path / "image.npy", image)
    for name, codec in codecs.items():
        codec.save(tmp_path / f"{name}.codec")
        (tmp_path / f"{name}.bfi").write_bytes(codec.encode(image, sweeps=10))
    run([*python, "-c", THERE, tmp_path], PYTHONPATH=copy)
    for name, codec in codecs.items():
        with np.load(tmp_path / f"{name}.npz") as there:
            codes = codec.encode(image, sweeps=10), there["code"].tobytes()
            assert np.array_equal(there["decoded"], [codec.decode(code) for code in codes])
            errors = [np.square(codec.decode(code) - image.astype(int)).mean() for code in codes]
            assert errors[1] == pytest.approx(errors[0], rel=0.02)
