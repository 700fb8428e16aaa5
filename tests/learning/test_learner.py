import threading

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError, Learner
from bitfinch.learning import replay
from tests.inputs.test_rows import mixed_table
from tests.support import accuracy, blobs, data_file, need_module


def teach(learner, data, rows):
    return [learner.feedback(data.x[row], label=data.y[row]) for row in rows]


def mistakes(model, data, count):
    return np.flatnonzero(model.predict(data.x) != data.y)[:count]


@pytest.fixture(scope="module")
def mnist():
    with np.load(data_file("mnist.npz")) as data:
        x, y, test = data["x_train"], data["y_train"], (data["x_test"], data["y_test"])
    return bitfinch.train(x[:30000], y[:30000], hidden=(512,), epochs=8, progress=False), x[30000:], y[30000:], test


def test_each_correction_takes_effect_at_once_and_the_old_skill_stays(learner, digits, hand):
    for row in mistakes(learner.base, hand, 80):
        assert learner.feedback(hand.x[row], label=hand.y[row]).published
        assert learner.predict(hand.x[row : row + 1]) == hand.y[row]
    assert len(learner) == 80
    assert accuracy(learner, hand.x_test, hand.y_test) > accuracy(learner.base, hand.x_test, hand.y_test) + 0.2
    assert accuracy(learner, digits.x_test, digits.y_test) > accuracy(learner.base, digits.x_test, digits.y_test) - 0.02


@pytest.mark.parametrize(("classes", "columns"), [(3, 8), (5, 100), (40, 32)])
def test_a_correction_overrules_a_model_that_is_very_sure(tmp_path, classes, columns):
    x, y = blobs(480, columns, classes, spread=0.6)
    model, mended = bitfinch.train(x, y, progress=False), 0
    for row in range(10):
        with Learner(model, tmp_path / str(row)) as learner:
            learner.feedback(x[row], label=(y[row] + 1) % classes)
        mended += learner.predict(x[row : row + 1])[0] == (y[row] + 1) % classes
        assert accuracy(learner, x, y) > 0.95
    assert mended >= 9


def test_saying_wrong_again_and_again_arrives_at_the_right_answer(learner, hand):
    for row in mistakes(learner.base, hand, 10):
        refused = []
        while (answer := learner.predict(hand.x[row : row + 1])[0]) != hand.y[row]:
            assert answer not in refused
            refused.append(answer)
            learner.feedback(hand.x[row], wrong=answer)


def test_the_newer_of_two_conflicting_corrections_wins_and_lasts(learner, hand):
    row = hand.x[mistakes(learner.base, hand, 1)]
    for label in (3, 3, 3, 3, 3, 8):
        learner.feedback(row[0], label=label)
    teach(learner, hand, range(100, 130))
    learner.practice(0.2)
    assert learner.predict(row) == 8


@pytest.mark.parametrize("section", [True, False])
def test_fifty_corrections_of_one_class_cost_little(mnist, path, section):
    model, x, y, test = mnist
    rows = x[(y == 9) & (model.predict(x) != 9)][:50]
    with Learner(model if section else model.replace(learning=None), path) as learner:
        for row in rows:
            learner.feedback(row, label=9)
        assert accuracy(learner, rows, 9) >= 0.9
        assert accuracy(learner, *test) > accuracy(model, *test) - 0.02


def test_the_guard_holds_back_updates_that_real_rows_show_to_be_damaging(digits, digit_model, tmp_path):
    test, shifted = (digits.x_test, digits.y_test), digits._replace(y=(digits.y + 1) % 10)
    with Learner(digit_model, tmp_path / "a") as guarded, Learner(digit_model, tmp_path / "b", guard=False) as free:
        for row in range(200):
            before, (result,) = guarded.model, teach(guarded, shifted, [row])
            assert result.published or (guarded.model is before and "points of accuracy" in result.reason)
        assert all(result.published for result in teach(free, shifted, range(200)))
        assert len(guarded) == 200 and sum(not one.published for one in guarded) > 20
        assert accuracy(guarded, *test) > max(0.88, accuracy(free, *test) + 0.05)
    with Learner(digit_model, tmp_path / "a", guard=False) as reopened:  # each feedback keeps its own setting
        assert reopened.model.to_bytes() == guarded.model.to_bytes()


def test_the_guard_does_not_take_noise_in_many_classes_for_damage(path):
    model, (x, y) = bitfinch.train(*blobs(4800, 32, 400), epochs=40, progress=False), blobs(800, 32, 400, 1, 1.1)
    with Learner(model, path) as learner:
        for row in np.flatnonzero(model.predict(x) != y)[:25]:
            assert learner.feedback(x[row], label=y[row]).published
    assert accuracy(learner, *blobs(2000, 32, 400, 2)) > accuracy(model, *blobs(2000, 32, 400, 2)) - 0.01


def test_a_typo_adds_no_class_but_a_new_class_is_learned(digits, path):
    known, names = digits.y != 4, np.array([f"d{number}" for number in range(10)])
    model = bitfinch.train(digits.x[known], names[digits.y[known]], progress=False)
    with Learner(model, path) as learner:
        with pytest.raises(BitfinchError, match=r'"four" is not one of.*new class'):
            learner.feedback(digits.x[0], label="four")
        assert len(learner) == 0
        for index, row in enumerate(digits.x[~known][:20]):
            learner.feedback(row, label="Four " if index else "four", new_class=index == 0)
        predicted = learner.predict(digits.x_test)
        assert (predicted[digits.y_test == 4] == "four").mean() > 0.7
        assert (predicted == names[digits.y_test])[digits.y_test != 4].mean() > 0.94
        learner.forget(1)
        assert "four" in learner.model.labels
        learner.reset()
        assert learner.model.to_bytes() == model.to_bytes()


