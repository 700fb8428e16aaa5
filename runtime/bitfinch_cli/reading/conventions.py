"""A file's decimal mark, and each column's order of day and month. Cells that can be read in only one way settle
these for the cells that can be read in two; or else the user does."""

from collections.abc import Callable

import numpy as np

from bitfinch import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch_cli.reading.dates import Dates
from bitfinch_cli.reading.digits import COMMA, POINT, Numbers

Finder = Callable[[Array], str]  # the line, column and text of the first cell that a mask picks


class Convention:
    question: str
    advice: str

    def __init__(self, given: str | None) -> None:
        self.given = given
        self.shown: dict[str, str] = {}  # the first cell that shows each choice
        self.doubtful: str | None = None  # the first that depends on it

    @property
    def choice(self) -> str | None:
        return self.given or next(iter(self.shown), None)

    @property
    def is_open(self) -> bool:
        return bool(self.doubtful and not self.choice)

    def _weigh(self, showing: dict[str, Array], doubtful: Array, find: Finder) -> None:
        for choice, cells in showing.items():
            if choice not in self.shown and cells.any():
                self.shown[choice] = find(cells)
        if not self.doubtful and doubtful.any():
            self.doubtful = find(doubtful)
        if self.doubtful and len(self.shown) > 1:
            both = " and ".join(self.shown.values())
            raise BitfinchError(f"{self.doubtful} {self.question}, since the file has both ({both}); {self.advice}")

    def close(self) -> None:
        """No more cells will come."""
        if self.is_open:
            raise BitfinchError(f"{self.doubtful} {self.question}; {self.advice}")


class DateOrder(Convention):
    question, advice = "may have the day or the month first", "give --dates dmy or --dates mdy"

    def seconds(self, dates: Dates, find: Finder) -> Array:
        if not self.given:
            no_dmy, no_mdy = np.isnan(dates.day_first), np.isnan(dates.month_first)
            showing = {"dmy": ~no_dmy & (no_mdy | dates.is_dotted), "mdy": no_dmy & ~no_mdy}
            self._weigh(showing, ~(no_dmy | no_mdy) & (dates.day_first != dates.month_first), find)
        if self.given or self.doubtful:
            return dates.month_first if self.choice == "mdy" else dates.day_first
        return np.asarray(np.fmax(dates.day_first, dates.month_first))


class DecimalMark(Convention):
    question, advice = "may have a decimal or a thousands mark", "give --decimal , or --decimal ."

    def __init__(self, given: str | None, separator: str) -> None:
        super().__init__(given)
        self._separator = separator
        self._met: set[str] = set()

    def settle(self, numbers: Numbers, find: Finder) -> None:
        """Corrects, in place, the values whose mark parts thousands."""
        points, commas, doubtful = numbers.marks == POINT, numbers.marks == COMMA, numbers.is_doubtful
        if self.given == ",":  # 0.125 shows that 1.125 may not be a thousand, whatever the user says
            self.advice = "save it with one decimal mark"
            self.shown.setdefault(",", "--decimal ,")
            self._weigh({".": points & ~doubtful}, points & doubtful, find)
        elif not self.given:
            self._weigh({".": points & ~doubtful, ",": commas & ~doubtful}, doubtful, find)
            self._met |= {mark for mark, cells in ((".", points), (",", commas)) if cells.any()}
        # 1.125 is too common to wait for more. A decimal comma that follows it after all is an error.
        if self.is_open and points.any() and self._separator != ";":
            self.shown["."] = find(points)
        if self.choice and (thousands := doubtful & (commas if self.choice == "." else points)).any():
            numbers.values[thousands] = np.rint(numbers.values[thousands] * 1000)

    def close(self) -> None:
        if self.is_open and self._separator == ";" and len(self._met) == 1:
            self.given = self._met.pop()  # spreadsheets choose semicolons where the comma is the decimal mark
        super().close()
