"""Simulated annealing over groups of parameters. It knows nothing of what they mean."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import NamedTuple, Protocol

import numpy as np

from bitfinch.kernels.arrays import Array


class Group(NamedTuple):
    """A move picks from `least` to `most` of the values, and shifts each by up to half of `reach`, up or down.
    Without a reach they are +1 or -1, and flip."""

    values: Array  # flat; changed in place when a move is accepted
    most: int
    reach: float | None = None
    least: int = 0


class Change(NamedTuple):
    """What a move does in one group."""

    indices: Array
    old: Array
    new: Array


Move = list[Change]  # one for each group


class Cost(Protocol):
    def change(self, move: Move) -> float:
        """How much this move would add to the cost. It must leave the groups as they are."""

    def accept(self) -> None:
        """The move that was last evaluated has been made."""


class Annealer:
    """Move k is accepted with probability min(1, exp(-change / T)), where T = `temperature` / ln(k + 3).

    With a `helper`, the next move is prepared there for both outcomes while this one is evaluated. The path is the
    same. That pays only if evaluating is slow, and releases the GIL."""

    def __init__(self, temperature: float, rng: np.random.Generator, helper: Executor | None = None) -> None:
        self.temperature, self.moves = temperature, 0
        self._rng, self._helper = rng, helper

    def run(self, groups: Sequence[Group], cost: Cost, moves: int) -> int:
        """Try this many moves, and return how many were accepted. The next run goes on cooling from there.
        A run's random numbers are drawn at its start, so a long search should be many runs."""
        temperatures = self.temperature / np.log(np.arange(moves) + self.moves + 3)
        tolerances = (self._rng.standard_exponential(moves) * temperatures).tolist()
        first, *later = zip(*[_picks(group, moves + 1, self._rng) for group in groups], strict=True)
        move, accepted = _prepare(groups, first), 0
        for tolerance, picks in zip(tolerances, later, strict=True):
            ahead = self._helper.submit(_prepare_both, groups, picks, move) if self._helper else None
            accept = bool(cost.change(move) <= tolerance)
            outcomes = ahead.result() if ahead else None  # it must have read the values before they change
            if accept:
                for group, change in zip(groups, move, strict=True):
                    group.values[change.indices] = change.new
                cost.accept()
                accepted += 1
            move = outcomes[accept] if outcomes else _prepare(groups, picks)
        self.moves += moves
        return accepted


_Pick = tuple[Array, Array | None]  # which values of a group, and by how much they shift


def _picks(group: Group, moves: int, rng: np.random.Generator) -> list[_Pick]:
    """Stretches of shuffled orders, so that no value comes twice in a move. They depend on no outcome."""
    size = len(group.values)
    most = min(group.most, size)
    stretches = size // most
    orders = rng.permuted(np.tile(np.arange(size), (-(-moves // stretches), 1)), axis=1)
    indices = orders[:, : stretches * most].reshape(-1, most)
    counts = rng.integers(min(group.least, most), most, moves, endpoint=True).tolist()
    if group.reach is None:
        return [(indices[move, :count], None) for move, count in enumerate(counts)]
    shifts = ((rng.random((moves, most)) - 0.5) * group.reach).astype(group.values.dtype)
    return [(indices[move, :count], shifts[move, :count]) for move, count in enumerate(counts)]


def _changed(pick: _Pick, old: Array) -> Change:
    indices, shifts = pick
    return Change(indices, old, -old if shifts is None else old + shifts)


def _prepare(groups: Sequence[Group], picks: Sequence[_Pick]) -> Move:
    return [_changed(pick, group.values[pick[0]]) for group, pick in zip(groups, picks, strict=True)]


def _prepare_both(groups: Sequence[Group], picks: Sequence[_Pick], pending: Move) -> tuple[Move, Move]:
    """The next move if the pending one is rejected, and if it is accepted."""
    if_rejected, if_accepted = _prepare(groups, picks), []
    for pick, change, earlier in zip(picks, if_rejected, pending, strict=True):
        _, here, there = np.intersect1d(change.indices, earlier.indices, assume_unique=True, return_indices=True)
        old = change.old.copy()
        old[here] = earlier.new[there]
        if_accepted.append(_changed(pick, old))
    return if_rejected, if_accepted
