"""Which column of a table holds the labels, the groups and the rows' identifiers."""

import re
from argparse import Namespace
from collections import Counter
from typing import NamedTuple

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.inputs.cells import word
from bitfinch.inputs.rows import ID_NAME, describe_column, find_columns
from bitfinch.kernels.arrays import Array
from bitfinch_cli.output import listing
from bitfinch_cli.reading.layout import Layout
from bitfinch_cli.reading.spelling import is_value

COMPARED_ROWS = 1000
_LABEL_NAME = r"(?i)label|class|target|categor|state|status|condition|activity|health|kind|type|^y$"


class Roles(NamedTuple):
    target: int | None
    group: int | None
    identifiers: list[int]  # that might be


def input_names(model: Model | None) -> list[str]:
    """The columns that a model reads, if it knows their names."""
    if model and model.encoder.source:
        return list(getattr(model.encoder.source, "names", None) or [])
    names = model.encoder.names if model else None
    return [name for name, used in zip(names, model.encoder.used, strict=True) if used] if model and names else []


def real_columns(layout: Layout) -> list[int]:
    """All but a saved index, and the empty column after a closing separator."""
    first = int(bool(layout.header) and layout.width > 1 and (layout.header or [""])[0] in ("", "Unnamed: 0"))
    return list(range(first, layout.width - layout.empty_at_end))


def find_roles(layout: Layout, arguments: Namespace, model: Model | None, labelled: bool) -> Roles:
    group, asked_id = (_find_column(layout, getattr(arguments, name, None)) for name in ("group", "id"))
    target = _find_column(layout, arguments.target)
    if target is not None and target == group:
        raise BitfinchError("--target and --group name the same column")
    if target is None:
        real = [column for column in real_columns(layout) if column != group]
        needed = labelled and getattr(arguments, "label", None) is None
        if model:
            target = _trained_target(layout, real, model, needed)
        elif real and needed:
            target = _likely_target(layout, real)
    if asked_id is not None or labelled or not model or model.encoder.source:
        return Roles(target, group, [] if asked_id is None else [asked_id])
    others = [column for column in real_columns(layout) if column != target]
    if layout.header and model.encoder.names:
        read = find_columns(input_names(model), layout.header)
        unread = [column for column in others if column not in read]
        unread.sort(key=lambda column: not re.search(ID_NAME, (layout.header or [])[column]))
    else:
        unread = [column for column, used in zip(others, model.encoder.used, strict=False) if not used]
    return Roles(target, group, unread[:3] if layout.header or model.encoder.columns < 48 else [])


def _find_column(layout: Layout, asked: str | None) -> int | None:
    if asked is None:
        return None
    found = find_columns([asked], layout.header)[0] if layout.header else None
    if found is None and asked.isdecimal() and 1 <= int(asked) <= layout.width:
        found = int(asked) - 1
    if found is None:
        columns = listing(layout.header) if layout.header else f"numbered 1 to {layout.width}"
        raise BitfinchError(f'there is no column "{asked}"; the columns are {columns}')
    return found


def _likely_target(layout: Layout, real: list[int]) -> int:
    """The last column, unless only another is named as labels are."""
    header = layout.header
    if not header or re.search(_LABEL_NAME, header[real[-1]]):
        return real[-1]
    return next((column for column in real if header[column].casefold() in ("label", "labels")), real[-1])


def _trained_target(layout: Layout, real: list[int], model: Model, needed: bool) -> int | None:
    header, trained, encoder = layout.header, model.target, model.encoder
    if header and trained and trained.name and (found := find_columns([trained.name], header)[0]) is not None:
        return found
    if header and (names := encoder.names or input_names(model)):
        inputs = set(find_columns([*names, getattr(encoder.source, "clock", None) or ""], header))
        spare = [index for index in real if index not in inputs]
        spare = [index for index in spare if word(header[index]) == "label"] or spare
        if needed and len(spare) != 1:
            raise BitfinchError("cannot tell which column holds the labels; name it with --target, or give --label")
        return spare[0] if needed else None
    columns = getattr(encoder.source, "channels", encoder.columns)
    if encoder.source:  # a series may have time stamps first
        has_label = len(real) > columns and (needed or len(real) > columns + 1 or layout.ends_in_text)
        columns = len(real) - 1 if has_label else len(real)
    if len(real) == columns + 1:
        return real[trained.position if trained and not encoder.source else -1]
    if needed:
        raise BitfinchError(f"the table has {len(real)} columns, but must have the model's {columns} and a label")
    return None


def pick_identifier(columns: dict[int, Array], layout: Layout, candidates: list[int], asked: str | None) -> list[int]:
    """One that is named so, or that is no measurement and is different in each of the first rows; or none."""
    for column in candidates:
        cells = columns[column][:COMPARED_ROWS].tolist()
        named = layout.header and re.search(ID_NAME, layout.header[column])
        if asked or named or (1 < len(cells) == len(set(cells)) and not any(map(_is_fraction, cells[:20]))):
            return [column]
    return []


def _is_fraction(cell: str) -> bool:
    return bool(re.search(r"\d[.,]\d*[1-9]", cell)) and is_value(cell)


def check_is_label(cells: list[str], which: Array, layout: Layout, column: int, is_series: bool) -> None:
    """A column that is taken for the labels unasked must look like some. `which` indexes `cells`."""
    seen = Counter({cell: times for cell, times in zip(cells, np.bincount(which).tolist(), strict=False) if times})
    rows, values = len(which), [cell for cell in list(seen)[:200] if is_value(cell)]
    numeric, once = len(values) > 0.9 * min(len(seen), 200), sum(times == 1 for times in seen.values())
    named = not layout.header or re.search(_LABEL_NAME, layout.header[column])
    reasons = {
        "holds measurements": numeric
        and len(seen) > min(12, rows * 0.6)
        and sum(map(_is_fraction, values)) > len(values) / 3,
        "holds dates or times": numeric
        and len(seen) > 3
        and all(re.search(r"\d[-/:.]\d+[-/:.]\d|\d:\d\d", x) for x in values),
        "hardly repeats": len(seen) > 0.6 * rows and rows >= (8 if len(seen) == rows else 20),
        "holds amounts or counts": numeric
        and len(seen) > 20
        and not (layout.header and named)
        and not _counts_classes(seen),
        "has many values that occur once": len(seen) > 20 and once > len(seen) / 2 and not (layout.header and named),
        "changes from sample to sample": is_series and np.count_nonzero(np.diff(which)) > rows / 8,
        "is the same in all rows": len(seen) == 1 and not named,
    }
    for reason in [reason for reason, holds in reasons.items() if holds][:1]:
        raise BitfinchError(
            f"{describe_column(layout.header, column)}, taken for the labels, {reason}. Which column has them? "
            "Name it with --target; or, if the rows are all of one kind, name that with --label. "
            "To predict a number, give --task regression"
        )


def _counts_classes(seen: Counter[str]) -> bool:
    """Class numbers run from 0 or 1 without a gap, and each has some rows."""
    numbers = sorted(int(cell) for cell in seen if cell.strip().isdecimal())
    return (
        len(numbers) == len(seen) and numbers[-1] <= len(numbers) and min(seen.values()) >= min(3, max(seen.values()))
    )
