"""The `backtest` command."""

import contextlib
from typing import Annotated

import typer

import binomia as bn
from binomia import cli
from binomia.cli.fit_options import Budget, SavedFit
from binomia.cli.model_options import NOT_CONVERGED, Runs, report_seed
from binomia.cli.options import Out, Period, Plot, Scheduler, Seed, Threads, WeekEnds
from binomia.cli.values import parse_list


def backtest(
    file: SavedFit,
    origins: Annotated[
        str, typer.Option(metavar="TIMES", help="When to forecast from: a comma list, or first:last:step.")
    ],
    horizon: Annotated[float, typer.Option(metavar="TIME", help="How far ahead, in the model's time unit.")],
    period: Period = None,
    week_ends: WeekEnds = None,
    runs: Runs = 1000,
    ess: Annotated[
        float | None, typer.Option(metavar="N", help="The effective draws to reach. By default, the fit's.")
    ] = None,
    budget: Budget = None,
    seed: Seed = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """A terminal shows the means by horizon; a pipe or --out gets every forecast. Lower scores are better. The exit
    status is 3 if a fit didn't converge.

    \b
    Example:
      binomia fit examples/boarding_school.toml examples/boarding_school.csv --ess 100 --out school.nc
      binomia backtest school.nc --origins 8:10:2 --horizon 3 --plot backtest.png
    """
    fit, times = bn.Fit.load(file), parse_list("--origins", origins, dated=True)
    with contextlib.nullcontext() if scheduler is None else cli.executor_at(scheduler) as executor:
        table = bn.backtest(
            fit,
            origins=times,
            horizon=horizon,
            period=period,
            week_ends=week_ends,
            runs=runs,
            ess=ess,
            budget=budget,
            rng=seed,
            threads=threads,
            executor=executor,
        )
    cli.show_scores(table, out, f", with seed {table.attrs['seed']}")
    report_seed(seed, table.attrs["seed"])
    if plot:
        with cli.drawing(plot):
            bn.plot.backtest(table)
    if "warning" in table:
        raise typer.Exit(NOT_CONVERGED)
