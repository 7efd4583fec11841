"""The `fit` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.model_options import ModelName, Set, exit_unless_converged, load_model
from binomia.cli.options import Mass, Out, Plot, Seed, Threads, reader_options
from binomia.cli.output import show
from binomia.errors import InputError


@reader_options(without=["spellings"])
def fit(
    model: ModelName,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table with a column for each observation.")],
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of times or dates, unless it is the only other.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the model starts: 0, or an interval before the first date.")
    ] = None,
    gaps: Annotated[
        str | None,
        typer.Option(metavar="carried|unobserved", help="Whether a count after absent rows includes theirs."),
    ] = None,
    cumulative: Annotated[
        bool | None, typer.Option("--cumulative/--no-cumulative", help="Whether counts of flows are running totals.")
    ] = None,
    cumulative_columns: Annotated[
        list[str] | None,
        typer.Option("--cumulative-column", metavar="COLUMN", help="A column of running totals. May be repeated."),
    ] = None,
    settings: Set = None,
    ess: Annotated[float, typer.Option(metavar="N", help="The effective draws to reach.")] = 400,
    budget: Annotated[
        float | None, typer.Option(metavar="N", help="The most evaluations of the likelihood: 10 core-minutes' worth.")
    ] = None,
    mass: Mass = 0.95,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """An --out file that ends in .nc holds the whole fit, to forecast from; any other holds the summary. The exit
    status is 3 if the fit didn't converge.

    \b
    Example:
      binomia fit examples/boarding_school.toml examples/boarding_school.csv --time day --out flu.nc --plot fit.png
    """
    loaded = load_model(model, settings)
    if cumulative_columns and cumulative is not None:
        raise InputError("--cumulative-column names the totals, so leave out --cumulative and --no-cumulative")
    reading |= {"time": time, "start": start, "gaps": gaps, "cumulative": cumulative_columns or cumulative}
    result = bn.fit(loaded, file, ess=ess, budget=budget, rng=seed, threads=threads, **reading)
    if out and out.suffix.lower() == ".nc":
        result.save(out)
        out = None
    show(result.summary(mass=mass), out, title=result.heading())
    if plot:
        with cli.drawing(plot):
            bn.plot.fit(result)
    exit_unless_converged(result)
