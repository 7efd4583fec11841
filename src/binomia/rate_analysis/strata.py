"""Comparing the arms of a table with their control: as a whole, inside each stratum, or through time."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from binomia.distributions.beta import Beta
from binomia.distributions.gamma import Gamma
from binomia.distributions.posteriors import check_prior
from binomia.errors import InputError, quote, unknown_name
from binomia.rate_analysis.arms import Posterior
from binomia.rate_analysis.best import prob_best
from binomia.rate_analysis.comparison import Comparison, compare
from binomia.rate_analysis.grouped import FLAT_GAMMA
from binomia.rate_analysis.rates import rates
from binomia.rate_analysis.verdicts import NoVerdictError, refuse_empty_arms, refuse_prior_verdicts
from binomia.tables.options import column_name, column_names, refuse_clashes
from binomia.tables.reading import Data

_MOST_ARMS = 2000

Arms = dict[str, tuple[int, float]]  # successes, and trials or exposure, by name
Priors = Posterior | Gamma | Mapping[Any, Posterior | Gamma] | None


@dataclass(frozen=True)
class Stratum:
    """Arms that are compared with each other, and the figures for them."""

    place: dict[str, Any]  # the value of each `within` column, and the time
    arms: Arms
    control: str
    posteriors: dict[str, Posterior | Gamma]
    results: dict[str, Comparison]
    best: dict[str, float]


def compare_rates(
    data: Data,
    *,
    successes: str,
    trials: str | None = None,
    exposure: str | None = None,
    by: str | Sequence[str],
    within: str | Sequence[str] | None = None,
    time: str | None = None,
    period: str | float | None = None,
    control: object = None,
    prior: Priors = None,
    better: str = "higher",
    margin: float = 0.0,
    mass: float = 0.95,
    **reading: Any,
) -> pd.DataFrame:
    """Compare each arm of a table with the control: a row each, with the figures of `compare` and `prob_best`.

    Args:
        data, successes, trials, exposure, period, reading: As for `rates`.
        by: The column or columns that name the arms.
        within: Columns of strata. Each stratum's arms meet its own control.
        time: A column of numbers or dates. Each period then gets the verdict on all counts up to its end.
        control: The control's name. By default the arm named "control" or "placebo", or else the first.
        prior: One for every arm, or a dict by arm, in which the key None serves the rest. With `exposure`, Gammas.
            By default flat, unless that would decide the verdict.
        better, margin, mass: As for `compare`.
    """
    grouping: dict[str, Any] = {"by": by, "within": within, "time": time, "period": period, "control": control}
    counts = arms_in(data, successes=successes, trials=trials, exposure=exposure, **grouping, **reading)
    options: dict[str, Any] = {"better": better, "margin": margin, "mass": mass}
    return table_of(compared(counts, control, prior, time=time, per_exposure=exposure is not None, **options))


def arms_in(
    data: Data, *, by: Any, within: Any, time: str | None, control: object, **options: Any
) -> list[tuple[dict[str, Any], Arms]]:
    """Each stratum's place and arms. The `options` are for `rates`."""
    by, within = column_names("by", by), column_names("within", within)
    if not by:
        raise InputError("by must name the column that names the arms")
    table = rates(data, by=[*within, *by], time=time, **options)
    keys = [*within] if time is None else [*within, column_name("time", time)]
    if time is not None:
        table = table.sort_values(keys, kind="stable")
    names = _names(table[list(by)].astype(str), None if control is None else str(control))
    strata: dict[tuple[Any, ...], Arms] = {}
    size = "trials" if options.get("exposure") is None else "exposure"
    columns = (table[column].tolist() for column in ("successes", size, *keys))
    for name, hits, tries, *key in zip(names, *columns, strict=True):
        strata.setdefault(tuple(key), {})[name] = hits, tries
    return [(dict(zip(keys, key, strict=True)), arms) for key, arms in strata.items()]


