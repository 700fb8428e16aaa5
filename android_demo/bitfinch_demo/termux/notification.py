"""A notification with the current activity, and buttons to judge it without opening the page."""

import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from threading import Event

from bitfinch import BitfinchError
from bitfinch_demo.demo import Demo
from bitfinch_demo.termux import commands
from bitfinch_demo.termux.commands import TermuxError

IDENTITY = "bitfinch-demo"
CALM_SECONDS = 10.0  # between changes, because each starts a process and can move the buttons under a thumb
RECENT_SECONDS, DIALOG_SECONDS = 60.0, 60.0
BUTTONS = {"right": "Right", "wrong": "Wrong", "choose": "It is…"}


class Notification:
    """A button runs a shell command in another process, which leaves an empty file here. Its name has the button and
    the activity's number, so no text of the owner's ever reaches that shell."""

    def __init__(self, demo: Demo, folder: Path, address: str, stop: Event) -> None:
        self._demo, self._address, self._stop = demo, address, stop
        self._taps = folder.absolute() / "taps"
        self._taps.mkdir(exist_ok=True)
        self._named: list[str] = []
        self._title, self._shown_at = "", 0.0
        self._take_taps()  # those of an earlier run

    def step(self, now: float) -> None:
        for button, activity in self._take_taps():
            try:
                self._judge(button, activity, now)
            except BitfinchError as error:
                self._demo.tell(str(error))
            self._title, self._shown_at = "", 0.0
        if abs(now - self._shown_at) >= CALM_SECONDS and (moments := self._demo.recogniser.moments(now - 3, now + 3)):
            answer = moments[-1].answer
            title = f"{'Now' if answer.is_sure else 'Perhaps'}: {answer.activity}"
            if title != self._title:
                self._show(title, answer.activity)
                self._title, self._shown_at = title, now

    def remove(self) -> None:
        with suppress(TermuxError):
            commands.run("termux-notification-remove", IDENTITY)

    def _show(self, title: str, activity: str) -> None:
        if activity not in self._named:
            self._named.append(activity)
        words = ["-i", IDENTITY, "-t", title, "-c", self._demo.news.text or "Tap to open the page"]
        words += ["--action", shlex.join([shutil.which("termux-open-url") or "termux-open-url", self._address])]
        for place, (button, label) in enumerate(BUTTONS.items(), 1):
            mark = self._taps / f"{button}-{self._named.index(activity)}"
            words += [f"--button{place}", label, f"--button{place}-action", f": > {shlex.quote(str(mark))}"]
        commands.run("termux-notification", "--alert-once", "--ongoing", *words, stop=self._stop)

    def _take_taps(self) -> list[tuple[str, str]]:
        taps = []
        for mark in sorted(self._taps.iterdir()):
            mark.unlink()
            button, _, number = mark.name.partition("-")
            if button in BUTTONS and number.isdecimal() and int(number) < len(self._named):
                taps.append((button, self._named[int(number)]))
        return taps

    def _judge(self, button: str, shown: str, now: float) -> None:
        """About the last window that got this answer, since taking the phone out has changed the motion."""
        recent = self._demo.recogniser.moments(now - RECENT_SECONDS, now)
        times = [moment.time for moment in recent if moment.answer.activity == shown]
        if not times:
            raise BitfinchError(f"the answer {shown} is too old to judge")
        if activity := self._choose() if button == "choose" else shown:
            self._demo.teach(times[-1], times[-1], "is not" if button == "wrong" else "is", activity)

    def _choose(self) -> str | None:
        # Commas part the choices. The reply's index may be left over from an earlier dialog, so its text is used.
        choices = {name.replace(",", "\N{FULLWIDTH COMMA}"): name for name in self._demo.teacher.activities}
        dialog = ["termux-dialog", "radio", "-t", "What were you doing?", "-v", ",".join(choices)]
        return choices.get(commands.ask(*dialog, stop=self._stop, patience=DIALOG_SECONDS).get("text", ""))
