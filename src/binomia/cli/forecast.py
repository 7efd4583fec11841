"""The `forecast` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.fit_options import SavedFit
from binomia.cli.model_options import Keep, Runs, exit_unless_converged, parse_changes, report_seed
from binomia.cli.options import Out, Period, Plot, Seed, Threads, WeekEnds
from binomia.cli.values import parse_list, parse_names
from binomia.errors import InputError


def forecast(
    file: SavedFit,
    until: Annotated[str, typer.Option(metavar="TIME", help="A time or a date to stop at.")],
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change a parameter or series from the last row on. May be repeated.",
        ),
    ] = None,
    runs: Runs = 1000,
    every: Annotated[
        float | None,
        typer.Option(metavar="TIME", help="The time between rows. By default 1, or the data's for counts of flows."),
    ] = None,
    keep: Keep = None,
    quantiles: Annotated[
        bool, typer.Option("--quantiles", help="Give each period's quantiles, as forecast hubs take them.")
    ] = False,
    period: Period = None,
    week_ends: WeekEnds = None,
    reference_date: Annotated[
        str | None, typer.Option(metavar="DATE", help="The end of horizon 0. By default, the last whole period's.")
    ] = None,
    levels: Annotated[
        str | None, typer.Option(metavar="LIST", help="The quantiles' levels. By default, the hubs' 23.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="NAME", help="The hub's name for the observation.")] = None,
    total: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Add the sum over a panel's units, under this label."),
    ] = None,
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
      binomia forecast flu.nc --until 20 --quantiles --out quantiles.csv
    """
    hub: dict[str, Any] = {"period": period, "week_ends": week_ends, "reference_date": reference_date, "target": target}
    hub |= {"total": total} | ({} if levels is None else {"levels": parse_list("--levels", levels, dated=False)})
    for name in (name for name, value in hub.items() if value is not None and not quantiles):
        raise InputError(f"--{name.replace('_', '-')} is for --quantiles; add that")
    fit, kept = bn.Fit.load(file), parse_names(keep)
    changes = parse_changes(fit.model, settings)
    result = fit.forecast(until=until, runs=runs, changes=changes, every=every, keep=kept, rng=seed, threads=threads)
    if quantiles:
        cli.show_quantiles(bn.quantiles(result, **hub), out, result.attrs["seed"])
    else:
        cli.show_runs(result, out, with_flows=bool(kept), first=1)
    report_seed(seed, result.attrs["seed"])
    if plot:
        with cli.drawing(plot):
            bn.plot.fit(fit, forecast=result)
    exit_unless_converged(fit)
