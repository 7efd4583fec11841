"""Dates as people spell them. The order of day and month is settled for a whole column, or refused."""

import calendar
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from binomia.tables.cells import is_blank, tidy

DATE_ORDERS = ("dmy", "mdy", "ymd")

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
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.I)


class BadDate(Exception):
    """The cell at `index` breaks a rule."""

    def __init__(self, index: int, rule: str) -> None:
        self.index, self.rule = index, rule


def parse_dates(cells: Sequence[object], order: str | None, zone: str | None = None) -> NDArray[np.datetime64]:
    """The cells as times, with NaT for blanks: on the clock of `zone`, or else of where they were written."""
    readings = [None if is_blank(cell) else _readings(cell, order) for cell in cells]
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
    return first if zone == "local" else _on_one_clock(first, cells, zone)


def _on_one_clock(times: NDArray[np.datetime64], cells: Sequence[object], zone: str | None) -> NDArray[np.datetime64]:
    """Offsets an hour apart are one place's summer and winter. Any further apart must not put a day in doubt."""
    offsets = np.array([_offset(cell) for cell in cells], "timedelta64[s]")
    zoned = np.flatnonzero(~np.isnat(offsets) & ~np.isnat(times))
    instants, offsets = (times - offsets)[zoned], offsets[zoned]
    if zone is not None:
        moments = (each.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) for each in instants.tolist())
        times[zoned] = [each.replace(tzinfo=None) for each in moments]
    elif len(zoned) and np.ptp(offsets) > np.timedelta64(1, "h"):
        west, east = ((instants + offset).astype("datetime64[D]") for offset in (offsets.min(), offsets.max()))
        if (differs := west != east).any():
            at = int(differs.argmax())
            rule = (
                f"is on {west[at]} or {east[at]}, as the column mixes offsets; set the option zone, as to UTC or local"
            )
            raise BadDate(int(zoned[at]), rule)
    return times


def _offset(cell: object) -> timedelta | None:
    if isinstance(cell, datetime):
        return cell.utcoffset()
    clock = _CLOCK.search(tidy(cell)) if isinstance(cell, str) and ":" in cell else None
    if not clock or not clock[5]:
        return None
    return timedelta(hours=int(clock[7] or 0), minutes=int(clock[8] or 0)) * (-1 if clock[6] == "-" else 1)


def is_month(cell: object) -> bool:
    """Whether a date names a whole month, as 2024-03 and March 2024 do."""
    return bool(_MONTH.fullmatch(tidy(str(cell))))


def looks_like_date(cell: object) -> bool:
    return bool(_readings(cell, None))


def _readings(cell: object, order: str | None) -> dict[str, datetime]:
    """What the cell means under each order in which it is a real date."""
    if isinstance(cell, date):
        moment = cell.replace(tzinfo=None) if isinstance(cell, datetime) else datetime.combine(cell, time())
        return dict.fromkeys(DATE_ORDERS, moment)
    text = tidy(str(cell))
    if len(text) > 60:
        return {}
    hour = minute = second = 0
    if clock := _CLOCK.search(text):
        text, (hour, minute, second) = text[: clock.start()], (int(part or 0) for part in clock.groups()[:3])
        if clock[4]:
            hour = hour % 12 + 12 * (clock[4].upper() == "PM")
    return {
        each: datetime(year, month, day, hour, minute, second)
        for each, (year, month, day) in _fields(_WEEKDAY.sub("", text), order).items()
        if 1000 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
        if hour < 24 and minute < 60 and second < 60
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
