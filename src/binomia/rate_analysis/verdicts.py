"""Refusing a verdict that the flat prior makes and the counts don't.

The flat prior adds a success and a failure to each arm, which lifts a small arm far more than a large one when events
are rare. So each chance that leans well away from even is worked out again under a prior with next to no weight.
"""

from collections.abc import Mapping

from binomia.distributions.beta import Beta
from binomia.distributions.gamma import Gamma
from binomia.errors import InputError, quote
from binomia.rate_analysis.best import prob_best
from binomia.rate_analysis.comparison import Comparison, compare, format_chance

_WEIGHTLESS, _WEIGHTLESS_GAMMA = Beta(0.01, 0.01), Gamma(0.01, 1e-100)
_VERDICT = 0.4  # of the way from even chances to certainty: 0.7, between two arms
_LEAST_KEPT = 1 / 3  # of a verdict's lead over even chances, without the prior
_ADVICE = "set the option prior to the rates that you expect"
_OR_FLAT = ", or to 1,1 if any rate is as likely as another"


class NoVerdictError(InputError):
    """The counts are sound, but too few to compare."""


def refuse_empty_arms(arms: Mapping[str, tuple[int, float]], *, per_exposure: bool) -> None:
    for name, (_, trials) in arms.items():
        if not trials:
            raise NoVerdictError(
                f"{quote(name)} has no {'exposure' if per_exposure else 'trials'}, so only the prior could rank it; "
                f"leave it out, or {_ADVICE}{_OR_FLAT * (not per_exposure)}"
            )


def refuse_prior_verdicts(
    arms: Mapping[str, tuple[int, float]], control: str, results: Mapping[str, Comparison], best: Mapping[str, float]
) -> None:
    """`results` and `best` are the flat prior's figures for these successes, and trials or exposures."""
    per_exposure = next(iter(results.values())).control.per_exposure
    weightless: Beta | Gamma = _WEIGHTLESS_GAMMA if per_exposure else _WEIGHTLESS
    alone = {name: weightless.update(*counts) for name, counts in arms.items()}
    spelt = {name: "{} ({:,}/{:,.13g})".format(quote(name), *counts) for name, counts in arms.items()}
    for name, flat in results.items():
        bare = compare(alone[control], alone[name], better=flat.better, margin=flat.margin)
        by = f" by more than {flat.margin:g}" if flat.margin else ""
        for figure, winner, loser in [("prob_better", name, control), ("prob_worse", control, name)]:
            if _is_prior_made(chance := getattr(flat, figure), getattr(bare, figure), even=0.5):
                raise _refusal(f"{spelt[winner]} beats {spelt[loser]}{by}", chance, per_exposure)
            if flat.margin and _is_prior_made(1 - chance, 1 - getattr(bare, figure), even=0.5):
                raise _refusal(f"{spelt[winner]} doesn't beat {spelt[loser]}{by}", 1 - chance, per_exposure)
    leader, even = max(best, key=best.__getitem__), 1 / len(arms)
    if _is_prior_made(best[leader], 0, even=even):  # or the integral is needless
        chances = dict(zip(alone, prob_best(alone.values(), better=flat.better), strict=True))
        if _is_prior_made(best[leader], chances[leader], even=even):
            raise _refusal(f"{spelt[leader]} is the best", best[leader], per_exposure)


def _is_prior_made(chance: float, without: float, *, even: float) -> bool:
    return chance - even >= _VERDICT * (1 - even) and without - even < _LEAST_KEPT * (chance - even)


def _refusal(claim: str, chance: float, per_exposure: bool) -> InputError:
    return NoVerdictError(
        f"a flat prior gives a chance of {format_chance(chance)} that {claim}, but the counts alone don't show it; "
        f"{_ADVICE}{_OR_FLAT * (not per_exposure)}"
    )
