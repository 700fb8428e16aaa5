from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitfinch import BitfinchError, Codec
from tests.codec.reference import clouds
from tests.fuzzing.mutation import SEEDS, mutated
from tests.support import FIXTURES

IMAGE = clouds(1, 30, 21)[0]
each_codec = pytest.mark.parametrize("name", ["v1-codes.codec", "v1-stacked.codec"])


@each_codec
@given(SEEDS)
def test_an_altered_codec_is_refused_or_works(name, seed):
    for number in range(5):
        try:
            codec = Codec.from_bytes(mutated((FIXTURES / name).read_bytes(), seed + number))
        except BitfinchError:
            continue
        assert codec.decode(codec.encode(IMAGE[..., 0], sweeps=2)).shape[:2] == IMAGE.shape[:2]


@each_codec
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=20))
def test_an_altered_image_is_refused_or_has_the_size_that_it_states(name, changes):
    codec = Codec.load(FIXTURES / name)
    data = bytearray(codec.encode(IMAGE, sweeps=0))
    for place, value in changes:
        data[place % len(data)] = value
    with suppress(BitfinchError):
        assert codec.decode(data).shape[:2] == tuple(np.frombuffer(data[8:12], "<u2"))
