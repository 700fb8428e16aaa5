"""Taking a method through its budget, with checks on the way, and checkpoints between its passes."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from bitfinch.errors import BitfinchError
from bitfinch.training.checkpoint import Checkpoint, Field, fields
from bitfinch.training.cluster import Cluster
from bitfinch.training.loop import CHECKS, Budget


class Method(Protocol):
    def epoch(self) -> Iterator[float]:
        """Yields the share of the pass that is done before each step."""

    def step(self, done: float) -> None: ...


class Course:
    def __init__(self, budget: Budget, checkpoint: Checkpoint, cluster: Cluster) -> None:
        self._budget, self._checkpoint, self._cluster = budget, checkpoint, cluster
        self.epochs, self.done, self.interrupted = 0, 0.0, False
        self._next_check = 1 / CHECKS

    @property
    def seconds(self) -> float:
        """With those before a checkpoint."""
        return time.monotonic() - self._budget.started

    @seconds.setter
    def seconds(self, spent: float) -> None:
        self._budget = replace(self._budget, started=time.monotonic() - spent)

    def follow(self, method: Method, check: Callable[[], object], state: Sequence[Field]) -> None:
        """Until the budget is used or the user presses Ctrl-C. `state` is all that the method and `check` change."""
        state = [*state, *fields(self, "epochs", "done", "seconds", "_next_check")]
        self._checkpoint.resume(state)
        self._next_check = min(self._next_check, self._used(0) + 1 / CHECKS)  # the budget may have been raised
        try:
            while self._goes_on(0) and self._one_pass(method, check):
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

    def _one_pass(self, method: Method, check: Callable[[], object]) -> bool:
        for part in method.epoch():
            if part and not self._goes_on(part):
                return False
            if self.done >= self._next_check:
                check()
                self._next_check = self.done + 1 / CHECKS
            method.step(self.done)
        return True

    def _goes_on(self, part: float) -> bool:
        """However short the time, there is one step."""
        begun, self.done = self.done > 0, min(max(self._used(part), 1e-9), 1)
        return self.done < 1 or not begun

    def _used(self, part: float) -> float:
        return self._cluster.leaders_number(self._budget.used(self.epochs + part))
