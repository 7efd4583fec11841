"""New cases in each period, from a line list or from running totals."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.errors import InputError, quote
from binomia.tables.groups import number_groups
from binomia.tables.options import ReadOptions, check_choice, column_name, column_names, refuse_clashes
from binomia.tables.periods import Period, Times, for_result, in_own_unit, spell
from binomia.tables.reading import Data, Table, open_table
from binomia.tables.tallies import tally

MOST_PERIODS = 100_000  # over 270 years of days; more comes from a mistyped date

_BYTES_PER_COUNT = 100
_STRAY_DAYS = 5 * 365
_STRAY_PERIODS = 100
_STRAY_SHARE = 0.05


def incidence(
    data: Data,
    *,
    time: str,
    by: str | Sequence[str] | None = None,
    period: str | float = "day",
    end: object = None,
    cumulative: str | Sequence[str] | None = None,
    wide: bool = False,
    undated: str | None = None,
    falls: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Counts per period, zeros included. The columns are `time`, those of `by`, and `cases`.

    A row is labelled by its period's end, which is how `fit` reads it: a week of dates by its Sunday.

    Args:
        data: A path, a pandas or polars frame, or a dict of columns, with a row for each case.
        time: A column of dates, or of numbers, which count as days unless its name says otherwise.
        by: The column or columns that name groups to count apart.
        period: "hour", "day", "week" (from Monday), "month", "quarter", "year", "2 weeks", or a number.
        end: The last day to count. Zeros run up to it, later rows are left out, and the last period ends there.
            Without it, the last period ends at the last case or report.
        cumulative: Columns of running totals. Each then takes the place of `cases`. A count is NaN where the totals
            don't settle it: in a period without a report, and in the one after.
        wide: Give each group a column of its own, as `fit` needs.
        undated: "drop" leaves out the rows without a time, which are otherwise refused.
        falls: What to do where a running total falls, which is otherwise refused. "revise" lowers the earlier totals
            to it; "skip" ignores reports until the total has recovered.
        reading: `date_order decimal sheet totals spellings zone`, for an ambiguous table, when a message asks.
    """
    time, by, series = column_name("time", time), column_names("by", by), column_names("cumulative", cumulative)
    refuse_clashes([time, *by], series or ["cases"])
    check_choice("undated", undated, ("drop",))
    check_choice("falls", falls, ("revise", "skip"))
    span, options = Period.parse(period), ReadOptions(**reading)
    if series:
        table = open_table(data, expect=[time, *by, *series], **reading)
        cases = np.ones(len(table))
    else:
        by_day = time if span.is_whole_days and ":" not in str(end) else None
        counted = tally(data, [*by, time], options, by_day=by_day)
        table, cases = counted.table, counted.trials

    times = table.times(time, blanks=True)
    kept = ~np.isnan(times)
    if period != "day":  # which is one step of any numbers
        span = Period.parse(in_own_unit("period", period, time, times[kept], assumed="day"))
    if undated is None:
        table.refuse(~kept, time, "is blank; fill it in, or set the option undated to drop")
    last = None if end is None else _end(end, times, options)
    if last is not None:
        kept &= (times.astype("datetime64[D]") if _is_day(last) else times) <= last
    if not kept.any():
        raise InputError(f"{table.name} has no rows with a time{'' if last is None else f' up to {spell(last[0])}'}")
    if not kept.all():
        table, times, cases = table.take(np.flatnonzero(kept)), times[kept], cases[kept]

    index = _index(span, times)
    first, final = index.min(), index.max() if last is None else max(index.max(), _index(span, last)[0])
    step, steps = index - first, int(final - first) + 1
    _refuse_strays(table, time, step, cases, span, dates=times.dtype.kind == "M")
    if steps > MOST_PERIODS:
        raise InputError(
            f"{table.place(int(times.argmin()), time)}: from {spell(times.min())} to "
            f"{spell(times.max() if last is None else last[0])} is {steps:,} periods, and the most is "
            f"{MOST_PERIODS:,}; check those times, or choose a longer period"
        )
    group, names = number_groups({column: table.groups(column) for column in by}, len(table), options.spellings)
    shape = (steps, int(group.max()) + 1)
    size = shape[0] * shape[1] * max(1, len(series)) * _BYTES_PER_COUNT
    require_memory(f"{shape[1]:,} groups over {steps:,} periods", size, advice="choose a longer period")
    counts: dict[str, NDArray[Any]]
    if series:
        counts = {
            name: _differences(table, name, _reports(table, name, group, times, falls), step, group, shape)
            for name in series
        }
    else:
        counts = {"cases": np.bincount(step * shape[1] + group, cases, shape[0] * shape[1]).reshape(shape)}
    counts = {name: values if np.isnan(values).any() else values.astype(np.int64) for name, values in counts.items()}
    ends = span.end(first + np.arange(steps), dates=times.dtype.kind == "M")
    known = last if last is not None else times.max(keepdims=True) if series else _end_of_list(times)
    if times.dtype.kind == "M" and span.is_whole_days:
        ends[-1] = min(ends[-1], known.astype("datetime64[D]")[0])
    elif span.days > 1:
        ends[-1] = min(ends[-1], known[0])
    return (_wide if wide and by else _long)(time, for_result(ends), names, counts)


