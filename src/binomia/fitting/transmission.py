"""The reproduction number through time: the built-in renewal model, suited to a table of cases."""

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, overload

import numpy as np
import pandas as pd
import xarray as xr

from binomia.arrays import Floats, Integers
from binomia.checks import Seed
from binomia.errors import InputError, quote, unknown_name
from binomia.filtering.observed import Observed, read_observed
from binomia.filtering.spacing import median_gap
from binomia.fitting.estimation import Effort
from binomia.fitting.fit import fit
from binomia.fitting.panel import read_units, split
from binomia.fitting.panel_result import PanelFit, fit_units
from binomia.fitting.result import Fit
from binomia.models import schema
from binomia.models.delays import FAMILIES
from binomia.models.laws import NamedLaw
from binomia.models.model import Model
from binomia.models.series import only_other_column
from binomia.tables.options import ReadOptions, column_name, find_columns
from binomia.tables.reading import Data, Table, open_table
from binomia.tables.selection import complete
from binomia.tables.weeks import read_times, time_columns

_EARLY_DAYS, _DAYS_AHEAD = 7, 14
_SHORTEST_GENERATION, _LONGEST_MEAN = 0.99, 365  # days, allowing for a rough mean
_QUIET_DAY, _ENOUGH_TO_TELL = 0.25, 20  # a share of the usual count, and a number of cases
_FROM_COUNTS = re.compile(r"weekday_centre|-?\d+\.\d\d(?=, 1\.5\))")
_WEEKLY_PATTERN = "by_weekday[weekday] / mean(by_weekday) * "


@overload
def rt(data: Data, *, generation: Any, by: None = None, **options: Any) -> Fit: ...
@overload
def rt(data: Data, *, generation: Any, by: str, **options: Any) -> PanelFit: ...
def rt(
    data: Data,
    *,
    generation: Any,
    delay: Any = None,
    time: str | Sequence[str] | None = None,
    cases: str = "cases",
    by: str | None = None,
    shared: str | Iterable[str] | None = None,
    start: Any = None,
    gaps: str | None = None,
    cumulative: bool | None = None,
    ess: float = 400,
    budget: float | None = None,
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **reading: Any,
) -> Fit | PanelFit:
    """Fit the built-in model `renewal` to a column of `cases`. Its `states(["R", "infection"])` has R through time.

    `generation` is the law of the days from one infection to those that it causes, and `delay` of those from infection
    to report: "gamma(shape, rate)", "lognormal(log_mean, log_sd)" or weights by day from 0. Without a `delay`, cases
    are taken to be dated by their infection. Times are dates or numbers of days. The other options are as for `fit`:
    with `by`, the result is a `PanelFit`, whose units each have their own R.
    """
    cases, named = column_name("cases", cases), time_columns(time)
    if cases == "R":
        raise InputError("the column of cases can't be called R, which names the reproduction number; rename it")
    model = _renewal(cases, generation, [1] if delay is None else delay)
    known = [field.name for field in dataclasses.fields(ReadOptions)]
    for option in reading.keys() - known:
        raise unknown_name("option", option, known)
    labels = [] if by is None else [column_name("by", by)]
    table = open_table(data, expect=[*named, cases, *labels], filled=labels, names=labels, **reading)
    named = named or [only_other_column(table, [cases, *labels])]
    time, table = named if named[1:] else named[0], complete(table, named)
    find_columns(table.columns, [*named, cases, *labels], table.name)
    options: dict[str, Any] = {"time": time, "start": start, "gaps": gaps, "cumulative": cumulative, **reading}
    plain = _with_pattern(model, "")
    if by is None:
        options["start"] = _usual_start(table, time) if start is None else start
        suited = _suited(model, read_observed(plain, table, **options)[1])
        effort: dict[str, Any] = {"ess": ess, "budget": budget, "rng": rng, "threads": threads}
        return fit(suited, table, shared=shared, executor=executor, **effort, **options)

    if start is None and _usual_start(table, time) is not None:
        options["start"] = {label: _usual_start(rows, time) for label, rows in split(table, by, [], **reading).items()}
    rows = {label: x[1] for label, x in read_units(plain, table, by, options).items() if not isinstance(x, InputError)}
    usual = _patterned(model, next(iter(rows.values()))) if rows else plain  # for units that fail, or that come later
    parts = read_units(usual, table, by, options, {label: (_suited(model, x), None) for label, x in rows.items()})
    return fit_units(parts, usual, by, shared, Effort.checked(ess, budget, rng, threads), options, executor).announced()


def outlook(fit: Fit, *, until: Any = None, **options: Any) -> tuple[xr.Dataset, xr.Dataset]:
    """The daily states of a fit by `rt`, and its forecast: by default for two weeks, or to the end of the row then."""
    if until is None:
        last = int(fit.observed.steps[-1])
        rows = fit.observed.rows_ahead(fit.model, last + _DAYS_AHEAD + 366)
        until = fit.observed.start + float(min(rows[rows >= last + _DAYS_AHEAD], default=last + _DAYS_AHEAD))
    options |= {"keep": ["reports", "infection", "R"], "every": 1}
    return fit.states(**options), fit.forecast(until=until, **options)


def _renewal(cases: str, generation: Any, delay: Any) -> Model:
    keys = Model.load("renewal").to_dict()
    keys["parameters"] |= {"generation": _checked("generation", generation), "delay": _checked("delay", delay)}
    return Model(**keys | {"observations": {cases: keys["observations"]["cases"]}})


