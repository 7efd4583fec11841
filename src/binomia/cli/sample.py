"""The `sample` command."""

from typing import Annotated

import typer

from binomia.cli.files import Decimal, Sheet, Totals, warnings_as_notices
from binomia.cli.options import Out, Plot, Seed, refuse_overwriting
from binomia.cli.output import drawing, notice, show


@warnings_as_notices()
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
    decimal: Decimal = None,
    sheet: Sheet = None,
    totals: Totals = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """Draw from a table of values and weights.

    \b
    Example:
      binomia sample examples/synthetic_arrivals.csv -n 10000 --check --seed 1
    """
    import pandas as pd

    import binomia as bn
    from binomia.checks import whole_number
    from binomia.rate_analysis.priors import read_table

    refuse_overwriting(out, table)
    refuse_overwriting(plot, table)
    count = whole_number("-n", size, low=1)
    law = read_table(table, values=values, weights=weights, decimal=decimal, sheet=sheet, totals=totals)
    draws = law.sample(count, rng=seed)
    result = law.check(draws) if check or plot else None
    if check and result:
        show(result.table, out)
        notice(result.summary())
    else:
        show(pd.DataFrame({"value": draws}, copy=False), out)
    if plot and result:
        with drawing(plot):
            bn.plot.check(result)
