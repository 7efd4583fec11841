"""New cases in each period, from a line list, from counts or from running totals."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.errors import InputError, quote
from binomia.tables.counted import dates_as_rows, refuse_counted
from binomia.tables.groups import number_groups
from binomia.tables.options import ReadOptions, check_choice, column_names, refuse_clashes
from binomia.tables.periods import Period, Times, for_result, in_own_unit, spell
from binomia.tables.reading import Data, Table, open_table
from binomia.tables.rises import looks_like_totals, may_be_totals, reports, rises
from binomia.tables.spans import end_of_list, period_of, refuse_strays, span_of_reports, span_of_whole
from binomia.tables.tallies import tally
from binomia.tables.totals import without_coded_totals
from binomia.tables.weeks import Dated, closing_name, opened_weeks, read_times, time_columns

MOST_PERIODS = 100_000  # over 270 years of days; more comes from a mistyped date

_DAY = np.timedelta64(1, "D")
_BYTES_PER_COUNT = 100


def incidence(
    data: Data,
    *,
    time: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    count: str | Sequence[str] | Literal[False] | None = None,
    period: str | float | None = None,
    week_ends: str | None = None,
    end: object = None,
    cumulative: str | Sequence[str] | bool | None = None,
    dates: str | None = None,
    wide: bool = False,
    undated: str | None = None,
    falls: str | None = None,
    gaps: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Counts per period, zeros included. The columns are `time`, those of `by`, and `cases`.

    A row is labelled by its period's end, which is how `fit` reads it: a week of dates by its Sunday. So a column
    such as `week_start`, whose dates open their weeks, comes out as `week_end`.

    Args:
        data: A path, a pandas or polars frame, or a dict of columns. A row is a case, unless it holds counts.
        time: A column of dates, of weeks, or of numbers, which count as days unless its name says otherwise. Or the
            columns of the year and the month, or the week with `weeks`; the result's dates then go by the second name.
        by: The column or columns that name groups to count apart.
        count: Columns of counts to add up. Each then takes the place of `cases`. False says that a row is one case.
        period: "hour", "day", "week", "month", "quarter", "year", "2 weeks", or a number. By default a day, or the
            week or month of weekly or monthly rows.
        week_ends: The last day of a week, such as "saturday". By default Sunday, or the day of weekly reports.
        end: The last day to count. Zeros run up to it, later rows are left out, and the last period ends there.
            Without it, the last period ends at the last case or report.
        cumulative: Columns of running totals, or True if the counts are such. A count is NaN unless the totals at
            both ends of its period are known. False says that counts which never fall are new ones.
        dates: "columns" reads a table with a column of counts for each date.
        wide: Give each group a column of its own, as `fit` needs.
        undated: "drop" leaves out the rows without a time, which are otherwise refused.
        falls: What to do where a running total falls, which is otherwise refused. "revise" lowers the earlier totals
            to it; "skip" ignores reports until the total has recovered.
        gaps: "carried" puts each rise in a running total in the period of the report that shows it.
        reading: `where` and `missing` choose rows. `weeks date_order decimal sheet totals spellings zone` are for an
            ambiguous table, when a message asks.
    """
    named, by = time_columns("date" if time is None and dates else time), column_names("by", by)
    check_choice("dates", dates, ("columns",))
    check_choice("undated", undated, ("drop",))
    check_choice("falls", falls, ("revise", "skip"))
    check_choice("gaps", gaps, ("carried",))
    series, are_totals = _series(count, cumulative, dates)
    refuse_clashes([*named, *by], series or ["cases"])
    if not named or (dates and len(named) > 1):
        raise InputError(
            "set the option time to the column of times or, if each date heads one, set the option dates to columns"
        )
    time, options = named[-1], ReadOptions(**reading)
    span = Period.parse(("week" if week_ends else "day") if period is None else period, week_ends)
    if series:
        table = open_table(data, expect=by if dates else [*named, *by, *series], filled=by, names=by, **reading)
        if dates:
            table = dates_as_rows(table, time, by, series[0])
        elif not are_totals:
            table = next(without_coded_totals([table], [*named, *by], series))
        cases = np.ones(len(table))
    else:
        by_day = time if span.is_whole_days and ":" not in str(end) and len(named) == 1 else None
        counted = tally(data, by, options, time=named, by_day=by_day)
        table, cases = counted.table, counted.trials
        if count is None:
            refuse_counted(table, named, by)

    dated = read_times(table, named, blanks=True)
    heading = time
    if not (dated.grain or are_totals) and (weeks := opened_weeks(time, dated.starts)):
        is_weekly = period is None or span.is_whole_weeks
        if is_weekly and (week_ends is None or span.shift == weeks.shift):
            dated, heading = Dated(dated.starts, weeks), closing_name(time)
            refuse_clashes(by, [heading])
    times = dated.ends
    kept, are_dates = ~np.isnan(times), times.dtype.kind == "M"
    if undated is None and options.missing is None:
        table.refuse(~kept, time, "is blank; fill it in, or set the option undated to drop")
    if series and cumulative is None:
        _refuse_totals(table, series, times, kept)
    if dated.grain:
        span = span_of_whole(dated.grain, span, period, week_ends, quote(time))
    elif not are_dates:
        if week_ends is not None:
            raise InputError(f"week_ends needs dates, but {quote(time)} holds numbers")
        if period not in (None, "day"):  # which is one step of any numbers
            span = Period.parse(in_own_unit("period", period, time, times[kept], assumed="day"))
    elif series and week_ends is None:
        span = span_of_reports(times[kept], span, is_free=period is None, are_totals=are_totals)
    last = None if end is None else _end(end, times, options)
    if last is not None:
        if dated.grain:  # a part of a week is not in the table
            last = dated.grain.end(dated.grain.index(last + _DAY) - 1, dates=True)
        kept &= (times.astype("datetime64[D]") if _is_day(last) else times) <= last
    if not kept.any():
        raise InputError(f"{table.name} has no rows with a time{'' if last is None else f' up to {spell(last[0])}'}")
    if not kept.all():
        table, times, cases = table.take(np.flatnonzero(kept)), times[kept], cases[kept]

    # A total on the stroke of the hour closes the hour before.
    index = period_of(
        span, times - np.timedelta64(1, "s") if are_totals and are_dates and not span.is_whole_days else times
    )
    first, final = index.min(), index.max() if last is None else max(index.max(), period_of(span, last)[0])
    step, steps = index - first, int(final - first) + 1
    refuse_strays(table, time, step, cases, span, dates=are_dates)
    if steps > MOST_PERIODS:
        raise InputError(
            f"{table.place(int(times.argmin()), time)}: from {spell(times.min())} to "
            f"{spell(times.max() if last is None else last[0])} is {steps:,} periods, and the most is "
            f"{MOST_PERIODS:,}; check those times, or choose a longer period"
        )
    group, names = _groups(table, by, every_level=not are_totals)
    shape = (steps, max(map(len, names.values()), default=1))
    size = shape[0] * shape[1] * max(1, len(series)) * _BYTES_PER_COUNT
    require_memory(f"{shape[1]:,} groups over {steps:,} periods", size, advice="choose a longer period")
    ends, cell = span.end(first + np.arange(steps), dates=are_dates), step * shape[1] + group
    known = last if last is not None else times.max(keepdims=True) if are_totals else end_of_list(pd.unique(times))
    by_days = are_dates and span.is_whole_days
    if by_days or span.days > 1 or are_totals:
        ends[-1] = min(ends[-1], known.astype("datetime64[D]")[0] if by_days else known[0])
    counts: dict[str, NDArray[Any]]
    if are_totals:
        closes = times.astype("datetime64[D]") == ends[step] if by_days else times >= ends[step]
        counts = {
            name: rises(table, name, reports(table, name, group, times, falls), cell, closes, shape, gaps)
            for name in series
        }
    elif series:
        counts = {name: _sums(table, name, cell, shape) for name in series}
    else:
        counts = {"cases": np.bincount(cell, cases, shape[0] * shape[1]).reshape(shape)}
    return (_wide if wide and by else _long)(heading, for_result(ends), names, counts)