def _refuse_strays(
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


def _end_of_list(times: Times) -> Times:
    """How far a line list is known to run: to its last case, whose date may stand for a whole year, month or week."""
    if times.dtype.kind == "M" and times.min() < times.max():
        for grain in (Period(months=12), Period(months=1), Period(days=7)):
            if (grain.start(index := grain.index(times), dates=True) == times).all():
                return grain.end(index.max(keepdims=True), dates=True)
    return times.max(keepdims=True)


def _index(span: Period, times: Times) -> NDArray[np.int64]:
    """Each time's period. One of numbers holds its end and not its start, so that days 1 to 7 are the first week."""
    return span.index(times) if times.dtype.kind == "M" else -1 - span.index(-times)


def _end(end: object, times: Times, options: ReadOptions) -> Times:
    """`end` as an array of one time, read as a cell of the column would be."""
    try:
        last = open_table({"end": [end]}, date_order=options.date_order, zone=options.zone).times("end")
        if last.dtype == times.dtype:
            return last
    except InputError:
        pass
    kind = "a date such as 2024-03-31" if times.dtype.kind == "M" else "a number"
    raise InputError(f"end must be {kind}, as the times are, not {quote(end)}")


def _is_day(time: Times) -> bool:
    return time.dtype.kind == "M" and bool(time.astype("datetime64[D]") == time)


def _reports(table: Table, column: str, group: NDArray[np.intp], times: Times, falls: str | None) -> pd.Series:
    """The totals that were reported, by group and then by time, never falling. The index is their row."""
    order = np.lexsort((times, group))
    totals = pd.Series(table.counts(column, blanks=True)[order], index=order).dropna()
    rows, values = totals.index.to_numpy(), totals.to_numpy()
    follows = np.diff(group[rows]) == 0
    clashes = follows & (times[rows[1:]] == times[rows[:-1]]) & (np.diff(values) != 0)
    drops = follows & (np.diff(values) < 0) & (falls is None)
    for broken, rule in [
        (clashes, "differs from the total of {} in row {}, at the same time; keep one, or name the groups with by"),
        (drops, "is below the earlier total of {} in row {}; mend it, or set the option falls to revise or skip"),
    ]:
        if broken.any():
            at = int(broken.argmax())
            raise table.error(rows[at + 1], column, rule.format(int(values[at]), table.rows[rows[at]]))
    if falls == "revise":
        return totals[::-1].groupby(group[rows[::-1]]).cummin()[::-1]
    return totals[totals == totals.groupby(group[rows]).cummax()]


def _differences(
    table: Table, column: str, reports: pd.Series, step: NDArray[Any], group: NDArray[Any], shape: tuple[int, int]
) -> Floats:
    """The rise from each period's last total to the next. The first period holds all cases up to its end."""
    totals = np.full((shape[0] + 1, shape[1]), np.nan)
    totals[0] = 0
    np.fmax.at(totals, (step[reports.index] + 1, group[reports.index]), reports.to_numpy())
    before, after = np.fmax.accumulate(totals), np.fmin.accumulate(totals[::-1])[::-1]
    counts = np.diff(np.where(before == after, before, np.nan), axis=0)  # equal totals settle the gap between them
    place, unplaced = f"{table.name}, column {quote(table.find(column))}", int(before[-1].sum() - np.nansum(counts))
    if np.isnan(counts).all():
        raise InputError(f"{place}: no count can be worked out, for want of totals in two periods running")
    if unplaced:
        warnings.warn(
            f"{place}: {unplaced:,} of {int(before[-1].sum()):,} cases fall across gaps between reports, so those "
            "periods are blank; a longer period has fewer gaps",
            stacklevel=4,
        )
    if len(counts) > 1 and np.nansum(counts[0]) > np.nansum(counts[1:], axis=1).max() > 0:
        warnings.warn(f"{place}: the first count is the largest; it holds every earlier case too", stacklevel=4)
    return counts


def _long(time: str, ends: Times, names: dict[str, pd.Index], counts: dict[str, NDArray[Any]]) -> pd.DataFrame:
    step, group = np.indices(next(iter(counts.values())).shape).reshape(2, -1)
    keys = {time: ends[step]} | {column: values[group] for column, values in names.items()}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in counts.items()})


def _wide(time: str, ends: Times, names: dict[str, pd.Index], counts: dict[str, NDArray[Any]]) -> pd.DataFrame:
    """Columns such as cases_child and cases_adult."""
    suffixes = ["_".join(map(str, parts)) for parts in zip(*names.values(), strict=True)]
    columns = {
        f"{name}_{suffix}": values[:, at] for name, values in counts.items() for at, suffix in enumerate(suffixes)
    }
    if len(columns) < len(counts) * len(suffixes) or time in columns:
        raise InputError("with wide, two columns would get the same name; rename a group, or leave wide out")
    return pd.DataFrame({time: ends} | columns)
