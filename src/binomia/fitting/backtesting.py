"""How well a fit's model would have forecast: it is fitted again to what was known at each of some past times."""

import math
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from binomia.checks import Seed, number, whole_number
from binomia.errors import InputError, quote
from binomia.filtering.observed import Observed
from binomia.filtering.spacing import Spacing
from binomia.fitting.estimation import Effort, estimate
from binomia.fitting.panel import Label, estimate_units, seed_of
from binomia.fitting.panel_result import PanelFit
from binomia.fitting.panel_units import Quiet
from binomia.fitting.renewal import suited
from binomia.fitting.result import Fit
from binomia.fitting.updating import Earlier
from binomia.forecasting import forecasts
from binomia.forecasting.records import Record
from binomia.forecasting.scores import baseline, scored
from binomia.forecasting.submissions import HUB_LEVELS, TASK, as_quantiles, period_totals, periods_for, with_dates
from binomia.forecasting.totals import Periods, exact, moved
from binomia.models.model import Model
from binomia.models.schema import within
from binomia.models.timeline import MAX_STEPS, times_of
from binomia.progress import Progress
from binomia.tables.calendars import Calendar, one_time
from binomia.tables.periods import spell
from binomia.workers import NEVER, Cancellation, check_executor, on_executor, on_threads, pieces

_LEVELS = np.array(HUB_LEVELS)
_IN_A_ROW = 6  # origins whose fits each update the one before. More would save little, and leave workers idle
_SHOWN = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}

_Result = dict[Label, pd.DataFrame] | str  # each unit's quantiles, or why there are none


class _Known(NamedTuple):
    """All that one unit's forecast is made from."""

    model: Model
    observed: Observed
    periods: Periods
    until: float
    is_rt: bool


class _Task(NamedTuple):
    origin: Any
    units: Mapping[Label, _Known]
    by: str | None
    shared: tuple[str, ...]
    effort: Effort
    runs: int


class _Job(NamedTuple):
    row: int
    task: _Task
    earlier: Earlier | None
    threads: int


