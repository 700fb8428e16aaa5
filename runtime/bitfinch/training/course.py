"""Taking a method through its budget, with checks on the way, and checkpoints between its passes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

from bitfinch.errors import BitfinchError
from bitfinch.training.checkpoint import Checkpoint, State, attributes
from bitfinch.training.cluster import Cluster

CHECKS = 20  # how often in a run the model is scored


@dataclass(frozen=True)
class Budget:
    """Whichever of the two runs out first ends training."""

    epochs: float
    seconds: float
    started: float

    def used(self, epochs: float) -> float:
        return max(epochs / self.epochs, (time.monotonic() - self.started) / self.seconds)


class Method(Protocol):
    @property
    def state(self) -> State:
        """All that it must have back to go on from the start of a pass."""

    def epoch(self) -> Iterator[float]:
        """Yields the share of the pass that is done before each step."""

    def step(self, done: float) -> None: ...


class Course:
    """In a cluster, all ranks go by the leader's clock."""

    def __init__(self, budget: Budget, cluster: Cluster, checkpoint: Checkpoint | None = None) -> None:
        self._budget, self._cluster, self._checkpoint = budget, cluster, checkpoint or Checkpoint(None, Cluster())
        self.epochs, self.done, self.interrupted = 0, 0.0, False
        self._next_check = 1 / CHECKS

    @property
    def seconds(self) -> float:
        """With those before a checkpoint."""
        return time.monotonic() - self._budget.started

    @seconds.setter
    def seconds(self, spent: float) -> None:
        self._budget = replace(self._budget, started=time.monotonic() - spent)

    def stage(self, finished: bool) -> dict[str, Any]:
        """The fields that every `Report` has."""
        return {"done": self.done, "seconds": self.seconds, "finished": finished, "interrupted": self.interrupted}

    def follow(self, method: Method, check: Callable[[], object], check_state: State = ()) -> None:
        """Until the budget is used or the user presses Ctrl-C. `check_state` is what `check` changes."""
        state = [*method.state, *check_state, *attributes(self, "epochs", "done", "seconds", "_next_check")]
        self._checkpoint.resume(state)
        self.done = min(self.done, self._used(0))  # the budget may have been raised
        self._next_check = min(self._next_check, self.done + 1 / CHECKS)
        try:
            while self._one_pass(method, check):
                self.epochs += 1
                self._checkpoint.save_if_due(state)
        except KeyboardInterrupt:
            if self._cluster.size > 1:  # the other ranks may not have heard it
                raise
            self.interrupted = True
        except BitfinchError:
            self._checkpoint.save(state)
            raise
        self._checkpoint.save(state)
        self.done = self.done if self.interrupted else 1.0

    def _one_pass(self, method: Method, check: Callable[[], object]) -> bool:
        for part in method.epoch():
            done = self._used(part)
            if self.done and done == 1:  # however short the time, there is one step
                return False
            if self.done >= self._next_check:
                check()
                self._next_check = self.done + 1 / CHECKS
            method.step(done)
            self.done = done
        return True

    def _used(self, part: float) -> float:
        return min(max(self._cluster.leaders_number(self._budget.used(self.epochs + part)), 1e-9), 1)
