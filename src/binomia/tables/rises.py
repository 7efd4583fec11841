"""Counts in each period from running totals."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.errors import InputError, quote
from binomia.tables.periods import Times, spell
from binomia.tables.table import Table

_LONG_COLUMN = 12
_TELLING_RISES = 6
_RISES_TO_A_CORRECTION = 15
_LARGEST_CORRECTION = 0.1  # of the total
_LONG_CLIMB, _RISES_TO_A_FALL_IN_IT = 50, 10  # new counts don't climb so long, so corrections of any size pass
_ADVICE = "choose a period or week_ends that ends on the days of the reports, or set the option gaps to carried"


def may_be_totals(name: str, column: str) -> InputError:
    return InputError(
        f"{name}: {quote(column)} never falls, or only rarely, so it may hold running totals. If it does, set the "
        "option cumulative; if it holds new counts, set the option cumulative to False"
    )


def looks_like_totals(counts: Floats) -> bool:
    """Whether the counts rise often, and fall only as a rare correction would make them."""
    if len(known := counts[counts >= 0]) < _LONG_COLUMN:
        return False
    steps = np.diff(known)
    rises, falls = (steps > 0).sum(), steps < 0
    if not falls.any():
        return bool(rises >= _TELLING_RISES)
    are_slight = (-steps <= _LARGEST_CORRECTION * known[:-1]).all()
    are_corrections = are_slight and rises >= _RISES_TO_A_CORRECTION * falls.sum()
    is_long_climb = rises >= max(_LONG_CLIMB, _RISES_TO_A_FALL_IN_IT * falls.sum())
    return bool((are_corrections or is_long_climb) and known[-1] == known.max())


def reports(table: Table, column: str, group: NDArray[np.intp], times: Times, falls: str | None) -> pd.Series:
    """The totals that were reported, by group and then by time, never falling. The index is their row."""
    order = np.lexsort((times, group))
    totals = pd.Series(table.counts(column, blanks=True)[order], index=order).dropna()
    rows, values = totals.index.to_numpy(), totals.to_numpy()
    follows = np.diff(group[rows]) == 0
    clashes = follows & (times[rows[1:]] == times[rows[:-1]]) & (np.diff(values) != 0)
    drops = follows & (np.diff(values) < 0) & (falls is None)
    for broken, rule in [
        (clashes, "differs from the total of {} in row {}, at the same time; keep one, or name the groups with by"),
        (
            drops,
            "is below the earlier total of {} in row {}, of {}; mend it, or set the option falls to revise or skip",
        ),
    ]:
        if broken.any():
            at = int(broken.argmax())
            raise table.error(
                rows[at + 1], column, rule.format(int(values[at]), table.rows[rows[at]], spell(times[rows[at]]))
            )
    if falls == "revise":
        return totals[::-1].groupby(group[rows[::-1]]).cummin()[::-1]
    return totals[totals == totals.groupby(group[rows]).cummax()]


def rises(
    table: Table,
    column: str,
    reported: pd.Series,
    cell: NDArray[Any],
    closes: NDArray[np.bool_],
    shape: tuple[int, int],
    gaps: str | None,
) -> Floats:
    """The rise from each period's end to the next. A group's first period holds all of its cases up to then.

    `cell` is each row's place in an array of that `shape`, periods by groups, and `closes` whether it is at the
    period's end. The total there is known from such a row, or from equal totals on either side.
    """
    rows, values = reported.index.to_numpy(), reported.to_numpy()
    low, high = np.full((2, shape[0] + 1, shape[1]), np.nan)  # bounds on the total at each end, and at the start
    np.fmax.at(low.ravel(), cell[rows] + shape[1], values)
    np.fmin.at(high.ravel(), cell[rows], values)
    closing = (cell[rows] + shape[1])[closes[rows] | (gaps == "carried")]
    high.ravel()[closing] = low.ravel()[closing]
    low, high = np.fmax.accumulate(low), np.fmin.accumulate(high[::-1])[::-1]
    is_early = np.isnan(low)
    totals = np.where(~np.isnan(high) if gaps == "carried" else low == high, low, np.nan)
    counts = np.diff(np.where(is_early, 0, totals), axis=0)
    counts[is_early[1:] & (high[1:] != 0)] = np.nan

    place, everyone = f"{table.name}, column {quote(table.find(column))}", int(np.nansum(low[-1]))
    if np.isnan(counts).all():
        raise InputError(f"{place}: no count can be worked out, for want of totals at the periods' ends; {_ADVICE}")
    if unplaced := everyone - int(np.nansum(counts)):
        warnings.warn(
            f"{place}: {unplaced:,} of {everyone:,} cases fall across gaps between reports, so those periods are "
            f"blank; {_ADVICE}",
            stacklevel=4,
        )
    if len(counts) > 1 and np.nansum(counts[0]) > np.nansum(counts[1:], axis=1).max() > 0:
        warnings.warn(f"{place}: the first count is the largest; it holds every earlier case too", stacklevel=4)
    return counts
