"""What a user can say about a file that doesn't speak for itself, and how a column is named."""

import zoneinfo
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from binomia.errors import InputError, quote, unknown_name
from binomia.tables.cells import name_key
from binomia.tables.dates import DATE_ORDERS, looks_like_date


@dataclass(frozen=True)
class ReadOptions:
    date_order: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    totals: str | None = None
    spellings: str | None = None
    zone: str | None = None
    weeks: str | None = None
    where: Mapping[str, Any] | None = None
    missing: str | None = None

    def __post_init__(self) -> None:
        check_choice("date_order", self.date_order, DATE_ORDERS)
        check_choice("decimal", self.decimal, (".", ","))
        check_choice("totals", self.totals, ("drop", "keep"))
        check_choice("spellings", self.spellings, ("merge", "keep"))
        check_choice("weeks", self.weeks, ("iso", "mmwr"))
        check_choice("missing", self.missing, ("drop",))
        if not isinstance(self.where, Mapping | None):
            raise InputError(f"where must be a dict such as {{'region': 'North'}}, not {quote(self.where)}")
        if self.zone not in (None, "local") and str(self.zone) not in (zones := zoneinfo.available_timezones()):
            raise unknown_name("zone", self.zone, ["local", "UTC", *sorted(zones)])


@dataclass(frozen=True)
class Request:
    """What a caller wants of a table. The names that it expects help to find the header and the sheet."""

    expect: Sequence[str]
    options: ReadOptions
    only_expected: bool = False  # other columns needn't be searched for
    filled: Sequence[str] | None = None  # where a blank makes a row missing: by default, in those expected
    names: Sequence[str] = ()  # those of them that hold names


def find_column(columns: Sequence[str], column: str, table: str) -> int:
    """The position of the column spelt exactly so, or else of the one that differs only in case and spacing."""
    found = [at for at, name in enumerate(columns) if name == column]
    found = found or [at for at, name in enumerate(columns) if name_key(name) == name_key(column)]
    if not found:
        error = unknown_name("column", column, columns, place=table)
        if sum(map(looks_like_date, columns[:20])) > 1:
            raise InputError(f"{error} (for a column for each date, use incidence and set the option dates to columns)")
        raise error
    if len(found) > 1:
        raise InputError(f"{table}: {len(found)} columns are named {quote(column)}; rename all but one")
    return found[0]


def find_columns(columns: Sequence[str], named: Sequence[str], table: str) -> list[int]:
    """The positions of several columns, which must all differ."""
    positions = [find_column(columns, column, table) for column in named]
    for at in positions:
        if positions.count(at) > 1:
            raise InputError(f"{table}: the column {quote(columns[at])} is named for two different jobs")
    return positions


def check_choice(option: str, value: object, valid: Sequence[str]) -> None:
    if value is not None and not (isinstance(value, str) and value in valid):
        raise InputError(f"{option} must be {' or '.join(map(quote, valid))}, not {quote(value)}")


def column_names(argument: str, value: object) -> list[str]:
    """An argument that is None, one column's name or several, as a list."""
    names = (
        [] if value is None else list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    )
    if not all(isinstance(name, str | int) and not isinstance(name, bool) for name in names):
        raise InputError(f"{argument} must name a column, not {quote(value)}")
    return [str(name) for name in names]


def column_name(argument: str, value: object) -> str:
    """An argument that is one column's name."""
    if len(names := column_names(argument, value)) != 1:
        raise InputError(f"{argument} must name one column, not {quote(value)}")
    return names[0]


def refuse_clashes(keys: Sequence[str], results: Collection[str]) -> None:
    for key in keys:
        if key in results:
            raise InputError(f"the result has its own column {quote(key)}; rename that column of the data")
