"""Quantiles of mixtures of Betas: many of one mixture, or one each of many."""

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.logmass import beta_log_density, beta_remainder
from binomia.distributions.quantiles import WIDEST_LOGIT, expit, logit_density, logit_quantile
from binomia.distributions.roots import Proposal, normal_score_gap, solve, solve_by_secants
from binomia.distributions.tails import logit_cdf, lower_tail
from binomia.distributions.weights import log_of, running_sum

_MOST_NODES = 1200
_VALUES_AT_ONCE = 2**15


class QuantileTable:
    """The lower half of a mixture's quantile function. The upper half is that of the mirrored mixture.

    Each quantile is bracketed by a table of the CDF, then polished by Halley's method.
    """

    def __init__(self, a: Floats, b: Floats, weights: Floats) -> None:
        self._a, self._b, self._weights = a, b, weights
        # Every component gets nodes of its own, so no peak is missed however narrow it is.
        levels = special.ndtr(np.linspace(-7, 7, max(5, min(113, 1024 // a.size)) | 1))
        nodes = elementwise(logit_quantile, a[:, None], b[:, None], levels)
        if nodes.size > _MOST_NODES:  # so many overlap that a selection will do, and the table's cost stays linear
            heaviest = nodes[np.argsort(weights)[-20:]]
            nodes = np.append(heaviest, np.quantile(nodes, np.linspace(0, 1, _MOST_NODES // 6)))
        self.logits = np.union1d(np.clip(nodes, -WIDEST_LOGIT, WIDEST_LOGIT), [-WIDEST_LOGIT, WIDEST_LOGIT])
        with np.errstate(all="ignore"):
            self._remainders = beta_remainder(a, b)
            self._tails = np.maximum.accumulate(self._evaluate(self.logits)[0])
            self._scores = special.ndtri(np.clip(self._tails, 1e-320, 1 - 1e-16))

    def landmarks(self) -> Floats:
        """Rates, in order, that follow the shape of every component."""
        return expit(self.logits)

    def logit_quantile(self, q: Floats) -> Floats:
        """The logit of the quantile at each q, which is at most one half."""
        after = np.clip(np.searchsorted(self._tails, q), 1, self.logits.size - 1)
        low, high = self.logits[after - 1], self.logits[after]
        start = np.clip(np.interp(special.ndtri(q), self._scores, self.logits), low, high)
        logits = np.where(q > 0, solve(self._step, start, low, high, q), -np.inf)
        order = np.argsort(self._a / self._b)
        for count, level in enumerate(running_sum(self._weights[order])[:-1], 1):
            if level > 0 and (tied := np.abs(q - level) <= 4e-16 * level).any():
                logits[tied] = self._balance(order[:count], order[count:], logits[tied][0])
        return logits

    def _balance(self, lower: np.ndarray, upper: np.ndarray, near: float) -> float:
        """The quantile at the total weight of the `lower` components: where their upper tails match the rest's lower.

        In a gap between peaks, the CDF is too flat to show that. Elsewhere `near`, which it gave, is right.
        """

        def log_tail(a: Floats, b: Floats, weights: Floats, t: Floats) -> Floats:
            return special.logsumexp(log_of(weights) + elementwise(_log_lower_tail, a, b, t[..., None]), axis=-1)

        def above(t: Floats) -> Floats:
            return log_tail(self._b[lower], self._a[lower], self._weights[lower], -t)

        def excess(t: Floats, _: object) -> Floats:
            return log_tail(self._a[upper], self._b[upper], self._weights[upper], t) - above(t)

        if above(np.array([near]))[0] > np.log(1e-6 * self._weights[lower].sum()):
            return near
        centres = np.log(self._a / self._b)
        return float(solve_by_secants(excess, centres[lower[-1:]], centres[upper[:1]])[0])

    def _step(self, t: Floats, q: Floats) -> Proposal:
        tail, density, slope, curvature = self._evaluate(t)
        d = (q - tail) / density
        bend = d * slope / density
        reach = d * d * (1 + curvature / density)
        step = np.where(reach < 0.25, d / (1 + bend / 2), np.log(q / tail) * tail / density)
        return Proposal(tail - q, step, reach < 1e-8)

    def _evaluate(self, t: Floats) -> Floats:
        """The CDF of the logit, its density, the density's slope, and a bound on its second derivative."""
        totals = np.zeros((4, t.size))
        size = self._a.size
        for at in np.array_split(np.arange(t.size), 1 + t.size * size // _VALUES_AT_ONCE):
            x, y = expit(t[at]).repeat(size), expit(-t[at]).repeat(size)
            a, b, remainder = (np.tile(each, at.size) for each in (self._a, self._b, self._remainders))
            density, log_slope = logit_density(a, b, x, y, remainder), a * y - b * x
            terms = [lower_tail(a, b, x, y), density, density * log_slope, density * (log_slope**2 + (a + b) * x * y)]
            totals[:, at] = (np.reshape(terms, (4, at.size, size)) * self._weights).sum(axis=2)
        return totals


def _log_lower_tail(a: Floats, b: Floats, t: Floats) -> Floats:
    """Where the tail underflows, its leading term: the logit's density over the slope of that density's log."""
    x, y = expit(t), expit(-t)
    tail = lower_tail(a, b, x, y)
    return np.where(tail > 1e-250, np.log(tail), beta_log_density(x, a, b) + np.log(x * y / (a * y - b * x)))


def logit_quantile_of_each(
    alpha: Floats, beta: Floats, weights: Floats, tail: float, *, tolerance: float = 1e-10
) -> Floats:
    """The logit of the `tail` quantile of each row's mixture, sought from the Beta with the same mean and variance."""
    weights = np.broadcast_to(weights, alpha.shape)
    means, rests = alpha / (alpha + beta), beta / (alpha + beta)
    mean, rest = np.vecdot(means, weights), np.vecdot(rests, weights)
    spread = np.where((mean < rest)[:, None], means - mean[:, None], rests - rest[:, None])
    variance = np.vecdot(means * rests / (alpha + beta + 1) + spread**2, weights)
    strength = np.maximum(mean * rest / variance - 1, 1e-3)
    a, b = mean * strength, rest * strength

    def gap(u: Floats, which: np.ndarray) -> Floats:
        return normal_score_gap(np.vecdot(logit_cdf(alpha[which], beta[which], u[:, None]), weights[which]), tail)

    start, scale = elementwise(logit_quantile, a, b, tail), np.sqrt(1 / a + 1 / b)
    return solve_by_secants(gap, -WIDEST_LOGIT, WIDEST_LOGIT, start=start, scale=scale, tolerance=tolerance)
