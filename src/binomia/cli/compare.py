"""The `compare` command."""

from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd
import typer

import binomia as bn
from binomia import cli
from binomia.cli.counts import Successes, Trials, parse_counts, parse_prior
from binomia.cli.notices import notice
from binomia.cli.options import Mass, Out, Plot, reader_options
from binomia.cli.output import show
from binomia.errors import InputError, quote, unknown_name
from binomia.rate_analysis.arms import Posterior
from binomia.rate_analysis.comparison import Comparison, format_chance
from binomia.rate_analysis.verdicts import refuse_prior_verdicts
from binomia.tables.options import refuse_clashes

_MOST_ARMS = 2000

Arms = dict[str, tuple[int, int]]  # successes and trials, by name


@dataclass(frozen=True)
class _Stratum:
    """Arms that are compared with each other, and the figures for them."""

    place: dict[str, Any]  # the value of each --within column
    arms: Arms
    posteriors: dict[str, Posterior]
    results: dict[str, Comparison]
    best: dict[str, float]


@reader_options(without=["date_order", "zone"])
def compare(
    data: Annotated[
        list[str],
        typer.Argument(metavar="COUNTS|FILE", help="Successes/trials for each arm, the control first; or a table."),
    ],
    successes: Successes = None,
    trials: Trials = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The column that names the arms. May be repeated.")
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Compare separately for each value of this column. May be repeated."),
    ] = None,
    control: Annotated[
        str | None, typer.Option(metavar="ARM", help="The arm to compare with, unless one is named control.")
    ] = None,
    better: Annotated[str, typer.Option(metavar="higher|lower", help="Which way is better.")] = "higher",
    margin: Annotated[float, typer.Option(metavar="RATE", help="An arm wins only by more than this.")] = 0.0,
    prior: Annotated[
        str | None,
        typer.Option(
            metavar="A,B|FILE",
            help="A Beta's two shapes, or a table of values and weights. By default 1,1, unless that would decide.",
        ),
    ] = None,
    mass: Mass = 0.95,
    out: Out = None,
    plot: Plot = None,
    **reading: Any,
) -> None:
    """\b
    Examples:
      binomia compare 120/1000 150/1000
      binomia compare examples/synthetic_defects.csv --successes defects --trials inspected \\
          --by line --control North --better lower
    """
    belief = parse_prior("1,1" if prior is None else prior, reading, is_only_file=successes is None)
    within = within or []
    strata: dict[tuple[Any, ...], Arms]
    if successes is None and by is None:
        counts = [parse_counts(text, "name its columns with --successes and --by") for text in data]
        if trials is not None or within:
            raise InputError(f"--{'within' if within else 'trials'} needs a table, not counts such as {quote(data[0])}")
        treatments = ["treatment"] if len(data) == 2 else [f"treatment {number}" for number in range(1, len(data))]
        strata = {(): dict(zip(["control", *treatments], counts, strict=True))}
    elif successes is None or by is None or len(data) > 1:
        raise InputError("to compare the arms in a table, give one file, and both --successes and --by")
    else:
        table = bn.rates(
            data[0],
            successes=successes,
            trials=trials,
            by=[*within, *by],
            prior=belief,
            mass=mass,
            **reading,
        )
        strata = _arms_in(table, by, within, control)
    if not 2 <= (count := sum(map(len, strata.values()))) <= _MOST_ARMS:
        raise InputError(f"a comparison needs from 2 to {_MOST_ARMS:,} arms, not {count:,}")

    control = _control_among(list(dict.fromkeys(name for arms in strata.values() for name in arms)), control)
    options: dict[str, Any] = {"is_default": prior is None, "better": better, "margin": margin, "mass": mass}
    found = [
        _compared(dict(zip(within, key, strict=True)), arms, control, belief, **options) for key, arms in strata.items()
    ]
    rows = [
        (each.place, {"control": control, "treatment": name, **result.to_dict(), "prob_best": each.best[name]})
        for each in found
        for name, result in each.results.items()
    ]
    refuse_clashes(within, rows[0][1])
    title = f"A {better} rate is better{f', by more than {margin:g}' if margin else ''}. "
    title += f"Estimates are medians, with {100 * mass:.10g}% intervals."
    show(pd.DataFrame([place | row for place, row in rows]), out, terminal=_readable(found, control), title=title)
    if plot:
        with cli.drawing(plot):
            if len(found) > 1:
                bn.plot.intervals(table.astype(dict.fromkeys(by or (), str)), sort=False)
            elif len(rows) == 1:
                ((name, result),) = found[0].results.items()
                bn.plot.comparison(result, names=(control, name))
            else:
                bn.plot.densities(found[0].posteriors, overlay=True)


