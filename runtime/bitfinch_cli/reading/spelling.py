"""Numbers and dates as people and spreadsheets spell them. The other cells settle a doubt, or the user does."""

import re
from collections.abc import Collection

from bitfinch.inputs.cells import is_number

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
_NAMED_DATE = rf"\d\d?(st|nd|rd|th|\.)?[ -]{_MONTH},?[ -]\d{{2,4}}|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
_DATE = (
    rf"(?i)([a-z]{{3,9}},? )?((?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)(?P=mark)(\d\d|\d{{4}})"
    rf"|\d{{4}}[./-]\d\d?[./-]\d\d?|{_NAMED_DATE})(,?[ T]{_TIME} ?(z|utc|[+-]\d\d:?\d\d)?)?|{_TIME}"
)
_AMOUNT = (
    r"(?P<minus>[-\u2212(])?\+?[$€£¥]?\s?(?P<also>-)?"
    r"(?P<digits>[.,]?\d[\d.,'\u2019\s]*)(?P<power>[eE][-+]?\d+)?(?P<last>-)?[%$€£¥]?\)?"
)


class AmbiguousError(Exception):
    """Its arguments are the cell, and what to do about it."""


def is_value(cell: str) -> bool:
    """Whether a cell is missing, or a number or a date in any spelling."""
    return (
        is_number(cell)
        or bool(re.fullmatch(_DATE, cell.strip()))
        or any(amount(cell, mark) is not None for mark in ".,")
    )


def amount(cell: str, mark: str) -> float | None:
    """The number that a cell spells with this decimal mark, if any."""
    match = re.fullmatch(_AMOUNT, cell.strip())
    if not match:
        return None
    whole, _, fraction = match["digits"].strip().partition(mark)
    if not re.fullmatch(r"\d*|[1-9]\d{0,2}(\D\d\d)*(\D\d{3})+", whole) or (fraction and not fraction.isdecimal()):
        return None
    size = float(re.sub(r"\D", "", whole) + "." + fraction + (match["power"] or ""))
    return -size if match["minus"] or match["also"] or match["last"] else size


def decimal_mark(cells: Collection[str], has_fractions: bool, separator: str) -> str:
    """`cells` are those that are not plain numbers; `has_fractions` says that plain ones with a point occur too."""
    readings = {cell: (amount(cell, "."), amount(cell, ",")) for cell in cells if "," in cell}
    if any(point is None and comma is not None for point, comma in readings.values()):
        return ","
    doubtful = [cell for cell, (point, comma) in readings.items() if point is not None and comma is not None]
    if not doubtful or has_fractions or any(point is not None and comma is None for point, comma in readings.values()):
        return "."
    if separator == ";":  # which spreadsheets choose because the comma is the decimal mark
        return ","
    raise AmbiguousError(doubtful[0], "may have a decimal or a thousands comma; give --decimal , or --decimal .")


def dates(cells: Collection[str], order: str | None) -> dict[str, float]:
    """Seconds since 1970 for those cells of one column that are dates; for a time alone, since midnight."""
    found = {cell: match for cell in cells if (match := re.fullmatch(_DATE, cell.strip()))}
    if not found:
        return {}
    from datetime import UTC, datetime

    from dateutil import parser

    pairs = {cell: (int(match["first"]), int(match["second"])) for cell, match in found.items() if match["first"]}
    if order is None:
        day_first = any(first > 12 or found[cell]["mark"] == "." for cell, (first, _) in pairs.items())
        month_first = any(second > 12 for _, second in pairs.values())
        doubtful = [cell for cell, (first, second) in pairs.items() if first != second]
        if doubtful and day_first == month_first:
            raise AmbiguousError(doubtful[0], "may have the day or the month first; give --dates dmy or --dates mdy")
        order = "dmy" if day_first else "mdy"
    seconds = {}
    for cell in found:
        try:
            moment = parser.parse(cell, default=datetime(1970, 1, 1), dayfirst=cell in pairs and order == "dmy")
        except (ValueError, OverflowError):
            continue
        if cell not in pairs or pairs[cell][order == "dmy"] == moment.month:  # dateutil swaps what does not fit
            seconds[cell] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds
