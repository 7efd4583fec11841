"""Known inputs through time."""

import math
import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from binomia.arrays import Floats
from binomia.checks import number
from binomia.errors import InputError, quote, unknown_name
from binomia.models import graph
from binomia.models.dating import Dating
from binomia.models.graph import Node
from binomia.models.schema import require_keys, text
from binomia.tables.calendars import Calendar, moment
from binomia.tables.periods import spell
from binomia.tables.reading import Table, open_table

_KEYS = ("file", "time", "column", "between", "times", "values", "date_order", "decimal", "sheet", "from_data")
_BETWEEN = ("step", "linear", "rows")
_ROUNDING = 1e-9
_FIRST_SERIAL = 10_000  # spreadsheets number days from 1900
_DAY = np.timedelta64(1, "D")


class Series(NamedTuple):
    """`values` at `times`. Between them it keeps the last value, or is "linear", or as "rows" already has the next.

    It is known from `first` to `last`, which a message spells as `span`. If it is `of_days`, the end of a day has
    that day's value. One with no values has only a `span`, which says why.
    """

    name: str
    column: str
    span: str
    times: Floats = np.zeros(1)
    values: Floats = np.full(1, np.nan)
    between: str = "rows"
    first: float = math.inf
    last: float = -math.inf
    of_days: bool = False
    calendar: Calendar | None = None

    @property
    def is_from_data(self) -> bool:
        return self.first > self.last

    def at(self, t: Node, *, ended: bool) -> Node:
        """Its value from `t` on or, where a step has `ended` then, at that time."""
        if t.varies:
            t = Node("within", [t], detail=(self, ended))
        else:
            self.require(float(t.detail), float(t.detail))
        times, values = self.times, self.values
        if self.between == "linear":
            slopes = np.r_[0, np.diff(values) / np.diff(times), 0]
            since = t - graph.tabulated(t, times, np.r_[times[0], times])
            return graph.tabulated(t, times, np.r_[values[0], values]) + graph.tabulated(t, times, slopes) * since
        nudge = _ROUNDING * (1 if ended and (self.of_days or self.between == "rows") else -1)
        padded = np.r_[values, values[-1]] if self.between == "rows" else np.r_[values[0], values]
        return graph.tabulated(t, times + nudge, padded)

    def is_read_early(self, ended: bool) -> bool:
        """Whether a step needs it only at its beginning."""
        return not (ended or self.of_days or self.between == "rows")

    def require(self, first: float, last: float) -> None:
        """Refuse times that it doesn't cover."""
        if self.is_from_data:
            raise InputError(self.span)
        if first < self.first - _ROUNDING or last > self.last + _ROUNDING:
            is_early = first < self.first - _ROUNDING
            ended = not is_early and (self.of_days or self.between == "rows")
            needed = moment(first if is_early else last, self.calendar, ended=ended)
            raise InputError(
                f"series {quote(self.name)} runs {self.span}, but is needed {needed}; give it more values "
                "(a forecast takes them in its changes)"
            )


def with_values(name: str, value: Any, folder: Path = Path()) -> dict[str, Any]:
    """A series' keys with any file read, so that what is saved with a model holds the values."""
    if hasattr(value, "columns"):
        raise InputError("give one column of the frame, indexed by time or date: frame.set_index('date')['column']")
    if hasattr(value, "index") and hasattr(value, "to_numpy"):
        value = {"times": value.index, "values": value.to_numpy()}
    elif isinstance(value, str | os.PathLike | numbers.Real):
        value = {"values" if isinstance(value, numbers.Real) else "file": value}
    keys = {key: value[key] for key in _KEYS if key in require_keys(value, _KEYS)}
    if keys.get("between", _BETWEEN[0]) not in _BETWEEN:
        raise unknown_name("choice of between", keys["between"], _BETWEEN)
    column = text("column", keys.get("column", name))
    reading = {key: keys.pop(key) for key in ("date_order", "decimal", "sheet") if key in keys}
    if "file" in keys:
        if "values" in keys or "times" in keys or not isinstance(keys["file"], str | os.PathLike):
            raise InputError("give either the path of a file, or times and values")
        named = [text("time", keys.pop("time"))] if "time" in keys else []
        table = open_table(
            (folder / Path(keys.pop("file")).expanduser()).absolute(), expect=[*named, column], **reading
        )
        time = named[0] if named else _time_column(table, column)
    elif "values" in keys and "times" in keys:
        time, column = "times", "values"
        table = open_table({key: keys[key] for key in (time, column)}, name="its table")
    elif "times" in keys or "time" in keys or not isinstance(keys.get("values", 0), numbers.Real):
        raise InputError("give both times and values, or a file, or neither for a column of the fitted data")
    else:
        number("the value", keys.get("values", 0))
        return keys
    times, values = table.times(time), table.numbers(column, blanks=keys.get("between") == "rows")
    if times.dtype.kind != "M" and "date" in time.lower():
        table.refuse(times > _FIRST_SERIAL, time, "looks like a spreadsheet's serial number; format it as a date")
    order = np.argsort(times, kind="stable")
    table.refuse(np.r_[False, times[order][1:] == times[order][:-1]][np.argsort(order)], time, "is there twice")
    written = list(map(spell, times[order])) if times.dtype.kind == "M" else times[order].tolist()
    return keys | {"times": written, "values": [None if math.isnan(each) else each for each in values[order].tolist()]}


