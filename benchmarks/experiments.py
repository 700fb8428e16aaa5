"""Three experiments on nets with two hidden layers of 20, with their plots for docs/benchmarks.md:
(a) accuracy over time for each method, and for whole-network NES the time to a fixed accuracy against (b) the number
of workers and (c) the examples that each has."""

import math
import subprocess
import sys
import time
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from benchmarks import methods
from benchmarks.evolving import mpirun
from benchmarks.measuring import ROOT, SEEDS, table
from bitfinch.inputs.fitting import fit_encoder
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.native import thread_count
from bitfinch.training import plan
from bitfinch.training.cluster import Cluster, joined
from bitfinch.training.course import Method
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import Examples, mean_input
from bitfinch.training.methods import USUAL_WORKER_EXAMPLES, USUAL_WORKERS, Choice

TARGETS = {"MAGIC": 0.80, "Covertype": 0.65, "MNIST": 0.65}
WORKERS, EXAMPLES = (1, 2, 4, 8, 16, 32), (30, 100, 300, 1000, 3000, 10_000)
PLANNED_GENERATIONS, TIMED_GENERATIONS = 8000, 100


class Encoded(NamedTuple):
    width: int
    bits: Array
    classes: Array
    test_bits: Array
    test_classes: Array


@lru_cache(maxsize=1)
def _encoded(name: str) -> Encoded:
    x, y, x_test, y_test = methods.split(name)
    encoder = fit_encoder(x, None)
    return Encoded(encoder.width, encoder.encode(x), y, encoder.encode(x_test), y_test)


def _start(name: str, workers: int, examples: int, seed: int, cluster: Cluster) -> tuple[Distribution, Method]:
    data, rng, choice = _encoded(name), np.random.default_rng(seed), Choice("nes-plain", workers, examples)
    widths = (data.width, *methods.HIDDEN, int(data.classes.max()) + 1)
    count, weights = len(data.bits), np.ones(widths[-1])
    pace = plan.pace(widths, count, is_warped=False, is_regression=False, is_eight_bit=False)
    distribution = Distribution.fresh(widths, mean_input(data.bits, data.width), rng, 1, choice.firing(widths, pace))
    rows = Examples(
        lambda some, _: data.bits.take(some, axis=0), data.width, data.classes, weights, np.arange(count), pace, rng
    )
    return distribution, choice.trainer(distribution, rows, math.inf, rng, cluster)


def _generations(name: str, workers: int, examples: int, seed: int) -> float:
    """Until the test accuracy first reaches the target, to within 5%; infinite if it never does."""
    (distribution, trainer), data, next_check = _start(name, workers, examples, seed, Cluster()), _encoded(name), 1.0
    for generation in range(1, PLANNED_GENERATIONS + 1):
        trainer.step(generation / PLANNED_GENERATIONS)
        if generation >= next_check:
            next_check = generation * 1.05
            if (
                np.mean(distribution.most_likely().network(1).best(data.test_bits) == data.test_classes)
                >= TARGETS[name]
            ):
                return generation
    return math.inf


def _generation_seconds(name: str, workers: int, examples: int, cluster: Cluster) -> float:
    trainer = _start(name, workers, examples, 0, cluster)[1]
    trainer.step(0)  # which also waits for the other ranks
    started = time.perf_counter()
    for _ in range(TIMED_GENERATIONS):
        trainer.step(0)
    return (time.perf_counter() - started) / TIMED_GENERATIONS


def on_each_rank(name: str, workers: int) -> None:
    with joined(True) as cluster:
        seconds = _generation_seconds(name, workers, USUAL_WORKER_EXAMPLES, cluster)
        if cluster.leads:
            print(seconds)


def _seconds_with_a_rank_each(name: str, workers: int) -> float:
    """Of a generation. Beyond the cores that exist, it is the cost model: one rank's own work, and a free network."""
    if workers <= thread_count(None):
        code = f"from benchmarks.experiments import on_each_rank; on_each_rank({name!r}, {workers})"
        command = [*mpirun(workers), sys.executable, "-c", code]
        return float(subprocess.run(command, capture_output=True, cwd=ROOT, check=True).stdout)
    one_of_many = Cluster()
    one_of_many.size = workers
    return _generation_seconds(name, workers, USUAL_WORKER_EXAMPLES, one_of_many)


