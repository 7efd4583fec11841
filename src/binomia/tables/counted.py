"""Tables that hold counts already: telling them from line lists, and turning a column for each date into rows."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from binomia.errors import InputError, quote
from binomia.tables.dates import BadDate, looks_like_date, parse_dates
from binomia.tables.groups import number_groups
from binomia.tables.table import Table

_COUNTS = re.compile(
    r"(.* )?(cases|counts?|deaths|sick|ill|admissions|confirmed|positives|onsets|incidence|freq|(ili)?total)( .*)?"
    r"|n|value|observation"
)
_PEOPLE = re.compile(r"((case|patient|person|record) ?)?(id|no|number)|case|patient|name")
_LONG_SERIES = 8


def refuse_counted(table: Table, time: Sequence[str], by: Sequence[str]) -> None:
    """Ask before counting rows that name no person and have a column of whole numbers that may be counts.

    It may if it is named as counts are, or if each group has just one row at each of many evenly spaced times.
    """
    head = table.head
    words = [" ".join(re.findall(r"[^\W_]+", column.lower())) for column in head.columns]
    if len(head) < 2 or any(map(_PEOPLE.fullmatch, words)):
        return
    keys = [head.position(column) for column in (*time, *by)]
    if not (others := [at for at in range(len(words)) if at not in keys]):
        return
    grid = pd.DataFrame({at: cells.astype(str).to_numpy() for at, cells in enumerate(head.cells)})
    is_series = len(grid) >= _LONG_SERIES and not grid.duplicated(keys).any() and _is_even(head, time)
    for at in sorted(others, key=lambda at: not _COUNTS.fullmatch(words[at])):
        if not (_COUNTS.fullmatch(words[at]) or (is_series and "age" not in words[at].split())):
            continue
        values = pd.to_numeric(grid[at].str.replace(r"[, ]", "", regex=True), errors="coerce").dropna()
        are_counts = values.max() > 1 and (values % 1 == 0).all() and not (values.diff().iloc[1:] == 1).all()
        if are_counts and not grid.drop(columns=at).duplicated().any():
            raise InputError(
                f"{table.name} seems to hold counts already. If so, set the option count to their column, such as "
                f"{quote(head.columns[at])}, or for running totals set the option cumulative; "
                "if each row is one case, set the option count to False"
            )


def _is_even(head: Table, time: Sequence[str]) -> bool:
    try:
        gaps = np.diff(np.unique(head.times(time[-1])))
    except InputError:
        return False
    return len(gaps) + 1 >= _LONG_SERIES and bool((gaps == gaps[0]).all())


def _date_columns(table: Table) -> list[str]:
    """Also those whose headers only begin as dates do, so that a mistyped one is refused and not passed over."""
    return [column for column in table.columns if looks_like_date(column) or re.match(r"\d+[-/.W]+\d", column)]


def _daily_order(headers: Sequence[str]) -> str | None:
    """The order that makes 3/3/31, 3/4/31, 3/5/31 a run of days. But 1/1, 1/2, 1/3 may as well be months."""
    for order in ("mdy", "dmy") if len(headers) > 2 else ():
        with contextlib.suppress(BadDate):
            days = pd.DatetimeIndex(parse_dates(headers, order)).sort_values()
            if (np.diff(days) == np.timedelta64(1, "D")).all() and (days.month != 1).any():
                return order
    return None


def dates_as_rows(table: Table, time: str, by: Sequence[str], name: str) -> Table:
    """The columns `time`, `by` and `name`. Rows of one group, such as a country's provinces, are added up."""
    if not (dates := _date_columns(table)):
        raise InputError(f"{table.name} has no column headed by a date; leave out dates, and give time")
    group, _ = number_groups({column: table.groups(column) for column in by}, len(table), table.options.spellings)
    cells = pd.DataFrame({date: table.counts(date, blanks=True) for date in dates})
    sums = cells.groupby(group).sum(min_count=1)
    if table.options.missing != "drop":
        sums = sums.mask(cells.isna().groupby(group).any())
    long = table.select(list(map(table.position, by))).take(np.unique(group, return_index=True)[1].repeat(len(dates)))
    days = pd.Categorical.from_codes(np.tile(np.arange(len(dates)), len(sums)), pd.Index(dates, object))
    columns = [pd.Series(days), *long.cells, pd.Series(sums.to_numpy().ravel()).astype("Int64")]
    options = replace(table.options, date_order=table.options.date_order or _daily_order(dates))
    return replace(long, columns=[time, *by, name], cells=columns, options=options, first_rows=None)
