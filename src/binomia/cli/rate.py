"""The `rate` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.counts import PRIOR_FORMS, Exposure, Successes, Trials, parse_count, parse_counts, parse_prior
from binomia.cli.options import By, Mass, Out, Period, Plot, reader_options
from binomia.cli.values import parse_share
from binomia.errors import InputError, quote


@reader_options()
def rate(
    data: Annotated[
        list[str],
        typer.Argument(metavar="COUNTS|FILE", help="Successes/trials, in one batch or several; or a table."),
    ],
    successes: Successes = None,
    trials: Trials = None,
    exposure: Exposure = None,
    by: By = None,
    prior: Annotated[
        str | None,
        typer.Option(
            metavar="A,B|FILE",
            help=f"{PRIOR_FORMS}. By default flat.",
        ),
    ] = None,
    mass: Mass = 0.95,
    target: Annotated[
        str | None, typer.Option(metavar="RATE", help="Add the chance of a rate above this: 0.1, 10%, or as per --per.")
    ] = None,
    per: Annotated[str, typer.Option(metavar="N", help="Give rates per so many, such as 1000.")] = "1",
    pool: Annotated[bool, typer.Option("--pool", help="Share information between the groups.")] = False,
    time: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Give the running rate along this. Twice: year, then week or month."),
    ] = None,
    period: Period = None,
    half_life: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Fade old evidence: '4 weeks', or a number (days, for dates).")
    ] = None,
    previous: Annotated[str | None, typer.Option(metavar="FILE", help="An earlier result to carry on from.")] = None,
    repeated: Annotated[
        str | None, typer.Option(metavar="add", help="Count data that --previous seems to hold already.")
    ] = None,
    out: Out = None,
    plot: Plot = None,
    funnel: Annotated[bool, typer.Option("--funnel", help="Make --plot a funnel, which names the outliers.")] = False,
    **reading: Any,
) -> None:
    """\b
    Examples:
      binomia rate 39/60 --prior 15,5 --mass 0.98
      binomia rate 7/10 6/10 9/10 --plot history.png
      binomia rate examples/synthetic_defects.csv --successes defects --trials inspected --by line
    """
    if funnel and (not plot or time or successes is None):
        raise InputError("--funnel needs a table, --successes and --plot FILE, and takes no --time")
    belief: Any = None if prior is None else parse_prior(prior, reading, is_only_file=successes is None)
    if exposure and isinstance(belief, bn.Beta):
        belief = bn.Gamma(belief.alpha, belief.beta)
    scale = parse_count("--per", per)
    level = None if target is None else parse_share("--target", target) * (scale if "%" in target else 1)
    settings: dict[str, Any] = {"prior": belief, "mass": mass, "target": level, "per": scale}
    unit = f" per {scale:,}" * (scale != 1)
    title = f"Posterior mean and {100 * mass:g}% credible interval{unit}"
    note = "" if level is None else f"\nprob_above is the chance of a rate above {level:,.12g}{unit}"
    for_tables: dict[str, Any] = {"trials": trials, "by": by, "pool": pool, "time": time, "period": period}
    for_tables |= {"half_life": half_life, "previous": previous, "exposure": exposure, "repeated": repeated}
    if successes is not None:
        if len(data) > 1:
            raise InputError(f"give one table, not {len(data)}; to add another to a result, use --previous")
        table = bn.rates(data[0], successes=successes, **settings, **for_tables, **reading)
        if time:
            title += ", on all counts up to the end of each period"
        if "half_life" in table:
            title += f", faded with a half-life of {table['half_life'].iloc[0]:g}"
            title += " days" * (table[table.attrs["time"]].dtype.kind == "M")
        cli.show_rates(table, out, title + note, to_carry_on=True)
        if plot:
            with cli.drawing(plot):
                (bn.plot.funnel if funnel else bn.plot.intervals)(table)
        return

    batches = [parse_counts(text, "name a column with --successes") for text in data]
    if option := next((name.replace("_", "-") for name, value in for_tables.items() if value), None):
        raise InputError(f"--{option} needs a table and --successes, not counts such as {quote(data[0])}")
    hits, tries = zip(*batches, strict=True)
    columns = {"batch": range(1, len(batches) + 1), "successes": hits, "trials": tries}
    table = bn.rates(columns, successes="successes", trials="trials", time="batch", **settings)
    if len(batches) == 1:
        table = table.drop(columns=["batch", "new_successes", "new_trials"])
    else:
        title += ", on all counts up to each batch"
    cli.show_rates(table, out, title + note, to_carry_on=False)
    if plot:
        belief = bn.Beta(1, 1) if belief is None else belief
        with cli.drawing(plot):
            if len(batches) == 1:
                bn.plot.update(belief, *batches[0], mass=mass)
            else:
                bn.plot.history(belief, batches)
