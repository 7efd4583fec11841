"""Dates as people spell them. The order of day and month is settled for a whole column, or refused."""

import calendar
import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from binomia.tables.cells import is_blank, parse_label, tidy

DATE_ORDERS = ("dmy", "mdy", "ymd")

_LONGEST = 60
_CLOCK = re.compile(
    r"[T ,]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([AP]M)? ?(Z|UTC|GMT|([+-])(\d\d):?(\d\d)?)?$", re.I
)
_THREE_NUMBERS = re.compile(r"(\d{1,4})([-/. ]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(
        "january february march april may june july august september october november december".split(),  # noqa: SIM905
        start=1,
    )
    for length in (3, 4, 9)
}
_MONTH = re.compile(r"\d{4}[-/]\d\d|[^\W\d]+\W*\d{4}|\d{4}\W*[^\W\d]+")
_MONTH_AND_YEAR = re.compile(r"([^\W\d]+)[-/ ]?(\d\d)|(\d\d?)[-/](\d{4})")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.I)


class BadDate(Exception):
    """The cell at `index` breaks a rule."""

    def __init__(self, index: int, rule: str) -> None:
        self.index, self.rule = index, rule


class _Stamp(NamedTuple):
    day: date | str | None  # None for a blank
    seconds: int = 0  # into that day
    offset: float = math.nan  # in seconds ahead of UTC


def parse_dates(cells: Sequence[object], order: str | None, zone: str | None = None) -> NDArray[np.datetime64]:
    """The cells as times, with NaT for blanks: on the clock of `zone`, or else of where they were written."""
    stamps, places = list(map(_split, cells)), dict[object, int]()
    codes = np.array([places.setdefault(each.day, len(places)) for each in stamps], np.intp)
    clock = np.array([each.seconds for each in stamps], np.int64).astype("timedelta64[s]")
    try:
        times = _days(list(places), order)[codes] + clock
    except BadDate as bad:
        raise BadDate(int((codes == bad.index).argmax()), bad.rule) from None
    offsets = np.array([each.offset for each in stamps], float).astype("timedelta64[s]")
    return times if zone == "local" else _on_one_clock(times, offsets, zone)


def _days(days: Sequence[object], order: str | None) -> NDArray[np.datetime64]:
    readings = [None if day is None else _readings(day, order) for day in days]
    possible = set(DATE_ORDERS)
    for index, reading in enumerate(readings):
        if reading is None:
            continue
        if not reading:
            raise BadDate(index, f"is not a date{f' in the order {order}' if order else ''}; write it as 2024-03-31")
        if possible.isdisjoint(reading):
            raise BadDate(index, "has its day and month in another order than the dates above it")
        possible.intersection_update(reading)
    columns = {
        each: np.array([reading and reading[each] for reading in readings], "datetime64[s]")
        for each in DATE_ORDERS
        if each in possible
    }
    if len(columns) > 1 and "ymd" in columns and not np.isnat(columns["ymd"]).all():
        # 13/01/24 and 20/01/24 could be seven years apart, but nobody means that.
        spans = {each: np.nanmax(column) - np.nanmin(column) for each, column in columns.items()}
        if spans["ymd"] > min(spans.values()):
            del columns["ymd"]
    first, *others = columns.values()
    for other in others:
        if (differs := (first != other) & ~np.isnat(first)).any():
            index = int(differs.argmax())
            one, another = (np.datetime_as_string(column[index], "D") for column in (first, other))
            raise BadDate(index, f"could be {one} or {another}; set the option date_order to {' or '.join(columns)}")
    return first


def _on_one_clock(
    times: NDArray[np.datetime64], offsets: NDArray[np.timedelta64], zone: str | None
) -> NDArray[np.datetime64]:
    """Offsets an hour apart are one place's summer and winter. Any further apart must not put a day in doubt."""
    zoned = np.flatnonzero(~np.isnat(offsets) & ~np.isnat(times))
    instants, offsets = (times - offsets)[zoned], offsets[zoned]
    if zone is not None:
        moments = (each.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) for each in instants.tolist())
        times[zoned] = instants + np.array([each.utcoffset() for each in moments], "timedelta64[s]")
    elif len(zoned) and np.ptp(offsets) > np.timedelta64(1, "h"):
        west, east = ((instants + offset).astype("datetime64[D]") for offset in (offsets.min(), offsets.max()))
        if (differs := west != east).any():
            at = int(differs.argmax())
            rule = (
                f"is on {west[at]} or {east[at]}, as the column mixes offsets; set the option zone, as to UTC or local"
            )
            raise BadDate(int(zoned[at]), rule)
    return times


