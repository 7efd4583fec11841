"""Times that name a whole week or month: 2031-W10, 2031-10, or a year and either in two columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import epiweeks
import numpy as np
import pandas as pd

from binomia.errors import InputError, quote
from binomia.tables.cells import is_blank, parse_label, tidy
from binomia.tables.dates import as_month, is_month, month_number
from binomia.tables.options import column_names
from binomia.tables.periods import Period, Times, names_months, units_in
from binomia.tables.table import Table

_WEEKS = {"iso": ("iso", Period.parse("week", "sunday")), "mmwr": ("cdc", Period.parse("week", "saturday"))}
_LABEL = re.compile(r"(\d{4})([-/_ ]?W ?|[-/_ ]|(?=\d\d$))(\d\d?)", re.I)
_OPENING = re.compile("start(ing)?|begin(ning)?|commenc(ing|e)", re.I)
_CLOSING = re.compile(r"(?<![a-z])end|End|END")
_ASK = "set the option weeks to iso (Monday to Sunday) or mmwr (Sunday to Saturday)"


class Dated(NamedTuple):
    """Each row's time and, if the rows name whole weeks or months, that period. The times are then its `starts`."""

    starts: Times
    grain: Period | None = None

    @property
    def are_weeks(self) -> bool:
        return bool(self.grain and self.grain.is_whole_weeks)

    @property
    def ends(self) -> Times:
        if self.grain is None:
            return self.starts
        return np.where(np.isnat(self.starts), self.starts, self.grain.end(self.grain.index(self.starts), dates=True))


def time_columns(time: object) -> list[str]:
    """The argument `time`: nothing, one column, or those of the year and the week or month."""
    if len(columns := column_names("time", time)) > 2:
        raise InputError(f"time must name one column, or those of the year and the week or month, not {quote(time)}")
    return columns


def read_times(table: Table, columns: Sequence[str], *, blanks: bool = False, to_the_day: bool = True) -> Dated:
    """ISO and MMWR weeks mostly lie a day apart. Unless that matters (`to_the_day`), it is no reason to ask."""
    column, system = columns[-1], table.options.weeks
    if len(columns) == 2 and names_months(table.find(column)):
        return Dated(_years_and_months(table, columns[0], column, blanks), Period(months=1))
    if len(columns) == 2:
        codes, numbered = _years_and_weeks(table, columns[0], column, blanks)
        if system is None and to_the_day:
            raise InputError(f"{table.name}: {quote(column)} numbers weeks, which agencies do in two ways; {_ASK}")
    elif table.raw(column).dtype.kind in "Mm":
        return Dated(table.times(column, blanks=blanks))
    else:
        codes, cells = table.distinct(column)
        if isinstance(cells, pd.PeriodIndex):
            return Dated(table.times(column, blanks=blanks), _grain_of(cells))
        first = next((tidy(parse_label(cell)) for cell in cells if not is_blank(cell)), "")
        numbered = _week_labels(cells, table.find(column), system) if _LABEL.fullmatch(first) else []
        if not numbered:
            times = table.times(column, blanks=blanks)
            are_months = is_month(as_month(first)) and all(is_blank(cell) or is_month(as_month(cell)) for cell in cells)
            return Dated(times, Period(months=1) if are_months else None)
        system = system or ("iso" if "w" in first.lower() else None)

    starts = {name: np.array([*(_start(x, name) for x in numbered), None], "datetime64[s]") for name in _WEEKS}
    times, is_given = starts[system or "iso"], np.array([*map(bool, numbered), False])
    if system is None:
        differs = is_given & ~(abs(starts["iso"] - starts["mmwr"]) <= np.timedelta64(1, "D"))
        differs &= ~(np.isnat(starts["iso"]) & np.isnat(starts["mmwr"]))
        table.refuse(differs[codes], column, f"is not the same week in every numbering; {_ASK}")
    rule = f"is not one of that year's {(system or 'iso').upper()} weeks; mend it, or {_ASK}"
    table.refuse((is_given & np.isnat(times))[codes], column, rule)
    if not blanks:
        table.refuse_blanks(~is_given[codes], column, "a week")
    return Dated(times[codes], _WEEKS[system or "iso"][1])