class Point(NamedTuple):
    setting: int
    generations: float
    generation_seconds: float
    measured: bool = True

    @property
    def seconds(self) -> float:
        return self.generations * self.generation_seconds


def _points(name: str) -> tuple[list[Point], list[Point]]:
    """By workers, and by examples."""

    def generations(workers: int, examples: int) -> float:
        return float(np.median([_generations(name, workers, examples, seed) for seed in SEEDS]))

    cores = thread_count(None)
    return (
        [
            Point(n, generations(n, USUAL_WORKER_EXAMPLES), _seconds_with_a_rank_each(name, n), n <= cores)
            for n in WORKERS
        ],
        [
            Point(n, generations(USUAL_WORKERS, n), _generation_seconds(name, USUAL_WORKERS, n, Cluster()))
            for n in EXAMPLES
        ],
    )


def _print_points(title: str, points: dict[str, list[Point]]) -> None:
    def cell(point: Point) -> str:
        each = f"{point.generation_seconds * 1000:.2f} ms"
        reached = math.isfinite(point.generations)
        text = f"{point.generations:,.0f} x {each} = {point.seconds:.2f} s" if reached else f"never; {each} each"
        return text if point.measured else f"{text} (cost model)"

    header = [title, *(f"Generations to {TARGETS[name]:.0%} on {name}" for name in points)]
    table(header, [[f"{row[0].setting:,}", *map(cell, row)] for row in zip(*points.values(), strict=True)])


def _plot_curves(curves: dict[tuple[str, str], list[methods.Curve]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((12, 3.8), layout="constrained")
    panels = dict(zip(methods.SETS, figure.subplots(1, len(methods.SETS)), strict=True))
    for (name, method), runs in curves.items():
        times = np.linspace(max(run[0][0] for run in runs), methods.SECONDS, 40)
        panels[name].plot(
            times, 100 * np.median([np.interp(times, *np.transpose(run)) for run in runs], 0), label=method
        )
    for name, panel in panels.items():
        panel.set(title=name, xlabel="seconds on one thread", ylabel="test accuracy, %", xlim=(0, None))
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(ROOT / "docs" / "methods.png", dpi=80)


def _plot_points(by_workers: dict[str, list[Point]], by_examples: dict[str, list[Point]]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure((12, 3.8), layout="constrained")
    ranks, each, whole = figure.subplots(1, 3)
    for number, name in enumerate(methods.SETS):
        colour, points = f"C{number}", by_workers[name]
        ranks.loglog(WORKERS, [one.seconds for one in points], "o:", color=colour, fillstyle="none")
        measured = [one for one in points if one.measured]
        ranks.loglog(WORKERS[: len(measured)], [one.seconds for one in measured], "o-", color=colour)
        each.loglog(EXAMPLES, [one.generation_seconds * 1000 for one in by_examples[name]], "o-", color=colour)
        label = f"{name}, to {TARGETS[name]:.0%}"
        whole.loglog(EXAMPLES, [one.seconds for one in by_examples[name]], "o-", color=colour, label=label)
    ranks.set(xlabel="workers, a rank each (dotted: cost model)", ylabel="seconds to the accuracy")
    ranks.set_xticks(WORKERS, map(str, WORKERS))
    each.set(xlabel=f"examples for each of {USUAL_WORKERS} workers, on one thread", ylabel="ms a generation")
    whole.set(xlabel=each.get_xlabel(), ylabel=ranks.get_ylabel())
    for panel in (ranks, each, whole):
        panel.minorticks_off()
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.yaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside lower center", ncols=3)
    figure.savefig(ROOT / "docs" / "workers.png", dpi=80)


def main() -> None:
    curves = methods.curves()
    methods.print_table(curves)
    _plot_curves(curves)
    by_workers, by_examples = {}, {}
    for name in methods.SETS:
        by_workers[name], by_examples[name] = _points(name)
    _print_points("Workers, a rank each", by_workers)
    _print_points(f"Examples for each of {USUAL_WORKERS} workers", by_examples)
    _plot_points(by_workers, by_examples)
