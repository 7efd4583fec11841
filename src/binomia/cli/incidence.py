"""The `incidence` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia.cli.options import PERIOD, By, Out, reader_options
from binomia.cli.output import show


@reader_options()
def incidence(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table with a row for each case; - is standard input.")],
    time: Annotated[str, typer.Option(metavar="COLUMN", help="The column of dates, or of day numbers.")],
    by: By = None,
    period: Annotated[str, PERIOD] = "day",
    end: Annotated[str | None, typer.Option(metavar="TIME", help="The last day to count, with zeros up to it.")] = None,
    cumulative: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Take the rises in this running total. May be repeated.")
    ] = None,
    wide: Annotated[bool, typer.Option("--wide", help="Give each group a column, as fit needs.")] = False,
    undated: Annotated[str | None, typer.Option(metavar="drop", help="Leave out the rows without a time.")] = None,
    falls: Annotated[
        str | None,
        typer.Option(metavar="revise|skip", help="Where a total falls: lower the earlier ones, or skip the low ones."),
    ] = None,
    out: Out = None,
    **reading: Any,
) -> None:
    """\b
    Example:
      binomia incidence examples/synthetic_care_home.csv --time onset --by role --wide
    """
    counts = bn.incidence(
        file,
        time=time,
        by=by,
        period=period,
        end=end,
        cumulative=cumulative,
        wide=wide,
        undated=undated,
        falls=falls,
        **reading,
    )
    show(counts.astype({name: "Int64" for name in counts if counts[name].hasnans}), out)
