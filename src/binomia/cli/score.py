"""The `score` command."""

from typing import Annotated, Any

import pandas as pd
import typer

import binomia as bn
from binomia.cli.fit_options import Cumulative, Gaps, Time
from binomia.cli.options import PERIOD, Out, reader_options
from binomia.cli.output import show


@reader_options(without=["spellings"])
def score(
    forecasts: Annotated[str, typer.Argument(metavar="FORECASTS", help="Quantiles, as from forecast --quantiles.")],
    truth: Annotated[str, typer.Argument(metavar="TRUTH", help="A table of what happened.")],
    time: Time = None,
    count: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of counts, unless it is named as the target.")
    ] = None,
    period: Annotated[str | None, PERIOD] = None,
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
    show_scores(table, out)


def show_scores(table: pd.DataFrame, out: Any, note: str = "") -> None:
    scores = table.loc[:, "wis" : "baseline_wis" if "baseline_wis" in table else "covered_90"].astype(float)
    known = scores.dropna(subset=scores.columns.intersection(["wis", "baseline_wis"]))
    groups = known.groupby([table[name] for name in ("model_id", "target", "horizon") if name in table])
    means = groups.mean()
    means.insert(0, "forecasts", groups.size())
    if "baseline_wis" in means:
        means["relative_wis"] = means["wis"] / means["baseline_wis"]
    title = f"Means over the {len(known):,} of {len(table):,} forecasts that can be scored{note}"
    show(table, out, terminal=means, title=title)
