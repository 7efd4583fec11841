"""Cutting a column of numbers or dates into periods."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia import checks
from binomia.arrays import Floats
from binomia.errors import InputError, quote, unknown_name

Times = NDArray[Any]  # float64 or datetime64[s]

_DAY = 86_400
_DAYS = {"hour": 1 / 24, "day": 1.0, "week": 7.0}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_MONDAY = np.datetime64("1970-01-05", "s")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SERIAL_DATES = 25_000, 60_000  # from 1968 to 2064
_DAYS_IN_A_MONTH = 365.25 / 12
# Each unit in a column's name: what gives it away anywhere, and what does so only as a word.
_SPELLINGS = {
    "hour": ("hour", "hrs?"),
    "day": ("day", "doy|d[ií]as?|jours?|tage?|giorn[oi]"),
    "fortnight": ("fortnight|biweek", "biwk"),
    "week": ("week(?!day)|semana|semaine|settiman|woche", "(?:epi|iso|mmwr|cal|y|yr)?wks?(?:n[or]|num)?|woy|ew|kw"),
    "month": ("month|monat", "mn?ths?|mos?|mon|mes|mois"),
    "quarter": ("quarter", "qtrs?"),
    "year": ("year|jahr", "yrs?|año|ann[ée]e"),
}
_UNIT_IN_NAME = re.compile(
    "|".join(rf"(?P<{unit}>{part}|\b(?:{word})\b)" for unit, (part, word) in _SPELLINGS.items()), re.I
)
_SPAN = re.compile(r"([0-9.eE+-]*?) ?(hour|day|week|month|quarter|year)s?")


@dataclass(frozen=True)
class Period:
    """So many `days`, counted from a Monday, or so many calendar `months`. Numbers are days, counted from 0."""

    days: float = 0
    months: int = 0
    shift: int = 0  # days from that Monday to the first day of a week

    @classmethod
    def parse(cls, period: object, week_ends: object = None) -> "Period":
        amount, unit = _span("period", period)
        if unit in _DAYS:
            span = cls(days=amount * _DAYS[unit])
        else:
            span = cls(months=checks.whole_number("period in months", amount * _MONTHS[unit], low=1, high=12_000))
        if week_ends is None:
            return span
        if not span.is_whole_weeks:
            raise InputError(f"week_ends needs a period of whole weeks, such as 'week', not {quote(period)}")
        for shift, name in enumerate(_WEEKDAYS, start=1):
            if str(week_ends).lower() in (name, name[:3]):
                return replace(span, shift=shift % 7)
        raise unknown_name("day", week_ends, _WEEKDAYS, place="week_ends")

    @property
    def is_whole_weeks(self) -> bool:
        return self.days > 0 and self.days % 7 == 0

    @property
    def is_whole_days(self) -> bool:
        return float(self.days).is_integer()

    @property
    def mean_days(self) -> float:
        return self.days or self.months * _DAYS_IN_A_MONTH

    def index(self, times: Times) -> NDArray[np.int64]:
        """The number of the period that holds each time."""
        if times.dtype.kind == "M":
            if self.months:
                return times.astype("datetime64[M]").astype(np.int64) // self.months
            return ((times - _MONDAY).astype(np.int64) - self.shift * _DAY) // self._seconds()
        if self.months:
            raise InputError("a period of months or years needs dates, but the times are numbers; give a number")
        if np.abs(times).max(initial=0) > 1e15 * self.days:
            raise InputError(f"a period of {self.days:g} is too short for a time of {np.abs(times).max():g}")
        return np.floor(np.round(times / self.days, 9)).astype(np.int64)  # 0.3 / 0.1 falls just short of 3

    def start(self, index: NDArray[np.int64], *, dates: bool) -> Times:
        if not dates:
            return np.round(index * self.days, 12 - min(0, int(np.log10(self.days))))
        if self.months:
            return (index * self.months).astype("datetime64[M]").astype("datetime64[s]")
        return _MONDAY + (index * self._seconds() + self.shift * _DAY)

    def end(self, index: NDArray[np.int64], *, dates: bool) -> Times:
        """Where each period ends: for whole days of dates, its last day."""
        return self.start(index + 1, dates=dates) - (np.timedelta64(1, "D") * self.is_whole_days if dates else 0)

    def _seconds(self) -> int:
        return checks.whole_number("period in seconds", round(self.days * _DAY), low=1)


def duration(argument: str, value: object) -> float:
    """A number of days, from a number or from text such as "4 weeks"."""
    amount, unit = _span(argument, value)
    return amount * (_DAYS.get(unit) or _MONTHS[unit] * _DAYS_IN_A_MONTH)


def units_in(column: str) -> list[str]:
    """The units of time that a column's name mentions, in order: "week" for epiweek or wk_no."""
    words = re.sub(r"[_\d]|(?<=[a-z])(?=[A-Z])", " ", re.sub("(?i)(?<=bi)[_ -]?w", "w", column))
    return [str(found.lastgroup) for found in _UNIT_IN_NAME.finditer(words)]


