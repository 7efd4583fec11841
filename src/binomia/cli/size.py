"""The `size` command."""

from typing import Annotated

import typer

import binomia as bn
from binomia import cli
from binomia.cli.model_options import ModelName, Set, load_model, moment
from binomia.cli.notices import notice
from binomia.cli.options import Out, Plot


def size(
    model: ModelName,
    settings: Set = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="The size at this time or date, not at the end; for up to 1,500 people."),
    ] = None,
    threshold: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The least size of a major outbreak. By default, the dip between humps."),
    ] = None,
    log: Annotated[bool, typer.Option("--log", help="Plot the probabilities on a log scale.")] = False,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """A terminal shows a summary. A pipe or --out gets the probability of every size.

    \b
    Example:
      binomia size sir --set a=0.001 --plot size.png
    """
    from binomia.simulation.statistics import LEVELS, STATISTICS

    law = bn.final_size(load_model(model, settings), until=until)
    major = bn.major_outbreak(law, threshold=threshold)
    summary = {"mean": law.mean(), "sd": law.std(), **dict(zip(STATISTICS[3:], law.ppf(LEVELS), strict=True))}
    summary |= {"P(none)": law.pmf(0), "P(major)": major.probability, "mean if major": major.mean_size}
    when = "by the epidemic's end" if until is None else f"by {moment(until)}"
    cli.show(
        {"size": law.values, "probability": law.probabilities},
        out,
        terminal={name: [value] for name, value in summary.items()},
        title=f"The exact number newly infected {when}, of {law.values[-1]:,} susceptibles",
    )
    notice(str(major))
    if plot:
        with cli.drawing(plot):
            bn.plot.final_size(law, threshold=threshold, log=log)
