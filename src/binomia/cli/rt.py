"""The `rt` command."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
import xarray as xr

import binomia as bn
from binomia import cli
from binomia.cli.fit_options import Budget, Cumulative, Ess, Gaps, Shared, Start, Time, Unit, saved_if_whole
from binomia.cli.model_options import Runs, exit_unless_converged, report_seed
from binomia.cli.options import Mass, Out, Plot, Seed, Threads, reader_options
from binomia.cli.output import show
from binomia.cli.simulate import spelt_interval
from binomia.cli.values import parse_names
from binomia.fitting.transmission import outlook
from binomia.forecasting.forecasts import observed_name
from binomia.tables.periods import spell

_WEEKS_SHOWN = 8
_ENDS = ("median", "low", "high")


@reader_options()
def rt(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table of cases, by day or by week.")],
    generation: Annotated[
        str,
        typer.Option(
            metavar="LAW",
            help='The days from one infection to the next: "gamma(shape, rate)", "lognormal(log_mean, log_sd)", or '
            'weights from day 0, as in "[0, 0.3, 0.7]".',
        ),
    ],
    delay: Annotated[
        str | None, typer.Option(metavar="LAW", help="The days from infection to report. By default, none.")
    ] = None,
    time: Time = None,
    cases: Annotated[str, typer.Option(metavar="COLUMN", help="The column of cases.")] = "cases",
    by: Unit = None,
    shared: Shared = None,
    start: Start = None,
    gaps: Gaps = None,
    cumulative: Cumulative = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the forecast ends. By default, two weeks on.")
    ] = None,
    runs: Runs = 1000,
    ess: Ess = None,
    budget: Budget = None,
    mass: Mass = 0.9,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """A terminal shows the latest weeks; a pipe or --out gets every day. An --out file that ends in .nc holds the whole
    fit instead, to forecast from or update. The exit status is 3 if the fit didn't converge.

    \b
    Example:
      binomia rt examples/italy_cases_2020.csv --generation "gamma(2.5, 0.5)" --delay "gamma(4, 0.5)" --plot rt.png
    """
    reading |= {"time": time, "cases": cases, "start": start, "gaps": gaps, "cumulative": cumulative}
    reading |= {"by": by, "shared": parse_names(shared), "ess": ess, "budget": budget, "rng": seed}
    options = {name: value for name, value in reading.items() if value is not None}
    fit = bn.rt(file, generation=generation, delay=delay, threads=threads, **options)
    out = saved_if_whole(fit, out)
    units = {None: fit} if by is None else fit.units
    runs_of = {x: outlook(unit, until=until, runs=runs, rng=unit.seed, threads=threads) for x, unit in units.items()}
    tables = {label: _by_day(unit, *runs_of[label], mass) for label, unit in units.items()}
    intervals = f"Medians, with {100 * mass:g}% intervals"
    if by is None:
        table, terminal = tables[None], _by_week(tables[None])
        title = f"{_latest(table, mass)}\n{intervals}:"
    else:
        latest = {x: _by_week(each).query("period == 'past'")[-1:].drop(columns="period") for x, each in tables.items()}
        table, terminal, title = _stacked(tables, by), _stacked(latest, by), f"{intervals}, at each unit's last row:"
    show(table, out, terminal=terminal, title=f"{fit.heading()}\n\n{title}")
    report_seed(seed, xr.Dataset(attrs={"seed": fit.seed}))
    if plot:
        with cli.drawing(plot):
            bn.plot.rt(fit, runs_of[None] if by is None else runs_of)
    exit_unless_converged(fit)


def _by_day(fit: "bn.Fit", past: xr.Dataset, future: xr.Dataset, mass: float) -> pd.DataFrame:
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
    weeks, days = np.divmod(table.index - (table["period"] == "past").sum() + 1, 7)
    rows = table[((days == 0) & (weeks > -_WEEKS_SHOWN)) | (table.index == table.index[-1])]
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