def compared(
    counts: list[tuple[dict[str, Any], Arms]],
    control: object,
    prior: Priors,
    *,
    time: str | None,
    per_exposure: bool,
    **options: Any,
) -> list[Stratum]:
    """Through time, a period that gives no verdict is left out, unless it is its stratum's last."""
    if not 2 <= (count := sum(len(arms) for _, arms in counts)) <= _MOST_ARMS:
        advice = "" if time is None else ", counting each once in every period; set the option period"
        raise InputError(f"a comparison needs from 2 to {_MOST_ARMS:,} arms, not {count:,}{advice}")
    names = list(dict.fromkeys(name for _, arms in counts for name in arms))
    chosen, priors = _control_among(sorted(names) if time else names, control), _priors_of(names, prior, per_exposure)
    found, skipped = [], []
    for place, arms in counts:
        try:
            found.append(_stratum(place, arms, chosen, priors, prior is None, options))
        except NoVerdictError as error:
            where = "".join(f"in {column} {quote(_spelt(value))}, " for column, value in place.items())
            if time is None or place[time] == counts[-1][0][time]:
                raise InputError(f"{where}{error}") from None
            skipped.append(f"{where}{error}")
    if skipped:
        warnings.warn(f"periods left out for want of a verdict: {len(skipped):,}; first, {skipped[0]}", stacklevel=3)
    return found


def table_of(strata: list[Stratum]) -> pd.DataFrame:
    rows = [
        (each.place, {"control": each.control, "treatment": name, **result.to_dict(), "prob_best": each.best[name]})
        for each in strata
        for name, result in each.results.items()
    ]
    refuse_clashes(list(rows[0][0]), rows[0][1])
    return pd.DataFrame([place | row for place, row in rows])


def _stratum(
    place: dict[str, Any], arms: Arms, control: str, priors: dict[str, Any], is_default: bool, options: dict[str, Any]
) -> Stratum:
    if control not in arms or len(arms) < 2:
        raise NoVerdictError(f"there is no arm {'but ' * (control in arms)}{quote(control)}; leave those rows out")
    if is_default:
        refuse_empty_arms(arms, per_exposure=priors[control].per_exposure)
    posteriors = {name: priors[name].update(*counts) for name, counts in arms.items()}
    results = {name: compare(posteriors[control], posteriors[name], **options) for name in arms if name != control}
    best = dict(zip(arms, prob_best(list(posteriors.values()), better=options["better"]), strict=True))
    if is_default:
        refuse_prior_verdicts(arms, control, results, best)
    return Stratum(place, arms, control, posteriors, results, best)


def _names(labels: pd.DataFrame, control: str | None) -> list[str]:
    """Each row's arm, from its cells in the `by` columns."""
    names = [", ".join(parts) for parts in labels.itertuples(index=False)]
    distinct, by = labels.drop_duplicates(), list(labels)
    if len(set(names)) < len(distinct):
        raise InputError("two arms get the same name when their by columns are joined by commas; rename one")
    shared = [column for column in by if 1 < distinct[column].nunique() < len(distinct)]
    if shared and (control is None or not _matching(names, control)):
        of_arms = next((column for column in by if _matching(distinct[column].tolist(), control or "control")), by[-1])
        others = " and ".join(quote(column) for column in by if column != of_arms)
        raise InputError(
            "those columns may name arms, or strata that each have a control; to compare inside each stratum, "
            f"set the option by to {quote(of_arms)} and set the option within to {others}, "
            f"or for one control, set the option control to its full name, such as {quote(names[0])}"
        )
    return names


def _matching(names: list[str], spelling: str) -> list[str]:
    exact = [name for name in names if name == spelling]
    return exact or [name for name in names if name.casefold() == spelling.strip().casefold()]


def _arm_named(names: list[str], spelling: object, place: str) -> str:
    if len(found := _matching(names, str(spelling))) != 1:
        raise unknown_name("arm", str(spelling), names, place=place)
    return found[0]


def _control_among(names: list[str], wanted: object) -> str:
    if wanted is not None:
        return _arm_named(names, wanted, "control")
    for usual in ("control", "placebo"):
        if len(found := _matching(names, usual)) == 1:
            return found[0]
    warnings.warn(f"taking {quote(names[0])} as the control; for another, set the option control", stacklevel=4)
    return names[0]


def _priors_of(names: list[str], prior: Priors, per_exposure: bool) -> dict[str, Posterior | Gamma]:
    if prior is None:
        return dict.fromkeys(names, FLAT_GAMMA if per_exposure else Beta(1, 1))
    given = prior if isinstance(prior, Mapping) else {None: prior}
    for each in given.values():
        check_prior(each, per_exposure=per_exposure)
    own = {_arm_named(names, name, "prior"): each for name, each in given.items() if name is not None}
    if None not in given and (bare := [name for name in names if name not in own]):
        raise InputError(f"{quote(bare[0])} has no prior; give it one, or add a prior that names no arm, for the rest")
    return {name: own[name] if name in own else given[None] for name in names}


def _spelt(value: Any) -> Any:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else value
