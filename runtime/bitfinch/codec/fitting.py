"""Choosing a codec's design from the data, and taking it through its budget."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bitfinch.codec import stored
from bitfinch.codec.boltzmann_fitting import BoltzmannTrainer
from bitfinch.codec.code_fitting import USUAL_WEIGHTS, CodeTrainer, plan_layout
from bitfinch.codec.scenes import Sampler, Scenes, Survey, survey
from bitfinch.codec.stored import METHODS, MOST_HIDDEN, MOST_LAYERS, MOST_WEIGHTS
from bitfinch.codec.tiling import MOST_FRAGMENT_SIDE, Tiling, checked_ratio, checked_size
from bitfinch.errors import BitfinchError, checked_seed, positive_seconds, whole_number
from bitfinch.kernels.native import memory_bytes
from bitfinch.training import loop
from bitfinch.training.cluster import Cluster
from bitfinch.training.course import Budget, Course

USUAL_SWEEPS = {"codes": 16, "anneal": 100, "adam": 50}
SIDES = (1, 2, 4, 8, 16, 32, 64)
LEAST_BITS, MOST_BITS = 20, 520  # of a fragment: fewer code poorly, and more take long to fit and to search
TRIAL_SWEEPS, TRIAL_SHARE, TRIAL_VALUES = 3, 0.4, 1 << 20
MEMORY_A_WORKER = 1 << 28  # each holds one machine's equations, so a small Pi gets two
IMAGES_A_BIT = 20  # for a place to have a machine of its own


@dataclass(frozen=True)
class CodecProgress(loop.Report):
    error: float  # the mean squared error on training fragments, with a brief search
    sweeps: int

    @property
    def result(self) -> str:
        return f"MSE {self.error:.1f} on training fragments after {self.sweeps:,} sweeps"


@dataclass(frozen=True)
class Request:
    ratio: float
    seconds: float | None
    sweeps: int | None
    method: str
    fragment: int | None
    shared: bool | None
    stack: Sequence[int]
    seed: int
    threads: int

    def checked(self) -> "Request":
        if self.method not in METHODS:
            raise BitfinchError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.shared not in (None, True, False):
            raise BitfinchError(f"shared must be True, False or None, not {self.shared!r}")
        if not isinstance(self.stack, Sequence) or len(self.stack) >= MOST_LAYERS:
            raise BitfinchError(f"stack must be up to {MOST_LAYERS - 1} widths, such as (48,), not {self.stack!r}")
        if self.stack and self.method == "codes":
            raise BitfinchError("machines are stacked only by the methods anneal and adam")
        if self.fragment is not None:
            whole_number("fragment", self.fragment, 1, MOST_FRAGMENT_SIDE)
        stack = [whole_number("a width in stack", width, 1, MOST_HIDDEN) for width in self.stack]
        return replace(self, ratio=checked_ratio(self.ratio), stack=stack, seed=checked_seed(self.seed))

    def budget(self) -> Budget:
        seconds = math.inf if self.seconds is None else positive_seconds(self.seconds)
        usual = USUAL_SWEEPS[self.method] if self.seconds is None else math.inf
        sweeps = usual if self.sweeps is None else whole_number("sweeps", self.sweeps, 1, 10**9)
        return Budget(sweeps, seconds, time.monotonic())


class _Sweeps:
    """A trainer as a course takes it: each pass is one step."""

    state = ()

    def __init__(self, trainer: CodeTrainer | BoltzmannTrainer) -> None:
        self.step = trainer.step

    def epoch(self) -> Iterator[float]:
        yield 0.5


def fit(images: Sequence[Any], request: Request, progress: bool | Callable[[CodecProgress], object]) -> stored.Parts:
    budget, rng, report = request.budget(), np.random.default_rng(request.seed), loop.reporter(progress, True)
    found = survey(images)
    tilings = _tilings(found, request)
    scenes = Scenes.gather(images, found, request.shared is False, rng)
    workers = min(request.threads, max(2, memory_bytes() // MEMORY_A_WORKER))
    # BLAS's own threads would compete with the workers, and double the time.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
        trainer: CodeTrainer | BoltzmannTrainer
        if request.method == "codes":
            trainer = _best_code_trainer(scenes, tilings[-2:], request, budget, rng, pool)
        else:
            trainer = _boltzmann_trainer(scenes, tilings[0], request, rng, pool)
        course = Course(budget, Cluster())

        def check(finished: bool = False) -> None:
            report(CodecProgress(trainer.error, course.epochs, **course.stage(finished)))

        course.follow(_Sweeps(trainer), check)
        coder = trainer.coder()
    check(finished=True)
    return stored.Parts(request.method, found.shape, trainer.tiling, coder, found.background)


def _tilings(found: Survey, request: Request) -> list[Tiling]:
    """Those worth trying, the smallest fragments first."""
    sides, size = SIDES if request.fragment is None else [request.fragment], checked_size(found.size)
    tilings = list(dict.fromkeys(Tiling.even(size, found.channels, side, request.ratio) for side in sides))
    if tilings[-1].fragment_bits < 1:
        advice = "a lower ratio" if request.fragment is None else "a lower ratio or a larger fragment"
        raise BitfinchError(
            f"at a ratio of {request.ratio:g}, an image of {size[1]:,} x {size[0]:,} pixels gets "
            f"{tilings[0].budget(size):,} bytes, which is too few; choose {advice}"
        )
    if tilings[0].fragment_bits > MOST_HIDDEN / 3:
        raise BitfinchError(f"a fragment would get over {MOST_HIDDEN // 3:,} bits; choose a smaller fragment")
    return [one for one in tilings if LEAST_BITS <= one.fragment_bits <= MOST_BITS] or tilings[-1:]


def _check_weights(count: int) -> None:
    if count > MOST_WEIGHTS:
        raise BitfinchError(
            f"the machines would have {count:,} weights, and the limit is {MOST_WEIGHTS:,}; "
            "let them share weights, or choose a smaller fragment"
        )


def _boltzmann_trainer(
    scenes: Scenes, tiling: Tiling, request: Request, rng: np.random.Generator, pool: Executor
) -> BoltzmannTrainer:
    widths = [tiling.values, *request.stack, int(tiling.fragment_bits)]
    weights, shared = int(np.multiply(widths[1:], widths[:-1]).max()), request.shared
    if shared is None:
        affordable = scenes.are_whole and weights * tiling.count <= USUAL_WEIGHTS
        shared = not (affordable and len(scenes.pieces) >= IMAGES_A_BIT * widths[1])
    _check_weights(weights * (1 if shared else tiling.count))
    sampler = Sampler(scenes, tiling, np.arange(len(scenes.pieces)))
    return BoltzmannTrainer(sampler, request.method, request.stack, shared, rng, pool, request.threads)


def _best_code_trainer(
    scenes: Scenes, tilings: list[Tiling], request: Request, budget: Budget, rng: np.random.Generator, pool: Executor
) -> CodeTrainer:
    """Each design gets a short trial, the cheapest first, as far as time allows. Held-out pieces decide."""
    every, designs = np.arange(len(scenes.pieces)), []
    held = every[::8] if len(every) >= 8 else every
    rest = np.setdiff1d(every, held) if len(every) >= 8 else every
    for tiling in tilings:
        sampler = Sampler(scenes, tiling, rest)
        for shared in (True, False) if request.shared is None else (request.shared,):
            layout = plan_layout(sampler, shared)
            weights = (layout.groups << layout.class_bits) * layout.hidden * tiling.values
            is_viable = scenes.are_whole and weights <= USUAL_WEIGHTS and len(rest) >= 4 * layout.hidden
            if shared or request.shared is False or (is_viable and tiling is tilings[-1]):
                _check_weights(weights)
                designs.append((weights, sampler, layout, shared))

    best: tuple[float, CodeTrainer] | None = None
    seconds_a_weight = 0.0
    for weights, sampler, layout, shared in sorted(designs, key=lambda design: design[0]):
        started = time.monotonic()
        if best and started + seconds_a_weight * weights > budget.started + TRIAL_SHARE * budget.seconds:
            break
        trainer, error = CodeTrainer(sampler, layout, shared, rng, pool, request.threads), 0.0
        if len(designs) > 1:
            for _ in range(TRIAL_SWEEPS):
                if budget.used(0) < 1:
                    trainer.step(0)
            error = trainer.error_on(sampler.of(held), max(1, TRIAL_VALUES // scenes.pieces[0].size))
        if best is None or error < best[0]:
            best = error, trainer
        del trainer  # one at most is kept while the next is tried
        seconds_a_weight = (time.monotonic() - started) / weights
    assert best
    best[1].sampler = best[1].sampler.of(every)
    return best[1]
