import itertools
import json
import shutil
import subprocess
from contextlib import closing
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitfinch_demo.sources import termux as sensors
from bitfinch_demo.sources.termux import TermuxSensors, choose_sensors
from bitfinch_demo.termux import commands
from bitfinch_demo.termux.commands import Objects, TermuxError
from bitfinch_demo.termux.notification import Notification
from bitfinch_demo.termux.practice import REST_SECONDS, Practice
from tests.demo.rig import SENSORS, Server, wait_for
from tests.support import need_module

READINGS = [{}, {"Beschleunigung ä": {"values": [0, -1.5, 9]}}, {"a {": {"values": [1, 2, 3, 4]}, "b": {"values": []}}]
COUNTING = [[number, 0.5, 9, 0.25, 0, -1] for number in range(1, 900)]


@given(st.lists(st.integers(0, 400), max_size=8))
def test_objects_are_found_wherever_the_text_is_cut(cuts):
    text = 'Sensor cleanup successful!\n{\n  "cut": {\n' + "".join(json.dumps(one, indent=2) + "\n" for one in READINGS)
    edges, objects = [0, *sorted(cuts), len(text)], Objects()
    assert [one for a, b in itertools.pairwise(edges) for one in objects.feed(text[a:b])] == READINGS


@pytest.mark.parametrize(
    ("names", "terms"),
    [
        (SENSORS, ["LSM6DSO Accelerometer Non-wakeup", "LSM6DSO Gyroscope Non-wakeup"]),
        (["UNCALI_GYRO", "LINEARACCEL", "ACCELEROMETER", "GYROSCOPE_HAL1"], ["ACCELEROMETER", "GYROSCOPE_HAL1"]),
        (["Accuracy", "K2HH Acceleration Sensor"], ["K2HH Acceleration Sensor"]),
        (["bma2x2_acc"], ["bma2x2_acc"]),
        (["Bosch, 3-axis Accelerometer"], ["3-axis Accelerometer"]),
    ],
)
def test_sensors_are_chosen_by_their_makers_names(names, terms):
    assert choose_sensors(names) == terms


def heard(batches):
    with closing(TermuxSensors().stream(Event())) as stream:
        return map(np.concatenate, zip(*itertools.islice(stream, batches), strict=True))


@pytest.mark.parametrize(("names", "rotation"), [(SENSORS, [0.25, 0, -1]), (SENSORS[:3], [0, 0, 0])])
def test_fresh_readings_come_once_each_though_a_killed_reader_left_the_stream_running(termux, names, rotation):
    termux.set(sensors=names, motion=COUNTING)
    (termux.folder / "streaming").touch()
    times, values = heard(10)
    assert (np.diff(times) > 0).all()
    assert (np.diff(values[:, 0]) > 0).all()
    assert values[-1, 1:].tolist() == [0.5, 9, *rotation]
    assert not (termux.folder / "streaming").exists()
    wait_for(lambda: not termux.running())


def test_a_phone_that_lies_perfectly_still_is_still_heard(termux):
    termux.set(motion=[[0, 0, 9.8, 0, 0, 0]])
    times, _ = heard(3)
    assert np.diff(times).min() > sensors.REPEAT_SECONDS


def test_a_stream_that_falls_silent_is_started_again(termux, monkeypatch):
    monkeypatch.setattr(sensors, "RETRY_SECONDS", 0)
    termux.set(motion=COUNTING, stalls_after=5)
    with closing(TermuxSensors().stream(Event())) as stream:
        next(samples for samples in stream if sum("-s" in call for call in termux.calls("sensor")) == 2)
    wait_for(lambda: not termux.running())


@pytest.mark.parametrize(
    ("facts", "words"),
    [({"refuses": True}, "No valid sensors were registered"), ({"sensors": ["Light"]}, "lists no accelerometer")],
)
def test_a_failure_is_explained(termux, facts, words):
    termux.set(**facts)
    with pytest.raises(TermuxError, match=words):
        heard(1)


