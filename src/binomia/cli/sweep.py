"""The `sweep` command."""

import contextlib
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import typer
import xarray as xr

import binomia as bn
from binomia import cli
from binomia.cli.model_options import (
    ModelName,
    Outcomes,
    Runs,
    Set,
    Until,
    load_model,
    parse_changes,
    parse_outcomes,
    parse_values,
    report_seed,
)
from binomia.cli.options import Out, Plot, Seed, Threads
from binomia.cli.output import show
from binomia.errors import InputError, quote
from binomia.simulation.statistics import percent


def sweep(
    model: ModelName,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES", help="start:stop:step, with the stop included, or a comma list. May be repeated."
        ),
    ] = None,
    settings: Set = None,
    until: Until = None,
    runs: Runs = 400,
    outcomes: Outcomes = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Solve an SIR's final size, with no simulation noise.")
    ] = False,
    seed: Seed = None,
    threads: Threads = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save work here as it finishes; the same command resumes it.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    out: Out = None,
    plot: Plot = None,
    kind: Annotated[Literal["surface", "heatmap"], typer.Option(help="The plot for two varied names.")] = "surface",
) -> None:
    """\b
    Example:
      binomia sweep sir --vary a=0.0001:0.001:0.0001 --vary b=0.1:0.5:0.05 --runs 400 --plot surface.png
    """
    grid = {name: parse_values(name, text) for name, text in parse_changes(vary, "--vary").items()}
    if both := grid.keys() & parse_changes(settings):
        raise InputError(f"{quote(min(both))} is both set and varied")
    if plot and (varied := sum(len(values) > 1 for values in grid.values())) not in (1, 2):
        raise InputError(f"--plot needs one or two varied names, not {varied}")
    loaded = load_model(model, settings)
    with contextlib.nullcontext() if scheduler is None else cli.executor_at(scheduler) as executor:
        result = bn.sweep(
            loaded,
            grid,
            until=until,
            runs=runs,
            outcomes=parse_outcomes(outcomes),
            exact=exact,
            rng=seed,
            threads=threads,
            executor=executor,
            checkpoint=checkpoint,
        )
    names = list(grid)
    show(_long_table(result, names), out, terminal=_overview(result, names), dataset=result, title=_title(result))
    report_seed(seed, result)
    if plot:
        with cli.drawing(plot):
            bn.plot.surface(result, kind=kind)


def _cells(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    return (
        pd.MultiIndex.from_product([result.indexes[n] for n in names]).to_frame(index=False)
        if names
        else pd.DataFrame(index=[0])
    )


def _long_table(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    """The varied names, `outcome`, then the statistics."""
    cells, outcomes = _cells(result, names), list(result.data_vars)
    labels = {name: cells[name].to_numpy().repeat(len(outcomes)) for name in names}
    labels["outcome"] = pd.Categorical.from_codes(np.tile(np.arange(len(outcomes)), len(cells)), outcomes)
    statistics = {
        statistic: np.stack([result[outcome].data[..., k] for outcome in outcomes], axis=-1).ravel()
        for k, statistic in enumerate(result.indexes["statistic"])
    }
    return pd.DataFrame(labels | statistics, copy=False)


def _overview(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    """For a terminal: each cell's means, or all the statistics if there is one outcome or one cell."""
    running = result["still_running"].to_numpy().ravel()
    if _shows_means(result):
        table = _cells(result, names).assign(**{str(o): result[o].data[..., 0].ravel() for o in result.data_vars})
    else:
        table = _long_table(result, names)
    if not running.any():
        return table
    shares, which = np.unique(np.broadcast_to(running, len(table)), return_inverse=True)
    return table.assign(
        **{"still going": np.array([percent(share) if share else "" for share in shares], dtype=object)[which]}
    )


def _shows_means(result: xr.Dataset) -> bool:
    return len(result.data_vars) > 1 and result["still_running"].size > 1


def _title(result: xr.Dataset) -> str:
    facts = result.attrs
    source = f"{facts['runs']:,} runs a cell, with seed {facts['seed']}" if "runs" in facts else "the exact law"
    when = f"at time {facts['until']:g}" if "until" in facts else "at the epidemic's end"
    return f"{'Means' if _shows_means(result) else 'Statistics'} {when}, from {source}"