def in_own_unit(argument: str, value: Any, column: str, times: Times, *, assumed: str | None = None) -> Any:
    """A span such as "2 weeks" as a bare number, if the times are numbers: in the unit that their column's name gives.

    Failing that, the unit is the one `assumed`, or days for a span in days. Any other value is returned as it is.
    """
    if value is None or times.dtype.kind == "M" or not _SPAN.fullmatch(str(value).strip().lower()):
        return value
    amount, unit = _span(argument, value)
    own = units_in(column)
    mine = own[0] if own else assumed or ("day" if unit == "day" else "")
    if times.size and np.all((times > _SERIAL_DATES[0]) & (times < _SERIAL_DATES[1])):
        if unit == "day":
            return amount
        raise InputError(f"{quote(column)} looks like a spreadsheet's serial numbers; format that column as dates")
    for sizes in (_DAYS, _MONTHS):
        if unit in sizes and mine in sizes:
            return amount * sizes[unit] / sizes[mine]
    raise InputError(f"{argument} {quote(value)} needs dates, but {quote(column)} holds numbers; give it in their unit")


def names_months(column: str) -> bool:
    """Whether a column's name says that it holds months."""
    return set(units_in(column)) - {"year"} == {"month"}


def in_unit(span: Any, unit: str) -> Any:
    """A bare number as so many of the unit. Any other span is returned as it is."""
    return f"{span} {unit}" if re.fullmatch(r"[0-9.]+", str(span)) else span


def elapsed(times: Times) -> Floats:
    """The time since the first, in days for dates."""
    return (times - times[0]) / (np.timedelta64(_DAY, "s") if times.dtype.kind == "M" else 1)


def for_result(times: Times) -> Times:
    """The times as a result holds them: whole numbers as integers."""
    is_whole = times.dtype.kind == "f" and np.all(times == np.round(times)) and np.abs(times).max(initial=0) < 2**53
    return times.astype(np.int64) if is_whole else times


def spell(time: Any) -> str:
    """One time, as a message shows it."""
    return str(time).removesuffix("T00:00:00") if isinstance(time, np.datetime64) else f"{time:.15g}"


def _span(argument: str, value: object) -> tuple[float, str]:
    amount, unit = value, "day"
    try:
        if isinstance(value, str):
            found = _SPAN.fullmatch(value.strip().lower())
            amount, unit = (float(found[1] or 1), found[2]) if found else (float(value), unit)
        elif hasattr(value, "total_seconds"):
            amount = value.total_seconds() / _DAY
        if (checked := checks.number(argument, amount)) > 0:
            return checked, unit
    except ValueError:
        pass
    units = ", ".join([*_DAYS, *_MONTHS])
    raise InputError(f"{argument} must be a positive number, one of {units}, or both ('2 weeks'), not {quote(value)}")
