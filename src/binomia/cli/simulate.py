"""The `simulate` command."""

import itertools
import math
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
import xarray as xr

import binomia as bn
from binomia import cli
from binomia.cli.model_options import Keep, ModelName, Runs, Set, Until, load_model, report_seed
from binomia.cli.options import Out, Plot, Seed, Threads
from binomia.cli.output import show
from binomia.cli.values import parse_names
from binomia.simulation.showing import curves, is_count, tabular

_TIMES_SHOWN = 20
_GROUPS_SHOWN = 6


def simulate(
    model: ModelName,
    settings: Set = None,
    until: Until = None,
    runs: Runs = 1000,
    every: Annotated[float | None, typer.Option(metavar="TIME", help="The time between rows. By default, 1.")] = None,
    keep: Keep = None,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """A terminal shows a summary; a pipe or --out gets every run.

    \b
    Example:
      binomia simulate sir --set b=0.1 --until 100 --runs 1000 --plot runs.png
      binomia simulate seasonal-seir --until 2026-12-31 --runs 50 --keep I,R_t --out runs.csv
    """
    loaded, kept = load_model(model, settings), parse_names(keep)
    result = bn.simulate(loaded, until=until, runs=runs, every=every, keep=kept, rng=seed, threads=threads)
    show_runs(result, out, with_flows=bool(kept))
    report_seed(seed, result)
    if plot:
        with cli.drawing(plot):
            bn.plot.runs(result, kept)


def show_runs(result: xr.Dataset, out: Path | None, *, with_flows: bool, first: int = 0) -> None:
    """Every run, or for a terminal a summary from the `first` time on."""
    title, summary = f"Median (5% to 95%) of {result.sizes['run']:,} runs, with seed {result.attrs['seed']}", None
    if sys.stdout.isatty():
        shown = result.filter_by_attrs(role=lambda role: with_flows or role != "flow")
        summary = _summary(shown.isel(time=slice(first, None)))
        if any(not is_count(each) and math.prod(each.shape[2:]) > _GROUPS_SHOWN for each in shown.values()):
            title += f"\nValues that can't be added up are shown for their first {_GROUPS_SHOWN} groups"
    show(tabular(result), out, terminal=summary, dataset=result, title=title)


def _summary(result: xr.Dataset) -> pd.DataFrame:
    last = result.sizes["time"] - 1
    shown = result.isel(time=[*range(0, last, -(-last // _TIMES_SHOWN) or 1), last])
    table = {name: list(shown[name].to_numpy()) for name in ("time", "date") if name in shown["time"].coords}
    for variable in shown.values():
        for name, values in itertools.islice(curves(variable).items(), _GROUPS_SHOWN):
            quantiles = np.quantile(values.to_numpy(), [0.5, 0.05, 0.95], axis=0, method="inverted_cdf")
            table[name] = [spelt_interval(*each) for each in quantiles.T]
    return pd.DataFrame(table)


def spelt_interval(median: float, low: float, high: float) -> str:
    return "" if np.isnan(median) else f"{_spelt(median)} ({_spelt(low)} to {_spelt(high)})"


def _spelt(value: float) -> str:
    return f"{value + 0:.0f}" if 100 <= abs(value) < 1e16 else f"{value + 0:.3g}"
