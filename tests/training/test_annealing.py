import math
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitfinch.kernels.arrays import pack_bits
from bitfinch.training import annealing
from bitfinch.training.annealing import Annealer, Group
from bitfinch.training.distribution import Distribution
from bitfinch.training.nes import Batch
from bitfinch.training.neuron_costs import HiddenCost, OutputCost, ScaleCost, Trace
from tests import reference

seeds = st.integers(0, 2**32 - 1)


class Recomputed:
    """A function of the groups' values, found whole for every move, with a record of the path."""

    def __init__(self, groups, function):
        self.groups, self.function, self.moves, self.visited = groups, function, [], []

    def change(self, move):
        before, after = [group.values for group in self.groups], [group.values.copy() for group in self.groups]
        for values, change in zip(after, move, strict=True):
            assert np.array_equal(values[change.indices], change.old)
            values[change.indices] = change.new
        self.moves.append([(change.indices.tolist(), (change.new - change.old).tolist()) for change in move])
        self.visited.append(np.concatenate(before).tolist())
        return self.function(*after) - self.function(*before)

    def accept(self):
        pass


def rugged_search(seed, size, most, helper):
    groups = [Group(np.ones(size), most), Group(np.zeros(size, np.float32), most, reach=2, least=1)]
    cost = Recomputed(groups, lambda signs, reals: np.sin(3 * reals + np.arange(size)) @ signs)
    annealer = Annealer(3, np.random.default_rng(seed), helper)
    return cost, annealer.run(groups, cost, 30) + annealer.run(groups, cost, 30)


@given(seeds, st.integers(1, 12), st.integers(1, 15))
def test_speculation_takes_the_same_path(seed, size, most):
    plain, accepted = rugged_search(seed, size, most, None)
    with ThreadPoolExecutor(1) as helper:
        speculated, also_accepted = rugged_search(seed, size, most, helper)
    assert (plain.moves, plain.visited, accepted) == (speculated.moves, speculated.visited, also_accepted)
    assert 0 < accepted < 60


def test_the_next_move_is_prepared_while_this_one_is_evaluated(rng, monkeypatch):
    meeting, prepare = threading.Barrier(2, timeout=30), annealing._prepare_both
    monkeypatch.setattr(annealing, "_prepare_both", lambda *arguments: (meeting.wait(), prepare(*arguments))[1])
    groups = [Group(np.ones(5), 2)]
    cost = Recomputed(groups, lambda _: 0)
    cost.change = lambda _: meeting.wait() * 0
    with ThreadPoolExecutor(1) as helper:
        assert Annealer(1, rng, helper).run(groups, cost, 10) == 10


def test_a_move_changes_some_distinct_values_of_each_group_within_its_reach():
    cost, _ = rugged_search(0, 10, 3, None)
    flips, shifts = zip(*cost.moves, strict=True)
    assert {len(set(indices)) for indices, _ in flips} == {0, 1, 2, 3}
    assert {len(set(indices)) for indices, _ in shifts} == {1, 2, 3}
    assert {abs(step) for _, steps in flips for step in steps} == {2}
    steps = np.concatenate([steps for _, steps in shifts])
    assert -1 <= steps.min() < -0.9 and 0.9 < steps.max() <= 1


def test_uphill_moves_are_accepted_as_the_logarithmic_schedule_says(rng):
    groups = [Group(np.zeros(1), 1, reach=1)]
    cost, annealer = Recomputed(groups, None), Annealer(2, rng)
    cost.change = lambda _: 0.5
    for first, count in ((0, 1000), (1000, 20_000)):
        expected = sum(math.exp(-0.5 / (2 / math.log(k + 3))) for k in range(first, first + count))
        assert abs(annealer.run(groups, cost, count) - expected) < 3 * math.sqrt(expected)


def test_it_finds_the_lowest_state_of_a_spin_glass(rng):
    couplings, groups = rng.normal(size=(12, 12)), [Group(np.ones(12), 3, least=1)]
    cost = Recomputed(groups, lambda spins: spins @ couplings @ spins)
    Annealer(30, rng).run(groups, cost, 4000)
    lowest = min(map(cost.function, np.array(list(product([-1, 1], repeat=12)))))
    assert min(cost.function(np.array(spins)) for spins in cost.visited) == pytest.approx(lowest)


@given(seeds, st.lists(st.sampled_from([2, 5, 70]), min_size=3, max_size=5))
def test_a_networks_incremental_cost_equals_the_whole_loss(seed, widths):
    rng = np.random.default_rng(seed)
    inputs, classes = rng.choice([-1, 1], (50, widths[0])), rng.integers(widths[-1], size=50)
    batch = Batch(pack_bits(inputs > 0), np.eye(widths[-1], dtype=np.uint8)[classes], rng.random(50, np.float32))
    distribution = Distribution.fresh(widths, rng.uniform(-0.5, 0.5, widths[0]), rng, 1, firing=(0.3, 0.3))
    distribution.shifts += rng.normal(0, 0.1, len(distribution.shifts))  # no threshold then lies on a whole sum
    trace, annealer = Trace(distribution, batch), Annealer(0.1, rng)

    def whole_loss():
        chain = distribution.most_likely()
        weights = [reference.signs(packed, width) for packed, width in zip(chain.weights, widths, strict=False)]
        scores = reference.scores(inputs, weights, chain.thresholds, chain.scale, chain.bias).astype(float)
        return np.average(np.logaddexp.reduce(scores, axis=1) - scores[range(50), classes], weights=batch.importance)

    class Summed:
        total = whole_loss()

        def change(self, move):
            self.last = cost.change(move)
            return self.last

        def accept(self):
            self.total += self.last
            cost.accept()

    summed, cost = Summed(), ScaleCost(trace)
    annealer.run([Group(distribution.shifts[-1:], 1, 0.5, least=1)], summed, 5)
    for index in rng.integers(len(widths) - 1, size=8):
        neuron = rng.integers(widths[index + 1])
        cost = (OutputCost if index == len(widths) - 2 else HiddenCost)(trace, index, neuron)
        annealer.run([Group(cost.weights, 2), Group(cost.shift, 1, 0.5)], summed, 5)
        cost.finish()
        assert summed.total == pytest.approx(whole_loss(), abs=1e-4)
