"""The `households` command."""

from typing import Annotated, Literal

import typer

from binomia.cli.files import Decimal, Sheet, Totals, warnings_as_notices
from binomia.cli.options import Mass, Out, Plot, Prior, parse_prior, refuse_overwriting
from binomia.cli.output import drawing, show


@warnings_as_notices()
def households(
    data: Annotated[str, typer.Argument(metavar="FILE", help="A row for each outbreak, or each kind of outbreak.")],
    susceptibles: Annotated[str, typer.Option(metavar="COLUMN", help="Members at risk, besides the first cases.")],
    infected: Annotated[str, typer.Option(metavar="COLUMN", help="How many of those were infected in the end.")],
    initial: Annotated[str | None, typer.Option(metavar="COLUMN", help="The first cases. By default, one.")] = None,
    count: Annotated[str | None, typer.Option(metavar="COLUMN", help="How many households a row stands for.")] = None,
    zeros: Annotated[
        Literal["recorded", "omitted"] | None, typer.Option(help="What became of outbreaks with no further case.")
    ] = None,
    prior: Prior = "1,1",
    mass: Mass = 0.95,
    decimal: Decimal = None,
    sheet: Sheet = None,
    totals: Totals = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """Estimate the Reed-Frost transmission probability from the final sizes of household outbreaks.

    \b
    Example:
      binomia households examples/synthetic_households.csv --susceptibles at_risk --infected cases --count households
    """
    import pandas as pd

    import binomia as bn

    refuse_overwriting(out, data, prior)
    posterior = bn.households(
        data,
        susceptibles=susceptibles,
        infected=infected,
        initial=initial,
        count=count,
        zeros=zeros,
        prior=parse_prior(prior, decimal=decimal, totals=totals),
        decimal=decimal,
        sheet=sheet,
        totals=totals,
    )
    low, high = posterior.interval(mass)
    summary = {"mean": posterior.mean(), "sd": posterior.std(), "mode": posterior.mode()}
    show(
        pd.DataFrame([summary | {"low": low, "median": posterior.median(), "high": high}]),
        out,
        title=f"The chance that one case infects one household member, with its {100 * mass:g}% credible interval",
    )
    if plot:
        with drawing(plot):
            bn.plot.households(posterior, mass=mass)
