"""Adding up rows of counts over periods, as a forecast and the truth that it is scored by must both be."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from binomia.arrays import Floats, Integers
from binomia.checks import number
from binomia.errors import InputError, quote
from binomia.tables.calendars import day_of_month, has_time_of_day, months_after, one_date
from binomia.tables.periods import Period, Times, for_result, in_own_unit, spell

_DAY, _SECONDS_IN_A_DAY = np.timedelta64(1, "D"), 86_400


class Rows(NamedTuple):
    """counts[..., k] is for the time after bounds[k], up to bounds[k + 1]. A plain date stands for that day's end."""

    bounds: Times
    counts: Floats

    @classmethod
    def spaced(cls, times: Times, counts: Floats, spacing: Period, *, carried: bool = False) -> Self:
        """Each row covers the `spacing` before its time. A longer gap is blank, unless its count is `carried` on."""
        begins = moved(times, spacing, -1)
        gaps = np.flatnonzero((begins[1:] > times[:-1]) & (not carried)) + 1
        return cls(np.insert(times, [0, *gaps], begins[[0, *gaps]]), np.insert(counts, gaps, np.nan, axis=-1))

    def between(self, begins: Times, ends: Times) -> Floats:
        """The total over each span: NaN if a row in it is blank, or lies partly outside it."""
        first, last = (np.searchsorted(self.bounds[:-1], each) for each in (begins, ends))
        padded = np.insert(self.counts, 0, 0, axis=-1)
        sums, blanks = np.nancumsum(padded, axis=-1), np.cumsum(np.isnan(padded), axis=-1)
        is_whole = (self.bounds[first] == begins) & (self.bounds[last] == ends)
        return np.where(
            is_whole & (blanks[..., last] == blanks[..., first]), sums[..., last] - sums[..., first], np.nan
        )


@dataclass(frozen=True)
class Periods:
    """Periods of one `span`, numbered so that period 0 ends at the `reference`."""

    reference: Any
    span: Period

    @classmethod
    def up_to(cls, time: Any, span: Period, rows: "Periods", *, is_fixed: bool) -> Self:
        """Period 0 is the last to end by `time`.

        They are the calendar's if the `rows` fit into those or the span `is_fixed`, and otherwise end where rows do.
        """
        dated = isinstance(time, np.datetime64)
        lead = _DAY * (span.is_whole_days and rows.span.is_whole_days and not has_time_of_day(time)) if dated else 0
        end = exact(span.start(span.index(np.array([time + lead])), dates=dated) - lead)
        if is_fixed or rows.are_ends(end)[0]:
            return cls(end[0], span)
        return cls(rows.ends(rows.number(np.array([time])))[0], span)

    def ends(self, numbers: Integers) -> Times:
        return moved(np.array([self.reference]), self.span, numbers)

    def number(self, times: Times) -> Integers:
        """That of the last period to end by each time."""
        elapsed = (times - self.reference) / (_DAY if times.dtype.kind == "M" else 1)
        nearest = np.rint(elapsed / self.span.mean_days).astype(np.int64)
        return nearest - (self.ends(nearest) > times)

    def are_ends(self, times: Times) -> Any:
        return self.ends(self.number(times)) == times

    def totals(self, rows: Rows) -> tuple[Integers, Floats]:
        """The number of each period that ends where a row does, and its total."""
        numbers = self.number(rows.bounds[1:][self.are_ends(rows.bounds[1:])])
        return numbers, rows.between(self.ends(numbers - 1), self.ends(numbers))


def moved(times: Times, span: Period, count: Any) -> Times:
    """So many spans later."""
    if times.dtype.kind != "M":
        return exact(times + count * span.days)
    if not span.months:
        return times + count * np.timedelta64(round(span.days * _SECONDS_IN_A_DAY), "s")
    if day := day_of_month(times):
        return months_after(times, count * span.months, day)
    return np.concatenate([moved(each, span, count) for each in times[:, None]])


def exact(times: Any) -> Times:
    """In a form that can be compared for equality."""
    times = np.asarray(times)
    return times.astype("datetime64[s]") if times.dtype.kind in "MU" else np.round(times.astype(float), 9)


def span_of(period: Any, week_ends: Any, times: Times, unit: str) -> Period:
    """A user's `period`, for dates or for numbers of the `unit`."""
    if times.dtype.kind != "M" and week_ends is not None:
        raise InputError("week_ends needs dates, but the times are numbers")
    return Period.parse(in_own_unit("period", period, unit, times), week_ends)


def time_like(name: str, value: Any, times: Times) -> Any:
    """A user's date or number, whichever the `times` are."""
    if times.dtype.kind == "M":
        return one_date(name, value)
    try:
        return exact(number(name, float(value) if isinstance(value, str) else value))[()]
    except ValueError:
        raise InputError(f"{name} must be a number, as the times are, not {quote(value)}") from None


def as_column(times: Times) -> Any:
    """Plain dates as `datetime.date`, which Parquet stores as dates and not as instants."""
    is_days = times.dtype.kind == "M" and not has_time_of_day(times).any()
    return times.astype("datetime64[D]").astype(object) if is_days else for_result(times)


def as_json(times: Times) -> list[Any]:
    return list(map(spell, times)) if times.dtype.kind == "M" else times.tolist()
