"""Planning a study of two arms: the chance that it ends in a win, and the trials that it needs."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from binomia.arrays import Floats
from binomia.checks import number, require_memory, whole_number
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import Discrete
from binomia.distributions.posteriors import check_prior
from binomia.errors import InputError, quote, unknown_name
from binomia.rate_analysis.arms import BetaSum, Posterior, as_arm, margin_of_rates, prefers_higher
from binomia.rate_analysis.frontier import Counts, Outcomes, first_wins
from binomia.rate_analysis.pairs import prob_above

ARMS = ("control", "treatment")
MOST_TRIALS = 10**9
_MOST_LOOKS = 1000
_MOST_COUNTS = 2_000_000  # that an arm may plausibly end on
_MOST_PRODUCTS = 1e12  # in carrying the counts from look to look: about a minute's work
_TAIL = 1e-11  # of an arm's counts, left out at each end
_SAW_TOOTH = 10  # sizes

Priors = Posterior | Mapping[str, Posterior] | None
SoFar = Sequence[tuple[int, int]] | None


def power(
    trials: int | tuple[int, int],
    *,
    control: float | Posterior,
    treatment: float | Posterior,
    threshold: float = 0.975,
    looks: int = 1,
    prior: Priors = None,
    margin: float = 0.0,
    better: str = "higher",
    so_far: SoFar = None,
) -> float:
    """The chance that `prob_better` passes `threshold` at any of `looks` evenly spaced looks, summed exactly.

    Args:
        trials: The trials still to come in each arm, or a pair: the control's and the treatment's.
        control, treatment: The true rates. A distribution in place of a number gives assurance: the mean power.
        prior: The Beta or Mixture that the analysis will use, or a dict with one for "control" or "treatment".
            By default Beta(1, 1).
        margin, better: As for `compare`.
        so_far: The (successes, trials) already seen, for the control and for the treatment. They count in the
            analysis, and leave the true rates as you gave them.
    """
    study = Study(
        control, treatment, threshold=threshold, looks=looks, prior=prior, margin=margin, better=better, so_far=so_far
    )
    return float(study.by_look(trials)[-1])


def sample_size(
    *,
    control: float | Posterior,
    treatment: float | Posterior,
    power: float = 0.8,
    threshold: float = 0.975,
    looks: int = 1,
    prior: Priors = None,
    margin: float = 0.0,
    better: str = "higher",
    so_far: SoFar = None,
) -> int:
    """The trials that each arm still needs, to reach this `power`. The other arguments are those of `bn.power`.

    Counts are whole, so power rises in a saw-tooth. This size reaches the power, and none of the ten below it does.
    """
    study = Study(
        control, treatment, threshold=threshold, looks=looks, prior=prior, margin=margin, better=better, so_far=so_far
    )
    return study.size_for(power)


class _Plausible(NamedTuple):
    """The counts of new successes in so many new trials, and their chances, but for the far tails."""

    counts: Counts
    chances: Floats
    trials: int


@dataclass(frozen=True)
class _Arm:
    truth: Posterior
    prior: BetaSum
    successes: int
    trials: int

    @functools.cached_property
    def rates(self) -> tuple[float, float]:
        return self.truth.ppf(_TAIL), self.truth.isf(_TAIL)

    def plausible(self, trials: int) -> _Plausible:
        low, high = (
            trials * rate + side * (7.5 * math.sqrt(trials * rate * (1 - rate)) + 20)
            for rate, side in zip(self.rates, (-1, 1), strict=True)
        )
        low, high = max(int(low), 0), min(int(high), trials)
        if high - low > _MOST_COUNTS:
            raise InputError(
                f"with {trials:,} trials, an arm could end on any of {high - low:,} counts, and the most is "
                f"{_MOST_COUNTS:,}; give fewer trials, or numbers for the true rates"
            )
        counts = np.arange(low, high + 1)
        chances = np.exp(self.truth.log_evidence(counts, trials))
        kept = (chances.cumsum() > _TAIL) & (chances[::-1].cumsum()[::-1] > _TAIL)
        return _Plausible(counts[kept], chances[kept] / chances[kept].sum(), trials)

    def outcomes(self, new: _Plausible) -> Outcomes:
        return Outcomes(self.prior, self.successes + new.counts, self.trials + new.trials)


class Study:
    """A design, checked, and waiting for its size. The arms are held in the order that makes a win Y > X + margin."""

    def __init__(
        self,
        control: float | Posterior,
        treatment: float | Posterior,
        *,
        threshold: float = 0.975,
        looks: int = 1,
        prior: Priors = None,
        margin: float = 0.0,
        better: str = "higher",
        so_far: SoFar = None,
    ) -> None:
        self.threshold, self.margin = number("threshold", threshold), margin_of_rates(margin)
        if not 1e-6 <= self.threshold <= 1 - 1e-6:
            raise InputError(f"threshold must be from 0.000001 to 0.999999, such as 0.975, not {quote(threshold)}")
        self.looks, self.better = whole_number("looks", looks, low=1, high=_MOST_LOOKS), better
        self._order = slice(None, None, 1 if prefers_higher(better) else -1)
        truths = map(_truth, ARMS, (control, treatment))
        parts = zip(truths, _priors(prior), _counts(so_far), strict=True)
        self._arms = [_Arm(truth, belief, *counts) for truth, belief, counts in parts][self._order]

    def schedule(self, trials: Any) -> Counts:
        """The new trials by each look, in a row for the control and one for the treatment."""
        pair = trials if isinstance(trials, tuple | list) and len(trials) == 2 else (trials, trials)
        sizes = [whole_number("trials", size, low=1, high=MOST_TRIALS) for size in pair]
        if self.looks > max(sizes):
            raise InputError(f"{self.looks:,} looks need at least as many trials, not {max(sizes):,}")
        return -(np.outer(sizes, -np.arange(1, self.looks + 1)) // self.looks)

    def by_look(self, trials: Any) -> Floats:
        """The chance of a win by each look.

        Given the counts at a look, every order of them is as likely, whatever the true rates. So one table, `won`,
        serves all rates: for each pair of counts, the chance that the way to them passed through a win.
        """
        sizes = self.schedule(trials)[self._order].T.tolist()
        (x, y), found = self._arms, []
        last = x.plausible(sizes[-1][0]), y.plausible(sizes[-1][1])
        if self.looks > 1:
            self._refuse_too_much(len(last[0].counts), len(last[1].counts), max(sizes[-1]))
        won, before = np.empty(0), None
        for look, (m, n) in enumerate(sizes, start=1):
            rows, columns = last if look == self.looks else (x.plausible(m), y.plausible(n))
            first = first_wins(x.outcomes(rows), y.outcomes(columns), self.margin, self.threshold)
            if self.looks == 1:
                found.append(rows.chances @ np.append(columns.chances[::-1].cumsum()[::-1], 0)[first])
                break
            if before is None:
                won = np.zeros((len(rows.counts), len(columns.counts)))
            else:
                won = _looking_back(rows, before[0]) @ won @ _looking_back(columns, before[1]).T
            won[np.arange(len(columns.counts)) >= first[:, None]] = 1
            found.append(rows.chances @ won @ columns.chances)
            before = rows, columns
        return np.minimum(found, 1.0)

    def size_for(self, power: float) -> int:
        if not 0 < (wanted := number("power", power)) <= 0.999999:
            raise InputError(f"power must be above 0 and at most 0.999999, such as 0.8, not {quote(power)}")
        excess = functools.cache(lambda size: self.by_look(size)[-1] - wanted)
        low = high = self.looks
        if excess(low) >= 0:
            return low
        self._refuse_out_of_reach(wanted)
        while excess(high) < 0:
            if high == MOST_TRIALS:
                raise InputError(f"a power of {wanted:g} needs over {MOST_TRIALS:,} trials in each arm")
            low, high = high, min(2 * high, MOST_TRIALS)
        size = round(scipy.optimize.brentq(lambda size: excess(round(size)), low, high, xtol=0.5))
        while excess(size) < 0:
            size += 1
        while fewer := next((n for n in range(max(size - _SAW_TOOTH, self.looks), size) if excess(n) >= 0), None):
            size = fewer
        return size

    def _refuse_out_of_reach(self, wanted: float) -> None:
        ceiling = prob_above(*(as_arm("a true rate", arm.truth) for arm in self._arms), shift=self.margin)
        claim = f"the treatment's true rate is {self.better} than the control's"
        claim += f" by more than {self.margin:g}" * bool(self.margin)
        if not ceiling:
            raise InputError(f"no size gives that power unless {claim}; check the rates, or set the option better")
        if ceiling <= wanted:
            raise InputError(f"no size gives a power of {wanted:g}: the chance that {claim} is only {ceiling:.4g}")

    def _refuse_too_much(self, rows: int, columns: int, trials: int) -> None:
        what = f"{self.looks:,} looks at up to {trials:,} trials"
        advice = "give fewer looks or trials, or narrower true rates"
        if (self.looks - 1) * rows * columns * (rows + columns) > _MOST_PRODUCTS:
            raise InputError(f"{what} have too many outcomes to add up, {rows:,} by {columns:,}; {advice}")
        require_memory(what, 40 * max(rows, columns) ** 2, advice=advice)


def _looking_back(now: _Plausible, earlier: _Plausible) -> Floats:
    """The hypergeometric chance of each earlier count, in a row for each of the counts now."""
    gains = np.arange(now.counts[-1] - earlier.counts[0], now.counts[0] - earlier.counts[-1] - 1, -1)
    logs = sliding_window_view(_log_choose(now.trials - earlier.trials, gains), len(earlier.counts))[::-1]
    logs = logs + _log_choose(earlier.trials, earlier.counts)
    logs -= _log_choose(now.trials, now.counts)[:, None]
    return np.exp(np.maximum(logs, -60, out=logs), out=logs)  # underflow is slow


def _log_choose(n: int, k: Counts) -> Floats:
    inside = k.clip(0, n)
    return np.where(k == inside, -math.log1p(n) - special.betaln(inside + 1, n - inside + 1), -np.inf)


def _truth(name: str, rate: Any) -> Posterior:
    if isinstance(rate, Posterior):
        as_arm(name, rate)
        check_prior(rate)
        return rate
    if not 0 <= number(name, rate) <= 1:
        raise InputError(f"{name} must be a rate from 0 to 1, or a distribution of one, not {quote(rate)}")
    return Discrete([float(rate)], [1])


def _priors(prior: Priors) -> list[BetaSum]:
    given = prior if isinstance(prior, Mapping) else {} if prior is None else dict.fromkeys(ARMS, prior)
    for name in given:
        if name not in ARMS:
            raise unknown_name("arm", name, ARMS, place="prior")
    arms = [as_arm("prior", given.get(name, Beta(1, 1))) for name in ARMS]
    if len(smooth := [arm for arm in arms if isinstance(arm, BetaSum)]) < 2:
        raise InputError("a study is planned under a prior that is a Beta or a Mixture, not a table")
    return smooth


def _counts(so_far: Any) -> list[tuple[int, int]]:
    try:
        (a, m), (b, n) = [(0, 0), (0, 0)] if so_far is None else so_far
    except (TypeError, ValueError):
        raise InputError(
            f"so_far must be (successes, trials) for each arm, such as [(12, 100), (15, 100)], not {quote(so_far)}"
        ) from None
    m, n = (whole_number("the trials so far", trials, high=MOST_TRIALS) for trials in (m, n))
    return [(whole_number("the successes so far", k, high=trials), trials) for k, trials in [(a, m), (b, n)]]