def _series(count: object, cumulative: object, dates: str | None) -> tuple[list[str], bool]:
    """The columns of counts, if any, and whether they hold running totals."""
    counts = [] if count is False else column_names("count", count)
    totals = [] if isinstance(cumulative, bool) else column_names("cumulative", cumulative)
    if counts and totals:
        raise InputError("count is for new counts and cumulative for running totals, so give one of them")
    series = counts or totals or (["cases"] if dates else [])
    if cumulative is True and not series:
        raise InputError("cumulative must name the column of running totals")
    if dates and len(series) > 1:
        raise InputError("with dates as columns, a table holds one kind of count, so give it one name")
    return series, bool(totals) or cumulative is True


def _refuse_totals(table: Table, series: list[str], times: Times, kept: NDArray[np.bool_]) -> None:
    """Groups are added up, as one place's total is often revised down. Once summed by period, totals can't be told."""
    place = pd.factorize(times[kept], sort=True)[0]
    for column in series:
        counts = table.counts(column, blanks=True)[kept]
        # A blank is no fall: it may be a group with nothing yet, or a report that is missing.
        if any(looks_like_totals(np.bincount(place, each).astype(float)) for each in (np.nan_to_num(counts), counts)):
            raise may_be_totals(table.name, column)


def _end(end: object, times: Times, options: ReadOptions) -> Times:
    """`end` as an array of one time, read as a cell of the column would be."""
    try:
        last = read_times(
            open_table({"end": [end]}, date_order=options.date_order, zone=options.zone, weeks=options.weeks), ["end"]
        ).ends
        if last.dtype == times.dtype:
            return last
    except InputError:
        pass
    kind = "a date such as 2024-03-31" if times.dtype.kind == "M" else "a number"
    raise InputError(f"end must be {kind}, as the times are, not {quote(end)}")