def _arms_in(table: pd.DataFrame, by: list[str], within: list[str], control: str | None) -> dict[tuple[Any, ...], Arms]:
    """The arms of each stratum in a table of rates."""
    labels = table[by].astype(str)
    names = [", ".join(parts) for parts in labels.itertuples(index=False)]
    distinct = labels.drop_duplicates()
    if len(set(names)) < len(distinct):
        raise InputError("two arms get the same name when their --by columns are joined by commas; rename one")
    shared = [column for column in by if 1 < distinct[column].nunique() < len(distinct)]
    if shared and (control is None or not _matching(names, control)):
        of_arms = next((column for column in by if _matching(distinct[column].tolist(), control or "control")), by[-1])
        others = " ".join(f"--within {quote(column)}" for column in by if column != of_arms)
        raise InputError(
            f"the --by columns may name arms, or strata that each have a control; to compare inside each stratum, give "
            f"--by {quote(of_arms)} {others}, or for one control, name it in full, such as --control {quote(names[0])}"
        )
    strata: dict[tuple[Any, ...], Arms] = {}
    columns = (table[column].tolist() for column in ("successes", "trials", *within))
    for name, hits, tries, *key in zip(names, *columns, strict=True):
        strata.setdefault(tuple(key), {})[name] = hits, tries
    return strata


def _compared(
    place: dict[str, Any], arms: Arms, control: str, prior: Posterior, is_default: bool, **options: Any
) -> _Stratum:
    where = "".join(f"in {column} {quote(value)}, " for column, value in place.items())
    if control not in arms or len(arms) < 2:
        raise InputError(f"{where}there is no arm {'but ' * (control in arms)}{quote(control)}; leave those rows out")
    posteriors = {name: prior.update(*counts) for name, counts in arms.items()}
    results = {name: bn.compare(posteriors[control], posteriors[name], **options) for name in arms if name != control}
    best = dict(zip(arms, bn.prob_best(list(posteriors.values()), better=options["better"]), strict=True))
    if is_default:
        try:
            refuse_prior_verdicts(arms, control, results, best)
        except InputError as error:
            raise InputError(f"{where}{error}") from None
    return _Stratum(place, arms, posteriors, results, best)


def _matching(names: list[str], spelling: str) -> list[str]:
    exact = [name for name in names if name == spelling]
    return exact or [name for name in names if name.casefold() == spelling.strip().casefold()]


def _control_among(names: list[str], wanted: str | None) -> str:
    found = _matching(names, "control" if wanted is None else wanted)
    if len(found) == 1:
        return found[0]
    if wanted is not None:
        raise unknown_name("arm", wanted, names, place="--control")
    notice(f"taking {quote(names[0])} as the control; choose another with --control")
    return names[0]


def _readable(strata: list[_Stratum], control: str) -> pd.DataFrame:
    """For one comparison, a line for each figure; for more, a line for each arm."""
    rows = []
    for each in strata:
        counts = {name: "{:,}/{:,}".format(*tally) for name, tally in each.arms.items()}
        if not each.place and len(each.results) == 1:
            ((name, result),) = each.results.items()
            lines = [(control, counts[control]), (name, counts[name]), *result.summary(control, name)]
            return pd.DataFrame(lines, columns=["figure", "value"])
        place = each.place.values()
        rows.append([*place, control, counts[control], "(control)", "", format_chance(each.best[control])])
        for name, result in each.results.items():
            chances = format_chance(result.prob_better), format_chance(each.best[name])
            rows.append([*place, name, counts[name], chances[0], str(result.difference), chances[1]])
    headings = [*strata[0].place, "arm", "counts", "P(better)", "difference from control", "P(best)"]
    return pd.DataFrame(rows, columns=headings)
