"""The `sample` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.notices import notice
from binomia.cli.options import Out, Plot, Seed, reader_options
from binomia.cli.values import typed_count


@reader_options(without=["date_order", "zone", "weeks", "spellings"])
def sample(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A file of values and weights; - is standard input.")],
    size: Annotated[
        int, typer.Option("--size", "-n", metavar="N", parser=typed_count, help="How many values to draw.")
    ] = 10,
    check: Annotated[
        bool, typer.Option("--check", help="Instead of the draws, show their counts beside the table's, and test them.")
    ] = False,
    values: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The values, if there are other columns.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The weights, if there are other columns.")
    ] = None,
    seed: Seed = None,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """\b
    Example:
      binomia sample examples/synthetic_arrivals.csv -n 10000 --check --seed 1
    """
    from binomia.rate_analysis.priors import read_table

    law = read_table(table, values=values, weights=weights, **reading)
    draws = law.sample(size, rng=seed)
    result = law.check(draws) if check or plot else None
    if check and result:
        cli.show(result.table, out)
        notice(result.summary())
    else:
        cli.show({"value": draws}, out)
    if plot and result:
        with cli.drawing(plot):
            bn.plot.check(result)
