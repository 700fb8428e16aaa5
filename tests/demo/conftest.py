import numpy as np
import pytest

import bitfinch
from bitfinch_demo import BASE_MODEL
from bitfinch_demo.demo import Demo
from bitfinch_demo.motion import Samples
from bitfinch_demo.sources.browser import Browser
from bitfinch_demo.teacher import Teacher
from tests.demo.rig import Termux, made_up


@pytest.fixture
def demo(tmp_path):
    with bitfinch.Learner(bitfinch.load(BASE_MODEL), tmp_path / "me.profile") as learner:
        yield Demo(Teacher(learner, tmp_path / "lessons.json"), Browser())


@pytest.fixture
def perform(demo):
    """Lets the demo hear an activity from `start` on, without waiting for it. Returns the last moment, if any."""

    def run(activity, start, seconds):
        times, values = made_up(activity, seconds, start=start)
        for part in np.array_split(np.arange(len(times)), 3 * seconds):
            demo.recogniser.hear(Samples(times[part], values[part]))
        return next(reversed(demo.recogniser.moments(start, start + seconds)), None)

    return run


@pytest.fixture
def termux(tmp_path, monkeypatch):
    phone = Termux(tmp_path / "termux")
    monkeypatch.setenv("PATH", phone.environment["PATH"])
    return phone
