"""The `forecast` command."""

from typing import Annotated

import typer

import binomia as bn
from binomia import cli
from binomia.cli.model_options import Keep, Runs, exit_unless_converged, parse_changes, report_seed
from binomia.cli.options import Out, Plot, Seed, Threads
from binomia.cli.simulate import show_runs
from binomia.cli.values import parse_names


def forecast(
    file: Annotated[str, typer.Argument(metavar="FIT", help="A .nc file that fit --out wrote.")],
    until: Annotated[str, typer.Option(metavar="TIME", help="When to stop: a time in the model, or a date.")],
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change a parameter or series from the last row on. May be repeated.",
        ),
    ] = None,
    runs: Runs = 1000,
    every: Annotated[float | None, typer.Option(metavar="TIME", help="The time between rows.")] = None,
    keep: Keep = None,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """A terminal shows a summary; a pipe or --out gets every run. The exit status is 3 if the fit didn't converge.
    For the cases that a change averts, give the fit to `binomia scenarios`.

    \b
    Example:
      binomia fit examples/boarding_school.toml examples/boarding_school.csv --out flu.nc
      binomia forecast flu.nc --until 20 --set gamma=1 --plot forecast.png
    """
    fit, kept = bn.Fit.load(file), parse_names(keep)
    changes = parse_changes(fit.model, settings)
    result = fit.forecast(until=until, runs=runs, changes=changes, every=every, keep=kept, rng=seed, threads=threads)
    show_runs(result, out, with_flows=bool(kept), first=1)
    report_seed(seed, result)
    if plot:
        with cli.drawing(plot):
            bn.plot.fit(fit, forecast=result)
    exit_unless_converged(fit)
