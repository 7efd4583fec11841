"""The `score` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.fit_options import Cumulative, Gaps, Time
from binomia.cli.options import Out, Period, reader_options


@reader_options(without=["spellings"])
def score(
    forecasts: Annotated[str, typer.Argument(metavar="FORECASTS", help="Quantiles, as from forecast --quantiles.")],
    truth: Annotated[str, typer.Argument(metavar="TRUTH", help="A table of what happened.")],
    time: Time = None,
    count: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of counts, unless it is named as the target.")
    ] = None,
    period: Period = None,
    gaps: Gaps = None,
    cumulative: Cumulative = None,
    out: Out = None,
    **reading: Any,
) -> None:
    """A terminal shows the means by horizon; a pipe or --out gets every forecast. Lower scores are better.

    \b
    Example:
      binomia score examples/italy_quantiles.csv examples/italy_cases_2020.csv
    """
    table = bn.score(
        forecasts, truth, time=time, count=count, period=period, gaps=gaps, cumulative=cumulative, **reading
    )
    cli.show_scores(table, out)
