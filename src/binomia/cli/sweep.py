"""The `sweep` command."""

import contextlib
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import binomia as bn
from binomia import cli
from binomia.cli.model_options import (
    ModelName,
    Outcomes,
    Runs,
    Set,
    Until,
    load_model,
    report_seed,
)
from binomia.cli.options import Out, Plot, Scheduler, Seed, Threads, reader_options
from binomia.cli.values import parse_list, parse_names, parse_settings
from binomia.errors import InputError, quote


@reader_options(without=["zone", "weeks", "totals", "spellings"])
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
    scheduler: Scheduler = None,
    out: Out = None,
    plot: Plot = None,
    kind: Annotated[
        Literal["surface", "heatmap"], typer.Option(metavar="surface|heatmap", help="The plot for two varied names.")
    ] = "surface",
    **reading: Any,
) -> None:
    """\b
    Example:
      binomia sweep sir --vary a=0.0001:0.001:0.0001 --vary b=0.1:0.5:0.05 --runs 400 --plot surface.png
    """
    loaded = load_model(model, settings)
    grid: Any = {
        name: parse_list(f"--vary {name}", text, dated=loaded.calendar is not None)
        for name, text in parse_settings(vary, "--vary").items()
    }
    names, varied = list(grid), sum(len(values) > 1 for values in grid.values())
    if design is not None:
        if vary:
            raise InputError("give --vary or --design, not both")
        grid, names = cli.read_design(design, reading)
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
    cli.show_sweep(result, names, until, out)
    report_seed(seed, result.attrs.get("seed"))
    if plot:
        with cli.drawing(plot):
            bn.plot.surface(result, kind=kind)
