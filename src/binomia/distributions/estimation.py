"""Fitting a Beta to the counts of many groups: by maximum likelihood where that is sure, and else by averaging."""

import functools

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions import betabinomial
from binomia.distributions.evidence import GroupLikelihood
from binomia.distributions.hyperposterior import hyperposterior
from binomia.distributions.roots import Proposal, solve
from binomia.errors import InputError

# The counts bound the strength if the log-likelihood is lower by _CLEAR_FALL at _FACTOR times more, and less.
_FACTOR, _CLEAR_FALL = 3.0, 2.0
_BINOMIAL_STRENGTH = 1e12
_DEPTH = 25.0
_ROUGH, _FINE = 1e-3, 1e-7
_CELLS_AT_ONCE = 2**14
_SERIES_FROM = 2000.0  # from here, two terms of digamma's series are as good as the subtraction


def fitted_shapes(k: Floats, n: Floats) -> tuple[float, float]:
    """The (alpha, beta) of the rates behind `k` successes in `n` trials, one pair a group."""
    k, n = k[n > 0], n[n > 0]
    _require_identifiable(k, n)
    return _clear_maximum(k, n) or _averaged(k, n)


def _averaged(k: Floats, n: Floats) -> tuple[float, float]:
    """The Beta with the mean and variance of a new group's rate, over all the Betas that the counts allow."""
    likelihood = GroupLikelihood(k, n - k, np.ones_like(k))
    nodes = hyperposterior(likelihood, k.sum(), n.sum(), depth=_DEPTH)
    strengths = nodes.alpha + nodes.beta
    means, rests = nodes.alpha / strengths, nodes.beta / strengths
    mean, rest = nodes.weights @ means, nodes.weights @ rests
    variance = nodes.weights @ (means * rests / (strengths + 1) + (means * rest - rests * mean) ** 2)
    strength = nodes.weights @ (means * rests * strengths / (strengths + 1)) / variance
    return float(strength * mean), float(strength * rest)


def _clear_maximum(k: Floats, n: Floats) -> tuple[float, float] | None:
    """The likeliest (alpha, beta), unless a far greater or smaller strength is nearly as likely.

    The likelihood can have several peaks along the strength alpha + beta, one of them at infinity. So the slope of
    its profile is scanned over all strengths, every peak is climbed, and the highest wins.
    """
    profile = _Profile(k, n)
    # Each group with both outcomes adds at least 1 to the slope, and no group takes over strength * (1 + log n).
    weakest = np.mean((k > 0) & (k < n)) / (2 + 2 * np.log(n.max()))
    grid = np.arange(np.log(weakest), np.log(1e4 * n.max()) + 1, 1.0 if n.size < 10**4 else 1.5)
    with np.errstate(all="ignore"):
        slopes = profile.slopes(grid, _ROUGH)
        peaks = np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
        start = grid[peaks] + slopes[peaks] / (slopes[peaks] - slopes[peaks + 1])
        candidates = profile.climb(start, grid[peaks], grid[peaks + 1]) if peaks.size else []
        if not candidates:
            return None
        best = candidates[0]
        if slopes[-1] > -1e-14 * n.sum():  # still rising, to within rounding
            spike = max(_BINOMIAL_STRENGTH, 1e6 * n.max())
            candidates.append((spike * k.sum() / n.sum(), spike * (n - k).sum() / n.sum()))
        if len(candidates) > 1:
            heights = np.array([betabinomial.log_mass(k, n, *shapes).sum() for shapes in candidates])
            if heights.argmax() == peaks.size or np.sum(heights > heights.max() - _CLEAR_FALL) > 1:
                return None
            best = candidates[heights.argmax()]
        return best if profile.least_fall(np.log(sum(best))) > _CLEAR_FALL else None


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


