import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitfinch.kernels import native
from bitfinch.kernels.machines import Decoder, Machines, Weights
from tests.codec.reference import decoded_fragments

seeds = st.integers(0, 2**32 - 1)
values = st.sampled_from([1, 48, 64, 65, 256, 330])


def random_weights(rng, count, hidden, width, most_shift=8):
    return Weights(
        rng.integers(-128, 128, (count, hidden, width), np.int8),
        rng.integers(most_shift + 1, size=(count, hidden), dtype=np.uint8),
        rng.integers(-(2**15), 2**15, (count, width), np.int16) >> 8 - most_shift,
    )


@given(seeds, values, st.integers(0, 2), st.integers(0, 3), st.integers(1, 9), st.sampled_from([1, 8]))
def test_decoding_equals_numpy_even_where_sums_wrap(backend, fenced, seed, width, classes, levels, step, most_shift):
    rng = np.random.default_rng(seed)
    count, groups, hidden = rng.integers(1, 40), rng.integers(1, 3), step * max(2**levels - 1, 1)
    weights, own = random_weights(rng, groups << classes, hidden, width, most_shift), rng.integers(groups, size=count)
    background = rng.integers(256, size=(count, width), dtype=np.uint8) if seed % 2 else None
    code = rng.bytes(count * (hidden + 5) // 8 + 1)
    expected, used = decoded_fragments(weights, classes, levels, code, own, background)
    decoder = Decoder(Machines(weights, classes, levels, threads=2), fenced(own.astype(np.int32)), background)
    assert np.array_equal(decoder(code[: -(-used // 8)]), expected)
    with pytest.raises(native.BadValueError):
        decoder(code[: -(-used // 8) - 1])


def searched(weights, fragments, numbers, lengths, sweeps):
    """The signs, the real weights of each fragment's machine, and what is still wrong."""
    cooling = np.r_[np.linspace(1, 0.1, sweeps), np.zeros(30)].astype(np.float32)
    temperatures = np.full(len(fragments), 8, np.float32)
    signs = Machines(weights, threads=2).search(fragments, numbers, lengths, temperatures, cooling)
    real = (weights.rows * 2.0 ** weights.shifts[..., None] / 128)[numbers]
    return signs, real, fragments - weights.biases[numbers] / 64 - np.einsum("fh,fhv->fv", signs, real)


@given(seeds, values, st.sampled_from([1, 15, 16, 64, 70]))
def test_no_single_flip_improves_a_searched_code(backend, fenced, seed, width, hidden):
    rng = np.random.default_rng(seed)
    weights, fragments = random_weights(rng, 2, hidden, width, 3), rng.integers(-40, 41, (5, width), np.int16)
    lengths = np.r_[0, hidden, rng.integers(hidden + 1, size=3)]
    signs, real, wrong = searched(weights, fenced(fragments), rng.integers(2, size=5), lengths, 5)
    assert np.array_equal(np.abs(signs), np.arange(hidden) < lengths[:, None])
    flipped = np.square(wrong[:, None] + 2 * signs[..., None] * real).sum(axis=2)
    assert (flipped >= np.square(wrong).sum(axis=1, keepdims=True) - 0.5).all()


def test_annealing_beats_descent_and_all_back_ends_take_one_path(rng, monkeypatch):
    weights = random_weights(rng, 1, 48, 32, 1)._replace(biases=np.zeros((1, 32), np.int16))
    job = weights, rng.normal(0, 6, (20, 32)).astype(np.int16), np.zeros(20, int), np.full(20, 48)
    results = []
    for name in native.BACKENDS:
        monkeypatch.setenv("BITFINCH_ISA", name)
        results.append(searched(*job, 200))
    assert all(np.array_equal(result[0], results[0][0]) for result in results)
    assert np.square(results[0][2]).mean() < 0.8 * np.square(searched(*job, 0)[2]).mean()


def test_rounded_weights_are_within_half_a_step(rng):
    real = rng.normal(size=(2, 9, 50)) * np.geomspace(0.05, 60, 9)[:, None]
    rounded = Weights.rounded(real, np.zeros((2, 50)))
    again = rounded.rows * 2.0 ** rounded.shifts[..., None] / 128
    assert (np.abs(again - real).max(axis=2) <= np.maximum(np.abs(real).max(axis=2) / 127, 1 / 256)).all()


@pytest.mark.parametrize(("number", "length"), [(2, 1), (-1, 1), (0, 9), (0, -1)])
def test_a_search_outside_the_machines_never_reaches_the_kernel(rng, number, length):
    with pytest.raises(ValueError, match="do not exist"):
        searched(random_weights(rng, 2, 8, 4), np.zeros((1, 4), np.int16), np.array([number]), np.array([length]), 1)
