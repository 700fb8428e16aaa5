"""`evolve`: a 1-bit network for any fitness that can be put in one number."""

import inspect
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError, checked_seed, positive_seconds, whole_number
from bitfinch.files import FilePath
from bitfinch.inputs.encoder import MAX_COLUMNS, Encoder
from bitfinch.inputs.labels import MAX_CLASSES, as_classes
from bitfinch.kernels.arrays import Array
from bitfinch.model.chain import Chain
from bitfinch.model.model import Model, from_bytes
from bitfinch.training import loop, plan
from bitfinch.training.checkpoint import Checkpoint, State, attributes
from bitfinch.training.cluster import Cluster, joined
from bitfinch.training.course import Budget, Course
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import mean_input
from bitfinch.training.observing import observe
from bitfinch.training.whole_network import MAX_WORKERS, Settings, WholeNetworkNes

USUAL_SECONDS = 30.0
RATE, SHIFT_RATE, SHIFT_NOISE, LOGIT_LIMIT = 0.7, 0.1, 0.1, 3.0
SAMPLED_ROWS = 512


@dataclass(frozen=True)
class EvolutionProgress(loop.Report):
    """The best model so far, and its mean fitness over as many calls as there are workers."""

    model: Model
    fitness: float
    generations: int

    @property
    def result(self) -> str:
        return f"fitness {self.fitness:.6g} after {self.generations:,} generations"


def evolve(
    fitness: Callable[..., float],
    inputs: Sequence[tuple[float, float]],
    outputs: int | Sequence[Any],
    seconds: float | None = None,
    *,
    generations: int | None = None,
    hidden: Sequence[int] = (32,),
    input_bits: int = 15,
    workers: int = 16,
    seed: int = 0,
    threads: int | None = None,
    checkpoint: FilePath | None = None,
    cluster: bool = False,
    progress: bool | Callable[[EvolutionProgress], object] = True,
) -> Model:
    """The network with the highest `fitness(model)` that the budget finds; Ctrl-C returns the best so far.

    `inputs` gives each input's (low, high), and `outputs` the outputs' number or labels. In a generation, each of
    `workers` scores two networks. A fitness with a parameter named `seed` is given the same one for both, to choose
    its episode by. With `cluster`, the processes of an MPI job share the workers, and all return the same model.
    """
    started = time.monotonic()
    with joined(cluster) as ranks:
        with ranks.together():
            measure = _checked_fitness(fitness)
            ranges = _checked_ranges(inputs)
            encoder = _even_encoder(ranges, whole_number("input_bits", input_bits, 1, 256))
            counted = not np.iterable(outputs)
            labels = np.arange(whole_number("outputs", outputs, 1, MAX_CLASSES)) if counted else as_classes(outputs)
            widths = (encoder.width, *plan.checked_widths(hidden), len(labels))
            plan.weight_count(widths)
            workers, threads = whole_number("workers", workers, 1, MAX_WORKERS), ranks.threads(threads)
            seconds = (math.inf if generations else USUAL_SECONDS) if seconds is None else positive_seconds(seconds)
            most = math.inf if generations is None else whole_number("generations", generations, 1, 10**9)
            run = "evolve", ranges, labels.tolist(), widths, workers, checked_seed(seed)

        def as_model(chain: Chain) -> Model:
            return Model(encoder, chain.operations(), labels, threads=threads)

        rng = np.random.default_rng(seed)
        typical = encoder.encode(rng.uniform(ranges[:, 0], ranges[:, 1], (SAMPLED_ROWS, len(ranges))))
        distribution = Distribution.fresh(widths, mean_input(typical, encoder.width), rng, threads, firing=(0.5, 0.5))
        observe(distribution, typical, 1)

        course = Course(Budget(most, seconds, started), ranks, Checkpoint(checkpoint, ranks, *run))
        evolution = _Evolution(distribution, as_model, measure, workers, seed, ranks)
        report = loop.reporter(progress, ranks.leads)

        def check(finished: bool = False) -> Model:
            if not (course.interrupted and evolution.best):  # whoever pressed Ctrl-C does not want to wait
                evolution.judge()
            model = from_bytes(evolution.best, threads)
            report(EvolutionProgress(model, evolution.record, course.epochs, **course.stage(finished)))
            return model

        course.follow(evolution, check)
        return check(finished=True)


