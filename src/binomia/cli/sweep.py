"""The `sweep` command."""

import contextlib
from pathlib import Path
from typing import Annotated, Any, Literal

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
    moment,
    report_seed,
)
from binomia.cli.options import Out, Plot, Seed, Threads, reader_options
from binomia.cli.output import show
from binomia.cli.values import parse_names, parse_settings, parse_values
from binomia.errors import InputError, quote
from binomia.simulation.grid import POINT
from binomia.simulation.statistics import percent
from binomia.tables.reading import open_table


@reader_options(without=["zone", "totals", "spellings"])
def sweep(
    model: ModelName,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="start:stop:step, with the stop included, or a comma list. Dates step by days. May be repeated.",
        ),
    ] = None,
    design: Annotated[
        str | None, typer.Option(metavar="FILE", help="In place of --vary, a table with a row for each point.")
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
    **reading: Any,
) -> None:
    """\b
    Example:
      binomia sweep sir --vary a=0.0001:0.001:0.0001 --vary b=0.1:0.5:0.05 --runs 400 --plot surface.png
    """
    loaded = load_model(model, settings)
    grid: Any = {
        name: parse_values(name, text, dated=loaded.calendar is not None)
        for name, text in parse_settings(vary, "--vary").items()
    }
    names, varied = list(grid), sum(len(values) > 1 for values in grid.values())
    if design is not None:
        if vary:
            raise InputError("give --vary or --design, not both")
        grid = open_table(design, totals="keep", **reading)
        names = [POINT, *(name for name in grid.columns if name != POINT)]
    elif plot and varied not in (1, 2):
        raise InputError(f"--plot needs one or two varied names, not {varied}")
    if both := parse_settings(settings).keys() & names:
        raise InputError(f"{quote(min(both))} is both set and varied")
    with contextlib.nullcontext() if scheduler is None else cli.executor_at(scheduler) as executor:
        result = bn.sweep(
            loaded,
            grid,
            until=until,
            runs=runs,
            outcomes=parse_names(outcomes),
            exact=exact,
            rng=seed,
            threads=threads,
            executor=executor,
            checkpoint=checkpoint,
        )
    title = _title(result, until)
    show(_long_table(result, names), out, terminal=_overview(result, names), dataset=result, title=title)
    report_seed(seed, result)
    if plot:
        with cli.drawing(plot):
            bn.plot.surface(result, kind=kind)


def _cells(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    columns = {name: result[name].broadcast_like(result["still_running"]).to_numpy().ravel() for name in names}
    return pd.DataFrame(columns, range(result["still_running"].size))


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


def _title(result: xr.Dataset, until: str | None) -> str:
    facts = result.attrs
    source = f"{facts['runs']:,} runs a cell, with seed {facts['seed']}" if "runs" in facts else "the exact law"
    until = until or facts.get("until")  # which a checkpoint may have supplied
    when = "at the epidemic's end" if until is None else f"at {moment(until)}"
    return f"{'Means' if _shows_means(result) else 'Statistics'} {when}, from {source}"
