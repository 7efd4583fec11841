"""What the commands that fit share."""

from pathlib import Path
from typing import Annotated

import typer

import binomia as bn

SavedFit = Annotated[str, typer.Argument(metavar="FIT", help="A .nc file that fit --out wrote.")]
Time = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="The column of times, unless it is the only other. Twice: year, week."),
]
Start = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="When the model starts. By default 0, or an interval before the first date."),
]
Gaps = Annotated[
    str | None, typer.Option(metavar="carried|unobserved", help="Whether a count after absent rows includes theirs.")
]
Cumulative = Annotated[
    bool | None, typer.Option("--cumulative/--no-cumulative", help="Whether counts of flows are running totals.")
]
Unit = Annotated[
    str | None, typer.Option("--by", metavar="COLUMN", help="The column that names units, such as towns, to fit each.")
]
Shared = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A parameter that all the units share. May be repeated.")
]
Ess = Annotated[float | None, typer.Option(metavar="N", help="The effective draws to reach. By default, 400.")]
Budget = Annotated[
    float | None,
    typer.Option(metavar="N", help="The most evaluations of the likelihood. By default, 10 core-minutes' worth."),
]


def saved_if_whole(fit: "bn.Fit | bn.PanelFit", out: Path | None) -> Path | None:
    """Save the fit if `out` can hold all of it. Otherwise return `out`, for a table."""
    if out and out.suffix.lower() == ".nc":
        fit.save(out)
        return None
    return out