class _Profile:
    """The log-likelihood as a function of log(alpha + beta), with the mean at its best."""

    def __init__(self, k: Floats, n: Floats) -> None:
        # The likelihood is a sum over successes, one over failures and one over trials, so ties collapse in each.
        self._successes, self._failures, self._trials = (_Counts(counts) for counts in (k, n - k, n))
        self._latest_logit_mean = np.log(k.sum() / (n - k).sum())

    def slopes(self, log_strengths: Floats, tolerance: float) -> Floats:
        """The profile's slopes, with each mean refined until its logit moves by less than `tolerance`."""
        rows = max(1, _CELLS_AT_ONCE // self._failures.distinct.size)
        parts = (log_strengths[start : start + rows] for start in range(0, log_strengths.size, rows))
        return np.concatenate([self._slopes_at(*self._shapes(part, tolerance)) for part in parts])

    def climb(self, start: Floats, low: Floats, high: Floats) -> list[tuple[float, float]]:
        """The shapes at the peak between each `low` and `high`."""
        alphas, betas = self._shapes(solve(self._strength_step, start, low, high), _FINE)
        return list(zip(alphas, betas, strict=True))

    def least_fall(self, peak: float) -> float:
        """The lesser fall from a peak to _FACTOR times its strength either way, by Simpson's rule on the slopes."""
        reach = np.log(_FACTOR)
        slopes = self.slopes(peak + reach * np.array([-1, -0.5, 0.5, 1]), _ROUGH)
        return reach / 6 * min(slopes[0] + 4 * slopes[1], -4 * slopes[2] - slopes[3])

    def _slopes_at(self, a: Floats, b: Floats) -> Floats:
        return a * self._successes.score(a) + b * self._failures.score(b) - (a + b) * self._trials.score(a + b)

    def _strength_step(self, log_strengths: Floats) -> Proposal:
        here, beyond = self.slopes(np.concatenate([log_strengths, log_strengths + 1e-3]), _FINE).reshape(2, -1)
        step = 1e-3 * here / (here - beyond)
        return -here, step, np.abs(step) < 1e-6

    def _shapes(self, log_strengths: Floats, tolerance: float) -> tuple[Floats, Floats]:
        strengths, limit = np.exp(log_strengths), np.full_like(log_strengths, 100)
        step = functools.partial(self._mean_step, tolerance)
        t = solve(step, np.full_like(limit, self._latest_logit_mean), -limit, limit, strengths)
        self._latest_logit_mean = t[-1]
        return strengths * special.expit(t), strengths * special.expit(-t)

    def _mean_step(self, tolerance: float, t: Floats, strengths: Floats) -> Proposal:
        """At the best mean the two scores are equal. The log of their ratio is nearly straight in its logit, t."""
        a, b = strengths * special.expit(t), strengths * special.expit(-t)
        up, down = self._successes.score(a), self._failures.score(b)
        value = np.log(down / up)
        step = -value * strengths / (a * b * (self._successes.decline(a) / up + self._failures.decline(b) / down))
        return value, step, np.abs(step) < tolerance


class _Counts:
    """Derivatives in a shape of the sum, over some counts, of log Gamma(shape + count) - log Gamma(shape)."""

    def __init__(self, counts: Floats) -> None:
        self.distinct, groups = np.unique(counts[counts > 0], return_counts=True)
        self._groups, self._beyond_two = groups.astype(np.float64), np.maximum(self.distinct - 2, 0)
        self._with_one, self._with_two = groups.sum(), groups[self.distinct > 1].sum()

    def score(self, shapes: Floats) -> Floats:
        """The first derivative. The digammas' leading logs are subtracted on paper, or large shapes would cancel."""
        x = shapes[:, None]
        terms = np.log1p(self.distinct / x)
        terms -= _digamma_gap(x + self.distinct)
        return self._total(terms) + self._with_one * _digamma_gap(shapes)

    def decline(self, shapes: Floats) -> Floats:
        """Minus the second derivative, to about 1%: it only steers the search. Its first two terms are exact."""
        rest = self._total(self._beyond_two / (self._beyond_two + (shapes[:, None] + 1.5))) / (shapes + 1.5)
        return self._with_one / shapes**2 + self._with_two / (shapes + 1) ** 2 + rest

    def _total(self, terms: Floats) -> Floats:
        return np.einsum("ij,j->i", terms, self._groups)


def _digamma_gap(x: Floats) -> Floats:
    """log x - digamma(x)."""
    r = 1 / x
    gap = r * (0.5 + r / 12)
    if (small := x < _SERIES_FROM).any():
        gap[small] = np.log(x[small]) - special.digamma(x[small])
    return gap
