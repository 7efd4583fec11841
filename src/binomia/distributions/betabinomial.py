"""The beta-binomial law: the number of successes when their rate is drawn from a Beta."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.logmass import PLAIN_BELOW, beta_remainder, choose_remainder, deviance, excess_successes


def log_mass(successes: ArrayLike, trials: ArrayLike, alpha: ArrayLike, beta: ArrayLike) -> Floats:
    """log[C(n, k) B(alpha + k, beta + n - k) / B(alpha, beta)] for k `successes` in n `trials`.

    Arguments broadcast, and are not checked. The result is good to about 1e-11 (relative, once it passes 1) at any
    counts and shapes, the binomial limit included.
    """
    if np.add(np.add(alpha, beta), trials).max(initial=0) < PLAIN_BELOW:
        return elementwise(_plain_log_mass, successes, trials, alpha, beta, special.betaln(alpha, beta))
    return elementwise(_log_mass, successes, trials, alpha, beta, elementwise(beta_remainder, alpha, beta))


def _plain_log_mass(k: Floats, n: Floats, a: Floats, b: Floats, log_beta: Floats) -> Floats:
    log_choose = -np.log1p(n) - special.betaln(k + 1, n - k + 1)
    return np.minimum(log_choose + (special.betaln(a + k, b + (n - k)) - log_beta), 0)


def _log_mass(k: Floats, n: Floats, a: Floats, b: Floats, prior_remainder: Floats) -> Floats:
    # Evidence is likelihood times prior over posterior, at any rate. At the posterior mean p, the posterior's
    # deviance vanishes, and the other four share one excess.
    f, strength = n - k, a + b
    total = strength + n
    p, q = (a + k) / total, (b + f) / total
    excess = excess_successes(k, f, a, b) / total
    misfit = deviance(k, n * p, excess) + deviance(f, n * q, -excess)
    misfit += deviance(a, strength * p, -excess) + deviance(b, strength * q, excess)
    return np.minimum(choose_remainder(k, f) + (beta_remainder(a + k, b + f) - prior_remainder) - misfit, 0)


def log_weights(counts: Floats, alpha: float, beta: float) -> Floats:
    """`log_mass` of each of `counts` = 0, 1, ..., n, up to a constant, from the ratios of neighbouring masses.

    They are added up outward from the mean, so rounding errors grow only as the masses fall.
    """
    k, failures = counts[:-1], counts[:0:-1]
    steps = np.log((alpha + k) / (k + 1) * (failures / (beta + (failures - 1))))
    start = round(counts[-1] * (alpha / (alpha + beta)))
    return np.concatenate([-steps[:start][::-1].cumsum()[::-1], [0.0], steps[start:].cumsum()])
