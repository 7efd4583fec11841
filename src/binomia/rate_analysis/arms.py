"""An arm of a comparison, in the form that quadrature needs: a weighted sum of Betas, or a table of points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import Discrete
from binomia.distributions.logmass import beta_remainder
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, quote, unknown_name
from binomia.rate_analysis.logit import beta_cdf, landmarks, log_density_drop

Posterior = Beta | Mixture | Discrete

DEEPEST = 750.0  # a density that has fallen by this many powers of e is 0 in double precision


@dataclass(frozen=True)
class Smooth:
    """A weighted sum of Betas. Its functions take logits, and its density is that of the logit."""

    alpha: Floats
    beta: Floats
    weights: Floats
    peaks: Floats  # each component's weight times its greatest density

    @classmethod
    def of(cls, alpha: Floats, beta: Floats, weights: Floats) -> Self:
        return cls(alpha, beta, weights, weights * np.exp(-elementwise(beta_remainder, alpha, beta)))

    def density(self, u: Floats) -> Floats:
        return self.peaks @ np.exp(log_density_drop(self.alpha[:, None], self.beta[:, None], u))

    def cdf(self, u: Floats) -> Floats:
        return self.weights @ beta_cdf(self.alpha[:, None], self.beta[:, None], u)

    def sf(self, u: Floats) -> Floats:
        return self.weights @ beta_cdf(self.beta[:, None], self.alpha[:, None], -u)

    def mirrored(self) -> "Smooth":
        """The law of 1 - X."""
        return Smooth(self.beta, self.alpha, self.weights, self.peaks)

    @cached_property
    def meshes(self) -> Floats:
        return landmarks(self.alpha, self.beta)

    def extent(self, depth: float = DEEPEST) -> tuple[float, float]:
        """Logits beyond which the density of every component has fallen by a factor of exp(depth)."""
        inside = self._drops > -depth
        return self.meshes[:, :-1][inside[:, 1:]].min(), self.meshes[:, 1:][inside[:, :-1]].max()

    @cached_property
    def _drops(self) -> Floats:
        return log_density_drop(self.alpha[:, None], self.beta[:, None], self.meshes)


@dataclass(frozen=True)
class Points:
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


Arm = Smooth | Points


def as_arm(name: str, posterior: object) -> Arm:
    """`posterior` as an arm, if it is a single distribution of numbers."""
    if isinstance(posterior, Discrete):
        if not posterior.is_numeric:
            raise InputError(f"{name} must be a distribution of numbers, not of labels")
        possible = posterior.probabilities > 0
        return Points(posterior.values[possible].astype(float), posterior.probabilities[possible])
    if isinstance(posterior, Mixture):
        live = posterior.weights > 0
        return Smooth.of(posterior.betas.alpha[live], posterior.betas.beta[live], posterior.weights[live])
    if not isinstance(posterior, Beta):
        raise InputError(f"{name} must be a Beta, a Mixture or a Discrete, not {quote(posterior)}")
    if posterior.shape:
        raise InputError(f"{name} must be a single Beta, not an array of them")
    return Smooth.of(np.array([posterior.alpha], dtype=float), np.array([posterior.beta], dtype=float), np.ones(1))


def prefers_higher(better: str) -> bool:
    if better not in ("higher", "lower"):
        raise unknown_name("direction", better, ("higher", "lower"), place="better")
    return better == "higher"


def logit_of(values: Floats) -> Floats:
    """The logits of any numbers: those at or past 0 and 1 lie beyond everything that a Beta can take."""
    return np.clip(special.logit(np.clip(values, 0, 1)), -1e200, 1e200)
