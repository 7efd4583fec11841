"""An arm of a comparison, in the form that quadrature needs: a weighted sum of Betas, or a table of points.

Betas are taken on the logit scale, u = log(x / (1 - x)). There each has a smooth, log-concave density, whatever its
shapes, and rates near 0 and near 1 keep their digits.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.checks import number
from binomia.distributions.arrays import elementwise
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import Discrete
from binomia.distributions.gamma import LIMIT, Gamma
from binomia.distributions.logmass import beta_remainder
from binomia.distributions.mixture import Mixture
from binomia.distributions.tails import UNDERFLOW, logit_cdf
from binomia.errors import InputError, quote, unknown_name

Posterior = Beta | Mixture | Discrete

DOUBLINGS = np.concatenate([-(2.0 ** np.arange(48, 0, -1)), [0.0], 2.0 ** np.arange(1, 49)])
_DEEPEST = 750.0  # a density that has fallen by this many powers of e is 0 in double precision


@dataclass(frozen=True)
class BetaSum:
    """A weighted sum of Betas. Its functions take logits, and its density is that of the logit."""

    alpha: Floats
    beta: Floats
    weights: Floats
    peaks: Floats  # each component's weight times its greatest density

    @classmethod
    def of(cls, alpha: Floats, beta: Floats, weights: Floats) -> Self:
        return cls(alpha, beta, weights, weights * np.exp(-elementwise(beta_remainder, alpha, beta)))

    def density(self, u: Floats) -> Floats:
        return self.peaks @ np.exp(self._log_drops(u))

    def log_density(self, u: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.logaddexp.reduce(np.log(self.peaks)[:, None] + self._log_drops(u))

    def cdf(self, u: Floats) -> Floats:
        return self.weights @ logit_cdf(self.alpha[:, None], self.beta[:, None], u)

    def sf(self, u: Floats) -> Floats:
        return self.weights @ logit_cdf(self.beta[:, None], self.alpha[:, None], -u)

    def mirrored(self) -> "BetaSum":
        """The law of 1 - X."""
        return BetaSum(self.beta, self.alpha, self.weights, self.peaks)

    @cached_property
    def meshes(self) -> Floats:
        """For each Beta, a row of logits at doubling distances on both sides of its mode, which resolve it."""
        a, b = self.alpha[:, None], self.beta[:, None]
        return np.log(a / b) + np.minimum(np.sqrt(1 / a + 1 / b), 1.0) * DOUBLINGS

    @cached_property
    def extent(self) -> tuple[float, float]:
        """Logits beyond which the density of every component underflows."""
        return self.extent_within(_DEEPEST)

    def extent_within(self, depth: float) -> tuple[float, float]:
        """Logits beyond which the density of every component has fallen by `depth` powers of e."""
        inside = self._log_drops(self.meshes) > -depth
        return self.meshes[:, :-1][inside[:, 1:]].min(), self.meshes[:, 1:][inside[:, :-1]].max()

    def _log_drops(self, u: Floats) -> Floats:
        """Each Beta's log density, less that at its mode, without the cancellation of two huge logarithms."""
        a, b = self.alpha[:, None], self.beta[:, None]
        small, total = np.minimum(a, b), a + b
        shift = (u - np.log(a / b)) * np.where(a <= b, 1.0, -1.0)
        held = np.minimum(shift, UNDERFLOW)  # by then the logarithm below grows as the shift does
        return small * shift - total * (np.log1p(small / total * np.expm1(held)) + (shift - held))


@dataclass(frozen=True)
class PointMasses:
    """Increasing values and their probabilities."""

    values: Floats
    probabilities: Floats

    @cached_property
    def below(self) -> Floats:
        """At index i, the probability of the first i values."""
        return np.concatenate([[0.0], np.cumsum(self.probabilities)])

    @cached_property
    def above(self) -> Floats:
        """At index i, the probability of all but the first i values."""
        return np.concatenate([np.cumsum(self.probabilities[::-1])[::-1], [0.0]])


Arm = BetaSum | PointMasses


def as_arm(name: str, posterior: object) -> Arm:
    """`posterior` as an arm, if it is a single distribution of numbers."""
    if isinstance(posterior, Discrete):
        if not posterior.is_numeric:
            raise InputError(f"{name} must be a distribution of numbers, not of labels")
        possible = posterior.probabilities > 0
        return PointMasses(posterior.values[possible].astype(float), posterior.probabilities[possible])
    if isinstance(posterior, Mixture):
        live = posterior.weights > 0
        return BetaSum.of(posterior.betas.alpha[live], posterior.betas.beta[live], posterior.weights[live])
    if not isinstance(posterior, Beta):
        raise InputError(f"{name} must be a Beta, a Mixture or a Discrete, not {quote(posterior)}")
    if posterior.shape:
        raise InputError(f"{name} must be a single Beta, not an array of them")
    return BetaSum.of(np.array([posterior.alpha], dtype=float), np.array([posterior.beta], dtype=float), np.ones(1))


def as_arms(posteriors: Mapping[str, object]) -> tuple[list[Arm], float]:
    """Named posteriors as arms, and the unit in which those measure a rate.

    In a vast enough unit, no float can tell a Gamma from a Beta.
    """
    gammas = {name: each for name, each in posteriors.items() if isinstance(each, Gamma)}
    if not gammas:
        return [as_arm(name, each) for name, each in posteriors.items()], 1.0
    for name in posteriors:
        if name not in gammas or gammas[name].shape:
            raise InputError(f"rates per exposure compare only with each other: {name} must be a single Gamma")
    unit = LIMIT / min(each.beta for each in gammas.values())
    if max(each.beta for each in gammas.values()) * unit > 1e100:
        raise InputError("one Gamma's exposure is over 1e60 times another's; check their units")
    shapes = np.array([[[each.alpha], [each.beta * unit], [1.0]] for each in gammas.values()])
    return [BetaSum.of(*row) for row in shapes], unit


def prefers_higher(better: str) -> bool:
    if better not in ("higher", "lower"):
        raise unknown_name("direction", better, ("higher", "lower"), place="better")
    return better == "higher"


def margin_of_rates(margin: float) -> float:
    if not -1 < (checked := number("margin", margin)) < 1:
        rule = "a difference in rates, so it must be between -1 and 1"
        raise InputError(f"margin is {rule}, not {checked:g}; 5 percentage points are 0.05")
    return checked


def logit_of(values: Floats) -> Floats:
    """The logits of any numbers: those at or past 0 and 1 lie beyond everything that a Beta can take."""
    return np.clip(special.logit(np.clip(values, 0, 1)), -1e200, 1e200)
