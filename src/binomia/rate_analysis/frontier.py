"""Which counts win a study: for each count in one arm, the fewest successes that the other arm needs.

Under any prior, a success moves a posterior up, so the winning counts lie above a rising staircase. Thousands of pairs
of posteriors are compared to find it. They share one quadrature rule, which makes each comparison a dot product.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.logmass import betabinomial_log_mass, choose_remainder
from binomia.rate_analysis.arms import DOUBLINGS, BetaSum
from binomia.rate_analysis.pairs import Span
from binomia.rate_analysis.quadrature import shared_edges

Counts = NDArray[np.int64]

_ORDER = 16
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
# From the masses at a panel's nodes to the mass above each node, by integrating the polynomial through them.
_MASS_ABOVE = (legendre.legvander(_NODES, _ORDER - 1) * (np.arange(_ORDER) + 0.5)) @ -legendre.legval(
    _NODES, legendre.legint(np.eye(_ORDER), lbnd=1)
)
_NEGLIGIBLE = 32.0  # powers of e
_TIE = 1e-9  # a chance that equals the threshold, as 0.95 does after 0/2 and 2/2, hasn't passed it
_VALUES_AT_ONCE = 400_000


@dataclass(frozen=True)
class Outcomes:
    """An arm's prior, and the run of counts of successes that it may have after so many trials."""

    prior: BetaSum
    successes: Counts
    trials: int

    def __len__(self) -> int:
        return len(self.successes)

    def __getitem__(self, part: slice) -> "Outcomes":
        return replace(self, successes=self.successes[part])

    def mirrored(self) -> "Outcomes":
        """The same for the rate of failures."""
        return Outcomes(self.prior.mirrored(), self.trials - self.successes[::-1], self.trials)

    def outline(self) -> tuple[BetaSum, float]:
        """A few Betas whose meshes resolve all of the posteriors, and a logit that lies below them all."""
        n = self.trials
        first, last = np.arcsin(np.sqrt(self.successes[[0, -1]] / n))
        angles = np.linspace(first, last, 2 + int((last - first) * math.sqrt(n)))
        k = np.unique(np.round(n * np.sin(angles) ** 2)).astype(float)[:, None]
        matters = special.log_softmax(self._log_joint(k), axis=1) > -_NEGLIGIBLE
        a, b = (self.prior.alpha + k)[matters], (self.prior.beta + (n - k))[matters]
        lowest = BetaSum.of(a, b, np.ones(len(a))).extent_within(_NEGLIGIBLE)[0]
        # On the arcsine scale a Beta's width depends only on its strength, so rounding there merges like ones.
        strength = np.exp2(np.ceil(np.log2(a + b + 2)))
        angle = np.round(np.arctan(np.sqrt(a / b)) * np.sqrt(strength)) / np.sqrt(strength)
        kept = np.unique(strength + 1j * angle)
        a, b = (1 + kept.real * part(kept.imag) ** 2 for part in (np.sin, np.cos))
        return BetaSum.of(a, b, np.ones(len(a))), lowest

    def masses(self, span: Span, t: Floats, weights: Floats) -> Callable[[slice], Floats]:
        """A function from some of the counts to a row for each: its posterior's mass at each node `t` of the span."""
        way = special.log_expit(t), special.log_expit(-t)
        log_x, log_rest = span.logs_at(*way)
        log_slope = span.log_length + (way[0] - log_x) + (way[1] - log_rest)
        by_node = np.array([log_x, log_rest, self.prior.log_density(log_x - log_rest) + log_slope + np.log(weights)])

        def rows(part: slice) -> Floats:
            k, n = self.successes[part].astype(float), self.trials
            log_peak = special.xlogy(k, k / n) + special.xlog1py(n - k, -k / n)
            log_choose = elementwise(choose_remainder, k, n - k) - log_peak
            logs = np.column_stack([k, n - k, np.ones_like(k)]) @ by_node
            logs += (log_choose - np.logaddexp.reduce(self._log_joint(k[:, None]), axis=1))[:, None]
            return np.exp(np.maximum(logs, -3 * _NEGLIGIBLE, out=logs), out=logs)  # underflow is slow

        return rows

    def _log_joint(self, k: Floats) -> Floats:
        """The log chance of each count, in a column, and of each of the prior's components."""
        return np.log(self.prior.weights) + betabinomial_log_mass(k, self.trials, self.prior.alpha, self.prior.beta)


