"""What a count of a flow covers: one interval, a gap with the rows that are absent from it, or all time so far."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from binomia.arrays import Floats, Integers
from binomia.errors import InputError, quote, unknown_name
from binomia.models.model import Model

Refuse = Callable[[int, str, str], InputError]  # from a row, a column and the rule that the cell breaks


def check_gaps(gaps: object) -> None:
    if gaps is not None and not (isinstance(gaps, str) and gaps in ("carried", "unobserved")):
        raise InputError(f"gaps must be carried or unobserved, not {quote(gaps)}")


def flow_columns(model: Model) -> list[str]:
    """The observations that count a flow, so that their size depends on the time since the row before."""
    return [
        column
        for column, observation in model.observations.items()
        if not model.names_behind(observation.arguments).isdisjoint(model.flows)
    ]


def running_totals(model: Model, cumulative: Any) -> tuple[str, ...] | None:
    """The columns that the option `cumulative` stands for, or None if it leaves that open."""
    flows = flow_columns(model)
    if cumulative is None:
        return None
    if isinstance(cumulative, bool | np.bool_):
        if cumulative and not flows:
            raise InputError("cumulative is for observations of flows, and the model has none")
        return tuple(flows) if cumulative else ()
    if not isinstance(cumulative, Iterable):
        raise InputError(f"cumulative must be True, False or the names of columns, not {quote(cumulative)}")
    names = [cumulative] if isinstance(cumulative, str) else list(cumulative)
    for name in names:
        if name not in flows:
            raise unknown_name("observation of a flow", name, flows, place="cumulative")
    return tuple(column for column in flows if column in names)


def new_counts(totals: Floats, column: str, refuse: Refuse, *, from_start: bool) -> Floats:
    """The rises in running totals. One that can't be placed in a single row is blank.

    The first total is a count too if it runs `from_start`, or is no larger than a row's count might be.
    """
    for row in np.flatnonzero(totals < np.fmax.accumulate(totals))[:1]:
        raise refuse(row, column, "is below an earlier total, but running totals can't fall; correct or blank one")
    counts = np.diff(totals, prepend=0)
    if not from_start and _has_backlog(counts):
        counts[0] = np.nan
    return counts


def absent_rows(
    steps: Integers, columns: dict[str, Floats], back_from: Callable[[int, int], Integers], gaps: str | None
) -> tuple[Integers, list[tuple[int, str]]]:
    """The steps at which to put blank rows, so that the counts after them cover one interval; and the cells, as (row,
    column), for which only the option `gaps` can tell.

    `back_from(row, end)` gives the steps of evenly spaced rows from one step back to another. A long gap before the
    first row is unobserved unless that row's count stands out, since a start is often set well ahead of the reports.
    """
    blanks, doubts = [np.empty(0, np.int64)], []
    earlier = np.append(0, steps[:-1])
    for row in np.flatnonzero((steps - earlier > 1) & (gaps != "carried")).tolist():
        counted = [column for column, counts in columns.items() if counts[row] >= 0]
        before = back_from(steps[row], earlier[row])[1:]
        absent = before[before > earlier[row]]
        is_lead = not row and steps[0] > np.diff(steps).max()
        if not len(absent) or (not is_lead and len(before) < 2):
            continue
        if gaps == "unobserved" or (is_lead and counted and not any(_has_backlog(columns[each]) for each in counted)):
            blanks.append(absent[:1] if is_lead else absent)
        elif counted and (is_lead or before[-1] == earlier[row]):
            doubts.append((row, counted[0]))
    return np.concatenate(blanks), doubts


def _has_backlog(counts: Floats) -> bool:
    """Whether the first count is well above the next few, by more than chance would make it."""
    following = counts[1:][counts[1:] >= 0][:3]
    mean = following.mean() if len(following) else math.inf
    return bool(counts[0] > max(1.5 * mean, mean + 2 * math.sqrt(mean + 1)))
