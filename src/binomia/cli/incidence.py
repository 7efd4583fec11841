"""The `incidence` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.options import By, Out, Period, WeekEnds, reader_options
from binomia.errors import InputError


@reader_options()
def incidence(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table of cases or of counts; - is standard input.")],
    time: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="The column of dates, weeks or day numbers. Twice: year, then week or month."
        ),
    ] = None,
    by: By = None,
    count: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Add up this column of counts. May be repeated.")
    ] = None,
    no_count: Annotated[bool, typer.Option("--no-count", help="Each row is one case, whatever it holds.")] = False,
    dates: Annotated[
        str | None,
        typer.Option(metavar="columns", help="Each date heads a column. For running totals, add --cumulative cases."),
    ] = None,
    period: Period = None,
    week_ends: WeekEnds = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="The last day to count, with zeros up to it.")] = None,
    cumulative: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Take the rises in this running total. May be repeated.")
    ] = None,
    no_cumulative: Annotated[
        bool, typer.Option("--no-cumulative", help="The counts are new ones, though they never fall.")
    ] = False,
    wide: Annotated[bool, typer.Option("--wide", help="Give each group a column, as fit needs.")] = False,
    undated: Annotated[str | None, typer.Option(metavar="drop", help="Leave out the rows without a time.")] = None,
    falls: Annotated[
        str | None,
        typer.Option(metavar="revise|skip", help="Where a total falls: lower the earlier ones, or skip the low ones."),
    ] = None,
    gaps: Annotated[
        str | None, typer.Option(metavar="carried", help="Put each rise in a total in the period of its report.")
    ] = None,
    out: Out = None,
    **reading: Any,
) -> None:
    """\b
    Example:
      binomia incidence examples/synthetic_care_home.csv --time onset --by role --wide
    """
    if no_count and (count or cumulative or dates):
        raise InputError("--no-count is for a row for each case, so leave out --count, --cumulative and --dates")
    if no_cumulative and cumulative:
        raise InputError("give either --cumulative or --no-cumulative")
    counts = bn.incidence(
        file,
        time=time,
        by=by,
        count=False if no_count else count,
        dates=dates,
        period=period,
        week_ends=week_ends,
        gaps=gaps,
        end=end,
        cumulative=False if no_cumulative else cumulative,
        wide=wide,
        undated=undated,
        falls=falls,
        **reading,
    )
    cli.show(counts.astype({name: "Int64" for name in counts if counts[name].hasnans}), out)