def first_wins(x: Outcomes, y: Outcomes, margin: float, threshold: float) -> Counts:
    """For each of X's counts, the place among Y's of the first at which P(Y > X + margin) passes the threshold."""
    if margin >= 0:
        return _staircase(x, y, margin, threshold + _TIE)
    # That chance is 1 - P(X > Y - margin), so this is the same staircase, seen from the other axis.
    return _staircase(y, x, -margin, 1 - threshold - _TIE).searchsorted(np.arange(len(x)), side="right")


def _staircase(x: Outcomes, y: Outcomes, margin: float, level: float) -> Counts:
    """A rectangle of counts that is too large to hold is split at the step in its middle row."""
    if not len(x) or not len(y):
        return np.zeros(len(x), np.int64)
    # X runs over the span, and so does 1 - Y, the other way. Beyond it, Y can't be ahead by the margin.
    span = Span(-math.inf, math.log1p(-margin), math.log(margin) if margin else -math.inf)
    t, weights = _rule(x, y.mirrored(), span)
    if not len(t):
        return np.full(len(x), len(y))
    x_masses, y_masses = x.masses(span, t, weights), y.masses(span.mirrored(), t, weights)
    if max(len(x), len(y)) * len(t) <= _VALUES_AT_ONCE:
        above = _above(y_masses(slice(None)))
        return _bisect(x_masses(slice(None)), above.__getitem__, len(y), level)
    middle = len(x) // 2
    row = x_masses(slice(middle, middle + 1))
    (step,) = _bisect(row, lambda at: _above(y_masses(slice(at[0], at[0] + 1))), len(y), level)
    before, after = (
        _staircase(x[:middle], y[:step], margin, level),
        _staircase(x[middle + 1 :], y[step:], margin, level),
    )
    return np.concatenate([before, [step], step + after])


def _rule(x: Outcomes, rest_of_y: Outcomes, span: Span) -> tuple[Floats, Floats]:
    """Nodes and weights along the span, from below all of X's posteriors to above all of Y's."""
    (x_outline, x_lowest), (y_outline, y_lowest) = x.outline(), rest_of_y.outline()
    low, high = span.positions_of(np.array([x_lowest, y_lowest])) * [1, -1]
    if not low < high:
        return np.empty(0), np.empty(0)
    bends = [DOUBLINGS + bend for knee in (0.0, *span.knees) for bend in (knee, -knee)]
    meshes = [*span.meshes_for(x_outline), *(-mesh[::-1] for mesh in span.meshes_for(y_outline)), *bends]
    edges = shared_edges(meshes, low, high)[:, None]
    half = np.diff(edges, axis=0) / 2
    return (edges[:-1] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()


def _above(masses: Floats) -> Floats:
    """For each row of masses, the probability above each node."""
    panels = masses.reshape(-1, _ORDER)
    totals = (panels @ np.ones(_ORDER)).reshape(len(masses), -1)
    later = totals[:, ::-1].cumsum(axis=1)[:, ::-1] - totals
    return (panels @ _MASS_ABOVE + later.reshape(-1, 1)).reshape(masses.shape)


def _bisect(masses: Floats, above: Callable[[Counts], Floats], count: int, level: float) -> Counts:
    """For each row of X's masses, how many of Y's `count` rows leave the chance at or below the level."""
    losing = np.zeros(len(masses), np.int64)
    for bit in reversed(range(count.bit_length())):
        tried = np.minimum(losing + (1 << bit), count)
        losing = np.where(np.einsum("ij,ij->i", masses, above(tried - 1)) <= level, tried, losing)
    return losing
