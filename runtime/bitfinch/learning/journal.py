"""The learning state that a profile's log stands for. The log is the truth; snapshots only shorten its replay."""

from typing import NamedTuple

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch.learning.feedback import Feedback, checked_values
from bitfinch.learning.profile import Profile
from bitfinch.learning.state import Mark, State
from bitfinch.model.model import Model

MOST_RECENT, RECENT_BYTES = 8, 1 << 20  # of the states that stay in memory; there is always room for one


class _Recent(NamedTuple):
    last_id: int
    unsaved: int
    mark: Mark


class Journal:
    """Use it inside one of the profile's transactions."""

    def __init__(self, base: Model, profile: Profile, writable: bool) -> None:
        self._base, self._profile = base, profile
        self.last_id, snapshot = profile.snapshot()
        self._state: State | None = None  # until there is feedback
        try:
            for first in profile.entries(0, 1) if snapshot else ():
                self._state = State(base, [first.row], snapshot)
            if self._state and self._state.count > self.last_id:
                raise ValueError("it has learned more than there is")
        except (BitfinchError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise profile.damaged("its saved state is altered; --rebase rebuilds it from the feedback") from error
        self.unsaved = 0  # feedback since the last snapshot
        self.practised = False  # since the last snapshot; the log does not record practice
        self.revision = profile.revision
        self._recent: list[_Recent] = []  # as it was before each of the last feedbacks, so that undo need not replay
        self.is_behind = True
        self.catch_up(writable)

    def catch_up(self, writable: bool) -> None:
        """Learn what the log holds after `last_id`."""
        for feedback in self._profile.scan(self.last_id):
            try:
                values = checked_values(self._base, feedback.row)
            except BitfinchError as error:
                raise self._profile.damaged(f"feedback {feedback.id}: {error}") from None
            learned = self.learn(feedback, values)
            if writable and learned.reason != feedback.reason:
                self._profile.put(learned)
            self.last_id = feedback.id
        self.is_behind = False

    def rewind(self, id: int) -> bool:
        """Go back to before this feedback, if that state is still in memory."""
        self._recent = [one for one in self._recent if one.last_id < id]
        if not (self._recent and self._state):
            return False
        self.last_id, self.unsaved, mark = self._recent.pop()
        self._state.rewind(mark)
        self.is_behind = True
        return True

    @property
    def model(self) -> Model:
        return self._state.model if self._state else self._base

    @property
    def count(self) -> int:
        return self._state.count if self._state else 0

    def learn(self, feedback: Feedback, values: Array) -> Feedback:
        """`values` are its row's `checked_values`."""
        if self._state:
            mark = self._state.mark()
            room = min(MOST_RECENT, max(1, RECENT_BYTES // mark.size))
            self._recent = [*self._recent, _Recent(self.last_id, self.unsaved, mark)][-room:]
        self._state = state = self._state or State(self._base, [feedback.row])
        self.unsaved += 1
        return feedback._replace(
            reason=state.learn(values, feedback.named_class, feedback.label is None, feedback.guarded)
        )

    def practise(self, guarded: bool) -> bool:
        helped = bool(self._state and self._state.practise(guarded))
        if helped:
            self.practised, self._recent = True, []
        return helped

    def save(self) -> None:
        if self._state:
            self._profile.put_snapshot(self.last_id, self._state.snapshot())
        self.unsaved, self.practised = 0, False