def test_a_missing_package_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TermuxError, match="pkg install termux-api"):
        heard(1)


def test_a_command_that_hangs_is_killed_with_its_client(termux):
    termux.set(has_app=False)
    with pytest.raises(TermuxError, match="does not answer"):
        commands.run("termux-battery-status", patience=0.5)
    wait_for(lambda: termux.calls("battery-status") and not termux.running())


def press(termux, label):
    """As Termux does: in another shell, without the demo's environment."""
    shown = termux.calls("notification")[-1]
    action = shown[shown.index(f"{shown[shown.index(label) - 1]}-action") + 1]
    subprocess.run([shutil.which("sh"), "-c", action], env={}, cwd=termux.folder, check=True)


def test_the_notifications_buttons_teach_and_names_stay_text(termux, demo, perform, tmp_path):
    name, folder = "a,b'; echo $(: >x) $REPLY", tmp_path / "it's a folder"
    folder.mkdir()
    notification = Notification(demo, folder, "http://127.0.0.1:1/#token", Event())
    perform("cycling", 100, 20)
    demo.teach(100, 120, "is", name)
    notification.step(120)
    notification.step(121)
    (shown,) = termux.calls("notification")
    assert shown[shown.index("-t") + 1] == f"Now: {name}"

    def taught(label, now):
        press(termux, label)
        notification.step(now)
        return demo.teacher.lessons[-1][:2]

    assert taught("Right", 121) == ("is", name)
    assert taught("It is…", 121) == ("is", name)  # cancelled
    assert len(demo.teacher.lessons) == 2
    assert taught("Wrong", 121) == ("is not", name)
    termux.set(picks=-1)
    assert taught("It is…", 121) == ("is", name)
    taught("Right", 500)
    assert "too old" in demo.news.text
    assert not (termux.folder / "x").exists()


@pytest.mark.parametrize(
    ("battery", "practises"),
    [
        ({"status": "CHARGING", "plugged": "PLUGGED_USB", "temperature": 31.5}, True),
        ({"status": "FULL"}, True),
        ({"status": "FULL", "plugged": "UNPLUGGED"}, False),
        ({"status": "CHARGING", "plugged": "PLUGGED_AC", "temperature": 44}, False),
        ({"status": "NOT_CHARGING", "plugged": "PLUGGED_AC"}, False),
        ({}, False),
    ],
)
def test_it_practises_only_while_charging_and_until_that_stops_helping(termux, demo, perform, battery, practises):
    termux.set(battery=battery)
    rounds, practice = [], Practice(demo.teacher, Event())
    demo.teacher.learner.practice = lambda seconds: rounds.append(seconds) or len(rounds) < 2
    practice.step(100)
    assert not termux.calls("battery-status")
    perform("walking", 0, 8)
    demo.teach(0, 8, "is", "walking")
    for step in range(6):
        practice.step(200 + step * REST_SECONDS / 2)
    assert len(rounds) == (2 if practises else 0)


def test_in_termux_it_opens_the_page_listens_and_tidies_up(termux, tmp_path):
    need_module("waitress")
    with Server(tmp_path / "state", environment=termux.environment) as server:
        state = wait_for(lambda: (state := server.ask())["answer"] and state)
        assert (state["source"], state["answer"]["activity"]) == ("termux", "walking")
        assert termux.calls("open-url") == [[server.address]]
        server.ask("record", activity="jogging", seconds=30)
        wait_for(lambda: termux.calls("notification"))
        press(termux, "Right")
        wait_for(lambda: server.ask()["examples"] == 1 and termux.calls("vibrate"))
        assert (termux.calls("wake-lock"), termux.calls("wake-unlock")) == ([[]], [])
    assert (server.process.returncode, len(server.remarks.splitlines())) == (0, 1)
    assert termux.calls("wake-unlock")
    assert termux.calls("notification-remove")
    assert termux.calls("sensor")[-1] == ["-c"]
    wait_for(lambda: not termux.running())
