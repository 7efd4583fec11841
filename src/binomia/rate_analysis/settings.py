"""The period and half-life that a table of rates was made with: kept in its columns, and read back to carry on."""

import math
from collections.abc import Sequence

import numpy as np

from binomia.errors import InputError, quote
from binomia.rate_analysis.running import are_starts
from binomia.tables.cells import name_key
from binomia.tables.periods import Period, Times
from binomia.tables.table import Table

_CALENDAR = (Period(months=1), Period(days=7), Period(days=1), Period(days=1 / 24))


def as_columns(period: Period | None, half_life: float | None) -> dict[str, float]:
    """Those that are set. Lengths are in days, or in the unit of a column of numbers."""
    values = {"period_length": period and period.days, "period_months": period and period.months}
    return {name: float(value) for name, value in (values | {"half_life": half_life}).items() if value}


def recall(previous: Table) -> tuple[Period | None, float | None]:
    """The inverse of `as_columns`."""
    days, months, half_life = (_constant(previous, name) for name in ("period_length", "period_months", "half_life"))
    return Period.parse(f"{months} months" if months else days) if days or months else None, half_life


def refuse_changes(previous: Table, period: Period | None, half_life: float | None) -> None:
    now = as_columns(period, half_life)
    for name, value in as_columns(*recall(previous)).items():
        if not math.isclose(now.get(name, 0), value, rel_tol=1e-9):
            option = name if name == "half_life" else "period"
            raise InputError(f"{previous.name} has a {name} of {value:g}; give the same {option}, or leave it out")


def refuse_other_keys(previous: Table, keys: Sequence[str], columns: Sequence[str]) -> None:
    """A column that names the earlier rows, and is among the `columns` of the new ones, can't be left out."""
    used = [previous.find(key) for key in keys]
    for name in previous.columns[: previous.columns.index(previous.find("successes"))]:
        is_index = name in ("column 1", "Unnamed: 0", "index")  # a frame's, saved with it
        if name not in used and name_key(name) in map(name_key, columns) and not is_index:
            raise InputError(f"{previous.name} has rows for each {quote(name)}; give the same by and time as before")


def refuse_unrecorded_half_life(previous: Table) -> None:
    """Faded totals are saved with a decimal point even when they are whole, and others never are."""
    if str(previous.raw("trials").iloc[0]).endswith(".0") or (previous.numbers("trials") % 1).any():
        raise InputError(
            f"{previous.name} seems to hold faded totals, but doesn't record their half-life; "
            "set the option half_life as before, or to none"
        )


def refuse_unrecorded_period(previous: Table, time: str, new: Times) -> None:
    """Ask if the earlier times are the starts of periods in a row, and the `new` ones fall inside such periods."""
    old = np.unique(previous.times(time))
    if "new_trials" in previous.columns or old.dtype != new.dtype:
        return
    dates = old.dtype.kind == "M"
    candidates = list(_CALENDAR) if dates else []
    if len(old) > 1:
        candidates.append(Period(days=float((old[1] - old[0]) / (np.timedelta64(1, "D") if dates else 1))))
    if len(old) > 1 and dates and (months := int(np.diff(old[:2].astype("M8[M]")).astype(int)[0])):
        candidates.append(Period(months=months))
    for period in candidates:
        fits = are_starts(period, old).all() and (np.diff(period.index(old)) == 1).all()
        if fits and not are_starts(period, new).all():
            raise InputError(
                f"{previous.name} seems to be cut into periods, but doesn't record their length; "
                "set the option period as before, or to none"
            )


def _constant(previous: Table, column: str) -> float | None:
    if column not in previous.columns:
        return None
    values = previous.numbers(column)
    previous.refuse((values != values[0]) | (values <= 0), column, "must be one positive number in every row")
    return float(values[0])
