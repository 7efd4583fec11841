"""The `rate` command."""

from typing import Annotated, Any

import pandas as pd
import typer

import binomia as bn
from binomia import cli
from binomia.cli.counts import Successes, Trials, parse_count, parse_counts, parse_prior, parse_share
from binomia.cli.options import PERIOD, By, Mass, Out, Plot, reader_options
from binomia.cli.output import show
from binomia.errors import InputError, quote
from binomia.rate_analysis.batches import with_fingerprints
from binomia.rate_analysis.rates import RECORD_COLUMNS


@reader_options()
def rate(
    data: Annotated[
        list[str],
        typer.Argument(metavar="COUNTS... | FILE", help="Successes/trials, in one batch or several; or a table."),
    ],
    successes: Successes = None,
    trials: Trials = None,
    exposure: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="In place of trials: person-years, or the like.")
    ] = None,
    by: By = None,
    prior: Annotated[
        str | None,
        typer.Option(
            metavar="A,B|FILE", help="A Beta's shapes (default 1,1), a table of weights, or with --exposure a Gamma's."
        ),
    ] = None,
    mass: Mass = 0.95,
    target: Annotated[
        str | None, typer.Option(metavar="RATE", help="Add the chance of a rate above this: 0.1, 10%, or as per --per.")
    ] = None,
    per: Annotated[str, typer.Option(metavar="N", help="Give rates per so many, such as 1000.")] = "1",
    pool: Annotated[bool, typer.Option("--pool", help="Share information between the groups.")] = False,
    time: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Give the running rate along this. Twice: year, week.")
    ] = None,
    period: Annotated[str | None, PERIOD] = None,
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
        show(with_fingerprints(table) if out else table, out, terminal=_readable(table), title=title + note)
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
        show(table, out, terminal=_readable(table), title=title + note)
    else:
        show(table, out, terminal=_readable(table), title=f"{title}, on all counts up to each batch{note}")
    if plot:
        belief = bn.Beta(1, 1) if belief is None else belief
        with cli.drawing(plot):
            if len(batches) == 1:
                bn.plot.update(belief, *batches[0], mass=mass)
            else:
                bn.plot.history(belief, batches)


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """Without what is only for carrying on, and with running totals headed as such, beside the period's own counts."""
    first = list(table.columns).index("successes")
    size = table.columns[first + 1]
    shown = table.drop(columns=table.columns[first:].intersection([*RECORD_COLUMNS, "new_exposure", "per"]))
    if "new_successes" not in table:
        return shown
    for name in ("new_successes", f"new_{size}"):
        shown.insert(shown.columns.get_loc("successes"), name.replace("_", " "), table[name], allow_duplicates=True)
    total = "faded" if "half_life" in table else "total"
    return shown.rename(columns={name: f"{total} {name}" for name in ("successes", size)})
