"""The `model` and `simulate` commands."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from binomia.cli.model_options import ModelName, Runs, Set, Until, load_model, report_seed
from binomia.cli.options import Out, Plot, Seed, Threads
from binomia.cli.output import drawing, show

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_TIMES_SHOWN = 20


def model(name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A built-in model.")] = None) -> None:
    """Print a built-in model to copy, or list them.

    \b
    Example:
      binomia model sir
    """
    import tomllib

    from binomia.models.files import built_in_names, built_in_text

    if name is not None:
        print(built_in_text(name), end="")
        return
    for each in built_in_names():
        print(f"{each:<12}{tomllib.loads(built_in_text(each))['description']}")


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
    """Run a model many times, and keep each run's counts.

    A terminal shows a summary; a pipe or --out gets every run.

    \b
    Example:
      binomia simulate sir --set b=0.1 --until 100 --runs 1000 --plot runs.png
    """
    import binomia as bn

    result = bn.simulate(load_model(model, settings), until=until, runs=runs, every=every, rng=seed, threads=threads)
    title = f"Median (5% to 95%) of {result.sizes['run']:,} runs, with seed {result.attrs['seed']}"
    show(result, out, terminal=summary_of_runs(result) if sys.stdout.isatty() else None, title=title)
    report_seed(seed, result)
    if plot:
        with drawing(plot):
            bn.plot.runs(result)


def summary_of_runs(result: "xr.Dataset") -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    last, counted = result.sizes["time"] - 1, result.filter_by_attrs(role=lambda role: role != "flow")
    shown = counted.isel(time=[*range(0, last, -(-last // _TIMES_SHOWN) or 1), last])
    table = {name: list(shown[name].to_numpy()) for name in ("time", "date") if name in shown["time"].coords}
    for name, counts in (shown.sum("group") if "group" in shown.dims else shown).data_vars.items():
        quantiles = np.quantile(counts.to_numpy(), [0.5, 0.05, 0.95], axis=0, method="inverted_cdf")
        table[str(name)] = [f"{middle} ({low} to {high})" for middle, low, high in quantiles.T]
    return pd.DataFrame(table)