def _checked(name: str, law: Any) -> Any:
    is_misspelt = isinstance(law, str) and ("=" in law or not law.strip().startswith((*FAMILIES, "[")))
    with schema.within(name):
        read = None if law is None or is_misspelt else schema.parameter(law)
    is_weights = isinstance(read, np.ndarray) and read.ndim == 1 and read.min() >= 0 < read.max()
    if not (is_weights or (isinstance(read, NamedLaw) and read.family in FAMILIES)):
        kinds = '"gamma(shape, rate)", "lognormal(log_mean, log_sd)" or a list of weights by day from 0'
        raise InputError(f"{name} must be {kinds}, not {quote(law)}")
    mean = _moments(read)[0]
    if name == "generation" and isinstance(read, np.ndarray) and read[0]:
        raise InputError("generation's first weight is for day 0, so it must be 0; put a 0 in front of day 1's")
    if mean > _LONGEST_MEAN or (name == "generation" and mean < _SHORTEST_GENERATION):
        raise InputError(
            f"{name} {quote(law)} has a mean of {mean:.3g} days, which is too "
            f"{'long' if mean > _LONGEST_MEAN else 'short for steps of a day'}. For the mean m and the sd s, write "
            "gamma(shape, rate) with the shape (m / s)^2 and the rate m / s^2"
        )
    return law


def _usual_start(table: Table, time: object) -> float | None:
    """One interval before the first of some numbered days, as `fit` does by itself for dates."""
    days = np.unique(read_times(table, time_columns(time)).starts)
    return None if days.dtype.kind == "M" else float(days[0] - (median_gap(days) if len(days) > 1 else 1))


def _patterned(model: Model, observed: Observed) -> Model:
    """Only daily rows have a weekly pattern."""
    pattern = _WEEKLY_PATTERN if observed.calendar else _WEEKLY_PATTERN.replace("[weekday]", "[t % 7]")
    return _with_pattern(model, pattern if observed.spacing.length == 1 else "")


def _suited(model: Model, observed: Observed) -> Model:
    """With priors that suit these counts."""
    model, counted = _patterned(model, observed), observed.counts[:, 0] >= 0
    steps, counts, days = observed.steps[counted], observed.counts[counted, 0], np.diff(observed.steps, prepend=0)
    if "by_weekday" in model.priors:
        calendar = observed.calendar
        weekdays = pd.DatetimeIndex(calendar.dates(steps)).day_of_week if calendar else (observed.start + steps) % 7
        model = _with_quiet_days(model, np.asarray(weekdays, int), counts)
    early = steps < steps[0] + _EARLY_DAYS
    level = (counts[early].sum() + 0.5) / days[counted][early].sum()
    (mean, sd), (delay, _) = (_moments(model.parameters[name]) for name in ("generation", "delay"))
    return model.replace(
        seed=f"lognormal({math.log(level):.2f}, 1.5)",
        lead=round(max(delay - 0.4 * _EARLY_DAYS, 0)),
        generation_mean=round(mean, 2),
        generation_cv=round(max(sd / mean, 0.01), 2),
    )


def _without_counts(model: Model) -> dict[str, Any]:
    """Its keys, but for all that `_suited` takes from the counts."""
    keys = model.to_dict()
    keys.pop("start", None)
    keys["parameters"].pop("weekday_centre", None)
    keys["priors"] = {name: _FROM_COUNTS.sub("0", str(law)) for name, law in keys.get("priors", {}).items()}
    return keys


def _with_quiet_days(model: Model, weekdays: Integers, counts: Floats) -> Model:
    """With the prior moved down for a day of the week that has next to no reports, which it would take for scatter."""
    found, usual = np.bincount(weekdays, counts, 7) + 0.5, np.bincount(weekdays, minlength=7) * counts.mean() + 0.5
    is_quiet = (found < _QUIET_DAY * usual) & (usual > _ENOUGH_TO_TELL)
    if not is_quiet.any():
        return model
    keys = model.to_dict()
    keys["parameters"]["weekday_centre"] = np.where(is_quiet, np.log(found / usual), 0).round(2).tolist()
    keys["priors"]["by_weekday"] = "lognormal(weekday_centre, 0.4)"
    return Model(**keys)


def suited_again(model: Model, whole: Observed, part: Observed) -> Model:
    """The model that `rt` would make for a `part` of the rows, if it made this one, perhaps before an update."""
    keys = model.to_dict()
    try:
        plain = _renewal(next(iter(model.observations)), *(keys["parameters"][x] for x in ("generation", "delay")))
    except (KeyError, InputError):
        return model
    if _without_counts(_suited(plain, whole)) != _without_counts(model):
        return model
    return Model(**_suited(plain, part).to_dict() | ({"start": str(part.calendar)} if part.calendar else {}))


def _with_pattern(model: Model, pattern: str) -> Model:
    keys = model.to_dict()
    keys["observations"] = {name: law.replace(_WEEKLY_PATTERN, pattern) for name, law in keys["observations"].items()}
    if not pattern:
        del keys["parameters"]["by_weekday"], keys["priors"]["by_weekday"]
    return Model(**keys)


def _moments(law: Any) -> tuple[float, float]:
    """The mean and sd of a delay, roughly."""
    days, weights = (
        (law.ppf(np.linspace(0.0005, 0.9995, 1000)), None) if isinstance(law, NamedLaw) else (range(len(law)), law)
    )
    mean = float(np.average(days, weights=weights))
    return mean, math.sqrt(np.average(np.subtract(days, mean) ** 2, weights=weights))
