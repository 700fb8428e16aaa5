import socket
import stat
import sys
import time
from argparse import ArgumentParser
from contextlib import closing
from threading import Event

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError
from bitfinch_cli.commands import demo as command
from bitfinch_demo import BASE_MODEL
from bitfinch_demo.sources.browser import Browser
from tests.demo.rig import Server, made_up, wait_for
from tests.support import need_module

TIMES, VALUES = made_up("jogging", 12, rate=50)
PLAIN = "time,ax,ay,az,gx,gy,gz"


def write(path, header, *columns, separator=","):
    np.savetxt(path, np.column_stack(columns), "%.5f", separator, header=header, comments="")
    return path


def playback(*words):
    command.add_arguments(parser := ArgumentParser())
    return command.read_recording(parser.parse_args(list(map(str, words))))


@pytest.mark.parametrize(
    ("header", "columns", "units"),
    [
        (PLAIN, [TIMES, VALUES], "android"),
        ("", [TIMES, VALUES], "android"),
        ("millis,gyroZ,gyroY,gyroX,z,y,x,accuracy", [1000 * TIMES, VALUES[:, ::-1], VALUES[:, 0]], "android"),
        (
            "Time (s),Acc x (g),Acc y (g),Acc z (g),rot_x,rot_y,rot_z",
            [TIMES, VALUES[:, :3] / -9.80665, VALUES[:, 3:]],
            "ios",
        ),
        (PLAIN, [TIMES + 1.8e9, VALUES[:, :3], np.degrees(VALUES[:, 3:])], "browser"),
    ],
)
def test_recordings_come_to_one_convention(tmp_path, header, columns, units):
    times, values = playback(write(tmp_path / "run.csv", header, *columns), "--units", units).samples
    np.testing.assert_allclose(times, TIMES)
    np.testing.assert_allclose(values, VALUES, atol=1e-3)


def test_a_recording_without_rotation_is_played_at_its_own_speed(tmp_path):
    source = playback(write(tmp_path / "run.csv", "t;x;y;z", TIMES, VALUES[:, :3], separator=";"))
    with closing(source.stream(Event())) as stream:
        times, values = map(np.concatenate, zip(next(stream), next(stream), strict=True))
    assert times[-1] <= time.time()
    np.testing.assert_allclose(np.diff(times), 0.02, atol=1e-5)
    np.testing.assert_allclose(values, VALUES[: len(values)] * [1, 1, 1, 0, 0, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("header", "columns", "words"),
    [
        ("ax,ay,az", [VALUES[:, :3]], "a column of times"),
        ("time,ax,ay,az,gx,gy", [TIMES, VALUES[:, :5]], "For the z axis it has: none"),
        ("time,ax,ay,az,user_acc_x", [TIMES, VALUES[:, :4]], "For the x axis it has: ax, user_acc_x"),
        (PLAIN, [TIMES, VALUES / 9.8], "Is --units right?"),
        (PLAIN, [TIMES[:200], VALUES[:200]], "shorter than 8 seconds"),
        (PLAIN, [TIMES * 20, VALUES], "2.5 samples a second"),
    ],
)
def test_a_bad_recording_is_explained(tmp_path, header, columns, words):
    with pytest.raises(BitfinchError, match=rf"run\.csv: .*{words}"):
        playback(write(tmp_path / "run.csv", header, *columns))


def test_the_browsers_clock_is_kept_though_requests_are_delayed_unevenly():
    source = Browser()
    for sent, now in [(5.0, 1000.0), (5.3, 1000.7), (0.5, 1020.0)]:  # the last is from a page that was loaded anew
        source.receive([[sent - 0.1, 0, 0, 9.8, 0, 0, 0]], sent, now)
    stream = source.stream(Event())
    assert [next(stream).times[0] for _ in range(3)] == pytest.approx([999.9, 1000.2, 1019.9])


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "waitress.server", None)
    monkeypatch.delitem(sys.modules, "bitfinch_demo.running", raising=False)
    assert "pip install 'bitfinch[demo]'" in cli("demo", "absent.csv", status=1).err


def test_a_busy_port_is_explained(cli):
    need_module("waitress")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("demo", "--state", "state", "--port", taken.getsockname()[1], status=1).err


def test_it_plays_a_file_alone_in_a_private_folder_and_keeps_lessons_from_an_older_base(cli, tmp_path):
    need_module("waitress")
    base, folder = bitfinch.load(BASE_MODEL), tmp_path / "state"
    path = write(tmp_path / "run.csv", PLAIN, TIMES, VALUES)
    with Server(folder, path) as server:
        assert wait_for(lambda: server.ask()["signal"])["rate"] == pytest.approx(50, 0.01)
        assert "another demo is using" in cli("demo", "--state", folder, status=1).err
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    older = base.replace(labels=base.labels[::-1])
    with bitfinch.Learner(older, folder / "phone.profile", rebase=True) as learner:
        learner.feedback(VALUES[: base.encoder.source.samples], "dancing", new_class=True)
    with Server(folder, path) as server:
        assert "dancing" in server.ask()["activities"]
