"""The Beta distribution: what is known about a rate after counting successes and failures."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from binomia.arrays import Floats
from binomia.checks import Seed
from binomia.distributions import estimation, quantiles, tails
from binomia.distributions.arrays import (
    common_shape,
    elementwise,
    floats,
    interval_mass,
    plain,
    points,
    probabilities,
    require,
)
from binomia.distributions.base import Size, generator, sample_shape
from binomia.distributions.conjugate import Conjugate, positive
from binomia.distributions.counts import future_counts, successes_and_trials
from binomia.distributions.discrete import Discrete
from binomia.distributions.logmass import beta_log_density, betabinomial_log_mass, betabinomial_log_weights


class Beta(Conjugate):
    """The distribution on [0, 1] with density proportional to x^(alpha - 1) (1 - x)^(beta - 1).

    `alpha` and `beta` are floats, or read-only arrays of one shape that hold a distribution per element.
    """

    def __init__(self, alpha: ArrayLike, beta: ArrayLike) -> None:
        super().__init__(alpha=alpha, beta=beta)

    @classmethod
    def from_mean(cls, mean: ArrayLike, strength: ArrayLike) -> Self:
        """The Beta with this mean that is worth `strength` trials: alpha + beta = strength."""
        rate, worth = floats("mean", mean), positive("strength", strength)
        require("mean", rate, (rate > 0) & (rate < 1), "above 0 and below 1")
        common_shape(mean=rate, strength=worth)
        return cls(rate * worth, (1 - rate) * worth)

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, float]) -> Self:
        """The Beta with the given `{probability: value}` quantiles: exact for two, least squares in logit for more.

        Quantiles that no Beta is near are refused.
        """
        return cls(*estimation.match_quantiles(quantiles))

    @classmethod
    def fit(cls, successes: ArrayLike, trials: ArrayLike) -> Self:
        """The spread of rates across groups, to serve as a prior for each.

        It is the beta-binomial maximum likelihood where the counts bound alpha + beta. Otherwise it has the mean and
        variance of a new group's rate under pooling. Counts that can't identify the shapes are refused.
        """
        return cls(*estimation.fit_groups(*map(np.ravel, successes_and_trials(successes, trials))))

    def ess(self) -> Any:
        """Its worth as a prior, in trials: alpha + beta."""
        return self.alpha + self.beta

    def mean(self) -> Any:
        return self.alpha / (self.alpha + self.beta)

    def var(self) -> Any:
        strength = self.alpha + self.beta
        return (self.alpha / strength) * (self.beta / strength) / (strength + 1)

    def mode(self) -> Any:
        """The peak. Without an inner one, the end with the smaller shape (0 if they tie); 0.5 for the uniform."""
        a, b = np.asarray(self.alpha), np.asarray(self.beta)
        peaked = (a > 1) & (b > 1)
        peak = (a - 1) / np.where(peaked, (a - 1) + (b - 1), 1)
        return plain(np.where(peaked, peak, np.where((a == 1) & (b == 1), 0.5, a > b)))

    def logpdf(self, x: ArrayLike) -> Any:
        return plain(beta_log_density(self._matching("x", points("x", x)), self.alpha, self.beta))

    def cdf(self, x: ArrayLike) -> Any:
        return self._evaluate(tails.cdf, "x", points("x", x).clip(0, 1))

    def sf(self, x: ArrayLike) -> Any:
        return self._evaluate(tails.sf, "x", points("x", x).clip(0, 1))

    def ppf(self, q: ArrayLike) -> Any:
        return self._evaluate(quantiles.lower_quantile, "q", probabilities("q", q))

    def isf(self, q: ArrayLike) -> Any:
        return self._evaluate(quantiles.upper_quantile, "q", probabilities("q", q))

    def hdi(self, mass: float = 0.95) -> tuple[Any, Any]:
        low, high = elementwise(quantiles.shortest_interval, self.alpha, self.beta, interval_mass(mass), outputs=2)
        return plain(low), plain(high)

    def sample(self, size: Size = None, *, rng: Seed = None) -> Any:
        """Draws of shape `size`, which must end in this Beta's own shape. By default, one from each distribution."""
        return plain(generator(rng).beta(self.alpha, self.beta, sample_shape(size, ending=self.shape)))

    def update(self, successes: ArrayLike, trials: ArrayLike) -> Self:
        """Beta(alpha + successes, beta + failures). Arrays of counts give a posterior per element."""
        k, n = successes_and_trials(successes, trials)
        return self._after(self._matching("successes", k), n)

    def log_evidence(self, successes: ArrayLike, trials: ArrayLike) -> Any:
        k, n = successes_and_trials(successes, trials)
        return plain(betabinomial_log_mass(self._matching("successes", k), n, self.alpha, self.beta))

    def predict(self, trials: int) -> Discrete:
        self._require_single("predict")
        k = future_counts(trials)
        return Discrete.from_log_weights(k.astype(np.int64), betabinomial_log_weights(k, self.alpha, self.beta))

    def _after(self, successes: Any, trials: Any) -> Self:
        return self._like(self.alpha + successes, self.beta + (trials - successes))

    def _evaluate(self, function: Callable[..., Floats], name: str, argument: Floats) -> Any:
        return plain(elementwise(function, self.alpha, self.beta, self._matching(name, argument)))
