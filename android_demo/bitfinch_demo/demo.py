"""All that the page and the notification can ask for."""

from threading import Event, Lock
from typing import NamedTuple

from bitfinch import BitfinchError
from bitfinch_demo.recogniser import Recogniser
from bitfinch_demo.sources import Source
from bitfinch_demo.teacher import Teacher, Verdict

POCKETING_SECONDS, FETCHING_SECONDS = 5.0, 3.0  # to put the phone away, and to take it out for an early stop
SHORTEST_RECORDING, LONGEST_RECORDING = 10, 300


class Recording(NamedTuple):
    activity: str
    start: float
    end: float


class News(NamedTuple):
    number: int
    text: str


class Demo:
    """Threads may share it. Times are seconds since 1970."""

    def __init__(self, teacher: Teacher, source: Source) -> None:
        self.teacher, self.source, self.recogniser = teacher, source, Recogniser(teacher.learner)
        self.recording: Recording | None = None
        self.problem: str | None = None  # why the source is not the one that was asked for
        self.news, self._lock = News(0, ""), Lock()

    def listen(self, stop: Event) -> None:
        for samples in self.source.stream(stop):
            self.recogniser.hear(samples)

    def teach(self, start: float, end: float, verdict: Verdict, activity: str | None) -> None:
        """About the windows that end in this span of time."""
        results = self.teacher.teach(self.recogniser.moments(start, end), verdict, activity)
        learned, said = sum(result.published for result in results), _worded(verdict, results[0].named_class)
        if not learned:
            self._changed(f"Not learned, because {results[-1].reason}")
        elif len(results) == 1:
            self._changed(f"Learned: {said}")
        else:
            share = learned if learned == len(results) else f"{learned} of {len(results)}"
            self._changed(f"Learned: {said}, from {share} examples")

    def undo(self) -> None:
        lesson = self.teacher.undo()
        self._changed(f"Undone: {_worded(lesson.verdict, lesson.activity)}")

    def reset(self) -> None:
        self.teacher.reset()
        self._changed("Back to the base model")

    def record(self, activity: str, seconds: float, now: float) -> None:
        if not SHORTEST_RECORDING <= seconds <= LONGEST_RECORDING:
            raise BitfinchError(f"a recording takes {SHORTEST_RECORDING} to {LONGEST_RECORDING} seconds")
        start = now + POCKETING_SECONDS
        with self._lock:
            if self.recording:
                raise BitfinchError(f"{self.recording.activity} is still being recorded")
            self.recording = Recording(self.teacher.spelled(activity), start, start + seconds)

    def discard_recording(self) -> Recording | None:
        with self._lock:
            recording, self.recording = self.recording, None
        return recording

    def finish_recording(self, now: float) -> None:
        if recording := self.discard_recording():
            first = recording.start + self.recogniser.shape.seconds
            last = recording.end if now >= recording.end else now - FETCHING_SECONDS
            if last < first + 1:
                raise BitfinchError("that recording was too short to learn from")
            self.teach(first, last, "is", recording.activity)

    def tick(self, now: float) -> None:
        """Ends a recording on time, whether or not a page is open."""
        if (recording := self.recording) and now >= recording.end:
            try:
                self.finish_recording(now)
            except BitfinchError as error:
                self.tell(str(error))

    def tell(self, text: str) -> None:
        with self._lock:
            self.news = News(self.news.number + 1, text)

    def _changed(self, text: str) -> None:
        self.recogniser.reconsider()
        self.tell(text)


def _worded(verdict: Verdict, activity: str | None) -> str:
    return {"is": f"{activity}", "is not": f"not {activity}", "is none": "none of these"}[verdict]
