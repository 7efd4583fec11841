"""The periods in which `incidence` counts: their length, their last day, and how far they run."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.errors import InputError
from binomia.tables.periods import Period, Times
from binomia.tables.table import Table

_DAY = np.timedelta64(1, "D")
_STRAY_DAYS = 5 * 365
_STRAY_PERIODS = 100
_STRAY_SHARE = 0.05


def span_of_whole(grain: Period, span: Period, period: object, week_ends: object, column: str) -> Period:
    """The period for rows that each name a week or a month, which must not be split."""
    if period is None and week_ends is None:
        return grain
    if grain.months and not span.months:
        raise InputError(
            f"{column} seems to name months, which can't be cut into that period; choose months or longer or, if "
            "2024-03 is a week, set the option weeks to iso or mmwr"
        )
    if grain.days and not (span.is_whole_weeks and (week_ends is None or span.shift == grain.shift)):
        raise InputError(f"{column} names whole weeks, which can't be split; choose whole weeks, without week_ends")
    return replace(span, shift=grain.shift)


def span_of_reports(times: Times, span: Period, *, is_free: bool, are_totals: bool) -> Period:
    """Counts that all come on one weekday close their weeks, though new counts on Mondays open them, as is usual.

    If the period `is_free`, it is the week, month, quarter or year of such reports.
    """
    days = np.unique(pd.unique(times).astype("datetime64[D]")).astype("datetime64[s]")
    if len(days) < (2 if are_totals else 3):
        return span
    for months in (Period(months=12), Period(months=3), Period(months=1)) if is_free else ():
        index = months.index(days)
        are_starts = not are_totals and (months.start(index, dates=True) == days).all()
        if are_starts or (months.end(index, dates=True) == days).all():
            return months
    weekdays = np.unique(Period(days=1).index(days) % 7)
    if len(weekdays) > 1 or not (is_free or span.is_whole_weeks):
        return span
    shift = int(weekdays[0] + 1) % 7 if are_totals or weekdays[0] else 0
    if is_free:
        return Period(days=7, shift=shift) if np.diff(days).min() == 7 * _DAY or are_totals else span
    return replace(span, shift=shift)


def refuse_strays(
    table: Table, time: str, step: NDArray[np.int64], cases: NDArray[Any], span: Period, *, dates: bool
) -> None:
    """A few dates that lie years from all the rest are typing slips or stand for blanks."""
    least = max(_STRAY_PERIODS, _STRAY_DAYS / span.mean_days)
    if not dates or step.max() <= least:
        return
    steps = np.sort(pd.unique(step))
    starts = steps[np.diff(steps, prepend=-np.inf) > least]
    cluster = np.searchsorted(starts, step, side="right") - 1
    sizes = np.bincount(cluster, cases)
    if sizes.max() > 1 and sizes.sum() - sizes.max() <= max(1, _STRAY_SHARE * sizes.sum()):
        rule = "is years away from the other dates; mend or clear it or, if it is right, choose a longer period"
        table.refuse(cluster != sizes.argmax(), time, rule)


def end_of_list(times: Times) -> Times:
    """How far a line list is known to run: to its last case, whose date may stand for a whole year, month or week."""
    if times.dtype.kind == "M" and times.min() < times.max():
        for grain in (Period(months=12), Period(months=1), Period(days=7)):
            if (grain.start(index := grain.index(times), dates=True) == times).all():
                return grain.end(index.max(keepdims=True), dates=True)
    return times.max(keepdims=True)


def period_of(span: Period, times: Times) -> NDArray[np.int64]:
    """Each time's period. One of numbers holds its end and not its start, so that days 1 to 7 are the first week."""
    return span.index(times) if times.dtype.kind == "M" else -1 - span.index(-times)