def opened_weeks(column: str, times: Times) -> Period | None:
    """The weeks that these dates open, if they share a weekday under a name such as week_start."""
    if times.dtype.kind != "M" or not _OPENING.search(column) or "week" not in units_in(column):
        return None
    weekdays = pd.unique(Period(days=1).index(times[~np.isnat(times)]) % 7)
    return Period(days=7, shift=int(weekdays[0])) if len(weekdays) == 1 else None


def refuse_openings(table: Table, column: str, dates: Times) -> None:
    """Counts are taken to run up to their dates, so ask about dates that seem to open their weeks or months."""
    name, days = table.find(column), np.unique(dates).astype("datetime64[D]")
    on_mondays = _OPENING.search(name) and np.is_busday(days, "Mon").all()
    on_firsts = (days == days.astype("datetime64[M]")).all() and len(np.unique(days)) == len(days)
    if len(days) > 1 and (on_mondays or opened_weeks(name, dates) or (on_firsts and not _CLOSING.search(name))):
        raise InputError(
            f"{table.name}: {quote(column)} seems to date each {'period' if on_firsts else 'week'} by its first day, "
            "but a row counts up to its date; pass the table through incidence, which dates periods by their ends, "
            "or name the column period_end if these are"
        )


def closing_name(column: str) -> str:
    """week_end for week_start."""
    return _OPENING.sub(lambda word: "END" if word[0].isupper() else "End" if word[0].istitle() else "end", column)


def _start(week: tuple[int, int] | None, system: str) -> object:
    try:
        return week and epiweeks.Week(*week, _WEEKS[system][0]).startdate()
    except (ValueError, OverflowError):
        return None


def _years(table: Table, column: str, blanks: bool) -> Times:
    years = table.counts(column, blanks=blanks)
    table.refuse((years < 1000) | (years > 9998), column, "is not a year of four digits")
    return years


def _years_and_months(table: Table, year: str, month: str, blanks: bool) -> Times:
    """The first day of each row's month."""
    codes, cells = table.distinct(month)
    months = np.array([*(None if is_blank(cell) else month_number(cell) or 0 for cell in cells), None], float)[codes]
    table.refuse(months == 0, month, "is not a month from 1 to 12, or its English name")
    if not blanks:
        table.refuse_blanks(np.isnan(months), month, "a month")
    return (12 * (_years(table, year, blanks) - 1970) + months - 1).astype("datetime64[M]").astype("datetime64[s]")


def _years_and_weeks(table: Table, year: str, week: str, blanks: bool) -> tuple[Times, list[tuple[int, int] | None]]:
    """Each row's position among the distinct pairs (-1 if blank), and those."""
    units = units_in(table.find(week))
    if "week" not in units and (units or table.options.weeks is None):
        raise InputError(
            f"time is given twice, so it must name the year and then the week or month; "
            f"if {quote(week)} numbers weeks, " + ("rename it" if units else _ASK)
        )
    years, weeks = _years(table, year, blanks), table.counts(week, blanks=blanks)
    table.refuse(weeks > 53, week, "is not a week from 1 to 53")
    codes, pairs = pd.factorize(years * 100 + weeks)
    return codes, [divmod(int(pair), 100) for pair in pairs]


def _week_labels(cells: pd.Index, column: str, system: str | None) -> list[tuple[int, int] | None]:
    """Each cell's year and week, or nothing if the column holds something else: 2031-10 may well be a month."""
    found = [_LABEL.fullmatch(tidy(parse_label(cell))) for cell in cells]
    if not all(each or is_blank(cell) for each, cell in zip(found, cells, strict=True)):
        return []
    weeks = [(int(each[1]), int(each[3])) if each else None for each in found]
    marks, known, units = [each[2].lower() for each in found if each], list(filter(None, weeks)), units_in(column)
    if system or all("w" in mark for mark in marks):
        return weeks
    are_seasons = all(number == (year + 1) % 100 for year, number in known)  # 2019-20
    are_past_december = sum(number > 12 for _, number in known) >= min(2, len(known))  # one may be a slip
    are_weeks = "week" in units or (are_past_december and not are_seasons and "month" not in units)
    return weeks if all(marks) and are_weeks else []


def _grain_of(periods: pd.PeriodIndex) -> Period | None:
    unit, _, last_day = periods.freqstr.partition("-")
    return Period.parse("week", last_day) if unit == "W" else Period(months=1) if unit == "M" else None
