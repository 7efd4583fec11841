"""Fitting a Beta: to stated quantiles, or to the counts of many groups."""

from collections.abc import Mapping

import numpy as np
import scipy  # which loads scipy.optimize on first use
from scipy import special

from binomia.arrays import Floats
from binomia.distributions import tails
from binomia.distributions.arrays import elementwise, floats
from binomia.distributions.hierarchy import GroupLikelihood, hyperposterior, shapes_at
from binomia.distributions.quantiles import logit_quantile
from binomia.distributions.roots import solve_by_secants
from binomia.errors import InputError, quote

# In normal scores. It lets a stated median be the Beta's 31% or 69% point, and a 5% point its 2% or 13% point.
_WIDEST_MISS = 0.5
# The counts bound the strength if the log-likelihood is lower by _CLEAR_FALL at _FACTOR times more, and less.
_FACTOR, _CLEAR_FALL = 3.0, 2.0


def match_quantiles(quantiles: Mapping[float, float]) -> tuple[float, float]:
    """The (alpha, beta) whose quantiles are nearest, in logit, to those given."""
    q, x = _checked_quantiles(quantiles)
    target = special.logit(x)
    spread, centre = np.polyfit(special.ndtri(q), target, 1)

    # Logit X is roughly normal, with mean log(alpha / beta) and variance 1 / alpha + 1 / beta.
    # Where it is wide, the shapes are small, and go as one over its spread instead.
    wide = max(1, spread)
    start = np.logaddexp(0, np.array([centre, -centre]) / wide) + np.log(wide / spread**2)

    def shapes(moves: Floats) -> Floats:
        """One move shifts the quantiles by about their spread, and the other only draws them together."""
        shift, squeeze = moves
        return np.exp(np.clip(start + squeeze + np.array([shift * spread / wide, 0]), -230, 230))

    def misfit(moves: Floats) -> Floats:
        return (elementwise(logit_quantile, *shapes(moves), q) - target) / spread

    with np.errstate(all="ignore"):
        found = scipy.optimize.least_squares(misfit, [0, 0], "3-point", ftol=1e-14, xtol=1e-12, gtol=None)
    if q.size == 2 and not np.abs(found.fun).max() < 1e-6:
        raise InputError(f"no Beta was found with the quantiles {quote(quantiles)}; give less extreme ones")
    alpha, beta = shapes(found.x)
    reached = elementwise(tails.cdf, alpha, beta, x)
    misses = np.abs(special.ndtri(reached) - special.ndtri(q))
    if not misses.max() <= _WIDEST_MISS:
        at = misses.argmax()
        raise InputError(
            f"no Beta is near the quantiles {quote(quantiles)}: the nearest, Beta({alpha:.3g}, {beta:.3g}), has "
            f"{reached[at]:.3g} of its probability below {x[at]:g}, not {q[at]:g}; give two of them, or use a Mixture"
        )
    return alpha, beta


def _checked_quantiles(quantiles: Mapping[float, float]) -> tuple[Floats, Floats]:
    if not isinstance(quantiles, Mapping) or len(quantiles) < 2:
        raise InputError(
            f"quantiles must map two or more probabilities to values, as in {{0.5: 0.3, 0.9: 0.5}}, "
            f"not {quote(quantiles)}"
        )
    pairs = floats("quantiles", list(quantiles.items()))
    if not ((pairs > 0) & (pairs < 1)).all():
        raise InputError(f"quantiles must have probabilities and values above 0 and below 1, not {quote(quantiles)}")
    q, x = pairs[np.argsort(pairs[:, 0])].T
    if (np.diff(x) <= 0).any():
        raise InputError(f"quantiles must have values that rise with their probabilities, not {quote(quantiles)}")
    return q, x


def fit_groups(k: Floats, n: Floats) -> tuple[float, float]:
    """The (alpha, beta) of the rates behind `k` successes in `n` trials, one pair a group."""
    k, n = k[n > 0], n[n > 0]
    _require_identifiable(k, n)
    return _clear_maximum(k, n) or _averaged(k, n)


def _clear_maximum(k: Floats, n: Floats) -> tuple[float, float] | None:
    """The likeliest (alpha, beta), unless a far greater or smaller strength is nearly as likely.

    The likelihood can have several peaks along the strength alpha + beta, one of them at infinity. So the slope of
    its profile is scanned over all strengths, every peak is climbed, and the highest wins.
    """
    likelihood = GroupLikelihood(k, n - k)
    # Each group with both outcomes adds at least 1 to the slope, and no group takes over strength * (1 + log n).
    weakest = np.mean((k > 0) & (k < n)) / (2 + 2 * np.log(n.max()))
    grid = np.arange(np.log(weakest), np.log(1e4 * n.max()) + 1)
    slopes = _profile_slopes(likelihood, grid)
    before = np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
    if not before.size:
        return None
    peaks = solve_by_secants(lambda v, _: -_profile_slopes(likelihood, v), *grid[[before, before + 1]], tolerance=1e-6)
    best = peaks[likelihood(*_likeliest_shapes(likelihood, peaks)).argmax()]
    rivals = [*peaks[peaks != best], best - np.log(_FACTOR), best + np.log(_FACTOR)]
    if slopes[-1] > -1e-14 * n.sum():  # still rising, to within rounding, towards the binomial limit
        rivals.append(np.log(max(1e12, 1e6 * n.max())))
    alpha, beta = _likeliest_shapes(likelihood, np.array([best, *rivals]))
    height, *others = likelihood(alpha, beta)
    return (alpha[0], beta[0]) if height - max(others) > _CLEAR_FALL else None


def _likeliest_shapes(likelihood: GroupLikelihood, log_strengths: Floats) -> Floats:
    return shapes_at(likelihood.best_u(log_strengths, hyperprior=False), log_strengths)


def _profile_slopes(likelihood: GroupLikelihood, log_strengths: Floats) -> Floats:
    """The derivative of the log-likelihood in log(alpha + beta), with the mean at its best."""
    a, b = _likeliest_shapes(likelihood, log_strengths)
    of_trials = (a + b) * likelihood.trials.score(a + b)
    return a * likelihood.successes.score(a) + b * likelihood.failures.score(b) - of_trials


def _averaged(k: Floats, n: Floats) -> tuple[float, float]:
    """The Beta with the mean and variance of a new group's rate, over all the Betas that the counts allow."""
    nodes = hyperposterior(GroupLikelihood(k, n - k), depth=25.0)
    strengths = nodes.alpha + nodes.beta
    means, rests = nodes.alpha / strengths, nodes.beta / strengths
    mean, rest = nodes.weights @ means, nodes.weights @ rests
    variance = nodes.weights @ (means * rests / (strengths + 1) + (means * rest - rests * mean) ** 2)
    strength = nodes.weights @ (means * rests * strengths / (strengths + 1)) / variance
    return float(strength * mean), float(strength * rest)


def _require_identifiable(k: Floats, n: Floats) -> None:
    if n.size < 2:
        cause = f"that takes at least 2 groups with trials, not {n.size}"
    elif not k.any() or (k == n).all():
        cause = f"no group has any {'failures' if k.any() else 'successes'}"
    elif n.max() == 1:
        cause = "no group has more than one trial"
    elif ((k == 0) | (k == n)).all():
        cause = "no group has both a success and a failure"
    else:
        return
    raise InputError(f"these counts can't identify the shapes of a Beta: {cause}")
