"""The `fit` command."""

import math
from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.fit_options import Budget, Cumulative, Ess, Gaps, Shared, Start, Time, Unit, saved_if_whole
from binomia.cli.model_options import Keep, Set, exit_unless_converged, is_saved_fit, load_model
from binomia.cli.options import Mass, Out, Plot, Seed, Threads, reader_options
from binomia.cli.values import parse_names
from binomia.errors import InputError


@reader_options()
def fit(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A model file or a built-in's name; or, alone, a saved fit (.nc) to show. Leave it out with --update.",
        ),
    ],
    file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="A table with a column for each observation.")
    ] = None,
    time: Time = None,
    by: Unit = None,
    shared: Shared = None,
    start: Start = None,
    gaps: Gaps = None,
    cumulative: Cumulative = None,
    cumulative_columns: Annotated[
        list[str] | None,
        typer.Option("--cumulative-column", metavar="COLUMN", help="A column of running totals. May be repeated."),
    ] = None,
    settings: Set = None,
    update: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A saved fit to start from. Its model and options are used on the table."),
    ] = None,
    states: Annotated[
        bool, typer.Option("--states", help="Give 1,000 hidden paths through the rows, in place of the summary.")
    ] = False,
    keep: Keep = None,
    ess: Ess = None,
    budget: Budget = None,
    mass: Mass = 0.95,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """An --out file that ends in .nc holds the whole fit, to forecast from or update; any other holds the summary, or
    the states. The exit status is 3 if the fit didn't converge.

    \b
    Examples:
      binomia fit examples/boarding_school.toml examples/boarding_school.csv --time day --out flu.nc --plot fit.png
      binomia fit flu.nc --states --keep I,infection --plot states.png
      binomia fit --update flu.nc examples/boarding_school.csv --out flu.nc
    """
    if cumulative_columns and cumulative is not None:
        raise InputError("--cumulative-column names the totals, so leave out --cumulative and --no-cumulative")
    if keep and not states:
        raise InputError("--keep chooses among the hidden states, so give --states too")
    reading |= {"time": time, "start": start, "gaps": gaps, "cumulative": cumulative_columns or cumulative}
    reading |= {"by": by, "shared": parse_names(shared), "ess": ess, "budget": budget, "rng": seed, "threads": threads}
    options = {name: value for name, value in reading.items() if value is not None}
    if update is None and is_saved_fit(model):
        if file is not None or settings or options.keys() - {"rng", "threads"}:
            raise InputError("a saved fit is shown as it is; to fit it again, give --update with it, and then a FILE")
        result = bn.Fit.load(model)
    elif update is None:
        if file is None:
            raise InputError("give a MODEL and then a FILE of counts, or --update with a saved fit and the FILE")
        result = bn.fit(load_model(model, settings), file, **options)
    elif file is not None or settings or by or shared:
        raise InputError("--update goes on from the saved fit, so give just the table, and no --set, --by or --shared")
    else:
        result = bn.Fit.load(update).update(model, **options)

    out, paths = saved_if_whole(result, out), None
    if states:
        paths = result.states(parse_names(keep), rng=result.seed if seed is None else seed, threads=threads)
        cli.show_runs(paths, out, with_flows=bool(keep))
    else:
        evidence = f"\n{result.log_evidence!r}" * (result.converged and math.isfinite(result.log_evidence.value))
        cli.show(result.summary(mass=mass), out, title=result.heading() + evidence)
    if plot:
        with cli.drawing(plot):
            bn.plot.fit(result) if paths is None else bn.plot.states(paths)
    exit_unless_converged(result)
