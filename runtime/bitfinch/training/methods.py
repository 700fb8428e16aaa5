"""The training methods by name, and what each needs."""

from typing import NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError, whole_number
from bitfinch.training import plain_trainer
from bitfinch.training.anneal_trainer import AnnealTrainer
from bitfinch.training.backprop import BackpropTrainer
from bitfinch.training.cluster import Cluster
from bitfinch.training.course import Method
from bitfinch.training.distribution import Distribution
from bitfinch.training.examples import BATCH_ROWS, Examples
from bitfinch.training.nes import Nes, Settings
from bitfinch.training.nes_trainer import NesTrainer
from bitfinch.training.plan import ROOMY_WIDTH, Pace
from bitfinch.training.shortcut import Shortcut
from bitfinch.training.whole_network import MAX_WORKERS

NAMES = ("nes", "nes-plain", "anneal", "backprop")
USUAL_WORKERS, USUAL_WORKER_EXAMPLES, USUAL_GENERATIONS, USUAL_SWEEPS = 8, 1000, 3000, 40


class Choice(NamedTuple):
    """A method with its own settings."""

    name: str
    workers: int = USUAL_WORKERS
    worker_examples: int = USUAL_WORKER_EXAMPLES
    is_eight_bit: bool = False

    @classmethod
    def checked(
        cls, name: object, workers: int | None, worker_examples: int | None, activation_bits: object, **given: object
    ) -> "Choice":
        """`given` says which of cluster, regression and convolution are asked for."""
        if not isinstance(name, str) or name not in NAMES:
            raise BitfinchError(f"method must be one of {', '.join(NAMES)}, not {name!r}")
        if name != "nes-plain" and (workers, worker_examples) != (None, None):
            raise BitfinchError(f"workers and their examples are settings of the method nes-plain, not of {name}")
        if given["cluster"] and name not in ("nes", "nes-plain"):
            raise BitfinchError(f"only nes and nes-plain run on a cluster, not {name}")
        if given["regression"] and name != "nes":
            raise BitfinchError(f"only the method nes trains a regression, not {name}")
        if isinstance(activation_bits, bool) or activation_bits not in (1, 8):
            raise BitfinchError(f"activation_bits must be 1 or 8, not {activation_bits!r}")
        if activation_bits == 8 and (
            others := [f"the method {name}"] * (name != "nes") + [k for k in given if given[k]]
        ):
            raise BitfinchError(f"8-bit activations do not combine with {others[0]}; leave one of them out")
        examples = USUAL_WORKER_EXAMPLES if worker_examples is None else worker_examples
        return cls(
            name,
            whole_number("workers", USUAL_WORKERS if workers is None else workers, 1, MAX_WORKERS),
            whole_number("the number of a worker's examples", examples, 1, 100_000),
            activation_bits == 8,
        )

    @property
    def _tries_blindly(self) -> bool:
        """With no credit for single neurons, it pays for every weight, and learns little from silent neurons."""
        return self.name in ("nes-plain", "anneal")

    @property
    def usual_hidden(self) -> tuple[int, ...] | None:
        """None where it follows from the data."""
        return (64,) if self._tries_blindly else None

    def is_roomy(self, hidden: tuple[int, ...] | None) -> bool:
        """Whether the net gains from richer input. Narrow ones, and those of the other methods, do not."""
        return self == Choice("nes") and (hidden is None or hidden[0] >= ROOMY_WIDTH)

    def firing(self, widths: tuple[int, ...], pace: Pace) -> tuple[float, float]:
        """The least share of neurons that fire at the start: in the first layer, and in later ones."""
        if self._tries_blindly:
            return 0.3, 0.3
        return pace.firing, 0.2 if self._takes_shortcut(widths) else pace.firing

    def _takes_shortcut(self, widths: tuple[int, ...]) -> bool:
        return self.name == "nes" and len(widths) > 3 and widths[1] >= ROOMY_WIDTH and widths[-1] > 1

    def usual_epochs(self, rows: int, passes: int) -> int:
        """`passes` is for the methods that go through the rows in order."""
        if self.name == "nes-plain":
            return -(-USUAL_GENERATIONS // plain_trainer.pass_length(rows, self.workers, self.worker_examples))
        return USUAL_SWEEPS if self.name == "anneal" else passes

    def trainer(
        self, distribution: Distribution, examples: Examples, epochs: float, rng: np.random.Generator, cluster: Cluster
    ) -> Method:
        match self.name:
            case "nes-plain":
                sizes = self.workers, self.worker_examples
                return plain_trainer.PlainTrainer(distribution, examples, rng, cluster, *sizes)
            case "anneal":
                return AnnealTrainer(distribution, examples, rng)
            case "backprop":
                return BackpropTrainer(distribution, examples, rng)
        nes = Nes(distribution, Settings(examples.pace.members, BATCH_ROWS), cluster)
        shortcut = Shortcut(nes, rng, cluster) if self._takes_shortcut(distribution.widths) else None
        return NesTrainer(nes, examples, epochs, rng, shortcut)
