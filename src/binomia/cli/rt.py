"""The `rt` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.fit_options import Budget, Cumulative, Ess, Gaps, Shared, Start, Time, Unit, saved_if_whole
from binomia.cli.model_options import Runs, exit_unless_converged, report_seed
from binomia.cli.options import Mass, Out, Plot, Seed, Threads, reader_options
from binomia.cli.values import parse_names


@reader_options()
def rt(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table of cases, by day or by week.")],
    generation: Annotated[
        str,
        typer.Option(
            metavar="LAW",
            help='The days from one infection to the next: "gamma(shape, rate)", "lognormal(log_mean, log_sd)", or '
            'weights from day 0, as in "[0, 0.3, 0.7]".',
        ),
    ],
    delay: Annotated[
        str | None, typer.Option(metavar="LAW", help="The days from infection to report. By default, none.")
    ] = None,
    time: Time = None,
    cases: Annotated[str, typer.Option(metavar="COLUMN", help="The column of cases.")] = "cases",
    by: Unit = None,
    shared: Shared = None,
    start: Start = None,
    gaps: Gaps = None,
    cumulative: Cumulative = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="A time or a date to stop at. By default, two weeks on.")
    ] = None,
    runs: Runs = 1000,
    ess: Ess = None,
    budget: Budget = None,
    mass: Mass = 0.9,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """A terminal shows the latest weeks; a pipe or --out gets every day. An --out file that ends in .nc holds the whole
    fit instead, to forecast from or update. The exit status is 3 if the fit didn't converge.

    \b
    Example:
      binomia rt examples/italy_cases_2020.csv --generation "gamma(2.5, 0.5)" --delay "gamma(4, 0.5)" --plot rt.png
    """
    reading |= {"time": time, "cases": cases, "start": start, "gaps": gaps, "cumulative": cumulative}
    reading |= {"by": by, "shared": parse_names(shared), "ess": ess, "budget": budget, "rng": seed}
    options = {name: value for name, value in reading.items() if value is not None}
    fit = bn.rt(file, generation=generation, delay=delay, threads=threads, **options)
    out = saved_if_whole(fit, out)
    outlooks = cli.show_rt(fit, out, mass, until=until, runs=runs, threads=threads)
    report_seed(seed, fit.seed)
    if plot:
        with cli.drawing(plot):
            bn.plot.rt(fit, outlooks)
    exit_unless_converged(fit)