def backtest(
    fit: Fit | PanelFit,
    *,
    origins: Iterable[Any],
    horizon: float,
    period: Any = None,
    week_ends: str | None = None,
    runs: float = 1000,
    ess: float | None = None,
    budget: float | None = None,
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Refit on the rows up to each of the `origins`, forecast `horizon` time units on, and score each `period`.

    The result is as from `score`, with each forecast's `origin`, q05 q25 median q75 q95, and `baseline_wis`: the score
    of the last whole period's count, spread by past changes. No later row bears on a forecast, so a series that is a
    column of the data keeps its last value. Most fits are updates of the one before. They are shared among `threads`,
    or sent to an `executor`.
    """
    if not isinstance(fit, Fit | PanelFit):
        raise InputError(f"backtest takes a fit, as from fit, rt or Fit.load, not {quote(fit)}")
    if (horizon := number("horizon", horizon)) <= 0:
        raise InputError(f"horizon must be a positive number of the model's time units, not {horizon:g}")
    check_executor(executor)
    effort = Effort.checked(fit.options.get("ess", 400) if ess is None else ess, budget, rng, threads)
    runs, tasks = whole_number("runs", runs, low=1), []
    by, shared, units = (fit.by, fit.shared, fit.units) if isinstance(fit, PanelFit) else (None, (), {None: fit})
    records = {label: Record.of(unit.model, unit.observed) for label, unit in units.items()}
    for origin in _checked_origins(origins, units.values(), max(record.last for record in records.values())):
        with within(f"origin {spell(origin)}"):
            known = {label: _known_at(unit, origin, horizon, period, week_ends) for label, unit in units.items()}
            if not (begun := {label: each for label, each in known.items() if each}):
                raise InputError("there are no counts by then")
        mine = effort._replace(seed=seed_of(effort.seed, spell(origin)))
        together = [begun] if shared else [{label: each} for label, each in begun.items()]
        tasks += [_Task(origin, each, by, shared, mine, runs) for each in together]

    parts, failures = [], []
    for task, result in zip(tasks, _results(tasks, effort.threads, executor), strict=True):
        if isinstance(result, str):
            unit = f", {by} {quote(next(iter(task.units)))}" * bool(by and not shared)
            failures.append(f"origin {spell(task.origin)}{unit}: {result}")
        else:
            parts += [_scores(task, label, quantiles, records[label]) for label, quantiles in result.items()]
    if not parts:
        raise InputError(failures[0])
    if failures:
        warnings.warn(f"Left out {len(failures):,} of {len(tasks):,} fits, which failed; {failures[0]}", stacklevel=2)
    table = with_dates(pd.concat(parts, ignore_index=True))
    table.attrs = {"seed": effort.seed, "time_unit": fit.model.time_unit}
    if len(doubtful := table.loc[table["warning"] != "", "origin"].unique()):
        listed = ", ".join(map(str, doubtful))
        warnings.warn(f"NOT CONVERGED: the fits up to {listed}; see the column `warning`.", stacklevel=2)
        return table
    return table.drop(columns="warning")


def _checked_origins(origins: Any, units: Iterable[Fit], last: Any) -> Any:
    """As dates, if the rows have them, and in order."""
    calendars = [unit.observed.calendar for unit in units if unit.observed.calendar]
    calendar: Calendar | None = min(calendars, key=lambda each: each.origin, default=None)
    given = origins if np.iterable(origins) and not isinstance(origins, str) else [origins]
    times = np.array([one_time("an origin", each, calendar) for each in given])
    if not len(times) or np.abs(times).max() > MAX_STEPS:
        raise InputError("origins must be a list of times or dates within the data")
    found = np.unique(exact(calendar.dates(times) if calendar else times))
    if found[-1] >= last:
        raise InputError(f"an origin must be before the last row, {spell(last)}, to be scored; not {spell(found[-1])}")
    return found


def _known_at(fit: Fit, origin: Any, horizon: float, period: Any, week_ends: Any) -> _Known | None:
    """None if there were no counts yet."""
    model, whole, calendar = fit.model, fit.observed, fit.observed.calendar
    now = float(calendar.times(np.array([origin]))[0] if calendar else origin)
    step, end = (math.floor((time - whole.start) / float(model.dt) + 1e-6) for time in (now, now + horizon))
    counted = np.flatnonzero((whole.steps <= step) & (whole.counts >= 0).any(axis=1))
    if not len(counted):
        return None
    steps, counts = whole.steps[: counted[-1] + 1], whole.counts[: counted[-1] + 1]
    dates = calendar.dates(times_of(model, steps, start=whole.start)) if calendar else None
    observed = replace(whole, steps=steps, counts=counts, spacing=Spacing.of(steps, dates))
    until = float(times_of(model, np.array([end]), start=whole.start)[0])
    model = suited(model, observed) if fit.is_rt else _holding_columns(model, now, until)
    periods = periods_for(Record.of(model, observed), origin, period, week_ends, model.time_unit or "time")
    first = moved(np.array([periods.reference]), periods.span, 1)
    if (calendar.times(first) if calendar else first)[0] > until + 1e-6:
        raise InputError(f"a horizon of {horizon:g} stops before the first period ends, at {spell(first[0])}")
    return _Known(model, observed, periods, until, fit.is_rt)


def _holding_columns(model: Model, now: float, until: float) -> Model:
    """With each series that came from the data kept at its value as of `now`."""
    keys = model.to_dict()
    columns = [series for series in keys.get("series", {}).values() if series.get("from_data")]
    for series in columns:
        rows = int(np.searchsorted(series["times"], now + 1e-9))
        values = series["values"][:rows]
        latest = next((value for value in reversed(values) if value is not None), None)
        series |= {"times": [*series["times"][:rows], until], "values": [*values, latest]}
    return Model(**keys) if columns else model


def _results(tasks: list[_Task], threads: int, executor: Executor | None) -> list[_Result]:
    """The tasks of the same units are cut into rows. Each round takes the next one of every row."""
    is_joint = bool(tasks[0].shared) and not executor  # such a fit uses all the threads, and has a bar of its own
    by_units: dict[tuple[Label, ...], list[_Task]] = {}
    for task in tasks:
        by_units.setdefault(tuple(task.units), []).append(task)
    rows = [mine[part] for mine in by_units.values() for part in pieces(0, len(mine), _IN_A_ROW)]
    results, latest = dict[int, _Result](), dict[int, Earlier | None]()
    with Quiet() if is_joint else Progress("Backtesting", len(tasks)) as progress:
        for turn in range(_IN_A_ROW):
            due = {at: row[turn] for at, row in enumerate(rows) if turn < len(row)}
            each = threads if is_joint else 1 if executor else max(threads // max(len(due), 1), 1)
            jobs = [_Job(at, due[at], latest.pop(at, None), each) for at in reversed(due)]  # the longest first
            workers = 0 if is_joint else threads
            with on_executor(_forecast, jobs, executor) if executor else on_threads(_forecast, jobs, workers) as done:
                for job, (result, earlier) in done:
                    results[id(job.task)], latest[job.row] = result, earlier
                    progress.update(len(results))
    return [results[id(task)] for task in tasks]


def _forecast(job: _Job, cancellation: Cancellation = NEVER) -> tuple[_Result, Earlier | None]:
    """With what the next origin can start from."""
    task, problems = job.task._replace(effort=job.task.effort._replace(threads=job.threads)), tuple[str, ...]()
    try:
        if task.by and task.shared:
            parts = {label: (known.model, known.observed) for label, known in task.units.items()}
            estimates = estimate_units(parts, task.by, task.shared, task.effort)
            fields, problems = estimates.fields, estimates.problems
        else:
            ((label, known),) = task.units.items()
            effort = task.effort._replace(seed=seed_of(task.effort.seed, label))
            fields = {label: estimate(known.model, known.observed, effort, job.earlier, Quiet(cancellation))}
        found = {}
        for label, known in task.units.items():
            fit = Fit(**fields[label], options={}, is_rt=known.is_rt)
            warning = "not converged" if problems or fit.problems else ""
            found[label] = _quantiles(task, label, fit).assign(warning=warning)
    except (ValueError, ArithmeticError, MemoryError) as error:
        return str(error) or type(error).__name__, None
    return found, fit.as_earlier()


def _quantiles(task: _Task, label: Label, fit: Fit) -> pd.DataFrame:
    known, seed = task.units[label], seed_of(task.effort.seed + 1, label)
    runs = forecasts.forecast(fit, known.until, task.runs, {}, None, None, seed, task.effort.threads)
    record, names = Record.of(known.model, known.observed), forecasts.observed_names(known.model)
    return as_quantiles(period_totals(runs, record, names, known.periods), known.periods, _LEVELS)


def _scores(task: _Task, label: Label, quantiles: pd.DataFrame, truth: Record) -> pd.DataFrame:
    known = task.units[label]
    periods, past, parts = known.periods, Record.of(known.model, known.observed), []
    for target, rows in quantiles.groupby("target", sort=False):
        tasks, values = rows.iloc[:: len(_LEVELS)].reset_index(drop=True), rows["value"].to_numpy()
        horizons, levels = tasks["horizon"].to_numpy(), rows["output_type_id"].to_numpy()
        counts = truth.rows[target].between(periods.ends(horizons - 1), periods.ends(horizons))
        flat = baseline(*periods.totals(past.rows[target]), horizons, _LEVELS).ravel()
        own, plain = (scored(np.arange(len(rows)) // len(_LEVELS), levels, each, counts) for each in (values, flat))
        shown = pd.DataFrame({name: values[levels == level] for name, level in _SHOWN.items()})
        labels = pd.DataFrame({"origin": task.origin, **tasks[list(TASK)], **({task.by: label} if task.by else {})})
        parts.append(pd.concat([labels, own.assign(baseline_wis=plain["wis"]), shown, tasks["warning"]], axis=1))
    return pd.concat(parts)