class _Evolution:
    """A pass is one generation."""

    def __init__(
        self,
        distribution: Distribution,
        as_model: Callable[[Chain], Model],
        measure: Callable[[Model, int], float],
        workers: int,
        seed: int,
        cluster: Cluster,
    ) -> None:
        self._distribution, self._as_model, self._measure = distribution, as_model, measure
        self._seed, self._cluster, self._generations = seed, cluster, 0
        self._nes = WholeNetworkNes(
            distribution, Settings(workers, RATE, SHIFT_RATE, SHIFT_NOISE, LOGIT_LIMIT), cluster
        )
        self._judging_seeds = np.random.default_rng([0, seed]).integers(1 << 32, size=workers).tolist()
        self.best, self.record = b"", 0.0

    @property
    def state(self) -> State:
        return [*self._distribution.state, *attributes(self, "_generations", "best", "record")]

    def epoch(self) -> Iterator[float]:
        yield 0.0

    def step(self, done: float) -> None:
        def both(draw: Chain, mirror: Chain, seed: int) -> tuple[float, float]:
            return self._measure(self._as_model(draw), seed), self._measure(self._as_model(mirror), seed)

        # Seeded by its number, so that a generation which failed is drawn alike when it is tried again.
        self._nes.step(both, 1 - done, np.random.default_rng([self._generations + 1, self._seed]))
        self._generations += 1

    def judge(self) -> None:
        """Keep the most likely network, unless an earlier one did better on the same seeds."""
        model, results = self._as_model(self._distribution.most_likely()), np.zeros(len(self._judging_seeds))
        with self._cluster.together():
            for index in self._cluster.share(len(results)):
                results[index] = self._measure(model, self._judging_seeds[index])
        self._cluster.gather(results)
        if not self.best or results.mean() >= self.record:
            self.best, self.record = model.to_bytes(), float(results.mean())


def _checked_fitness(fitness: Callable[..., float]) -> Callable[[Model, int], float]:
    if not callable(fitness):
        raise BitfinchError(f"the fitness must be a function of a model, not {type(fitness).__name__}")
    try:
        takes_seed = "seed" in inspect.signature(fitness).parameters
    except ValueError:  # a compiled function may have no signature
        takes_seed = False

    def measure(model: Model, seed: int) -> float:
        try:
            result = fitness(model, seed=seed) if takes_seed else fitness(model)
        except Exception as error:
            raise BitfinchError(f"the fitness raised {type(error).__name__}: {error}") from error
        try:
            if math.isfinite(result):
                return float(result)
        except (TypeError, ValueError, OverflowError):
            pass
        raise BitfinchError(f"the fitness returned {result!r:.80}, but must return one finite number")

    return measure


def _checked_ranges(inputs: Any) -> Array:
    try:
        ranges = np.array(list(inputs), np.float64)
    except (TypeError, ValueError):
        ranges = np.empty(0)
    if ranges.shape[1:] != (2,) or len(ranges) > MAX_COLUMNS:
        raise BitfinchError(f"inputs must be a list of 1 to {MAX_COLUMNS:,} pairs (low, high), one for each input")
    for index, (low, high) in enumerate(ranges.tolist()):
        if not -1e38 < low < high < 1e38:
            raise BitfinchError(
                f"input {index + 1} has the range ({low:g}, {high:g}). Give finite ends, the lower first, "
                "between which its value matters"
            )
    return ranges


def _even_encoder(ranges: Array, bits: int) -> Encoder:
    """A thermometer for each input. Values beyond its range count as the nearer end."""
    cuts = np.linspace(ranges[:, 0], ranges[:, 1], bits + 2, axis=1)[:, 1:-1].astype(np.float32).ravel()
    counts = np.full(len(ranges), bits, np.uint16)
    return Encoder((len(ranges),), np.empty(0, np.float32), counts, cuts, np.empty(0, np.uint32))
