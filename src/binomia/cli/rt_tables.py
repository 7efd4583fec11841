"""R through time, as the `rt` command shows it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from binomia.cli.output import show
from binomia.cli.run_tables import spelt_interval
from binomia.fitting.panel_result import PanelFit
from binomia.fitting.result import Fit
from binomia.fitting.transmission import outlook
from binomia.forecasting.forecasts import observed_name
from binomia.tables.periods import spell

_WEEKS_SHOWN = 8
_ENDS = ("median", "low", "high")


def show_rt(fit: Fit | PanelFit, out: Path | None, mass: float, **forecasting: Any) -> Any:
    """Show the fit's past and its forecast. Return their runs, as `plot.rt` takes them."""
    heading = f"{fit.heading()}\n\n"
    intervals = f"Medians, with {100 * mass:g}% intervals"
    if not isinstance(fit, PanelFit):
        past, future = outlook(fit, rng=fit.seed, **forecasting)
        table = _by_day(fit, past, future, mass)
        show(table, out, terminal=_by_week(table), title=f"{heading}{_latest(table, mass)}\n{intervals}:")
        return past, future
    runs = {label: outlook(unit, rng=unit.seed, **forecasting) for label, unit in fit.units.items()}
    tables = {label: _by_day(unit, *runs[label], mass) for label, unit in fit.units.items()}
    latest = {x: _by_week(each).query("period == 'past'")[-1:].drop(columns="period") for x, each in tables.items()}
    title = f"{heading}{intervals}, at each unit's last row:"
    show(_stacked(tables, fit.by), out, terminal=_stacked(latest, fit.by), title=title)
    return runs


def _by_day(fit: Fit, past: xr.Dataset, future: xr.Dataset, mass: float) -> pd.DataFrame:
    """A row for each day. Its `cases` are as observed, and those to come have a median and an interval."""
    column, parts = next(iter(fit.model.observations)), []
    variables = {"R": "R", "infections": "infection", "cases": observed_name(fit.model, column)}
    for period, runs in (("past", past), ("forecast", future.isel(time=slice(1, None)))):
        when = "date" if "date" in runs.coords else "time"
        part = {when: runs[when].to_numpy(), "period": period, "cases": fit.data[column].reindex(runs["time"]).array}
        part["prob_R_above_1"] = (runs["R"] > 1).mean("run").to_numpy()
        for label, name in variables.items():
            if label != "cases" or period == "forecast":
                levels = [0.5, (1 - mass) / 2, (1 + mass) / 2]
                quantiles = np.quantile(runs[name], levels, axis=0, method="inverted_cdf")
                part |= {f"{label}_{end}": each for end, each in zip(_ENDS, quantiles, strict=True)}
        parts.append(pd.DataFrame(part))
    table = pd.concat(parts, ignore_index=True)
    table = table.astype({name: "Int64" for name in table if name.startswith("cases")})
    return table if fit.converged else table.assign(warning="not converged")


def _latest(table: pd.DataFrame, mass: float) -> str:
    past = table[table["period"] == "past"]
    row, when = past.iloc[-1], spell(past.iloc[:, 0].to_numpy()[-1])
    chance = row["prob_R_above_1"]
    above = "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
    return (
        f"R on {'day ' * ('time' in table)}{when} was {row['R_median']:.2f} ({100 * mass:g}% interval "
        f"{row['R_low']:.2f} to {row['R_high']:.2f}). The chance that it was above 1 is {above}."
    )


def _by_week(table: pd.DataFrame) -> pd.DataFrame:
    """Every seventh day, counted from the last of the past. Where reports are not daily, the past shows their days."""
    past_days = (table["period"] == "past").sum()
    weeks, days = np.divmod(table.index - past_days + 1, 7)
    is_shown, reported = (days == 0) & (weeks > -_WEEKS_SHOWN), np.flatnonzero(table["cases"].notna())
    if 2 * len(reported) < past_days:
        is_shown = (is_shown & (weeks >= 0)) | table.index.isin(reported[-_WEEKS_SHOWN:])
    rows = table[is_shown | (table.index == table.index[-1])]
    shown = rows.iloc[:, :2].copy()
    for label in ("R", "infections", "cases"):
        quantiles = rows[[f"{label}_{end}" for end in _ENDS]].astype(float).to_numpy()
        spelling = "{:.2f} ({:.2f} to {:.2f})".format if label == "R" else spelt_interval
        shown[label] = [spelling(*each) for each in quantiles]
    shown["cases"] = shown["cases"].where(rows["cases"].isna(), rows["cases"].astype(str))
    shown.insert(3, "P(R > 1)", rows["prob_R_above_1"].map("{:.2f}".format))
    return shown


def _stacked(tables: dict[Any, pd.DataFrame], by: str) -> pd.DataFrame:
    whole = pd.concat(tables).droplevel(1)
    return whole.reset_index(names="unit" if by in whole else by)