def replaced(old: Mapping[str, Any], new: Any) -> dict[str, Any]:
    """A series' keys with new values: a number, a file's path, a pandas Series by time, or keys."""
    kept = {key: old[key] for key in ("column", "between") if key in old}
    if "values" not in old:
        kept.setdefault("between", "rows")
    if hasattr(new, "index") and hasattr(new, "to_numpy"):
        return kept | with_values("", new)
    if isinstance(new, Mapping):
        return kept | dict(new)
    try:
        return kept | {"values": float(new)}
    except (TypeError, ValueError):
        return kept | {"file": new}


def continued(old: Series, new: Series, old_keys: Mapping[str, Any], new_keys: dict[str, Any]) -> dict[str, Any]:
    """The new series' keys, with the old one's values for the times before it begins."""
    if "times" not in old_keys or "times" not in new_keys or old.between != new.between:
        return new_keys
    earlier = int(np.searchsorted(old.times, new.times[0] - _ROUNDING))
    first, then = old_keys["times"], new_keys["times"]
    if isinstance(first[0], str) != isinstance(then[0], str):  # dates and numbers
        first, then = old.times.tolist(), new.times.tolist()
    return new_keys | {"times": first[:earlier] + then, "values": old_keys["values"][:earlier] + new_keys["values"]}


def read(name: str, keys: Mapping[str, Any], dating: Dating) -> Series:
    """From what `with_values` gives."""
    column = keys.get("column", name)
    if "values" not in keys:
        why = f"series {quote(name)} is a column of the fitted data; to run without that, set it to a number or a file"
        return Series(name, column, why)
    if "times" not in keys:
        return Series(name, column, "", values=np.array([keys["values"]], float), first=-math.inf, last=math.inf)
    between, dated = keys.get("between", _BETWEEN[0]), isinstance(keys["times"][0], str)
    given = np.array(keys["times"], "datetime64[s]" if dated else float)
    times, last = given, given[-1]
    if of_days := dated and bool((given == given.astype("datetime64[D]")).all()):
        times = dating.beginnings(given + (between == "rows") * _DAY)
        last = times[-1] if between == "rows" else dating.end_of_step(dating.beginnings(last + _DAY)[0])
    elif dated:
        *_, last = times = dating.beginnings(given)
    calendar, ends = dating.calendar, list(map(spell, given[[0, -1]]))
    if calendar and not dated:
        ends = [calendar.spell(time, ended=between == "rows") for time in (times[0], last)]
    span = f"from {ends[0]} to {ends[1]}" + f" (time {times[0]:g} to {last:g})" * bool(dated or calendar)
    first = -math.inf if between == "rows" else times[0]
    return Series(name, column, span, times, np.array(keys["values"], float), between, first, last, of_days, calendar)


def _time_column(table: Table, column: str) -> str:
    named = [each for each in table.columns if each.lower() in ("date", "time") and each != table.find(column)]
    return named[0] if len(named) == 1 else only_other_column(table, [column])


def only_other_column(table: Table, observed: list[str]) -> str:
    taken = {*map(table.find, observed), *table.chosen_by}
    others = [column for column in table.columns if column not in taken]
    if len(others) != 1:
        choices = f"choose from {', '.join(map(quote, others[:12]))}" if others else "it has no other column"
        raise InputError(f"{table.name}: name the column of times with the option time; {choices}")
    return others[0]
