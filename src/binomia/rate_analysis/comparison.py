"""Comparing two arms: the chance that one is better, by how much, and the cost of choosing wrongly."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.checks import number
from binomia.distributions.arrays import interval_mass
from binomia.distributions.gamma import Gamma
from binomia.distributions.roots import Indices, normal_score_gap, solve_by_secants
from binomia.numerals import figures
from binomia.rate_analysis.arms import Arm, PointMasses, Posterior, as_arms, margin_of_rates, prefers_higher
from binomia.rate_analysis.pairs import expected_excess, prob_above

_WIDEST_LOG_RATIO = 600.0  # a ratio past exp(600), or its inverse, is given as infinity or 0


class Estimate(NamedTuple):
    """A posterior median, and an interval with equal tails."""

    median: float
    low: float
    high: float

    def spelled(self) -> list[str]:
        """The three numbers, with enough digits to tell them apart however narrow the interval."""
        narrowness = abs(self.median) / (self.high - self.low) if self.high > self.low else 0
        digits = 3 + math.ceil(math.log10(narrowness)) if 10 < narrowness < 1e13 else 4
        return [figures(value, digits) for value in self]

    def __str__(self) -> str:
        return "{} ({} to {})".format(*self.spelled())


class Comparison:
    """What `compare` returns. Each figure is worked out when it is first asked for."""

    def __init__(
        self, control: Posterior | Gamma, treatment: Posterior | Gamma, *, better: str, margin: float, mass: float
    ) -> None:
        self.control, self.treatment, self.better = control, treatment, better
        self.margin, self.mass = number("margin", margin), interval_mass(mass, whole=False)
        (x, y), self._unit = as_arms({"control": control, "treatment": treatment})
        self._arms = x, y
        tables = [arm.values for arm in self._arms if isinstance(arm, PointMasses)]
        if not isinstance(control, Gamma) and all(values[0] >= 0 and values[-1] <= 1 for values in tables):
            margin_of_rates(margin)
        # In this order, the treatment is better when the second is the greater.
        self._ranked = self._arms if prefers_higher(better) else (self._arms[1], self._arms[0])

    @cached_property
    def prob_better(self) -> float:
        """The probability that the treatment beats the control by more than the margin. A tie is no win."""
        return prob_above(*self._ranked, shift=self.margin / self._unit)

    @cached_property
    def prob_worse(self) -> float:
        """The probability that the control beats the treatment by more than the margin."""
        return prob_above(self._ranked[1], self._ranked[0], shift=self.margin / self._unit)

    @cached_property
    def loss_control(self) -> float:
        """The expected loss of choosing the control: how far it falls short of the treatment, 0 where it doesn't."""
        return self._unit * expected_excess(*self._ranked)

    @cached_property
    def loss_treatment(self) -> float:
        """The expected loss of choosing the treatment."""
        return self._unit * expected_excess(self._ranked[1], self._ranked[0])

    @cached_property
    def difference(self) -> Estimate:
        """Treatment minus control."""
        centre = self.treatment.mean() - self.control.mean()
        spread = math.hypot(self.control.std(), self.treatment.std())
        limit = sum(np.abs(arm.values).max() if isinstance(arm, PointMasses) else 1.0 for arm in self._arms)
        if isinstance(self.control, Gamma):
            limit = max(self.control.isf(1e-30), self.treatment.isf(1e-30))
        found = self._estimate(
            lambda a, b, shift: prob_above(a, b, shift=shift / self._unit), float(centre), spread, limit=limit
        )
        return self._tidied(found, np.add, np.subtract)

    @cached_property
    def ratio(self) -> Estimate:
        """Treatment over control. NaN if an arm can be negative; 0 / 0 counts as 1, for the arms are then equal."""
        x, y = self._arms
        if any(isinstance(arm, PointMasses) and arm.values[0] < 0 for arm in self._arms):
            return Estimate(math.nan, math.nan, math.nan)
        both_zero = math.prod(
            a.probabilities[0] if isinstance(a, PointMasses) and not a.values[0] else 0 for a in (x, y)
        )
        means = [max(float(arm.mean()), 1e-100) for arm in (self.control, self.treatment)]
        spread = math.hypot(self.control.std() / means[0], self.treatment.std() / means[1])
        logs = self._estimate(
            lambda a, b, log: prob_above(a, b, factor=math.exp(log)) + both_zero * (log < 0),
            math.log(means[1] / means[0]),
            spread,
            limit=_WIDEST_LOG_RATIO,
        )
        found = [math.exp(log) if abs(log) < _WIDEST_LOG_RATIO - 1 else math.exp(log * math.inf) for log in logs]
        return self._tidied(found, np.multiply, np.divide)

    def _tidied(self, found: list[float], apply: np.ufunc, contrast: np.ufunc) -> Estimate:
        """Between two tables, move each quantile from within rounding of a possible contrast onto it."""
        x, y = self._arms
        if isinstance(x, PointMasses) and isinstance(y, PointMasses):
            with np.errstate(all="ignore"):
                for index, value in enumerate(found):
                    partners = ((y.values[1:] + y.values[:-1]) / 2).searchsorted(apply(x.values, value))
                    possible = np.append(contrast(y.values[partners], x.values), contrast(1.0, 1.0))
                    if math.isfinite(value):
                        found[index] = float(possible[np.nanargmin(np.abs(possible - value))])
        return Estimate(*found)

    def _estimate(
        self, above: Callable[[Arm, Arm, float], float], centre: float, spread: float, *, limit: float
    ) -> list[float]:
        """The median and interval of a contrast that changes sign when the arms swap. `above` is its upper tail."""
        x, y = self._arms
        tail = (1 - self.mass) / 2
        # The high end is found as the low end of the swapped contrast, so that each search is on a small tail.
        first, second = [y, y, x], [x, x, y]
        levels, sign = np.array([0.5, tail, tail]), np.array([1.0, 1.0, -1.0])
        stepped = isinstance(x, PointMasses) and isinstance(y, PointMasses)

        def gap(points: Floats, which: Indices) -> Floats:
            cdf = np.array([above(first[i], second[i], -at) for i, at in zip(which, points, strict=True)])
            if stepped:  # the quantile is the first value whose CDF reaches the level, within rounding
                return np.where(cdf >= levels[which] * (1 - 1e-12 * sign[which]), 1.0, -1.0)
            return normal_score_gap(cdf, levels[which])

        start = sign * centre + spread * special.ndtri(levels)
        found = solve_by_secants(gap, -limit, limit, start=start, scale=spread or 1.0)
        median, low, high = (sign * found + 0.0).tolist()
        return [median, min(low, median), max(high, median)]  # they can cross by a rounding error

    def difference_cdf(self, value: float) -> float:
        """The probability that treatment minus control is at most `value`."""
        return 1 - prob_above(*self._arms, shift=number("value", value) / self._unit)

    def to_dict(self) -> dict[str, str | float]:
        """Every figure by name, to make a row of a table."""
        row: dict[str, str | float] = {"better": self.better, "margin": self.margin}
        row |= {"prob_better": self.prob_better, "prob_worse": self.prob_worse}
        for name, estimate in (("difference", self.difference), ("ratio", self.ratio)):
            row |= {f"{name}_{part}": value for part, value in estimate._asdict().items()}
        return row | {"loss_control": self.loss_control, "loss_treatment": self.loss_treatment}

    def summary(self, control: str = "control", treatment: str = "treatment") -> list[tuple[str, str]]:
        """The main figures as (label, text), with the arms called by these names."""
        by = f" by more than {self.margin:g}" if self.margin else ""
        return [
            (f"P({treatment} is better{by})", format_chance(self.prob_better)),
            (f"{treatment} - {control}", str(self.difference)),
            (f"{treatment} / {control}", str(self.ratio)),
            (f"expected loss, choosing {control}", figures(self.loss_control)),
            (f"expected loss, choosing {treatment}", figures(self.loss_treatment)),
        ]

    def __repr__(self) -> str:
        lines = self.summary()
        width = max(len(label) for label, _ in lines)
        heading = f"Comparison: {self.better} is better; medians with {100 * self.mass:.10g}% intervals"
        return "\n".join([heading, *(f"  {label:<{width}}  {text}" for label, text in lines)])


def compare(
    control: Posterior | Gamma,
    treatment: Posterior | Gamma,
    *,
    better: str = "higher",
    margin: float = 0.0,
    mass: float = 0.95,
) -> Comparison:
    """Compare two independent posteriors, each a Beta, a Mixture or a Discrete, or both Gammas, by quadrature.

    `better` says whether a "higher" or a "lower" rate is wanted. The treatment wins if it beats the control by more
    than `margin`; a negative margin asks whether it is no worse than that. `mass` is the probability in each interval.
    """
    return Comparison(control, treatment, better=better, margin=margin, mass=mass)


def format_chance(chance: float) -> str:
    """A probability to four figures, or a bound if it is nearly certain either way."""
    return "> 0.9999" if chance > 0.9999 else "< 0.0001" if chance < 0.0001 else figures(chance)
