import sys
from itertools import count

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError
from tests.support import accuracy, need_module
from tests.training.fitnesses import INPUTS, examples, share_right


def evolved(fitness=share_right, **settings):
    usual = {"inputs": INPUTS, "outputs": 2, "generations": 12, "workers": 4, "progress": False}
    return bitfinch.evolve(fitness, **usual | settings)


def failing_at(call, failure):
    calls = count()
    return lambda model, seed: failure() if next(calls) == call else share_right(model, seed)


def test_a_rule_is_learned_from_one_number_and_survives_saving(tmp_path, capsys):
    evolved(outputs=["second", "first"], generations=80, workers=16, progress=True).save(tmp_path / "m.finch")
    x, y = examples(2000, seed=1)
    assert accuracy(bitfinch.load(tmp_path / "m.finch"), x, np.where(y, "first", "second")) > 0.9
    assert "after 80 generations" in capsys.readouterr().err


def test_a_fitness_without_a_seed_fits_one_real_output_through_two_layers():
    x = np.linspace(0, 6, 50)[:, None]

    def closeness(model):
        return -np.mean((model.scores(x) - np.sin(x)) ** 2)

    model = evolved(closeness, inputs=[(0, 6)], outputs=1, hidden=(16, 16), generations=150, workers=16)
    assert closeness(model) > -0.1  # a constant gets -0.5


def test_the_example_balances_a_pole():
    need_module("gymnasium")
    from examples import cartpole

    policy = bitfinch.evolve(cartpole.reward, cartpole.INPUTS, 2, generations=40, progress=False)
    assert cartpole.fresh_reward(policy) >= 475


def test_the_model_depends_on_the_seed_and_not_on_the_fitnesss_units():
    expected = evolved().to_bytes()
    assert evolved(lambda model, seed: 1024 * share_right(model, seed)).to_bytes() == expected
    assert evolved(seed=1).to_bytes() != expected


def test_the_two_networks_of_a_worker_meet_the_same_seed():
    seeds = []
    evolved(lambda _, seed: seeds.append(seed) or 0, generations=1)
    assert seeds[0:8:2] == seeds[1:8:2] and len(set(seeds[:8])) == 4


def test_the_best_model_is_kept_and_reported():
    reports = []
    model = evolved(lambda model, seed: share_right(model, 0), generations=40, progress=reports.append)
    records = [report.fitness for report in reports]
    assert records == sorted(records) and records[0] < records[-1] == pytest.approx(share_right(model, 0))
    assert reports[-1].finished and reports[-1].generations == 40


def test_a_time_budget_ends_it_after_one_generation_at_least():
    reports = []
    evolved(generations=None, seconds=1e-6, progress=reports.append)
    assert reports[-1].generations == 1


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("call", [0, 70])
def test_ctrl_c_returns_the_best_model_so_far(call):
    reports = []
    model = evolved(failing_at(call, press_ctrl_c), progress=reports.append)
    assert reports[-1].interrupted and reports[-1].done < 0.6 and model is reports[-1].model


@pytest.mark.parametrize("call", [0, 64, 69])  # in the first generation, a later one, and a check
@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (lambda: 1 / 0, "the fitness raised ZeroDivisionError: division by zero"),
        (lambda: float("nan"), "the fitness returned nan, but must return one finite number"),
    ],
)
def test_a_failed_fitness_is_named_and_the_checkpoint_goes_on_as_if_it_had_not(failure, message, call, tmp_path):
    with pytest.raises(BitfinchError, match=message):
        evolved(failing_at(call, failure), checkpoint=tmp_path / "c")
    all_calls, later_calls = [], []
    expected = evolved(lambda model, seed: all_calls.append(seed) or share_right(model, seed))
    resumed = evolved(
        lambda model, seed: later_calls.append(seed) or share_right(model, seed), checkpoint=tmp_path / "c"
    )
    assert resumed.to_bytes() == expected.to_bytes()
    assert later_calls == all_calls[-len(later_calls) :] and len(later_calls) <= len(all_calls) - call + 8


@pytest.mark.parametrize("result", [None, "3", [1, 2], np.ones(2), -np.inf, 1j, 10**400])
def test_a_result_that_is_not_one_finite_number_is_refused(result):
    with pytest.raises(BitfinchError, match="must return one finite number"):
        evolved(lambda _: result)


def test_a_finished_run_can_be_given_more_generations(tmp_path):
    reports = []
    first = evolved(checkpoint=tmp_path / "c")
    assert evolved(checkpoint=tmp_path / "c").to_bytes() == first.to_bytes()
    evolved(checkpoint=tmp_path / "c", generations=24, progress=reports.append)
    assert 12 <= reports[0].generations <= 15 and reports[-1].generations == 24


def test_a_file_that_is_not_this_runs_checkpoint_is_refused_and_kept(tmp_path):
    path = tmp_path / "c"
    model = evolved(checkpoint=path, seed=5)
    whole = path.read_bytes()
    for content, message in [
        (whole, "other data or settings"),
        (whole[:-1], "cut short"),
        (model.to_bytes(), "not a bitfinch checkpoint"),
        (b"my notes", "not a bitfinch checkpoint"),
        (b"", "empty"),
    ]:
        path.write_bytes(content)
        with pytest.raises(BitfinchError, match=message):
            evolved(checkpoint=path)
        assert path.read_bytes() == content


def test_a_checkpoint_that_cannot_be_written_fails_before_the_work(tmp_path):
    with pytest.raises(BitfinchError, match="cannot write"):
        evolved(lambda _: 1 / 0, checkpoint=tmp_path / "no" / "c")


def test_a_cluster_without_mpi4py_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(BitfinchError, match=r"bitfinch\[cluster\]"):
        evolved(cluster=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fitness": 3}, "must be a function"),
        ({"inputs": 4}, "pairs"),
        ({"inputs": []}, "pairs"),
        ({"inputs": [(0, 1), (2,)]}, "pairs"),
        ({"inputs": [(0, 1), (-np.inf, np.inf)]}, r"input 2 has the range \(-inf, inf\)"),
        ({"inputs": [(1, 1)]}, "the lower first"),
        ({"outputs": 0}, "outputs"),
        ({"outputs": ["a", "a"]}, "label of its own"),
        ({"hidden": (60000, 60000)}, "past the limit"),
        ({"workers": 0}, "workers"),
        ({"generations": 0}, "generations"),
        ({"seconds": 0}, "seconds"),
        ({"checkpoint": True}, "path of a file"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(change, message):
    with pytest.raises(BitfinchError, match=message):
        evolved(**change)
