"""All signals here are synthetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bitfinch
from bitfinch import BitfinchError, Learner
from bitfinch.inputs import series, signals
from bitfinch.inputs.windows import Windows
from bitfinch.model.model import from_bytes


def tone(times, hertz, strength=1.0):
    return np.column_stack([strength * np.sin(2 * np.pi * hertz * times + phase) for phase in (0, 1, 2)]) + np.eye(3)[2]


def recording(rate, seconds=30, seed=0, start=0.0):
    """Half at 3 Hz and half at 7."""
    times = np.arange(seconds * rate) / rate
    fast = times >= seconds / 2
    values = tone(times, np.where(fast, 7, 3)) + np.random.default_rng(seed).normal(0, 0.05, (len(times), 3))
    return {"time": start + times} | dict(zip("xyz", values.T, strict=True)), np.where(fast, "fast", "slow")


@pytest.fixture(scope="module")
def model():
    return bitfinch.train(*recording(50, 240), window="1s", epochs=20, progress=False)


@given(st.integers(8, 90), st.integers(1, 7), st.integers(0, 9))
def test_features_are_the_textbook_ones_alone_and_in_a_batch(samples, channels, seed):
    windows = np.random.default_rng(seed).normal(1, 2, (3, samples, channels)).astype(np.float32)
    found, x = signals.features(windows), windows[1, :, 0].astype(float)
    assert found.shape == (3, len(signals.sizes(samples, channels))) and np.isfinite(found).all()
    assert np.array_equal(found[1].astype(np.float32), signals.features(windows[1:2])[0].astype(np.float32))
    assert np.allclose(found[1, :3], [x.mean(), x.std(), np.abs(np.diff(x)).sum() / samples])
    grown = signals.features(windows * np.float32(4))
    assert np.allclose(grown[:, (sizes := signals.sizes(samples, channels))], 4 * found[:, sizes], atol=1e-6)


def test_a_flat_signal_has_finite_features():
    for level in (0, 0.1, 1e30):
        assert np.isfinite(signals.features(np.full((1, 32, 6), level, np.float32))).all()


def test_resampling_keeps_vibration_near_half_the_rate():
    times, moments = np.arange(500) / 50, 1 + np.arange(300) / 37
    assert np.abs(series.resample(times + 1.8e9, tone(times, 15), moments + 1.8e9) - tone(moments, 15)).max() < 0.05


def test_a_series_its_windows_and_a_saved_model_give_the_same_scores(model):
    x, _ = recording(50, seed=1)
    values = np.column_stack([x[name] for name in "xyz"])
    windows = np.array([values[start : start + 50] for start in range(0, 1451, 25)])
    expected = model.scores(windows)
    for form in (x, values, np.column_stack([x["time"], values]), dict(reversed(x.items()))):
        assert np.array_equal(from_bytes(model.to_bytes()).scores(form), expected)
    assert str(model.encoder.source) == "windows of 50 samples (1 s at 50 Hz), one every 25"


@pytest.mark.parametrize("rate", [25, 50, 137, 400])
@pytest.mark.parametrize("stamps", ["seconds", "jitter", "epoch ms", "ns", "whole seconds", "newest first", "lossy"])
def test_time_stamps_as_loggers_write_them_give_the_right_answers(model, rate, stamps, rng):
    x, y = recording(rate, seed=2, start=1.8e9 * (stamps in ("epoch ms", "whole seconds")))
    times, rows = x["time"], np.arange(len(y))
    x["time"] = {
        "jitter": times + rng.normal(0, 0.1 / rate, len(y)),
        "epoch ms": np.rint(times * 1000),
        "ns": np.rint(times * 1e9),
        "whole seconds": np.floor(times),
    }.get(stamps, times)
    rows = {"newest first": rows[::-1], "lossy": rows[rng.random(len(y)) > 0.01]}.get(stamps, rows)
    windows, labels = model.encoder.rows({name: column[rows] for name, column in x.items()}, y[rows])
    assert 54 <= len(windows) <= 58
    assert (model.predict(windows) == labels).all()


def test_no_window_spans_a_gap_a_label_or_a_recording_and_short_holes_are_filled():
    source, values = Windows(16, 16, 10.0, 1, ("v",), "time"), np.arange(100.0)
    times, holed = np.arange(100) / 10, values.copy()
    holed[5], holed[40:50] = np.nan, np.nan
    for x, labels, expected in [
        ({"time": times + 60 * (times >= 4), "v": values}, None, [0, 16, 40, 56, 72]),
        ({"time": times % 4, "v": values}, None, [0, 16, 40, 56, 80]),
        ({"time": times, "v": values, "subject": values // 70}, None, [0, 16, 32, 48, 70]),
        ({"v": values}, ["a"] * 20 + [""] * 40 + ["b"] * 40, [0, 60, 76]),
        ({"v": holed}, None, [0, 16, 50, 66, 82]),
    ]:
        cut, _ = source.rows(x, labels)
        assert [cut[row][:, 0].tolist() for row in range(len(cut))] == [list(range(a, a + 16)) for a in expected]


def test_a_learner_takes_a_window_at_another_rate_and_replays_it(model, tmp_path):
    def window(start):
        times = start + np.arange(100) / 100
        return {"time": times} | dict(zip("xyz", tone(times, 14, 3).T, strict=True))

    with Learner(model, tmp_path / "p") as learner:
        for start in np.arange(8) / 9:
            learner.feedback(window(start), "rattle", new_class=True)
        with pytest.raises(BitfinchError, match="one window of 50 samples, not 59"):
            learner.feedback(recording(50)[0], "slow")
    with Learner(model, tmp_path / "p") as again:
        assert again.predict(window(0.77)).tolist() == ["rattle"]
        assert np.shape(next(iter(again)).row) == (50, 3)
        assert again.undo(7).id == 2 and len(again) == 1


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((2, 40, 3)), "must have 50 samples of 3 channels"),
        (np.zeros((20, 3)), "20 rows, and no stretch"),
        (np.zeros((200, 6)), "takes 3 channels"),
        ({"x": np.zeros(60), "y": np.zeros(60)}, 'lacks: "z"'),
        (np.full((1, 50, 3), np.nan), 'column "x": a value is missing'),
        (np.where(np.arange(60)[:, None] == 7, np.inf, np.zeros((60, 3))), "row 7, column 1: the value is infinite"),
    ],
)
def test_a_series_that_does_not_fit_is_refused_with_the_cause(model, x, message):
    with pytest.raises(BitfinchError, match=message):
        model.predict(x)


@pytest.mark.parametrize(("window", "samples"), [(128, 128), ("128", 128), (2, 100), (2.56, 128), ("500 ms", 25)])
def test_a_window_is_samples_or_a_time(window, samples):
    model = bitfinch.train(recording(50)[0], window=window, progress=False)
    assert model.encoder.source.samples == samples
