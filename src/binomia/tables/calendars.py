"""How the times in a user's data, numbers or dates, map to a model's time."""

import numbers
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import number
from binomia.errors import InputError, quote
from binomia.tables.dates import BadDate, is_month, parse_dates
from binomia.tables.periods import Period, spell

Dates = NDArray[Any]

_DAY, _SECOND = np.timedelta64(1, "D"), np.timedelta64(1, "s")
_SECONDS_IN_A_DAY = 86_400


@dataclass(frozen=True)
class Calendar:
    """Time 0 is at `origin`, and time is counted in the model's `time_unit`. Days are equal: a year has 365.25."""

    origin: np.datetime64
    unit: Period

    def times(self, dates: Dates) -> Floats:
        return (dates - self.origin) / _DAY / self.unit.mean_days

    def dates(self, times: NDArray[Any]) -> Dates:
        return self.origin + _seconds(times * self.unit.mean_days)

    @property
    def lead(self) -> np.timedelta64:
        """How far a model's clock is ahead of `dates`, which name each day at its end.

        Hours, and an origin with a time of day, are instants already.
        """
        return _DAY * int(self.unit.mean_days >= 1 and not has_time_of_day(self.origin))

    def stamps(self, times: NDArray[Any]) -> Dates:
        """`dates`, unless some fall inside a day. Then they are as on the clock, with a day's end its last second."""
        dates = self.dates(times)
        inside = has_time_of_day(dates)
        return dates + self.lead - _SECOND * ~inside if self.lead and inside.any() else dates

    def spell(self, time: float, *, ended: bool) -> str:
        """The day that goes on from a model's time or, if that time has `ended` one, that day."""
        date = self.dates(np.array([time]))[0]
        return spell(date if ended and not has_time_of_day(date) else date + self.lead)

    def __str__(self) -> str:
        return spell(self.origin)


@dataclass(frozen=True)
class MonthlyCalendar(Calendar):
    """Months are equal instead. Each runs from the `day` of one calendar month to that of the next."""

    day: int

    def times(self, dates: Dates) -> Floats:
        months = month_numbers(dates) - month_numbers(self.origin)
        months = months - (dates < self._after(months))
        begun = self._after(months)
        return (months + (dates - begun) / (self._after(months + 1) - begun)) / self.unit.months

    def dates(self, times: NDArray[Any]) -> Dates:
        months, part = np.divmod(np.round(times * self.unit.months, 9), 1)
        begun = self._after(months)
        return begun + _seconds(part * ((self._after(months + 1) - begun) / _DAY))

    def _after(self, months: Any) -> Any:
        return months_after(self.origin, months, self.day)


class PaddedCalendar(Calendar):
    """Every month has 31 days. Fits in format 1 whose unit is made of months have their steps on this calendar."""

    def times(self, dates: Dates) -> Floats:
        return (self._months(dates) - self._months(self.origin)) / self.unit.months

    def dates(self, times: NDArray[Any]) -> Dates:
        months, part = np.divmod(self._months(self.origin) + times * self.unit.months + 1e-9, 1)
        first = months.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]")
        return first + _seconds(np.round(part * 31, 5)) - _DAY * _ends_month(self.origin)

    def _months(self, dates: Any) -> Any:
        dates = dates + _DAY * _ends_month(self.origin)
        return month_numbers(dates) + (dates - dates.astype("datetime64[M]")) / _DAY / 31


def calendar_for(time_unit: str | None, dt: float, dates: Dates, start: object, order: str | None) -> Calendar:
    """By default the origin is one usual interval before the first of the sorted `dates`.

    Months are equal only if the unit is made of them, and the dates are whole months and steps from the start.
    """
    try:
        unit = Period.parse(time_unit)
    except InputError:
        raise InputError(
            'the times are dates, so the model needs time_unit = "hour", "day", "week", "month" or "year" at its '
            f"top{f', not {quote(time_unit)}' if time_unit else ''}"
        ) from None
    distinct, day = np.unique(dates), day_of_month(dates)
    if start is not None and not (isinstance(start, numbers.Real) and start == 0):
        origin = one_date("start", start, order)
    elif len(distinct) == 1:
        origin = months_after(dates[0], -unit.months, day) if unit.months else dates[0] - _seconds(unit.days)
    elif day:
        origin = months_after(dates[0], -_first_interval(month_numbers(distinct)), day)
    else:
        origin = dates[0] - np.timedelta64(_first_interval(distinct.astype("datetime64[s]").astype(np.int64)), "s")
    if unit.months and (day := day_of_month(np.append(dates, origin))):
        monthly = MonthlyCalendar(origin, unit, day)
        steps = monthly.times(dates) / dt
        if np.abs(steps - np.rint(steps)).max() <= 1e-6:
            return monthly
    return Calendar(origin, unit)


