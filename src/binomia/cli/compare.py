"""The `compare` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.counts import PRIOR_FORMS, Better, Exposure, Margin, Successes, Trials, parse_counts, parse_priors
from binomia.cli.options import Mass, Out, Period, Plot, reader_options
from binomia.cli.values import parse_share
from binomia.errors import InputError, quote


@reader_options(without=["weeks"])
def compare(
    data: Annotated[
        list[str],
        typer.Argument(metavar="COUNTS|FILE", help="Successes/trials for each arm, the control first; or a table."),
    ],
    successes: Successes = None,
    trials: Trials = None,
    exposure: Exposure = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The column that names the arms. May be repeated.")
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Compare separately for each value of this column. May be repeated."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Give the verdict as it developed along this column.")
    ] = None,
    period: Period = None,
    control: Annotated[
        str | None, typer.Option(metavar="ARM", help="The arm to compare with, if not control or placebo.")
    ] = None,
    better: Better = "higher",
    margin: Margin = "0",
    prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[ARM=]A,B|FILE",
            help=f"{PRIOR_FORMS}, for one arm or for the rest. May be repeated. "
            "By default flat, unless that would decide.",
        ),
    ] = None,
    mass: Mass = 0.95,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """\b
    Examples:
      binomia compare 12,000/100,000 13,150/100,000 --margin 1%
      binomia compare examples/synthetic_defects.csv --successes defects --trials inspected \\
          --by line --control North --better lower
    """
    from binomia.rate_analysis.strata import arms_in, compared, table_of

    priors, least = parse_priors(prior or [], reading, is_only_file=successes is None), parse_share("--margin", margin)
    for_tables: dict[str, Any] = {"trials": trials, "exposure": exposure, "within": within}
    for_tables |= {"time": time, "period": period}
    if exposure:
        priors |= {name: bn.Gamma(p.alpha, p.beta) for name, p in priors.items() if isinstance(p, bn.Beta)}
    counts: list[tuple[dict[str, Any], Any]]
    if successes is None and by is None:
        tallies = [parse_counts(text, "name its columns with --successes and --by") for text in data]
        if option := next((name for name, value in for_tables.items() if value), None):
            raise InputError(f"--{option} needs a table, not counts such as {quote(data[0])}")
        treatments = ["treatment"] if len(data) == 2 else [f"treatment {number}" for number in range(1, len(data))]
        counts = [({}, dict(zip(["control", *treatments], tallies, strict=True)))]
    elif successes is None or by is None or len(data) > 1:
        raise InputError("to compare the arms in a table, give one file, and both --successes and --by")
    else:
        counts = arms_in(data[0], successes=successes, by=by, control=control, **for_tables, **reading)
    options: dict[str, Any] = {"better": better, "margin": least, "mass": mass}
    found = compared(counts, control, priors or None, time=time, per_exposure=exposure is not None, **options)
    table = table_of(found)
    title = f"A {better} rate is better{f', by more than {least:g}' if least else ''}. "
    title += f"Estimates are medians, with {100 * mass:.10g}% intervals."
    if time is not None:
        title += "\nEach period has all counts up to its end. For the cost of peeking, see plan --looks."
    cli.show(table, out, terminal=cli.readable_comparisons(found), title=title)
    if plot:
        with cli.drawing(plot):
            if time is not None:
                bn.plot.verdicts(table)
            elif len(found) > 1:
                bn.plot.intervals(cli.arm_estimates(found, "exposure" if exposure else "trials", mass), sort=False)
            elif len(table) == 1:
                ((name, result),) = found[0].results.items()
                bn.plot.comparison(result, names=(found[0].control, name))
            else:
                bn.plot.densities(found[0].posteriors, overlay=True)
