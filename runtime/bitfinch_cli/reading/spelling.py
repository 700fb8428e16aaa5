"""Numbers and dates as people and spreadsheets spell them."""

import re

from bitfinch.inputs.cells import is_number

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*\.?"
_DAY = (
    r"\d\d?(?P<mark>[./-])\d\d?(?P=mark)(\d\d|\d{4})|\d{4}[./-]\d\d?[./-]\d\d?"
    rf"|\d\d?(st|nd|rd|th|\.)?[ -]{_MONTH},?[ -](\d\d|\d{{4}})|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
)
# A day, a time, or both. Patterns are compiled when they are first needed, which plain numbers never cause.
DATE = (
    rf"(?ai)(?=.)(([a-z]{{3,9}},? )??(?P<day>{_DAY})($|,?[ T](?=\d)))?"
    r"((?P<time>\d\d?:\d\d(:\d\d([.,]\d+)?)?)( ?(?P<half>[ap])m)?(?(day) ?(z|utc|(?P<zone>[+-]\d\d:?\d\d))?))?"
)
_AMOUNT = (
    r"(?P<minus>[-\u2212(])?\+?[$€£¥]?\s?(?P<also>-)?"
    r"(?P<digits>[.,]?\d[\d.,'\u2019\s]*)(?P<power>[eE][-+]?\d+)?(?P<last>-)?[%$€£¥]?\)?"
)


def is_value(cell: str) -> bool:
    """Whether a cell is missing, or a number or a date in any spelling."""
    if is_number(cell):
        return True
    return bool(re.search(r"\d", cell)) and (
        any(amount(cell, mark) is not None for mark in ".,") or bool(re.fullmatch(DATE, cell.strip()))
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
