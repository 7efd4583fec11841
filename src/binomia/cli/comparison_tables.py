"""Comparisons, as the `compare` command shows them."""

import pandas as pd

from binomia.rate_analysis.comparison import format_chance
from binomia.rate_analysis.strata import Stratum


def arm_estimates(strata: list[Stratum], size: str, mass: float) -> pd.DataFrame:
    """Each arm's rate, as `rates` would give it."""
    rows = [
        (", ".join(map(str, [*each.place.values(), name])), *each.arms[name], rate.mean(), *rate.interval(mass))
        for each in strata
        for name, rate in each.posteriors.items()
    ]
    label = ", ".join([*strata[0].place, "arm"])
    table = pd.DataFrame(rows, columns=[label, "successes", size, "mean", "low", "high"])
    table.attrs["mass"] = mass
    return table


def readable_comparisons(strata: list[Stratum]) -> pd.DataFrame:
    """For one comparison, a line for each figure; for more, a line for each arm."""
    rows, control = [], strata[0].control
    for each in strata:
        counts = {name: "{:,}/{:,.13g}".format(*tally) for name, tally in each.arms.items()}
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