def _is_day(time: Times) -> bool:
    return time.dtype.kind == "M" and bool(time.astype("datetime64[D]") == time)


def _groups(table: Table, by: Sequence[str], *, every_level: bool) -> tuple[NDArray[np.intp], dict[str, pd.Index]]:
    """As from `number_groups`. With `every_level`, a category that no row has is a group too, unless `where` chose."""
    factors, chosen = {column: table.groups(column) for column in by}, table.chosen_by
    for column in by if every_level else ():
        codes, names = factors[column]
        if isinstance(names, pd.CategoricalIndex) and table.find(column) not in chosen:
            absent = pd.CategoricalIndex(names.categories.difference(names), dtype=names.dtype)
            others = pd.DataFrame(
                {key: each[0] for key, each in factors.items()} | {column: 0 * codes}
            ).drop_duplicates()
            added = {key: np.tile(others[key], len(absent)) for key in by}
            added[column] = np.repeat(len(names) + np.arange(len(absent)), len(others))
            factors[column] = codes, names.append(absent)
            factors = {key: (np.append(each[0], added[key]), each[1]) for key, each in factors.items()}
    group, names = number_groups(factors, len(table), table.options.spellings)
    return group[: len(table)], names


def _sums(table: Table, column: str, cell: NDArray[Any], shape: tuple[int, int]) -> Floats:
    """A blank makes its period's sum blank. With missing="drop", that takes a period of nothing but blanks."""
    values, size = table.counts(column, blanks=True), shape[0] * shape[1]
    blank = np.isnan(values)
    sums = np.bincount(cell, np.where(blank, 0, values), size)
    unknown = np.bincount(cell[blank], minlength=size) > 0
    if table.options.missing == "drop":
        unknown &= np.bincount(cell[~blank], minlength=size) == 0
    elif blank.any():
        place = table.place(int(blank.argmax()), column)
        advice = "to add up the other rows, set the option missing to drop"
        warnings.warn(f"{place}: a blank count leaves its period blank; {advice}", stacklevel=4)
    return np.where(unknown, np.nan, sums).reshape(shape)


def _whole(counts: Floats) -> NDArray[Any]:
    return counts if np.isnan(counts).any() else counts.astype(np.int64)


def _long(time: str, ends: Times, names: dict[str, pd.Index], counts: dict[str, NDArray[Any]]) -> pd.DataFrame:
    step, group = np.indices(next(iter(counts.values())).shape).reshape(2, -1)
    keys = {time: ends[step]} | {column: values[group] for column, values in names.items()}
    return pd.DataFrame(keys | {name: _whole(values.ravel()) for name, values in counts.items()})


def _wide(time: str, ends: Times, names: dict[str, pd.Index], counts: dict[str, NDArray[Any]]) -> pd.DataFrame:
    """Columns such as cases_child and cases_adult."""
    suffixes = ["_".join(map(str, parts)) for parts in zip(*names.values(), strict=True)]
    columns = {
        f"{name}_{suffix}": _whole(values[:, at])
        for name, values in counts.items()
        for at, suffix in enumerate(suffixes)
    }
    if len(columns) < len(counts) * len(suffixes) or time in columns:
        raise InputError("with wide, two columns would get the same name; rename a group, or leave wide out")
    return pd.DataFrame({time: ends} | columns)
