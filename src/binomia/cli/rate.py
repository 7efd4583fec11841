"""The `rate` command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from binomia.cli.files import By, DateOrder, Decimal, Sheet, Spellings, Totals, warnings_as_notices
from binomia.cli.options import Mass, Out, Plot, parse_counts, parse_prior, refuse_overwriting
from binomia.cli.output import drawing, show
from binomia.errors import InputError, quote

if TYPE_CHECKING:
    import pandas as pd


@warnings_as_notices()
def rate(
    data: Annotated[
        list[str],
        typer.Argument(metavar="COUNTS... | FILE", help="Successes/trials, in one batch or several; or a table."),
    ],
    successes: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of successes.")] = None,
    trials: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of trials. Without it, a row is one trial.")
    ] = None,
    by: By = None,
    prior: Annotated[
        str | None,
        typer.Option(metavar="A,B|FILE", help="A Beta's two shapes (default 1,1), or a table of values and weights."),
    ] = None,
    mass: Mass = 0.95,
    pool: Annotated[bool, typer.Option("--pool", help="Share information between the groups.")] = False,
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="Give the running rate along this column.")] = None,
    period: Annotated[
        str | None, typer.Option(metavar="SPAN", help="day, week, month, quarter, year, '2 weeks' or a number.")
    ] = None,
    half_life: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Fade old evidence: '4 weeks', or a number (days, for dates).")
    ] = None,
    previous: Annotated[str | None, typer.Option(metavar="FILE", help="An earlier result to carry on from.")] = None,
    repeated: Annotated[
        str | None, typer.Option(metavar="add", help="Count data that --previous seems to hold already.")
    ] = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    totals: Totals = None,
    spellings: Spellings = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """Estimate a rate from counts, or the rate of each group in a table.

    \b
    Examples:
      binomia rate 39/60 --prior 15,5 --mass 0.98
      binomia rate 7/10 6/10 9/10 --plot history.png
      binomia rate examples/synthetic_defects.csv --successes defects --trials inspected --by line
    """
    import binomia as bn

    refuse_overwriting(out, *data, prior)
    refuse_overwriting(plot, *data, prior, previous)
    reading = {"decimal": decimal, "totals": totals, "sheet": sheet if successes is None else None}
    belief = None if prior is None else parse_prior(prior, **reading)
    title = f"Posterior mean and {100 * mass:g}% credible interval"
    if successes is not None:
        if len(data) > 1:
            raise InputError(f"give one table, not {len(data)}; to add another to a result, use --previous")
        table = bn.rates(
            data[0],
            successes=successes,
            trials=trials,
            by=by,
            prior=belief,
            mass=mass,
            pool=pool,
            time=time,
            period=period,
            half_life=half_life,
            previous=previous,
            repeated=repeated,
            date_order=date_order,
            decimal=decimal,
            sheet=sheet,
            totals=totals,
            spellings=spellings,
        )
        from binomia.rate_analysis.batches import (
            with_fingerprints,  # only now, so that reading began before pandas loaded
        )

        if time is not None:
            title += ", on all counts up to the end of each period"
        if "half_life" in table:
            title += f", faded with a half-life of {table['half_life'].iloc[0]:g}"
            title += " days" * (table[time].dtype.kind == "M")
        show(with_fingerprints(table) if out else table, out, terminal=_readable(table), title=title)
        if plot:
            with drawing(plot):
                bn.plot.intervals(table)
        return

    batches = [parse_counts(text, "name a column with --successes") for text in data]
    for_tables = {"trials": trials, "by": by, "pool": pool, "time": time, "period": period, "half-life": half_life}
    for option, value in (for_tables | {"previous": previous, "repeated": repeated}).items():
        if value:
            raise InputError(f"--{option} needs a table and --successes, not counts such as {quote(data[0])}")
    hits, tries = zip(*batches, strict=True)
    columns = {"batch": range(1, len(batches) + 1), "successes": hits, "trials": tries}
    table = bn.rates(columns, successes="successes", trials="trials", time="batch", prior=belief, mass=mass)
    if len(batches) == 1:
        show(table.drop(columns=["batch", "new_successes", "new_trials"]), out, title=title)
    else:
        show(table, out, terminal=_readable(table), title=f"{title}, on all counts up to each batch")
    if plot:
        belief = bn.Beta(1, 1) if belief is None else belief
        with drawing(plot):
            if len(batches) == 1:
                bn.plot.update(belief, *batches[0], mass=mass)
            else:
                bn.plot.history(belief, batches)


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """Without what is only for carrying on, and with running totals headed as such, beside the period's own counts."""
    from binomia.rate_analysis.rates import RECORD_COLUMNS

    shown = table.drop(columns=list(RECORD_COLUMNS), errors="ignore")
    if "new_trials" not in table:
        return shown
    for name in ("new_successes", "new_trials"):
        shown.insert(shown.columns.get_loc("successes"), name.replace("_", " "), table[name], allow_duplicates=True)
    total = "faded" if "half_life" in table else "total"
    return shown.rename(columns={name: f"{total} {name}" for name in ("successes", "trials")})
