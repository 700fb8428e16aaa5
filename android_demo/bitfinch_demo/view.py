"""The demo's state as the page draws it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

from bitfinch_demo.demo import Demo
from bitfinch_demo.motion import Samples
from bitfinch_demo.recogniser import HOP_SECONDS, Moment
from bitfinch_demo.sources.simulator import MOVEMENTS, Simulator
from bitfinch_demo.teacher import Lesson

TIMELINE_SECONDS, CHARTED_LESSONS = 600, 60
STALE_SECONDS = 3 * HOP_SECONDS
SIGNAL_POINTS = 200


def view(demo: Demo, now: float) -> dict[str, Any]:
    recogniser, teacher, source = demo.recogniser, demo.teacher, demo.source
    trace, lessons, recording = recogniser.trace, teacher.lessons, demo.recording
    moments = recogniser.moments(now - TIMELINE_SECONDS, now + STALE_SECONDS)
    is_live = len(trace.times) > 1 and now - trace.times[-1] < STALE_SECONDS
    return {
        "now": now,
        "source": source.name,
        "problem": demo.problem,
        "simulator": {"doing": source.doing, "choices": list(MOVEMENTS)} if isinstance(source, Simulator) else None,
        "signal": _signal(trace) if is_live else None,
        "answer": _answer(moments[-1]) if moments and now - moments[-1].time < STALE_SECONDS else None,
        "activities": teacher.activities,
        "timeline": stretches(moments, lessons),
        "recording": recording._asdict() if recording else None,
        "accuracy": [[lesson.accuracy, lesson.base_accuracy] for lesson in lessons[-CHARTED_LESSONS:]],
        "examples": len(teacher.learner),
        "inferenceSeconds": recogniser.inference_seconds,
        "learningSeconds": teacher.learning_seconds,
        "news": demo.news._asdict(),
    }


def _answer(moment: Moment) -> dict[str, Any]:
    activity, confidence, is_familiar = answer = moment.answer
    return {
        "time": moment.time,
        "activity": activity,
        "confidence": confidence,
        "familiar": is_familiar,
        "sure": answer.is_sure,
    }


def _signal(trace: Samples) -> dict[str, Any]:
    times, values = trace
    step = 1 + len(times) // SIGNAL_POINTS
    return {
        "times": times[::step].round(3).tolist(),
        "acceleration": values[::step, :3].T.round(1).tolist(),
        "rate": (len(times) - 1) / (times[-1] - times[0]),
        "gyroscope": bool(values[:, 3:].any()),
    }


def stretches(moments: Sequence[Moment], lessons: Sequence[Lesson]) -> list[dict[str, Any]]:
    """Unbroken runs of one answer, where None is "not sure". What the owner said replaces what the model did."""
    times = [moment.time for moment in moments]
    shown = [(moment.answer.activity if moment.answer.is_sure else None, False) for moment in moments]
    for lesson in lessons:
        first, after = bisect_left(times, lesson.start), bisect_right(times, lesson.end)
        shown[first:after] = [(lesson.activity if lesson.verdict == "is" else None, True)] * (after - first)
    runs: list[dict[str, Any]] = []
    for time, (activity, is_taught) in zip(times, shown, strict=True):
        if not runs or activity != runs[-1]["activity"] or time - runs[-1]["end"] > STALE_SECONDS:
            runs.append({"start": time, "activity": activity, "taught": False})
        runs[-1]["end"] = time
        runs[-1]["taught"] |= is_taught
    return runs
