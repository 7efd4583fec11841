"""How far apart the rows of the data are, and so where further rows would fall."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Integers
from binomia.models.dating import in_units
from binomia.models.model import Model
from binomia.tables.calendars import Calendar, day_of_month, month_numbers, months_after, usual_interval


@dataclass(frozen=True)
class Spacing:
    """Rows are usually `length` steps apart or, if they fall on one `day` of the month, `length` calendar months.

    A row's place is its step, or the number of its month. Rows that aren't `regular` have their median gap as `length`.
    """

    length: int
    day: int = 0
    regular: bool = True

    @classmethod
    def of(cls, steps: Integers, dates: NDArray[Any] | None) -> "Spacing":
        day = day_of_month(dates) if dates is not None and len(steps) > 1 else 0
        places = month_numbers(dates) if day else steps
        usual = usual_interval(places)
        return cls(usual or median_gap(places), day, usual is not None)

    def rows_between(self, model: Model, calendar: Calendar | None, row: int, end: int) -> Integers:
        """The steps of rows that keep to the spacing, from the step `row` as far as `end`, which may be earlier."""
        way = 1 if end >= row else -1
        if not (self.day and calendar):
            return np.arange(row, end + way, way * self.length)
        dt = float(model.dt)
        first, last = calendar.dates(np.array([row, end]) * dt)
        months = np.arange(0, month_numbers(last) - month_numbers(first) + way, way * self.length)
        steps = np.rint(calendar.times(months_after(first, months, self.day)) / dt).astype(np.int64)
        return steps[way * steps <= way * end]

    def in_words(self, model: Model, calendar: Calendar | None) -> str:
        amount, unit = float(self.length * model.dt), model.time_unit
        if self.day:
            amount, unit = (self.length / 12, "year") if self.length % 12 == 0 else (self.length, "month")
        elif type(calendar) is Calendar:
            days = round(amount * calendar.unit.mean_days, 9)
            amount, unit = (days, "day") if days >= 1 else (days * 24, "hour")
        return in_units(amount, unit)


def median_gap(places: NDArray[Any]) -> int:
    gaps = np.diff(places) if len(places) > 1 else places
    return int(np.sort(gaps)[len(gaps) // 2])
