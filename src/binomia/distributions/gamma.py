"""The Gamma distribution: what is known about a rate after counting events in some exposure, such as person-years.

B times a Beta(alpha, B) tends to a Gamma(alpha, 1), and at B = 2^130 no float can tell them apart. So tails, quantiles
and shortest intervals are the Beta's, which keep their digits at any shape.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from binomia.arrays import Floats
from binomia.checks import Seed, number
from binomia.distributions import quantiles, tails
from binomia.distributions.arrays import elementwise, floats, interval_mass, plain, points, probabilities, require
from binomia.distributions.base import Size, generator, sample_shape
from binomia.distributions.conjugate import Conjugate
from binomia.distributions.counts import MAX_PREDICTED_TRIALS, events_and_exposure
from binomia.distributions.discrete import Discrete
from binomia.distributions.logmass import gamma_log_density, negative_binomial_log_mass
from binomia.errors import InputError

LIMIT = 2.0**130
_LARGEST_SHAPE = 1e15
_TINY = 1e-200  # below this, dividing by LIMIT could underflow, and a tail is the first term of its series
_UNPREDICTED = 1e-18  # the tail that `predict` leaves out


class Gamma(Conjugate):
    """The distribution of a positive rate with density proportional to x^(shape - 1) exp(-rate x).

    It is worth `shape` events in an exposure of `rate`. These are kept as `alpha` and `beta`, and may be arrays;
    the attribute `shape` is that of the arrays, as for a Beta.
    """

    per_exposure = True

    def __init__(self, shape: ArrayLike, rate: ArrayLike) -> None:
        super().__init__(shape=shape, rate=rate)
        require("shape", np.asarray(self.alpha), self.alpha <= _LARGEST_SHAPE, "at most 1e15")

    @property
    def rate(self) -> Any:
        """Another name for `beta`."""
        return self.beta

    def ess(self) -> Any:
        """Its worth as a prior, in units of exposure."""
        return self.beta

    def mean(self) -> Any:
        return self.alpha / self.beta

    def var(self) -> Any:
        return self.mean() / self.beta

    def mode(self) -> Any:
        return plain(np.maximum(self.alpha - 1, 0) / self.beta)

    def logpdf(self, x: ArrayLike) -> Any:
        return plain(elementwise(gamma_log_density, self._standard(x), self.alpha) + np.log(self.beta))

    def cdf(self, x: ArrayLike) -> Any:
        return plain(elementwise(_cdf, self.alpha, self._standard(x).clip(0, LIMIT)))

    def sf(self, x: ArrayLike) -> Any:
        return plain(elementwise(_sf, self.alpha, self._standard(x).clip(0, LIMIT)))

    def ppf(self, q: ArrayLike) -> Any:
        return self._from_logit(elementwise(quantiles.logit_quantile, self.alpha, LIMIT, self._levels(q)))

    def isf(self, q: ArrayLike) -> Any:
        return self._from_logit(-elementwise(quantiles.logit_quantile, LIMIT, self.alpha, self._levels(q)))

    def hdi(self, mass: float = 0.95) -> tuple[Any, Any]:
        if interval_mass(mass) == 1:
            return self.interval(1)
        low, high = elementwise(quantiles.shortest_interval, self.alpha, LIMIT, mass, outputs=2) * LIMIT / self.beta
        return plain(low), plain(high)

    def sample(self, size: Size = None, *, rng: Seed = None) -> Any:
        """Draws of shape `size`, which must end in this Gamma's own shape. By default, one from each distribution."""
        return plain(generator(rng).standard_gamma(self.alpha, sample_shape(size, ending=self.shape)) / self.beta)

    def update(self, events: ArrayLike, exposure: ArrayLike) -> Self:
        """Gamma(shape + events, rate + exposure). Arrays of counts give a posterior per element."""
        k, t = events_and_exposure(events, exposure)
        return self._after(self._matching("events", k), t)

    def log_evidence(self, events: ArrayLike, exposure: ArrayLike) -> Any:
        """The log probability, under this prior, of so many `events` in `exposure`: a negative binomial."""
        k, t = events_and_exposure(events, exposure)
        return plain(elementwise(negative_binomial_log_mass, self._matching("events", k), t, self.alpha, self.beta))

    def predict(self, exposure: float) -> Discrete:
        """A `Discrete` of the number of events in so much more `exposure`, less an upper tail of about 1e-18."""
        self._require_single("predict")
        t = events_and_exposure(0, number("exposure", exposure))[1]
        mean = self.isf(_UNPREDICTED) * t
        most = np.ceil(mean + 9 * np.sqrt(mean) + 30) if t else 0
        if most > MAX_PREDICTED_TRIALS:
            raise InputError(
                f"an exposure of {exposure:g} could bring {most:.3g} events; predict takes {MAX_PREDICTED_TRIALS:,}"
            )
        k = np.arange(int(most) + 1)
        return Discrete.from_log_weights(k, self.log_evidence(k, t))

    def _after(self, successes: Any, trials: Any) -> Self:
        return self._like(self.alpha + successes, self.beta + trials)

    def _standard(self, x: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            return floats("x", self._matching("x", points("x", x)) * self.beta)

    def _levels(self, q: ArrayLike) -> Floats:
        return self._matching("q", probabilities("q", q))

    def _from_logit(self, logits: Floats) -> Any:
        return plain(np.exp(logits + np.log(LIMIT / self.beta)))


def _cdf(a: Floats, x: Floats) -> Floats:
    return np.where(x < _TINY, special.gammainc(a, x), tails.cdf(a, np.full_like(a, LIMIT), x / LIMIT))


def _sf(a: Floats, x: Floats) -> Floats:
    return np.where(x < _TINY, special.gammaincc(a, x), tails.sf(a, np.full_like(a, LIMIT), x / LIMIT))
