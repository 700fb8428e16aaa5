import numpy as np
import pytest

from benchmarks.fetching import SOURCES, fetch
from tests.support import data_file


def test_a_public_file_becomes_the_benchmarks_arrays_and_an_altered_one_is_refused(tmp_path):
    raw, source = data_file("magic04.data").resolve(), SOURCES["magic.npz"]
    fetch(source._replace(address=raw.as_uri()), tmp_path / "new" / "magic.npz")
    with np.load(tmp_path / "new" / "magic.npz") as fetched, np.load(data_file("magic.npz")) as known:
        assert np.array_equal(fetched["x"], known["x"]) and np.array_equal(fetched["y"], known["y"])
    (tmp_path / "altered").write_bytes(raw.read_bytes().replace(b"g", b"h", 1))
    with pytest.raises(SystemExit, match="expected data"):
        fetch(source._replace(address=(tmp_path / "altered").as_uri()), tmp_path / "magic.npz")
    assert not (tmp_path / "magic.npz").exists()
