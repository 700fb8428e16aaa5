import json
import os
import shutil
import signal
import sqlite3
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError, Learner
from bitfinch.learning import learner as learner_module
from bitfinch.learning import profile
from bitfinch.learning.personal import personalised
from tests.learning.test_learner import teach
from tests.support import FIXTURES, accuracy, blobs, python


@pytest.fixture
def frequent_snapshots(monkeypatch):
    monkeypatch.setattr(learner_module, "SNAPSHOT_EVERY", 5)


def on_disk(path):
    return b"".join(file.read_bytes() for file in sorted(path.parent.glob(f"{path.name}*")))


def test_going_back_in_memory_equals_a_replay_of_the_log(
    digit_model, hand, learner, path, frequent_snapshots, monkeypatch
):
    monkeypatch.setattr("bitfinch.learning.journal.RECENT_BYTES", 4 << 20)  # room for all the steps back

    def replayed():
        with Learner(digit_model, path.with_name(f"{time.time_ns()}")) as other:
            for one in learner:
                said = {"wrong": one.wrong, "new_class": one.new_class, "none_of_these": one.none_of_these}
                other.feedback(one.row, one.label, **said)
            return other.model.to_bytes(private=True)

    teach(learner, hand, range(3))
    learner.feedback(hand.x[3], none_of_these=True)
    learner.feedback(hand.x[4], 10, new_class=True)
    teach(learner, hand, [5, 6])
    for change in (learner.undo, lambda: learner.forget(5), lambda: learner.relabel(4, 2), lambda: learner.undo(2)):
        journal = learner._journal
        change()
        assert learner._journal is journal  # or it came from the disk, and this would test nothing
        learner.feedback(hand.x[7], wrong=1)
        assert learner.model.to_bytes(private=True) == replayed()


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("practise", [False, True])
def test_reopening_gives_the_same_model_and_learns_on_alike(
    digit_model, hand, path, tmp_path, frequent_snapshots, count, practise
):
    with Learner(digit_model, path) as first:
        first.feedback(hand.x[-1].T, label=10, new_class=True)
        teach(first, hand, range(count))
        assert not practise or first.practice(0.2) > 0
        expected = first.model.to_bytes()
        assert personalised(digit_model, path).to_bytes() == expected
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(tmp_path / "copy")) as copy:
            source.backup(copy)
        teach(first, hand, [50])
    assert personalised(digit_model, path).to_bytes() == first.model.to_bytes()
    with Learner(digit_model, tmp_path / "copy") as second:
        assert second.model.to_bytes() == expected
        teach(second, hand, [50])
        assert second.model.to_bytes() == first.model.to_bytes()


def test_format_version_1_still_opens(path):
    expected = json.loads((FIXTURES / "v1.json").read_text())
    shutil.copy(FIXTURES / "v1.profile", path)
    with Learner(bitfinch.load(FIXTURES / "v1.finch"), path) as learner:
        assert [[one.id, one.row, one.label, one.wrong] for one in learner] == expected["feedback"]
        assert learner.model.scores(expected["rows"]).tolist() == expected["personal_scores"]


def test_the_profile_is_one_file_that_only_its_owner_can_read(learner, hand, path):
    teach(learner, hand, [0])
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    learner.close()
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(BitfinchError, match="closed"):
        teach(learner, hand, [0])


@pytest.mark.parametrize(
    "remove", [Learner.undo, Learner.reset, lambda one: one.forget(5), lambda one: one.relabel(5, "a")]
)
def test_what_is_removed_is_gone_from_every_byte(path, frequent_snapshots, remove):
    x, y = blobs(200, 12, 2)
    model = bitfinch.train(x, np.array(["a", "b"])[y], epochs=20, progress=False)
    secret = [7.654321, *(-x[0, 1:]).tolist()]
    with Learner(model, path, guard=False) as learner:
        for row in x[:4]:
            learner.feedback(row, label=model.predict([row])[0])
        learner.feedback(secret, label="a private name", new_class=True)
    traces = [b"a private name", b"7.654321", model.encoder.encode([secret]).tobytes()]
    assert all(trace in on_disk(path) for trace in traces)
    with Learner(model, path) as learner:
        remove(learner)
        relabelled = len(learner) == 5
        assert not any(trace in on_disk(path) for trace in traces[: 1 if relabelled else 3])


def test_another_model_is_refused_unless_asked_to_replay_onto_it(digits, hand, learner, path):
    teach(learner, hand, range(60))
    learner.close()
    newer, before = bitfinch.train(digits.x, digits.y, hidden=(320,), seed=1, progress=False), on_disk(path)
    fewer = bitfinch.train(digits.x[digits.y < 5], digits.y[digits.y < 5], epochs=1, progress=False)
    for attempt, message in [
        (lambda: Learner(newer, path), r"another model.*rebase"),
        (lambda: personalised(newer, path), "another model"),
        (lambda: Learner(fewer, path, rebase=True), r"feedback \d+ does not fit"),
    ]:
        with pytest.raises(BitfinchError, match=message):
            attempt()
        assert on_disk(path) == before
    with Learner(newer, path, rebase=True) as moved:
        assert len(moved) == 60
        assert accuracy(moved, hand.x_test, hand.y_test) > accuracy(newer, hand.x_test, hand.y_test) + 0.1
    assert personalised(newer, path).to_bytes() == moved.model.to_bytes()


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


