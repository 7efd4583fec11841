"""Beta laws on the logit scale, u = log(x / (1 - x)).

There every Beta has a smooth, log-concave density, whatever its shapes, and rates near 0 and near 1 keep their digits.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.quantiles import WIDEST_LOGIT, logit_quantile
from binomia.distributions.tails import lower_tail
from binomia.rate_analysis.quadrature import find_quantiles

DOUBLINGS = np.concatenate([-(2.0 ** np.arange(48, 0, -1)), [0.0], 2.0 ** np.arange(1, 49)])
_UNDERFLOW = 700.0  # past this logit a double can't hold the rate, and a tail is the first term of its series


def beta_cdf(alpha: ArrayLike, beta: ArrayLike, u: ArrayLike) -> Floats:
    """P(logit X <= u) for X ~ Beta(alpha, beta). The upper tail is `beta_cdf(beta, alpha, -u)`."""
    arrays = np.broadcast_arrays(alpha, beta, u)
    a, b, t = (array.ravel() for array in arrays)
    with np.errstate(all="ignore"):
        result = lower_tail(a, b, special.expit(t), special.expit(-t))
    if (far := np.flatnonzero(np.abs(t) > _UNDERFLOW)).size:
        a, b, t = a[far], b[far], t[far]
        shape = np.where(t < 0, a, b)
        log_tail = np.minimum(-shape * np.abs(t) - np.log(shape) - special.betaln(a, b), 0)
        result[far] = np.where(t < 0, np.exp(log_tail), -np.expm1(log_tail))
    return result.reshape(arrays[0].shape)


def lower_logits(alpha: Floats, beta: Floats, weights: Floats, tail: float, *, tolerance: float = 1e-10) -> Floats:
    """The logit of the `tail` quantile of each row's mixture, sought from the Beta with the same mean and variance."""
    weights = np.broadcast_to(weights, alpha.shape)
    means, rests = alpha / (alpha + beta), beta / (alpha + beta)
    mean, rest = np.vecdot(means, weights), np.vecdot(rests, weights)
    spread = np.where((mean < rest)[:, None], means - mean[:, None], rests - rest[:, None])
    variance = np.vecdot(means * rests / (alpha + beta + 1) + spread**2, weights)
    strength = np.maximum(mean * rest / variance - 1, 1e-3)
    a, b = mean * strength, rest * strength
    return find_quantiles(
        lambda u, which: np.vecdot(beta_cdf(alpha[which], beta[which], u[:, None]), weights[which]),
        tail,
        elementwise(logit_quantile, a, b, tail),
        np.sqrt(1 / a + 1 / b),
        limit=WIDEST_LOGIT,
        tolerance=tolerance,
    )


def log_density_drop(alpha: Any, beta: Any, u: Floats) -> Floats:
    """The log density of logit X at `u`, less that at its mode, without the cancellation of two huge logarithms."""
    small, total = np.minimum(alpha, beta), alpha + beta
    shift = (u - np.log(alpha / beta)) * np.where(alpha <= beta, 1.0, -1.0)
    held = np.minimum(shift, _UNDERFLOW)  # by then the logarithm below grows as the shift does
    return small * shift - total * (np.log1p(small / total * np.expm1(held)) + (shift - held))


def landmarks(alpha: Floats, beta: Floats) -> Floats:
    """For each Beta, a row of logits at doubling distances on both sides of its mode: a mesh that resolves it."""
    return np.log(alpha / beta)[:, None] + np.minimum(np.sqrt(1 / alpha + 1 / beta), 1.0)[:, None] * DOUBLINGS
