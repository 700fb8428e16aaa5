"""A profile that is damaged, or makes no sense under right checksums, is refused or else it runs."""

import json
import random
import sqlite3
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings

import bitfinch
from bitfinch import BitfinchError, Learner
from bitfinch.learning.personal import personalised
from tests.fuzzing.mutation import SEEDS, mutated, mutated_json
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X, Y = blobs(120, 3, 3)
CELLS = [None, 0, -1, 2**63 - 1, 1.5, "", "x", b"", b"x"]
COLUMNS = ["base.identity", "feedback.entry", "feedback.reason", "feedback.id", "snapshots.content"]
COLUMNS += ["snapshots.last_id", "published.content", "published.last_id"]


def taught_profile():
    """A model, and a profile's bytes with each kind of feedback, a snapshot, and feedback after that."""
    model = bitfinch.train(X, Y, hidden=(24,), epochs=3, validation=0, progress=False)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("bitfinch.learning.learner.SNAPSHOT_EVERY", 3)
        with Learner(model, Path(folder, "p")) as learner:
            learner.feedback(X[0], 1)
            learner.feedback(X[1] + 9, 7, new_class=True)
            learner.feedback(X[2] - 9, none_of_these=True)
            learner.feedback(X[3], wrong=0)
        return model, Path(folder, "p").read_bytes()


@pytest.fixture(scope="module")
def taught():
    return taught_profile()


def spoil_entry(db, seed):
    chance = random.Random(seed)
    number, entry = chance.choice(db.execute("SELECT id, entry FROM feedback").fetchall())
    entry = json.dumps(mutated_json(json.loads(entry), chance))
    db.execute("UPDATE feedback SET entry = ?, crc = ? WHERE id = ?", [entry, zlib.crc32(entry.encode()), number])
    db.execute("DELETE FROM published")


def spoil_snapshot(db, seed):
    db.execute(
        "UPDATE snapshots SET content = ?", [mutated(*db.execute("SELECT content FROM snapshots").fetchone(), seed)]
    )
    db.execute("DELETE FROM published")


def spoil_published(db, seed):
    db.execute(
        "UPDATE published SET content = ?", [mutated(*db.execute("SELECT content FROM published").fetchone(), seed)]
    )


def spoil_cell(db, seed):
    chance = random.Random(seed)
    table, column = chance.choice(COLUMNS).split(".")
    values = [value for value in CELLS if type(value) is int or not column.endswith("id")]
    db.execute(f"UPDATE OR IGNORE {table} SET {column} = ?", [chance.choice(values)])


def spoil_bytes(path, seed):
    chance, content = random.Random(seed), bytearray(path.read_bytes())
    for _ in range(chance.randint(1, 8)):
        content[chance.randrange(len(content))] = chance.randrange(256)
    path.write_bytes(content[: chance.choice([len(content)] * 7 + [chance.randrange(len(content))])])


SPOILERS = [spoil_entry, spoil_snapshot, spoil_published, spoil_cell, spoil_bytes]


def open_and_run(taught, spoil, seed):
    """How many of the two readers took it."""
    model, content = taught
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "p")).write_bytes(content)
        if spoil is spoil_bytes:
            spoil(path, seed)
        else:
            with closing(sqlite3.connect(path)) as db, db:
                db.execute("PRAGMA synchronous = OFF")
                spoil(db, seed)
        return sum(_runs(use, model, path) for use in (_predict, _learn))


def _runs(use, model, path):
    try:
        use(model, path)
    except BitfinchError:
        return False
    return True


def _predict(model, path):
    assert len(personalised(model, path).answers(X).best) == len(X)


def _learn(model, path):
    with Learner(model, path) as learner:
        learner.feedback(X[4], 2)
        assert len(learner.model.answers(X).best) == len(X) and json.dumps(list(learner))
        learner.forget(1)  # replays the whole log


def test_an_unspoiled_profile_runs(taught):
    assert open_and_run(taught, lambda *_: None, 0) == 2


@pytest.mark.parametrize("spoil", SPOILERS)
@settings(max_examples=settings().max_examples // 4 + 1)
@given(SEEDS)
def test_a_spoiled_profile_is_refused_or_runs(taught, spoil, seed):
    open_and_run(taught, spoil, seed)
