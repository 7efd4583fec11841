"""Binomial, Beta and beta-binomial log densities that keep their digits at any size.

Differences of log-gamma functions cancel: at 1e12 each term is near 3e13, and the answer near 1. So every factorial
is split into `x log x - x` and a small remainder. The large parts then combine, on paper, into deviances, which are
small wherever the probability is worth knowing. The idea is that of Loader's saddle-point binomial.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.weights import log_of

# For shapes and counts that add up to less, the textbook formulas are within 1e-11, and several times as quick.
_PLAIN_BELOW = 2500.0
_STIRLING_FROM = 15.0  # from here, five terms of Stirling's series are within 3e-16
_SPLITTER = 2.0**27 + 1


def factorial_remainder(x: Floats) -> Floats:
    """log(x!) - (x log x - x), for x >= 0."""
    r = 1 / x
    r2 = r * r
    series = r * (1 / 12 - r2 * (1 / 360 - r2 * (1 / 1260 - r2 * (1 / 1680 - r2 / 1188))))
    result = 0.5 * np.log(2 * math.pi * x) + series
    if (small := np.flatnonzero(x < _STIRLING_FROM)).size:
        few = x[small]
        result[small] = special.gammaln(few + 1) - special.xlogy(few, few) + few
    return result


def beta_remainder(a: Floats, b: Floats) -> Floats:
    """log B(a, b) - a log(a / (a + b)) - b log(b / (a + b))."""
    return np.log(1 / a + 1 / b) - choose_remainder(a, b)


def choose_remainder(k: Floats, f: Floats) -> Floats:
    """The log binomial mass of k successes and f failures at the likeliest rate, k / (k + f)."""
    return factorial_remainder(k + f) - factorial_remainder(k) - factorial_remainder(f)


def deviance(x: Floats, mean: Floats, excess: Floats) -> Floats:
    """x log(x / mean) - (x - mean), given `excess` = x - mean to full precision."""
    relative = excess / mean
    result = x * np.log1p(relative) - excess
    if (at := np.flatnonzero(~np.isfinite(result))).size:  # x and the mean are far apart, or zero
        result[at] = np.where(x[at] > 0, x[at] * (np.log(x[at]) - np.log(mean[at])), 0) - excess[at]
    if (at := np.flatnonzero((np.abs(relative) < 0.04) & (np.abs(excess) > 100))).size:  # the two terms cancel
        v = relative[at] / (2 + relative[at])
        v2 = v * v
        result[at] = v * (excess[at] + 2 * x[at] * v2 * (1 / 3 + v2 * (1 / 5 + v2 * (1 / 7 + v2 / 9))))
    return result


def excess_successes(k: Floats, f: Floats, a: Floats, b: Floats) -> Floats:
    """k b - f a. For large counts k and f, the products' rounding errors are put back, by Dekker's method."""
    rounded = k * b - f * a
    if max(k.max(initial=0), f.max(initial=0)) < 1e4:
        return rounded
    return rounded + (_product_error(k, b) - _product_error(f, a))


def _product_error(a: Floats, b: Floats) -> Floats:
    a_high, b_high = (_SPLITTER * x - (_SPLITTER * x - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    return (a_high * b_high - a * b) + a_high * b_low + a_low * b_high + a_low * b_low


def _binomial_deviance(k: Floats, f: Floats, p: Floats) -> Floats:
    """How far k log p + f log(1 - p) falls below its maximum over p."""
    q = 1 - p
    excess = excess_successes(k, f, p, q) + k * ((1 - q) - p)  # the last term is the rounding error of q
    return deviance(k, (k + f) * p, excess) + deviance(f, (k + f) * q, -excess)


def binomial_log_likelihood(rates: ArrayLike, successes: ArrayLike, trials: ArrayLike) -> Floats:
    """The binomial log-likelihood of each rate, less that of the likeliest rate there could be."""
    k, n = successes, trials
    if isinstance(k, float) and isinstance(n, float) and 0 < k < n < _PLAIN_BELOW:
        return k * log_of(np.multiply(rates, n / k)) + (n - k) * log_of(np.subtract(1, rates) * (n / (n - k)))
    return elementwise(lambda p, k, n: -_binomial_deviance(k, n - k, p), rates, successes, trials)


def beta_log_density(x: ArrayLike, alpha: ArrayLike, beta: ArrayLike) -> Floats:
    """The log density of Beta(alpha, beta) at any x. Arguments broadcast, and are not checked."""
    if isinstance(alpha, float) and isinstance(beta, float) and alpha + beta < _PLAIN_BELOW and min(alpha, beta) > 1:
        with np.errstate(divide="ignore"):
            inside = np.clip(x, 0, 1)
            return (alpha - 1) * np.log(inside) + (beta - 1) * np.log1p(-inside) - special.betaln(alpha, beta)
    return elementwise(_beta_log_density, x, alpha, beta, elementwise(beta_remainder, alpha, beta))


def _beta_log_density(x: Floats, a: Floats, b: Floats, remainder: Floats) -> Floats:
    result = -_binomial_deviance(a, b, x) - remainder - np.log(x * (1 - x))
    if (at := np.flatnonzero((x <= 0) | (x >= 1))).size:
        x, a, b = x[at], a[at], b[at]
        near, far = np.where(x == 0, a, b), np.where(x == 0, b, a)
        at_end = np.where(near == 1, np.log(far), np.inf * (1 - near))
        result[at] = np.where((x == 0) | (x == 1), at_end, -np.inf)
    return result


def betabinomial_log_mass(successes: ArrayLike, trials: ArrayLike, alpha: ArrayLike, beta: ArrayLike) -> Floats:
    """log[C(n, k) B(alpha + k, beta + n - k) / B(alpha, beta)] for k `successes` in n `trials`.

    Arguments broadcast, and are not checked. The result is good to about 1e-11 (relative, once it passes 1) at any
    counts and shapes, the binomial limit included.
    """
    if np.add(np.add(alpha, beta), trials).max(initial=0) < _PLAIN_BELOW:
        return elementwise(_plain_betabinomial, successes, trials, alpha, beta, special.betaln(alpha, beta))
    return elementwise(_betabinomial, successes, trials, alpha, beta, elementwise(beta_remainder, alpha, beta))


def _plain_betabinomial(k: Floats, n: Floats, a: Floats, b: Floats, log_beta: Floats) -> Floats:
    log_choose = -np.log1p(n) - special.betaln(k + 1, n - k + 1)
    return np.minimum(log_choose + (special.betaln(a + k, b + (n - k)) - log_beta), 0)


def _betabinomial(k: Floats, n: Floats, a: Floats, b: Floats, prior_remainder: Floats) -> Floats:
    # Evidence is likelihood times prior over posterior, at any rate. At the posterior mean p, the posterior's
    # deviance vanishes, and the other four share one excess.
    f, strength = n - k, a + b
    total = strength + n
    p, q = (a + k) / total, (b + f) / total
    excess = excess_successes(k, f, a, b) / total
    misfit = deviance(k, n * p, excess) + deviance(f, n * q, -excess)
    misfit += deviance(a, strength * p, -excess) + deviance(b, strength * q, excess)
    return np.minimum(choose_remainder(k, f) + (beta_remainder(a + k, b + f) - prior_remainder) - misfit, 0)


def betabinomial_log_weights(counts: Floats, alpha: float, beta: float) -> Floats:
    """The log mass of each of `counts` = 0, 1, ..., n, up to a constant, from the ratios of neighbouring masses.

    They are added up outward from the mean, so rounding errors grow only as the masses fall.
    """
    k, failures = counts[:-1], counts[:0:-1]
    steps = np.log((alpha + k) / (k + 1) * (failures / (beta + (failures - 1))))
    start = round(counts[-1] * (alpha / (alpha + beta)))
    return np.concatenate([-steps[:start][::-1].cumsum()[::-1], [0.0], steps[start:].cumsum()])


def gamma_log_density(x: Floats, a: Floats) -> Floats:
    """The log density of Gamma(a, 1), for flat arrays."""
    inside = np.log(a) - np.log(x) - deviance(a, x, a - x) - factorial_remainder(a)
    at_zero = np.where(a == 1, 0, np.inf * (1 - a))
    return np.select([x == 0, (x > 0) & (x < np.inf)], [at_zero, inside], -np.inf)


def negative_binomial_log_mass(k: Floats, exposure: Floats, a: Floats, b: Floats) -> Floats:
    """The log probability of k events in `exposure`, at a rate from Gamma(a, b), for flat arrays."""
    share, excess = (a + k) / (b + exposure), excess_successes(k, exposure, a, b) / (b + exposure)
    misfit = deviance(k, share * exposure, excess) + deviance(a, share * b, -excess)
    return np.minimum(choose_remainder(k, a) - np.log1p(k / a) - misfit, 0)
