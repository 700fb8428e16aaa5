import numpy as np
import pytest

from bitfinch import BitfinchError
from bitfinch_demo.motion import Samples, continued
from bitfinch_demo.recogniser import answers
from bitfinch_demo.teacher import MOST_WINDOWS, Teacher
from bitfinch_demo.view import view
from tests.demo.rig import made_up


def kept_times(old, new):
    return continued(*(Samples(np.array(t), np.zeros((len(t), 6))) for t in (old, new)), seconds=2).times.tolist()


def test_the_trace_keeps_only_an_unbroken_run_of_rising_times():
    assert kept_times([1.0, 1.5, 2.0], [2.5, 3.25]) == [1.5, 2.0, 2.5, 3.25]
    assert kept_times([1.0, 1.5], [1.25, 1.5, 1.75]) == [1.0, 1.5, 1.75]
    assert kept_times([1.0, 1.5], [1.25]) == [1.0, 1.5]
    assert kept_times([1.0, 1.5], [2.75, 3.0]) == [2.75, 3.0]
    assert kept_times([9.0, 9.5], [3.0, 3.5]) == [3.0, 3.5]


@pytest.mark.parametrize("activity", ["walking", "jogging", "sitting", "standing"])
def test_the_shipped_model_knows_the_simulator(perform, activity):
    answer = perform(activity, 0, 8).answer
    assert (answer.activity, answer.is_familiar) == (activity, True)


def test_it_answers_each_second_but_not_across_a_gap_or_from_old_motion(demo, perform):
    perform("walking", 0, 10)
    perform("walking", 20, 10)
    times = [moment.time for moment in demo.recogniser.moments(0, 30)]
    assert np.floor(times).tolist() == [6, 7, 8, 9, 26, 27, 28, 29]
    assert view(demo, 30)["answer"]["activity"] == "walking"
    assert view(demo, 40)["answer"] is view(demo, 40)["signal"] is None


def test_it_goes_on_when_the_clock_is_set_back(demo, perform):
    perform("walking", 1000, 8)
    assert perform("jogging", 0, 8).answer.activity == "jogging"


def test_a_tap_changes_the_answer_at_once_and_undo_changes_it_back(demo, perform):
    time = perform("walking", 0, 8).time
    demo.teach(time, time, "is", "Upstairs ")
    assert view(demo, 8)["answer"]["activity"] == "upstairs"
    demo.teach(time, time, "is not", "upstairs")
    assert view(demo, 8)["answer"]["activity"] != "upstairs"
    assert view(demo, 8)["accuracy"] == [[0, 0], [0, 1]]
    demo.undo()
    assert (view(demo, 8)["answer"]["activity"], demo.news.text) == ("upstairs", "Undone: not upstairs")


def test_none_of_these_makes_it_unsure(demo, perform):
    time = perform("jogging", 0, 8).time
    demo.teach(time, time, "is none", None)
    assert not view(demo, 8)["answer"]["sure"]


def test_a_recording_teaches_only_its_own_time_and_is_one_lesson(demo, perform):
    demo.record("cycling", 30, now=100)
    perform("standing", 100, 5)
    perform("cycling", 105, 30)
    perform("standing", 135, 5)
    demo.tick(134)
    assert not len(demo.teacher.learner)
    demo.tick(140)
    rows = np.array([feedback.row for feedback in demo.teacher.learner])
    assert len(rows) == 12
    assert rows[:, :, 3].reshape(12, 6, -1).std(axis=2).min() > 1  # pedalling in each second of each
    assert perform("cycling", 200, 8).answer[::2] == ("cycling", True)
    assert perform("walking", 300, 8).answer.activity == "walking"
    demo.undo()
    assert (len(demo.teacher.learner), "cycling" in demo.teacher.activities) == (0, False)


def test_an_early_stop_leaves_out_the_fetching_of_the_phone(demo, perform):
    demo.record("cycling", 60, now=0)
    perform("cycling", 0, 25)
    demo.finish_recording(25)
    assert 21 < demo.teacher.lessons[0].end <= 22


def test_a_recording_without_motion_says_so(demo):
    demo.record("walking", 30, now=0)
    with pytest.raises(BitfinchError, match="still being recorded"):
        demo.record("jogging", 30, now=1)
    demo.tick(35)
    assert "no motion was heard" in demo.news.text
    assert (demo.recording, demo.teacher.lessons) == (None, [])


def test_correcting_the_timeline_relabels_it_and_takes_a_bounded_number_of_windows(demo, perform):
    perform("jogging", 0, 20)
    perform("cycling", 30, 120)
    demo.teach(30, 150, "is", "cycling")
    stretches = [(one["activity"], one["taught"]) for one in view(demo, 150)["timeline"]]
    assert stretches == [("jogging", False), ("cycling", True)]
    assert len(demo.teacher.learner) == MOST_WINDOWS
    perform("cycling", 160, 20)
    demo.teach(160, 180, "is", "cycling")
    assert view(demo, 180)["accuracy"] == [[0, 0], [1, 0]]


@pytest.mark.parametrize("name", ["", "  ", "x" * 31, "a\x00b", "\x1b[2J", "\ud800"])
def test_a_bad_name_teaches_nothing(demo, perform, name):
    time = perform("walking", 0, 8).time
    with pytest.raises(BitfinchError, match="needs a name"):
        demo.teach(time, time, "is", name)
    assert not len(demo.teacher.learner)


def test_a_lesson_that_was_cut_short_can_be_undone_and_one_that_never_began_is_dropped(demo, perform, tmp_path):
    learner = demo.teacher.learner
    perform("walking", 0, 20)
    for activity in ("walking", "upstairs"):
        demo.teach(0, 20, "is", activity)
    first_lesson = len(learner) // 2
    learner.undo(2)  # as if the process had been killed there
    reopened = Teacher(learner, tmp_path / "lessons.json")
    assert reopened.undo().activity == "upstairs"
    assert len(learner) == first_lesson
    learner.reset()
    assert Teacher(learner, tmp_path / "lessons.json").lessons == []


def test_a_damaged_list_of_lessons_is_named(demo, tmp_path):
    (tmp_path / "lessons.json").write_text('[{"verdict": 1}]')
    with pytest.raises(BitfinchError, match=r"lessons\.json is damaged"):
        Teacher(demo.teacher.learner, tmp_path / "lessons.json")


def test_a_phone_without_a_gyroscope_tells_moving_apart(demo):
    model = demo.teacher.learner.base
    shape = model.encoder.source
    windows = np.array([made_up(name, shape.seconds, shape.rate).values for name in ("walking", "jogging")])
    windows[..., 3:] = 0
    assert [answer.activity for answer in answers(model, windows)] == ["walking", "jogging"]
