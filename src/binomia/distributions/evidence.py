"""The beta-binomial log-likelihood of very many groups, at many Betas, in a time that hardly depends on the groups."""

import numpy as np
from numpy.polynomial import chebyshev

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.betabinomial import log_mass
from binomia.distributions.logmass import choose_remainder

_ORDER = 13  # over one octave of counts, a polynomial of this many terms in log(count) is exact to rounding
_NODES = chebyshev.chebpts1(_ORDER)
_FROM_MOMENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))
# The three sums cancel. Up to this size, their rounding errors in the log-likelihood stay under 1e-4.
_LARGEST_SUM = 2e11
_VALUES_AT_ONCE = 2**19


class GroupLikelihood:
    """Call with arrays of alpha and beta for the log probability of all the groups' counts under each Beta.

    That is a sum over the successes, plus one over the failures, less one over the trials, and each can be condensed.
    """

    def __init__(self, hits: Floats, misses: Floats, repeats: Floats) -> None:
        self._hits, self._trials, self._repeats = hits, hits + misses, repeats
        self._tallies = [_condensed(counts, repeats) for counts in (hits, misses, self._trials)]

    def __call__(self, alpha: Floats, beta: Floats) -> Floats:
        of_hits, of_misses, of_trials = (
            elementwise(_log_rising, shape[:, None], counts) @ weights
            for shape, (counts, weights) in zip((alpha, beta, alpha + beta), self._tallies, strict=True)
        )
        result = of_hits + of_misses - of_trials
        noisy = np.flatnonzero(np.abs(of_trials) > _LARGEST_SUM * np.maximum(1, np.abs(result) / self._plausible))
        batch = max(1, _VALUES_AT_ONCE // len(self._hits))
        for start in range(0, len(noisy), batch):
            at = noisy[start : start + batch]
            result[at] = log_mass(self._hits, self._trials, alpha[at, None], beta[at, None]) @ self._repeats
        return result

    @property
    def _plausible(self) -> float:
        """The size of the log-likelihood under a flat Beta. Far poorer fits carry no weight, and need fewer digits."""
        return float(self._tallies[2][1] @ np.log1p(self._tallies[2][0])) + 100


def _log_rising(shape: Floats, count: Floats) -> Floats:
    """log[Gamma(shape + count) / (Gamma(shape) count!)], for a positive count."""
    return (shape - 1) * np.log1p(count / shape) + count * np.log1p(shape / count) + choose_remainder(shape, count)


def _condensed(counts: Floats, repeats: Floats) -> tuple[Floats, Floats]:
    """A few points and weights that give the same sum as the positive counts, for a function smooth in log(count)."""
    values, index = np.unique(counts[counts > 0], return_inverse=True)
    weights = np.bincount(index, repeats[counts > 0])
    starts = np.flatnonzero(np.diff(np.frexp(values)[1])) + 1
    parts = []
    for octave, shares in zip(np.split(values, starts), np.split(weights, starts), strict=True):
        if len(octave) > _ORDER:
            logs = np.log(octave / octave[0])
            moments = shares @ chebyshev.chebvander(2 * logs / logs[-1] - 1, _ORDER - 1)
            octave, shares = octave[0] * np.exp((_NODES + 1) / 2 * logs[-1]), moments @ _FROM_MOMENTS
        parts.append([octave, shares])
    points, weights = np.concatenate(parts, axis=1)
    return points, weights
