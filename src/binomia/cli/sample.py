"""The `sample` command."""

from typing import Annotated, Any

import pandas as pd
import typer

import binomia as bn
from binomia import cli
from binomia.checks import whole_number
from binomia.cli.notices import notice
from binomia.cli.options import Out, Plot, Seed, reader_options
from binomia.cli.output import show
from binomia.rate_analysis.priors import read_table


@reader_options(without=["date_order", "zone", "spellings"])
def sample(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A file of values and weights; - is standard input.")],
    size: Annotated[float, typer.Option("--size", "-n", metavar="N", help="How many values to draw.")] = 10,
    check: Annotated[
        bool, typer.Option("--check", help="Instead of the draws, show their counts beside the table's, and test them.")
    ] = False,
    values: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The values, if there are other columns.")
    ] = None,
    weights: Annotated[str | None, typer.Option(metavar="COLUMN", help="The weights, likewise.")] = None,
    seed: Seed = None,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """\b
    Example:
      binomia sample examples/synthetic_arrivals.csv -n 10000 --check --seed 1
    """
    count = whole_number("-n", size, low=1)
    law = read_table(table, values=values, weights=weights, **reading)
    draws = law.sample(count, rng=seed)
    result = law.check(draws) if check or plot else None
    if check and result:
        show(result.table, out)
        notice(result.summary())
    else:
        show(pd.DataFrame({"value": draws}, copy=False), out)
    if plot and result:
        with cli.drawing(plot):
            bn.plot.check(result)