def _split(cell: object) -> _Stamp:
    """Many times share a day, which is then read only once."""
    if isinstance(cell, datetime):
        offset, seconds = cell.utcoffset(), 3600 * cell.hour + 60 * cell.minute + cell.second
        return _Stamp(cell.date(), seconds, math.nan if offset is None else offset.total_seconds())
    if isinstance(cell, date):
        return _Stamp(cell)
    text = tidy(str(cell))
    if len(text) > _LONGEST or ":" not in text or not (clock := _CLOCK.search(text)):
        return _Stamp(None if is_blank(cell) else text)
    (hour, minute, second), (half, zone, sign) = map(int, clock.groups("0")[:3]), clock.groups()[3:6]
    hour = hour % 12 + 12 * (half.upper() == "PM") if half else hour
    if hour > 23 or minute > 59 or second > 59:
        return _Stamp("")
    ahead = (3600 * int(clock[7] or 0) + 60 * int(clock[8] or 0)) * (-1 if sign == "-" else 1) if zone else math.nan
    return _Stamp(text[: clock.start()], 3600 * hour + 60 * minute + second, ahead)


def is_month(cell: object) -> bool:
    """Whether a date names a whole month, as 2024-03 and March 2024 do."""
    return bool(_MONTH.fullmatch(tidy(str(cell))))


def month_number(cell: object) -> int | None:
    """3 for 3, 03, Mar or March."""
    text = tidy(parse_label(cell)).lower().removesuffix(".")
    return int(text) if re.fullmatch(r"0?[1-9]|1[0-2]", text) else _MONTHS.get(text)


def as_month(cell: object) -> object:
    """2024-03 for Mar-24 or 03/2024, which could be a day or a week but for their column's name. Or else the cell."""
    found = _MONTH_AND_YEAR.fullmatch(tidy(str(cell)))
    month = found and month_number(found[1] or found[3])
    return f"{_year(found[2] or found[4])}-{month:02}" if found and month else cell


def looks_like_date(cell: object) -> bool:
    return bool(_readings(_split(cell).day, None))


def _readings(written: object, order: str | None) -> dict[str, date]:
    """What a day means under each order in which it is a real date."""
    if isinstance(written, date):
        return dict.fromkeys(DATE_ORDERS, written)
    if not isinstance(written, str) or len(written) > _LONGEST:
        return {}
    return {
        each: date(year, month, day)
        for each, (year, month, day) in _fields(_WEEKDAY.sub("", written), order).items()
        if 1000 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
    }


def _fields(text: str, order: str | None) -> dict[str, tuple[int, int, int]]:
    """The year, month and day under each order, not yet checked against the calendar."""
    numbers = _THREE_NUMBERS.fullmatch(text)
    if numbers and len(numbers[1]) <= 2:
        first, separator, second, third = numbers.groups()
        fields = {
            "dmy": (_year(third), int(second), int(first)),
            "mdy": (_year(third), int(first), int(second)),
            "ymd": (_year(first), int(second), int(third)),
        }
        if order is None and separator == "." and int(second) <= 12:
            del fields["mdy"]  # where dates have dots, the day comes first
        return {order: fields[order]} if order else fields
    certain = _certain_fields(text)
    return dict.fromkeys(DATE_ORDERS, certain) if certain else {}


def _certain_fields(text: str) -> tuple[int, int, int] | None:
    if found := re.fullmatch(r"(\d{4})(?:[-/. ]|年)(\d\d?)(?:[-/. ]|月)(\d\d?)日?|(\d{4})(\d\d)(\d\d)", text):
        year, month, day = (int(part) for part in found.groups() if part)
        return year, month, day
    if found := re.fullmatch(r"(\d{4})[-/](\d\d)", text):
        return int(found[1]), int(found[2]), 1
    if re.fullmatch(r"\d{4}-?W\d\d(-?\d)?", text):
        try:
            return date.fromisoformat(text).timetuple()[:3]
        except ValueError:
            return None
    words = re.findall(r"[^\W\d]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    months, digits = [_MONTHS[word] for word in words if word in _MONTHS], [word for word in words if word.isdecimal()]
    if len(months) != 1 or len(words) != len(digits) + 1:
        return None
    if len(digits) == 1 and len(digits[0]) == 4:
        return int(digits[0]), months[0], 1
    if len(digits) == 2:
        day_text, year_text = digits[::-1] if len(digits[0]) == 4 else digits
        return _year(year_text), months[0], int(day_text)
    return None


def _year(digits: str) -> int:
    """Two digits mean 1969 to 2068, as in POSIX."""
    return int(digits) + (0 if len(digits) != 2 else 1900 if int(digits) >= 69 else 2000)
