"""A forecast as quantiles, in the hubverse's format for model output."""

import functools
import operator
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from binomia.arrays import Floats
from binomia.checks import number
from binomia.errors import InputError, quote
from binomia.forecasting.records import Record, carried_by
from binomia.forecasting.totals import Periods, as_column, exact, span_of, time_like
from binomia.tables.periods import spell

HUB_LEVELS = (0.01, 0.025, *(k / 20 for k in range(1, 20)), 0.975, 0.99)
TASK = ("reference_date", "target", "horizon", "target_end_date")
OUTPUT = ("output_type", "output_type_id", "value")


def quantiles(
    forecast: xr.Dataset,
    *,
    period: Any = None,
    week_ends: str | None = None,
    reference_date: Any = None,
    levels: Iterable[float] = HUB_LEVELS,
    target: str | None = None,
    total: str | None = None,
) -> pd.DataFrame:
    """The quantiles of each observation's total over each `period` that ends within a fit's forecast.

    Each run is summed first, and a period that has begun is completed with the rows observed. By default the periods
    are the data's rows. Weeks end on the day `week_ends`, or else on that of `reference_date`, of weekly rows, or on
    Sunday. `horizon` counts periods from `reference_date`, by default the end of the last whole one observed.
    `target` is a name to give in place of the only observation's. `total` is a label under which to add the
    quantiles of the sum over a panel's units.
    """
    (records, names, by), levels = carried_by(forecast), _checked_levels(levels)
    names = {column: name for column, name in names.items() if name in forecast}
    if not names or not {"run", "time", *filter(None, [by])} <= {*forecast.dims, *forecast.coords}:
        raise InputError(f"quantiles needs a forecast's observations, by run{f', {by}' if by else ''} and time")
    if target is not None and len(names) > 1:
        raise InputError(f"target names one observation, but the forecast has {', '.join(map(quote, names))}")
    if by in (*TASK, *OUTPUT):
        raise InputError(f"by: {quote(by)} also names a column of the quantiles; rename it")
    units = {"None": forecast}
    if by:
        forecast = forecast if by in forecast.dims else forecast.expand_dims(by)
        units = {str(label): forecast.isel({by: at}) for at, label in enumerate(forecast[by].to_numpy())}
    latest, unit = max((records[x] for x in units), key=lambda x: x.last), forecast.attrs.get("time_unit", "time")
    periods, parts, unknown = periods_for(latest, latest.last, period, week_ends, unit, reference_date), [], []
    totals = {label: period_totals(runs, records[label], names, periods) for label, runs in units.items()}
    if total is not None:
        if not by or str(total) in totals:
            raise InputError(f"total must be a new label for the sum over a panel's units, not {quote(total)}")
        totals[str(total)] = functools.reduce(operator.add, totals.values())
    for label, each in totals.items():
        part = as_quantiles(each, periods, levels)
        unknown += [(label, end) for end in part.loc[part["value"].isna(), "target_end_date"].unique()]
        parts.append(part.dropna().assign(**{by: label} if by else {}))
    table = pd.concat(parts, ignore_index=True)
    if unknown:
        label, end = unknown[0]
        said = f"the period to {spell(np.array([end], exact(latest.last).dtype)[0])}"
        said += f" in {by} {quote(label)}" * bool(by) + f" and {len(unknown) - 1:,} more" * (len(unknown) > 1)
        if table.empty:
            raise InputError(f"there is no total for {said}, as rows are blank or cut across it")
        warnings.warn(f"Left out {said}, as rows are blank or cut across it.", stacklevel=2)
    table = table[[*TASK, *filter(None, [by]), *OUTPUT]].assign(**{} if target is None else {"target": str(target)})
    table = table.astype({name: object for name in ("target", "output_type", by) if name}).pipe(with_dates)
    return table.assign(warning="not converged") if "warning" in forecast.attrs else table


def periods_for(record: Record, now: Any, period: Any, week_ends: Any, unit: str, reference: Any = None) -> Periods:
    """From a user's options, as they stand at the time `now`."""
    times = np.array([now])
    if period is None and week_ends is not None:
        period = "week"
    span = record.spacing if period is None else span_of(period, week_ends, times, unit)
    if reference is None:
        periods = Periods.up_to(now, span, record.grid, is_fixed=week_ends is not None)
    else:
        periods = Periods(reference := time_like("reference_date", reference, times), span)
        if week_ends and Periods.up_to(reference, span, record.grid, is_fixed=True).reference != reference:
            raise InputError(f"reference_date must be the end of a week, a {week_ends}, not {spell(reference)}")
    return periods


def period_totals(forecast: xr.Dataset, record: Record, names: Mapping[str, str], periods: Periods) -> pd.DataFrame:
    """One unit's, with a row for each (target, horizon) and a column for each run. Those that are unknown are NaN."""
    times, parts = exact(forecast["date" if "date" in forecast.coords else "time"]), {}
    if times.min() > record.last:
        raise InputError(f"the forecast must begin at the last row, {spell(record.last)}; select from the quantiles")
    whole = periods.number(np.array([record.last]))
    record = record.since(periods.ends(whole)[0])
    for column, name in names.items():
        rows = record.continued(column, times, forecast[name].transpose("run", "time").to_numpy().astype(float))
        horizons, totals = periods.totals(rows)
        if len(horizons) < max(periods.number(rows.bounds[-1:])[0] - whole[0], 1):
            raise _no_whole_periods(periods, whole, rows.bounds)
        parts[column] = pd.DataFrame(totals.T, horizons)
    return pd.concat(parts)


def as_quantiles(totals: pd.DataFrame, periods: Periods, levels: Floats) -> pd.DataFrame:
    """The rows for some `period_totals`."""
    values = np.quantile(totals.to_numpy(), levels, axis=1, method="inverted_cdf")
    targets, horizons = (totals.index.get_level_values(level).to_numpy().repeat(len(levels)) for level in (0, 1))
    task = (periods.reference, targets, horizons.astype(np.int32), periods.ends(horizons))
    output = ("quantile", np.tile(levels, len(totals)), values.T.ravel())
    return pd.DataFrame(dict(zip(TASK + OUTPUT, task + output, strict=True)))


def with_dates(table: pd.DataFrame) -> pd.DataFrame:
    named = table.columns.intersection(["origin", "reference_date", "target_end_date"])
    return table.assign(**{name: as_column(exact(table[name])) for name in named})


def _no_whole_periods(periods: Periods, whole: Any, bounds: Any) -> InputError:
    end = periods.ends(whole + 1)[0]
    if end > bounds[-1]:
        return InputError(f"the forecast stops before its first period ends, at {spell(end)}; make it longer")
    return InputError(
        f"the periods, one of which ends at {spell(end)}, cut across the rows, one of which ends at "
        f"{spell(bounds[-1])}; choose a period, and a day for it to end, that hold whole rows"
    )


def _checked_levels(levels: Any) -> Floats:
    given = [number("a level", each) for each in (levels if np.iterable(levels) else [levels])]
    if not given or min(given) <= 0 or max(given) >= 1:
        raise InputError(f"levels must be between 0 and 1, such as [0.05, 0.5, 0.95], not {quote(given)}")
    return np.unique(np.round(given, 12))
