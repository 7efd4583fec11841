"""The `households` command."""

from typing import Annotated, Any, Literal

import typer

import binomia as bn
from binomia import cli
from binomia.cli.counts import Prior, parse_prior
from binomia.cli.options import Mass, Out, Plot, reader_options


@reader_options(without=["date_order", "zone", "weeks", "spellings"])
def households(
    data: Annotated[str, typer.Argument(metavar="FILE", help="A row for each outbreak, or each kind of outbreak.")],
    susceptibles: Annotated[str, typer.Option(metavar="COLUMN", help="Members at risk, besides the first cases.")],
    infected: Annotated[str, typer.Option(metavar="COLUMN", help="How many of those were infected in the end.")],
    initial: Annotated[str | None, typer.Option(metavar="COLUMN", help="The first cases. By default, one.")] = None,
    count: Annotated[str | None, typer.Option(metavar="COLUMN", help="How many households a row stands for.")] = None,
    zeros: Annotated[
        Literal["recorded", "omitted"] | None,
        typer.Option(metavar="recorded|omitted", help="What became of outbreaks with no further case."),
    ] = None,
    prior: Prior = "1,1",
    mass: Mass = 0.95,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """\b
    Example:
      binomia households examples/synthetic_households.csv --susceptibles at_risk --infected cases --count households
    """
    posterior = bn.households(
        data,
        susceptibles=susceptibles,
        infected=infected,
        initial=initial,
        count=count,
        zeros=zeros,
        prior=parse_prior(prior, reading),
        **reading,
    )
    low, high = posterior.interval(mass)
    summary = {"mean": posterior.mean(), "sd": posterior.std(), "mode": posterior.mode()}
    summary |= {"low": low, "median": posterior.median(), "high": high}
    cli.show(
        {name: [value] for name, value in summary.items()},
        out,
        title=f"The chance that one case infects one household member, with its {100 * mass:g}% credible interval",
    )
    if plot:
        with cli.drawing(plot):
            bn.plot.households(posterior, mass=mass)