def test_removed_feedback_leaves_the_model_as_if_never_given(digit_model, hand, tmp_path):
    def model_after(name, rows, change=lambda learner: None):
        with Learner(digit_model, tmp_path / name) as learner:
            teach(learner, hand, rows)
            change(learner)
            return learner.model.to_bytes()

    rows = mistakes(digit_model, hand, 6).tolist()
    assert model_after("a", rows, Learner.undo) == model_after("b", rows[:-1]) != model_after("c", rows)
    assert model_after("d", rows, lambda learner: learner.forget(2)) == model_after("e", rows[:1] + rows[2:])

    def slip_and_mend(learner):
        slip = learner.feedback(hand.x[rows[4]], wrong=hand.y[rows[4]])
        teach(learner, hand, rows[5:])
        assert learner.relabel(slip.id, hand.y[rows[4]]).label == hand.y[rows[4]]

    assert model_after("f", rows[:4], slip_and_mend) == model_after("g", rows)


def test_feedback_is_listed_as_given_and_ids_are_never_reused(learner, hand):
    teach(learner, hand, [0, 1])
    assert learner.undo().id == 2
    learner.feedback(hand.x[5], wrong=7)
    listed = [(one.id, one.row, one.label, one.wrong) for one in learner]
    assert listed == [(1, hand.x[0].tolist(), hand.y[0], None), (3, hand.x[5].tolist(), None, 7)]


def test_practice_brings_back_corrections_that_later_ones_pushed_out(digits, hand, path):
    model, x, y = bitfinch.train(digits.x, digits.y, (48, 48), epochs=100, progress=False), hand.x[:400], hand.y[:400]
    with Learner(model, path) as learner:
        assert learner.practice(5) == 0
        teach(learner, hand, np.argsort(y, kind="stable"))  # one class after another
        before = learner.model
        assert sum(learner.practice(0.1) for _ in range(10)) > 0
    assert accuracy(learner, x, y) > accuracy(before, x, y)
    assert accuracy(learner, *digits[2:]) > accuracy(before, *digits[2:]) - 0.02


def test_an_exported_model_has_the_base_summary_and_nothing_more(learner, hand):
    teach(learner, hand, range(40))
    assert learner.model.learning.summary is learner.base.learning.summary
    assert (
        len(learner.model.to_bytes()) <= len(learner.base.to_bytes()) + 32 * 10 + 16
    )  # how odd each class's rows were


def test_replay_is_bounded_and_keeps_rare_classes(monkeypatch):
    monkeypatch.setattr(replay, "MOST_ROWS", 10)
    memory = replay.Replay(np.empty((0, 1), np.uint64), np.empty((0, 2), np.uint8), 64)
    for number in range(100):
        memory.add(np.array([[number]], np.uint64), np.array([number < 3, number >= 3], np.uint8))
    assert memory.bits.ravel().tolist() == [0, 1, 2, *range(93, 100)]


def test_every_form_of_a_row_is_learned_alike(tmp_path):
    model = bitfinch.train(*mixed_table(300, 0), epochs=20, progress=False)
    named = {"colour": np.str_("red"), "load": np.nan, "speed": np.float32(2.5)}
    pandas = need_module("pandas")
    forms = [named, [2.5, "red", None], (2.5, "RED", ""), pandas.Series(named), pandas.DataFrame([named])]
    results = set()
    for index, row in enumerate(forms):
        with Learner(model, tmp_path / str(index), guard=False) as learner:
            learner.feedback(row, label="slow")
            assert learner.predict([named]) == "slow"
            results.add(learner.model.to_bytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda learner, x: learner.feedback(x[0, :5], label=1), "takes 8 x 8 values a row"),
        (lambda learner, x: learner.feedback(x[:2], label=1), "takes 8 x 8 values a row"),
        (lambda learner, x: learner.feedback([], label=1), "takes 8 x 8 values a row"),
        (lambda learner, x: learner.feedback({}, label=1), "empty"),
        (lambda learner, x: learner.feedback(x[0] * np.nan, label=1), "missing"),
        (lambda learner, x: learner.feedback(x[0]), "either label= or wrong="),
        (lambda learner, x: learner.feedback(x[0], label=1, wrong=2), "either label= or wrong="),
        (lambda learner, x: learner.feedback(x[0], wrong=11), "not one of the model's classes"),
        (lambda learner, x: learner.feedback(x[0], label=[1, 2]), "one number or text"),
        (lambda learner, x: learner.feedback(x[0], label="cat", new_class=True), "must be a whole number"),
        (lambda learner, x: learner.forget(9), "no feedback 9"),
        (lambda learner, x: learner.relabel(1, 77), "not one of the model's classes"),
        (lambda learner, x: learner.practice(0), "seconds"),
    ],
)
def test_a_bad_call_names_the_cause_and_changes_nothing(learner, hand, call, message):
    teach(learner, hand, [0])
    before = learner.model.to_bytes(), list(learner)
    with pytest.raises(BitfinchError, match=message):
        call(learner, hand.x)
    assert (learner.model.to_bytes(), list(learner)) == before


def test_predict_answers_while_another_thread_is_in_the_middle_of_learning(learner, hand, monkeypatch):
    inside, go_on, add = threading.Event(), threading.Event(), replay.Replay.add
    monkeypatch.setattr(replay.Replay, "add", lambda *arguments: (inside.set(), go_on.wait(60), add(*arguments)))
    teacher = threading.Thread(target=teach, args=(learner, hand, mistakes(learner.base, hand, 1)))
    teacher.start()
    assert inside.wait(60)
    assert np.array_equal(learner.predict(hand.x), learner.base.predict(hand.x)) and len(learner) == 0
    go_on.set()
    teacher.join()
    assert len(learner) == 1
