"""The learning state that a profile's log stands for. The log is the truth; snapshots only shorten its replay."""

from bitfinch.errors import BitfinchError
from bitfinch.learning.feedback import Feedback, on_row
from bitfinch.learning.profile import Profile
from bitfinch.learning.state import State
from bitfinch.model.model import Model


class Journal:
    """Use it inside one of the profile's transactions."""

    def __init__(self, base: Model, profile: Profile, writable: bool) -> None:
        self._profile = profile
        self.last_id, snapshot = profile.snapshot()
        try:
            self.state = State(base, snapshot)
        except (BitfinchError, LookupError, TypeError, ValueError) as error:
            if snapshot is None:
                raise
            raise profile.damaged("its saved state is altered; --rebase rebuilds it from the feedback") from error
        self.unsaved = 0  # feedback since the last snapshot
        self.practised = False  # since the last snapshot; the log does not record practice
        self.revision = profile.revision
        for feedback in profile.scan(self.last_id):
            learned = self.learn(feedback)
            if writable and learned.reason != feedback.reason:
                profile.put(learned)
            self.last_id = feedback.id

    def learn(self, feedback: Feedback) -> Feedback:
        row = on_row(self.state.adapter.base.encode, feedback.row)
        self.unsaved += 1
        reason = self.state.learn(row, feedback.named_class, feedback.label is None, feedback.guarded)
        return feedback._replace(reason=reason)

    def save(self) -> None:
        self._profile.put_snapshot(self.last_id, self.state.snapshot())
        self.unsaved, self.practised = 0, False
