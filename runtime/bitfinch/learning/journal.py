"""The learning state that a profile's log stands for. The log is the truth; snapshots only shorten its replay."""

from bitfinch.errors import BitfinchError
from bitfinch.learning.feedback import Feedback, on_row
from bitfinch.learning.profile import Profile
from bitfinch.learning.state import State
from bitfinch.model.model import Model


class Journal:
    """Use it inside one of the profile's transactions."""

    def __init__(self, base: Model, profile: Profile, writable: bool) -> None:
        self._base, self._profile = base, profile
        self.last_id, snapshot = profile.snapshot()
        self._state: State | None = None  # until there is feedback
        try:
            for first in profile.entries(0, 1) if snapshot else ():
                self._state = State(base, [first.row], snapshot)
        except (BitfinchError, LookupError, TypeError, ValueError) as error:
            raise profile.damaged("its saved state is altered; --rebase rebuilds it from the feedback") from error
        self.unsaved = 0  # feedback since the last snapshot
        self.practised = False  # since the last snapshot; the log does not record practice
        self.revision = profile.revision
        for feedback in profile.scan(self.last_id):
            learned = self.learn(feedback)
            if writable and learned.reason != feedback.reason:
                profile.put(learned)
            self.last_id = feedback.id

    @property
    def model(self) -> Model:
        return self._state.model if self._state else self._base

    @property
    def count(self) -> int:
        return self._state.count if self._state else 0

    def learn(self, feedback: Feedback) -> Feedback:
        self._state = state = self._state or State(self._base, [feedback.row])
        values = on_row(self._base.encoder.values, feedback.row)
        self.unsaved += 1
        return feedback._replace(
            reason=state.learn(values, feedback.named_class, feedback.label is None, feedback.guarded)
        )

    def practise(self, guarded: bool) -> bool:
        helped = bool(self._state and self._state.practise(guarded))
        self.practised |= helped
        return helped

    def save(self) -> None:
        if self._state:
            self._profile.put_snapshot(self.last_id, self._state.snapshot())
        self.unsaved, self.practised = 0, False