def usual_interval(places: NDArray[np.int64]) -> int | None:
    """The commonest gap between the sorted places, if it makes up half of the gaps or comes up three times."""
    gaps, counts = np.unique(np.diff(places), return_counts=True)
    if not len(gaps) or counts.max() < min(counts.sum() / 2, 3):
        return None
    tied = gaps[counts == counts.max()]
    return int(tied[tied[-1] % tied == 0][0])  # 7 and 14 are weeks with one absent; 7 and 3, with one unfinished


def _first_interval(places: NDArray[np.int64]) -> int:
    """The gap after the first row, unless rows are absent there."""
    first, usual = int(places[1] - places[0]), usual_interval(places)
    return usual if usual and first % usual == 0 else first


def day_of_month(dates: Dates) -> int:
    """The day on which all the dates fall, whole months apart, or else 0. A month without that day uses its last."""
    day = 31 if _ends_month(dates).all() else int((dates - dates.astype("datetime64[M]")).max() // _DAY) + 1
    return day * bool((months_after(dates[0], month_numbers(dates) - month_numbers(dates[0]), day) == dates).all())


def months_after(date: Any, months: Any, day: int) -> Any:
    """That `day` of the month, or its last, so many months after the date, and at the same hour."""
    month = date.astype("datetime64[M]") + np.asarray(months).astype("timedelta64[M]")
    days = np.minimum(month + (day - 1) * _DAY, month + np.timedelta64(1, "M") - _DAY)
    return days + (date - date.astype("datetime64[D]"))


def moment(time: float, calendar: Calendar | None, *, ended: bool) -> str:
    """When something happened, for a message."""
    return f"on {calendar.spell(time, ended=ended)} (time {time:g})" if calendar else f"at time {time:g}"


def has_time_of_day(dates: Any) -> Any:
    return dates != dates.astype("datetime64[D]")


def month_numbers(dates: Any) -> Any:
    return dates.astype("datetime64[M]").astype(np.int64)


def one_date(name: str, value: object, order: str | None = None) -> np.datetime64:
    try:
        date = np.datetime64("NaT", "s") if isinstance(value, numbers.Real) else parse_dates([str(value)], order)[0]
    except BadDate as bad:
        rule = bad.rule.partition("; ")[0]  # its advice is for a column, whose reader has options
        raise InputError(f"{name}: {quote(value)} {rule}; write it as 2024-03-31") from None
    if np.isnat(date):
        raise InputError(f"{name} must be a date, as the data's times are, not {quote(value)}")
    return date


def one_time(name: str, value: Any, calendar: Calendar | None, *, of_days: bool = False) -> float:
    """A time given as a number, which may be text, or as a date if there is a calendar.

    If the calendar is `of_days`, as a model's is, a plain date is that day's end and a time of day lies within it.
    A month or an ISO week stands for its last day, as in a row.
    """
    try:
        return number(name, float(value) if isinstance(value, str) else value)
    except ValueError:
        if calendar is None:
            raise InputError(f"{name} must be a number, as the times are, not {quote(value)}") from None
    date = one_date(name, value)
    if is_month(value):
        date = months_after(date, 0, 31)
    elif re.fullmatch(r"\d{4}-?W\d\d", str(value)):
        date += 6 * _DAY
    if of_days and calendar.lead and has_time_of_day(date):
        date += _SECOND * (not has_time_of_day(date + _SECOND)) - calendar.lead  # the inverse of `stamps`
    return float(calendar.times(np.array([date]))[0])


def _ends_month(dates: Any) -> Any:
    return month_numbers(dates + _DAY) != month_numbers(dates)


def _seconds(days: Any) -> Any:
    return np.round(days * _SECONDS_IN_A_DAY).astype("timedelta64[s]")
