"""Dates in a model. `start` names the day that ends at time 0, and any other date in a model is its day's beginning."""

import datetime
import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from binomia.errors import InputError
from binomia.models import graph
from binomia.models.graph import Node, apply
from binomia.tables.calendars import Calendar, calendar_for, one_date
from binomia.tables.periods import Period

_DATE = re.compile(r"(?<![\w.'\"])\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?(?![\w.])")
_UNPADDED_DATE = re.compile(r"(?<![\w.'\"])(?:19|20)\d\d-(?:\d-\d\d?|\d\d-\d)(?![\w.])")
_DAY = np.timedelta64(1, "D")
_STAND_IN = Calendar(np.datetime64("2000-01-01", "s"), Period(days=1))
_ROUNDING = 1e-9


def in_units(length: float, unit: str | None) -> str:
    """A length of time in words, such as 7 days."""
    amount, unit = f"{length:.4g}", unit or "time unit"
    return (
        f"{amount} times {unit}" if unit[0].isdigit() else f"{amount} {unit.removesuffix('s')}{'s' * (amount != '1')}"
    )


def is_date(value: object) -> bool:
    return isinstance(value, datetime.date | np.datetime64)


def is_spelt_date(value: object) -> bool:
    return isinstance(value, str) and bool(_DATE.fullmatch(value))


def spelt(date: Any) -> str:
    return str(one_date("the date", date)).removesuffix("T00:00:00")


class Dating:
    """From dates to a model's times. Without a start it only checks them, and notes that one is `needed`."""

    def __init__(self, start: object, time_unit: str | None, dt: Fraction) -> None:
        self.calendar, self.needed, self._dt = None, False, dt
        if start is not None:
            if not isinstance(start, str) and not is_date(start):
                raise InputError("start must be a date, such as 2020-02-23")
            origin = one_date("start", start)
            calendar = calendar_for(time_unit, float(dt), np.array([origin]), origin, None)
            # Months are equal only where steps are made of them, or divide them.
            self.calendar = (
                calendar if 1 in (calendar.unit.months * dt).as_integer_ratio() else Calendar(origin, calendar.unit)
            )
        self._lead = (self.calendar or _STAND_IN).lead

    def beginnings(self, dates: Any) -> Any:
        """One that falls on a step is that step's time to the last bit, so that comparisons with t are exact."""
        self.needed = self.calendar is None
        times = (self.calendar or _STAND_IN).times(np.atleast_1d(dates) - self._lead)
        on_steps = np.rint(times / float(self._dt)) * float(self._dt.numerator) / float(self._dt.denominator)
        return np.where(abs(times - on_steps) < _ROUNDING * float(self._dt), on_steps, times)

    def end_of_step(self, time: float) -> float:
        """The first time on a step that is no earlier."""
        return float(math.ceil(time / self._dt - _ROUNDING) * self._dt)

    def as_times(self, value: Any, depth: int = 4) -> Any:
        """An entry of a model's section, with numbers in place of its dates."""
        if is_date(value):
            return float(self.beginnings(one_date("the date", value))[0])
        if isinstance(value, str):
            if self.calendar and (found := _UNPADDED_DATE.search(value)):
                raise InputError(
                    f"write the date {found[0]} with all its digits, as in 2020-03-09; to subtract, add spaces"
                )
            return _DATE.sub(lambda found: f"({self.beginnings(one_date('the date', found[0]))[0]:.17g})", value)
        if isinstance(value, Mapping) and depth:
            return {key: self.as_times(entry, depth - 1) for key, entry in value.items()}
        if isinstance(value, list | tuple) and depth and not set(map(type, value)) <= {int, float}:
            return [self.as_times(entry, depth - 1) for entry in value]
        return value

    def weekday(self, t: Node, *, ended: bool) -> Node:
        """Monday is 0. It is of the day that goes on from `t` or, if that time has `ended` one, of that day."""
        assert self.calendar is not None
        since_monday = (self.calendar.origin + self._lead - np.datetime64("1970-01-05")) / _DAY % 7
        nudge = -_ROUNDING if ended and self._lead else _ROUNDING
        return apply("mod", apply("floor", t * self.calendar.unit.mean_days + graph.constant(since_monday + nudge)), 7)
