"""`Learner`: a model that takes corrections one by one, and keeps them in a profile."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np

from bitfinch.errors import BitfinchError, positive_seconds, whole_number
from bitfinch.files import FilePath
from bitfinch.inputs.labels import find_labels, unknown_label, with_class
from bitfinch.kernels.arrays import Array
from bitfinch.learning.feedback import Feedback, checked_values, plain_row
from bitfinch.learning.journal import Journal
from bitfinch.learning.personal import check_base, identity
from bitfinch.learning.profile import Profile
from bitfinch.model.model import Model

# A snapshot is a megabyte or two, too much for an SD card at each feedback.
SNAPSHOT_EVERY, SNAPSHOT_ON_CLOSE = 200, 48
FRUITLESS_ROUNDS = 200  # practice ends early after this many in a row
_LAST_ID = 2**62


class Learner:
    """Threads may share it: `predict` answers from the last published model, and changes take turns.

    `guard=False` publishes new feedback whatever it costs. `rebase=True` replays a profile that was made with
    another model onto this one."""

    def __init__(self, model: Model, profile: FilePath, *, guard: bool = True, rebase: bool = False) -> None:
        if not isinstance(model, Model):
            raise BitfinchError(f"a Learner needs a model from bitfinch.load or train, not {type(model).__name__}")
        if model.is_regression:
            raise BitfinchError("a Learner takes corrections of classes; adapt a regression with finetune")
        self.base = self._model = model
        self._guard, self._identity, self._count = bool(guard), identity(model), 0
        self._lock, self._closed = threading.Lock(), False
        self._journal: Journal | None = None
        self._profile = Profile(profile, self._identity, create=True)
        try:
            with self._profile.reading():
                self._profile.check()
            if rebase:
                self._rebase()
            with self._turn():
                pass
        except BaseException:
            self._profile.close()
            raise

    @property
    def model(self) -> Model:
        """The base with all published feedback. It can be saved and shared: its file holds no rows."""
        return self._model

    def predict(self, x: Any) -> Array:
        return self._model.predict(x)

    def feedback(
        self, row: Any, label: Any = None, *, wrong: Any = None, new_class: bool = False, none_of_these: bool = False
    ) -> Feedback:
        """Learn that one example has this `label`, or only that the answer `wrong` is wrong, or that no class fits.
        When this returns, the feedback is on disk and, if `published`, in `model`."""
        if (label is not None) + (wrong is not None) + bool(none_of_these) != 1 or (new_class and label is None):
            raise BitfinchError(
                "feedback needs either label= or wrong= or none_of_these=, and a new class needs label="
            )
        if none_of_these:
            self.base.check_knows_usual()
        row = plain_row(row, self.base.encoder)
        values = checked_values(self.base, row)
        with self._turn() as journal:
            named = wrong if label is None else label
            named, is_new = (None, False) if none_of_these else self._resolve(journal, named, new_class)
            label, wrong = (None, named) if label is None else (named, None)
            given = Feedback(0, time.time(), row, label, wrong, is_new, self._guard)
            with self._changing():
                if journal.practised:
                    journal.save()
                result = self._profile.put(journal.learn(given, values))
                journal.last_id = result.id
        self._snapshot(SNAPSHOT_EVERY)
        return result

    def practice(self, seconds: float) -> int:
        """Go over the stored feedback for this long at most. Returns how many rounds improved the model."""
        end, improved, fruitless = time.monotonic() + positive_seconds(seconds), 0, 0
        try:
            while time.monotonic() < end and fruitless < FRUITLESS_ROUNDS and len(self):
                with self._turn(writing=False) as journal, self._changing():
                    helped = journal.practise(self._guard)
                improved, fruitless = improved + helped, 0 if helped else fruitless + 1
                time.sleep(0.0002)  # lets feedback from another thread have its turn
        finally:
            if improved:
                with self._turn() as journal:
                    if journal.practised:
                        with self._changing():
                            journal.save()
        return improved

    def undo(self, count: int = 1) -> Feedback:
        """Erase the last feedback, or the last `count` together. Returns the oldest that is erased."""
        return self._remove(None, whole_number("count", count, 1, _LAST_ID))

    def forget(self, id: int) -> Feedback:
        """Erase one feedback, and return it. The model becomes what it would be had that never been given."""
        return self._remove(whole_number("a feedback's id", id, 1, _LAST_ID))

    def relabel(self, id: int, label: Any, *, new_class: bool = False) -> Feedback:
        """Give one feedback another label. It keeps its place."""
        id = whole_number("a feedback's id", id, 1, _LAST_ID)
        with self._turn() as journal:
            named, is_new = self._resolve(journal, label, new_class)
            self._profile.put(self._find(id)._replace(label=named, wrong=None, new_class=is_new))
            self._forget_since(id)
        self._erase_and_replay()
        with self._turn(writing=False):
            return self._find(id)

    def reset(self) -> None:
        """Erase all feedback."""
        with self._turn():
            self._profile.delete(0, _LAST_ID)
            self._forget_since(0)
        self._erase_and_replay()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Feedback]:
        """All feedback, oldest first."""
        after = 0
        while True:
            with self._turn(writing=False):
                page = self._profile.entries(after)
            if not page:
                return
            yield from page
            after = page[-1].id

    def close(self) -> None:
        self._snapshot(SNAPSHOT_ON_CLOSE)
        with suppress(BitfinchError), self._turn() as journal:  # this only spares readers a replay
            if journal.last_id and not journal.practised and not self._profile.published():
                self._profile.put_published(journal.model.to_bytes(private=True))
        with self._lock:
            self._closed, self._journal = True, None
            self._profile.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _turn(self, writing: bool = True) -> Iterator[Journal]:
        """A transaction, with the state up to date. Its model is published once the disk has what led to it."""
        profile = self._profile
        with self._lock:
            if self._closed:
                raise BitfinchError("this Learner is closed")
            ended = False
            try:
                with profile.writing() if writing else profile.reading():
                    if self._journal is None or self._journal.revision != profile.revision:
                        check_base(profile, self._identity)
                        self._journal = Journal(self.base, profile, writable=writing)
                    elif self._journal.is_behind:
                        with self._changing():
                            self._journal.catch_up(writing)
                    yield self._journal
                    ended = True
            except BaseException:
                if ended:  # the commit failed, so the state is ahead of the disk
                    self._journal = None
                raise
            if self._journal and not (self._journal.practised or self._journal.is_behind):
                self._model, self._count = self._journal.model, self._journal.count

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """A state that a failure or Ctrl-C left half changed is read from the disk again."""
        try:
            yield
        except BaseException:
            self._journal = None
            raise

    def _snapshot(self, after: int) -> None:
        if self._journal and self._journal.unsaved >= after:
            with suppress(BitfinchError), self._turn() as journal:  # the feedback is safe without it
                journal.save()

    def _resolve(self, journal: Journal, label: Any, new_class: bool) -> tuple[Any, bool]:
        """The label as the model spells it, and whether the base lacks it."""
        labels = journal.model.labels
        label = label.item() if isinstance(label, np.generic | np.ndarray) and label.size == 1 else label
        if not isinstance(label, str | int | float):
            raise BitfinchError(f"a label must be one number or text, not {type(label).__name__}")
        (number,) = find_labels(labels, [label])
        if number < 0 and not new_class:
            raise BitfinchError(f"{unknown_label(label, labels)}. To add it, ask for a new class")
        labels = with_class(labels, label) if number < 0 else labels
        return labels[number].item(), not 0 <= number < len(self.base.labels)

    def _find(self, id: int) -> Feedback:
        for found in self._profile.entries(id - 1, 1):
            if found.id == id:
                return found
        raise BitfinchError(f"there is no feedback {id}" if id else "there is no feedback to undo, or not so much")

    def _remove(self, id: int | None, count: int = 1) -> Feedback:
        with self._turn():
            found = self._find(id or self._profile.id_from_end(count))
            self._profile.delete(found.id, id or _LAST_ID)
            self._forget_since(found.id)
        self._erase_and_replay()
        return found

    def _forget_since(self, id: int) -> None:
        journal, self._journal = self._journal, None
        self._profile.drop_states(id)
        self._journal = journal if journal and journal.rewind(id) else None

    def _erase_and_replay(self) -> None:
        from_disk = self._journal is None
        try:
            with self._lock:
                self._profile.erase()
        finally:
            with self._turn():
                pass
        if from_disk:
            self._snapshot(SNAPSHOT_ON_CLOSE)

    def _rebase(self) -> None:
        profile, labels = self._profile, self.base.labels
        with profile.writing():
            for feedback in profile.scan():
                try:
                    checked_values(self.base, feedback.row)
                    if feedback.none_of_these:
                        self.base.check_knows_usual()
                    elif find_labels(labels, [feedback.named_class])[0] < 0 and not feedback.new_class:
                        raise BitfinchError(unknown_label(feedback.named_class, labels))
                except BitfinchError as error:
                    raise BitfinchError(f"feedback {feedback.id} does not fit this model: {error}") from None
            profile.rebase(self._identity)
            self._journal = Journal(self.base, profile, writable=True)
