"""The `simulate` command."""

import sys
from typing import Annotated

import numpy as np
import pandas as pd
import typer
import xarray as xr

import binomia as bn
from binomia import cli
from binomia.cli.model_options import ModelName, Runs, Set, Until, load_model, report_seed
from binomia.cli.options import Out, Plot, Seed, Threads
from binomia.cli.output import show

_TIMES_SHOWN = 20


def simulate(
    model: ModelName,
    settings: Set = None,
    until: Until = None,
    runs: Runs = 1000,
    every: Annotated[float | None, typer.Option(metavar="TIME", help="The time between rows. By default, 1.")] = None,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """A terminal shows a summary; a pipe or --out gets every run.

    \b
    Example:
      binomia simulate sir --set b=0.1 --until 100 --runs 1000 --plot runs.png
    """
    result = bn.simulate(load_model(model, settings), until=until, runs=runs, every=every, rng=seed, threads=threads)
    show(result, out, terminal=summary_of_runs(result) if sys.stdout.isatty() else None, title=title_of_runs(result))
    report_seed(seed, result)
    if plot:
        with cli.drawing(plot):
            bn.plot.runs(result)


def title_of_runs(result: xr.Dataset) -> str:
    return f"Median (5% to 95%) of {result.sizes['run']:,} runs, with seed {result.attrs['seed']}"


def summary_of_runs(result: xr.Dataset) -> pd.DataFrame:
    last, counted = result.sizes["time"] - 1, result.filter_by_attrs(role=lambda role: role != "flow")
    shown = counted.isel(time=[*range(0, last, -(-last // _TIMES_SHOWN) or 1), last])
    table = {name: list(shown[name].to_numpy()) for name in ("time", "date") if name in shown["time"].coords}
    for name, counts in (shown.sum("group") if "group" in shown.dims else shown).data_vars.items():
        quantiles = np.quantile(counts.to_numpy(), [0.5, 0.05, 0.95], axis=0, method="inverted_cdf")
        table[str(name)] = [f"{middle} ({low} to {high})" for middle, low, high in quantiles.T]
    return pd.DataFrame(table)
