"""The phone demo: its accuracy on new people, the time from a tap to the page, and the server's cost.
docs/demo.md gives the protocol."""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import bitfinch
from android_demo import make_base
from android_demo.make_base import SHAPE, TERMUX_RATE
from benchmarks.measuring import SEEDS, table
from bitfinch.kernels.arrays import Array
from bitfinch_demo import BASE_MODEL, motion
from bitfinch_demo.motion import Samples
from bitfinch_demo.recogniser import HOP_SECONDS, Moment, answers
from bitfinch_demo.teacher import Teacher
from tests.demo import rig

# The settings were chosen on every third person, so those are never tested here.
FOLDS = [range(first, 25, 6) for first in (1, 2, 4, 5)]
PHONES = {"With a gyroscope": True, "Without one": False}
LESSON_SECONDS, TAPS, LISTENING_SECONDS = 60, 60, 15
# From the touch to the frame after the one that shows the server's reply.
TIME_TAPS = """() => {
  window.delays = [];
  let touched;
  addEventListener("pointerup", (event) => (touched = event.timeStamp), true);
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - touched))))
    .observe(document.getElementById("examples"), { childList: true });
}"""
trials = cache(make_base.trials)


def _heard(
    trial: make_base.Trial, rotation: Array, has_gyroscope: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The trial's windows as the demo would cut them on a phone, and when each ends."""
    times, values = make_base.through_termux(trial.samples, TERMUX_RATE, rng)
    values = make_base.turned(values, rotation) * np.repeat([1, has_gyroscope], 3)
    ends = np.arange(times[0] + SHAPE.seconds, times[-1], HOP_SECONDS)
    return motion.windows(Samples(times, values), ends, SHAPE), ends


def meet(model: bitfinch.Model, person: int, has_gyroscope: bool, seed: int) -> list[float]:
    """Accuracy before and after the lessons; then the share of answers that are sure, and their accuracy."""
    rng = np.random.default_rng([seed, person])
    (rotation,), own = make_base.rotations(1, rng), [trial for trial in trials() if trial.person == person]
    with tempfile.TemporaryDirectory() as folder, bitfinch.Learner(model, Path(folder, "profile")) as learner:
        teacher = Teacher(learner, Path(folder, "lessons.json"))
        for activity in rng.permutation(model.labels).tolist():
            left, moments = LESSON_SECONDS, []
            for trial in (trial for trial in own if trial.is_long and trial.activity == activity):
                windows, ends = _heard(trial, rotation, has_gyroscope, rng)
                if taken := np.count_nonzero(ends <= left):
                    moments += map(Moment, ends, windows, answers(learner.model, windows[:taken]))
                left -= ends[-1]
            teacher.teach(moments, "is", activity)
    tests = [(_heard(trial, rotation, has_gyroscope, rng)[0], trial.activity) for trial in own if not trial.is_long]
    x, y = np.concatenate([windows for windows, _ in tests]), np.concatenate([[name] * len(w) for w, name in tests])
    before, after = (one.predict(x) == y for one in (model, learner.model))
    sure = np.array([answer.is_sure for answer in answers(learner.model, x)])
    return [before.mean(), after.mean(), sure.mean(), after[sure].mean()]


def _run_fold(job: tuple[int, range]) -> list[list[list[float]]]:
    seed, people = job
    model = make_base.train([trial for trial in trials() if trial.person not in people], seed, threads=1)
    return [[meet(model, person, has_gyroscope, seed) for has_gyroscope in PHONES.values()] for person in people]


def _accuracy() -> None:
    trials()
    with ProcessPoolExecutor() as pool:  # nothing here is timed
        runs = np.array(list(pool.map(_run_fold, product(SEEDS, FOLDS)))).reshape(len(SEEDS), -1, len(PHONES), 4)
    figures = np.median(np.concatenate([runs.mean(axis=1), runs[..., 1:2].min(axis=1)], axis=2), axis=0)
    header = ["Phone", "Before", "After a minute of each", "Answers that are sure", "Right of those", "Worst person"]
    table(header, [[name, *(f"{share:.1%}" for share in row)] for name, row in zip(PHONES, figures, strict=True)])


def _processor_seconds(process: int) -> float:
    """Of the process itself. The stand-ins' time says nothing of Termux's."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _peak_megabytes(process: int) -> float:
    return int(Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def _tap_milliseconds(page: Any) -> list[float]:
    """Taps that agree, that object, and that name another activity."""
    page.evaluate(TIME_TAPS)
    for count in range(TAPS):
        page.get_by_role("button", name=["Right", "Right", "Wrong", "walking"][count % 4], exact=True).tap()
        page.wait_for_function("count => delays.length > count", arg=count)
    return list(page.evaluate("delays"))


def _serving(browser: Any, source: str, folder: Path) -> list[str]:
    environment = rig.Termux(folder / "termux").environment
    with (
        rig.Server(folder, "--source", source, environment=environment) as server,
        browser.new_page(**rig.PHONE) as page,
    ):
        page.goto(server.address)
        if source == "browser":
            rig.move(page, "walking")
        delays, process = _tap_milliseconds(page), server.process.pid
        used = _processor_seconds(process)
        time.sleep(LISTENING_SECONDS)
        share = (_processor_seconds(process) - used) / LISTENING_SECONDS
        state = server.ask()
        assert state["source"] == source and state["answer"], "it was not listening"
        taps = [f"{delay:.0f} ms" for delay in np.quantile(delays, [0.5, 0.95, 1])]
        return [*taps, f"{share:.1%}", f"{_peak_megabytes(process):.0f} MB"]


def _cost() -> None:
    sources = {"Stand-in `termux-sensor`": "termux", "Motion events at 60 Hz": "browser"}
    with rig.chromium() as browser, tempfile.TemporaryDirectory() as folder:
        rows = [[name, *_serving(browser, source, Path(folder, source))] for name, source in sources.items()]
    table(["Source", "Tap to page, median", "95% of taps", "Slowest", "Of a core, listening", "Peak memory"], rows)


def main() -> None:
    model = bitfinch.load(BASE_MODEL)
    print(f"The shipped model is {'-'.join(map(str, model.widths))}, in {BASE_MODEL.stat().st_size / 1024:.1f} KiB.\n")
    _accuracy()
    _cost()