DAMAGE = {
    "cut short": (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
    "not a database": (lambda path: path.write_text("my notes\n" * 500), "not a profile"),
    "another database": (lambda path: (path.unlink(), run_sql(path, "CREATE TABLE t (a)")), "not a bitfinch profile"),
    "newer": (lambda path: run_sql(path, "PRAGMA user_version = 2"), "Upgrade"),
    "altered row": (lambda path: run_sql(path, "UPDATE feedback SET entry = replace(entry, '0', '1')"), "is altered"),
    "altered state": (lambda path: run_sql(path, "UPDATE snapshots SET content = zeroblob(999)"), "saved state"),
    "no table": (lambda path: run_sql(path, "DROP TABLE base"), "damaged"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_profile_is_refused_and_left_alone(learner, hand, path, frequent_snapshots, kind):
    teach(learner, hand, range(7))
    learner.close()
    damage, message = DAMAGE[kind]
    damage(path)
    before = on_disk(path)
    with pytest.raises(BitfinchError, match=message):
        Learner(learner.base, path)
    assert on_disk(path) == before


def test_two_writers_take_turns(learner, hand, path, tmp_path):
    with Learner(learner.base, path) as other, ThreadPoolExecutor(2) as pool:
        list(pool.map(teach, [learner, other], [hand] * 2, [range(8), range(8, 16)]))
    with Learner(learner.base, tmp_path / "alone") as alone:
        for one in learner:
            alone.feedback(one.row, label=one.label)
        assert len(alone) == 16 and alone.model.to_bytes() == learner.model.to_bytes()


def test_a_writer_that_waits_in_vain_is_told_so(digit_model, hand, path, monkeypatch):
    monkeypatch.setattr(profile, "WAIT_SECONDS", 0.05)
    with Learner(digit_model, path) as learner, closing(sqlite3.connect(path)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(BitfinchError, match="busy"):
            teach(learner, hand, [0])
        holder.rollback()
        assert teach(learner, hand, [0])[0].id == 1


def test_ctrl_c_in_the_middle_of_a_feedback_leaves_no_half_of_it(learner, hand, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(profile.Profile, "put", interrupt)
        teach(learner, hand, [0])
    teach(learner, hand, [1])
    learner.undo()
    assert len(learner) == 0 and learner.model.to_bytes() == learner.base.to_bytes()


def feed_until_killed(model, path, x, y, pipe):
    with Learner(model, path) as learner:
        os.write(pipe, b"open\n")
        for index in range(len(learner), 10**6):
            result = learner.feedback(x[index % len(x)], label=y[index % len(x)])
            os.write(pipe, b"%d\n" % result.id)


def test_sigkill_at_200_random_moments_loses_no_feedback_that_had_returned(tmp_path, frequent_snapshots, rng):
    x, y = blobs(300, 4, 3, spread=1)
    model, returned = bitfinch.train(x, y, hidden=(64,), epochs=20, threads=1, progress=False), 0
    for kill in range(200):
        path, (reader, writer) = tmp_path / str(kill // 10), os.pipe()  # some kills land while a profile is made
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if child == 0:
            try:
                feed_until_killed(model, path, x, y, writer)
            finally:
                os._exit(1)
        os.close(writer)
        with open(reader, "rb") as pipe:
            # Some wait for the first feedback too, which a busy machine would never reach in time.
            lines = [pipe.readline() for _ in range((kill % 10 > 0) + (kill % 10 > 7))]
            time.sleep(rng.uniform(0, 0.02))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            ids = [int(line) for line in [*lines, *pipe] if line != b"open\n"]
        returned += len(ids)
        with Learner(model, path) as learner:
            stored = list(learner)
        assert set(ids) <= {one.id for one in stored}
        assert [one.row for one in stored] == [x[index % len(x)].tolist() for index in range(len(stored))]
    assert returned > 20


FILL = """
import resource, sys, bitfinch
from tests.support import blobs
folder, limit = sys.argv[1], int(sys.argv[2])
x, y = blobs(5000, 40, 3)
model, path, taken = bitfinch.train(x, y, hidden=(64,), epochs=2, progress=False), folder + "/profile", 0
with bitfinch.Learner(model, path) as learner:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        for row, label in zip(x, y):
            before = learner.model
            learner.feedback(row, label=label)
            taken += 1
    except bitfinch.BitfinchError as error:
        print(error)
    assert learner.model is before and len(learner) == taken > 0
for room in (0, resource.RLIM_INFINITY):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    with bitfinch.Learner(model, path) as learner:
        assert len(learner) == taken and learner.model.to_bytes() == before.to_bytes()
        assert not room or learner.feedback(x[0], label=y[0]).published
"""


@pytest.mark.parametrize("limit", [60_000, 400_000])
def test_a_full_disk_loses_nothing_and_the_profile_reopens(tmp_path, limit):
    """A limit on file size makes writes fail part-way, as a full disk does."""
    assert "Is the disk full?" in python(FILL, tmp_path, limit)
