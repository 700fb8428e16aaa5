"""The errors that a user can cause."""

from numbers import Integral, Real


class BitfinchError(Exception):
    """Something wrong with the data, a file or a setting. The message names the cause."""


class CellError(BitfinchError):
    """A fault in one value. A caller that read the rows from a file can name the line instead of the row."""

    def __init__(self, row: int, column: str, problem: str) -> None:
        super().__init__(row, column, problem)
        self.row, self.column, self.problem = row, column, problem

    def __str__(self) -> str:
        return f"row {self.row}, {self.column}: {self.problem}"


class NoWindowError(BitfinchError):
    """A series is too short, or too broken, to fill one window."""


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Return a setting as an int, if it is one within its limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise BitfinchError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def checked_seed(seed: int) -> int:
    return whole_number("seed", seed, 0, 2**64 - 1)


def positive_seconds(value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1e9:
        raise BitfinchError(f"seconds must be a number above 0, not {value!r}")
    return float(value)
