"""A demo in a process of its own, a stand-in Termux, and a phone-sized Chromium. The benchmark uses them too."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bitfinch_demo.sources.simulator import simulated

COMMANDS = "sensor battery-status dialog notification notification-remove vibrate wake-lock wake-unlock open-url"
SENSORS = [
    "Linear Acceleration",
    "LSM6DSO Accelerometer-Uncalibrated",
    "LSM6DSO Accelerometer Non-wakeup",
    "LSM6DSO Gyroscope-Uncalibrated",
    "LSM6DSO Gyroscope Non-wakeup",
    "Gravity",
]
PHONE = {"viewport": {"width": 390, "height": 760}, "device_scale_factor": 2, "is_mobile": True, "has_touch": True}
# Plays rows of acceleration and rotation, in a browser's units, as motion events at 60 Hz.
_PLAY = """rows => {
  clearInterval(window.player);
  window.player = setInterval(() => {
    const [x, y, z, alpha, beta, gamma] = rows[Math.floor(performance.now() * 0.06) % rows.length];
    const reading = { accelerationIncludingGravity: { x, y, z }, rotationRate: { alpha, beta, gamma } };
    dispatchEvent(new DeviceMotionEvent("devicemotion", reading));
  }, 1000 / 60);
}"""


def made_up(activity, seconds, rate=15, start=0.0):
    return simulated(activity, start + np.arange(round(seconds * rate)) / rate, np.random.default_rng(0))


def wait_for(find, seconds=30):
    """What `find` returns, once that is anything."""
    end = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < end, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return found


class Termux:
    """Each command is a shell script around the client, as the real ones are."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir(parents=True)
        (folder / "calls").touch()
        client = [sys.executable, "-IS", str(Path(__file__).with_name("termux_stand_in.py")), str(folder)]
        for name in (f"termux-{name}" for name in COMMANDS.split()):
            (folder / "bin" / name).write_text(f'#!/bin/sh\n{shlex.join([*client, name])} "$@"\nexit 0\n')
            (folder / "bin" / name).chmod(0o755)
        self.environment = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "TERMUX_VERSION": "0.118"}
        self._phone = {}
        self.set(has_app=True, sensors=SENSORS, motion=made_up("walking", 60).values.round(3).tolist())
        self.set(battery={"percentage": 80, "status": "DISCHARGING", "plugged": "UNPLUGGED"})

    def set(self, **facts):
        self._phone |= facts
        (self.folder / "next.json").write_text(json.dumps(self._phone))
        (self.folder / "next.json").replace(self.folder / "phone.json")

    def _calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().split("\n")[:-1]]

    def calls(self, name):
        return [arguments for _, command, *arguments in self._calls() if command == f"termux-{name}"]

    def running(self):
        """The clients that have not ended. A zombie has no command line."""
        found = subprocess.run(["cat", *(f"/proc/{call[0]}/cmdline" for call in self._calls())], capture_output=True)
        return found.stdout.count(b"termux_stand_in.py")


class Server:
    def __init__(self, folder, *words, environment=None, program=(sys.executable, "-m", "bitfinch_cli")):
        command = [*program, "demo", "--port", "0", "--state", folder, *words]
        settings = {name: value for name, value in os.environ.items() if name != "TERMUX_VERSION"} | (environment or {})
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=settings
        )
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.communicate()[1]

    def ask(self, path="state", **body):
        root, token = self.address.split("#")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{root}api/{path}", json.dumps(body).encode() if body else None, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as reply:
            return json.load(reply)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.remarks = self.process.communicate(timeout=30)[1]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def move(page, activity):
    values = made_up(activity, 60, rate=60).values
    page.evaluate(_PLAY, np.hstack([values[:, :3], np.degrees(values[:, 3:])]).round(1).tolist())
