"""Groups whose rates come from one Beta: their likelihood, and that Beta's posterior as weighted quadrature nodes.

The coordinates are u = log(alpha / beta) and v = log(alpha + beta), in which the hyperprior (alpha + beta)^(-5/2)
becomes m (1 - m) exp(-v / 2), with m = expit(u). The rule is the trapezoid's, whose error falls exponentially with the
step for smooth integrands: an even lattice of slices in v, each with its own even lattice in u.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.logmass import betabinomial_log_mass, choose_remainder
from binomia.distributions.roots import Indices, solve_by_secants

_ORDER = 13  # over one octave of counts, a polynomial of this many terms in log(count) is exact to rounding
_NODES = chebyshev.chebpts1(_ORDER)
_FROM_MOMENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))
# The three sums cancel. Up to this size, their rounding errors in the log-likelihood stay under 1e-4.
_LARGEST_SUM = 2e11
_VALUES_AT_ONCE = 2**19
_SERIES_FROM = 2000.0  # from here, two terms of digamma's series are as good as the subtraction

_FIRST_STEP, _WIDEST_STEP = 4.0, 0.5
_STEP_IN_DEVIATIONS = 0.9
# Once alpha + beta is this many times all the trials, everything is linear in its inverse, and one slice does for all.
_BINOMIAL_LIMIT = 100.0


def shapes_at(u: Floats, v: Floats) -> Floats:
    """Rows of alpha and beta."""
    return np.exp(v) * special.expit([u, -u])


class Tally:
    """Counts, as a few points and weights that give the same sum of any function that is smooth in log(count)."""

    def __init__(self, counts: Floats) -> None:
        self.total = counts.sum()
        values, weights = np.unique(counts[counts > 0], return_counts=True)
        starts = np.flatnonzero(np.diff(np.frexp(values)[1])) + 1
        parts = []
        for octave, shares in zip(np.split(values, starts), np.split(weights, starts), strict=True):
            if len(octave) > _ORDER:
                logs = np.log(octave / octave[0])
                moments = shares @ chebyshev.chebvander(2 * logs / logs[-1] - 1, _ORDER - 1)
                octave, shares = octave[0] * np.exp((_NODES + 1) / 2 * logs[-1]), moments @ _FROM_MOMENTS
            parts.append([octave, shares])
        self.points, self.weights = np.concatenate(parts, axis=1)

    def log_rising(self, shapes: Floats) -> Floats:
        """For each shape, the sum over the counts of log[Gamma(shape + count) / (Gamma(shape) count!)]."""
        return elementwise(_log_rising, shapes[:, None], self.points) @ self.weights

    def score(self, shapes: Floats) -> Floats:
        """Its derivative. The digammas' leading logs are subtracted on paper, or large shapes would cancel."""
        x = shapes[:, None]
        return (np.log1p(self.points / x) + (_digamma_gap(x) - _digamma_gap(x + self.points))) @ self.weights


def _log_rising(shape: Floats, count: Floats) -> Floats:
    return (shape - 1) * np.log1p(count / shape) + count * np.log1p(shape / count) + choose_remainder(shape, count)


def _digamma_gap(x: Floats) -> Floats:
    return np.where(x < _SERIES_FROM, np.log(x) - special.digamma(x), (0.5 + 1 / (12 * x)) / x)


class GroupLikelihood:
    """Call with arrays of alpha and beta for the log probability of all the groups' counts under each Beta.

    That is a sum over the successes, plus one over the failures, less one over the trials. Each is a `Tally`, so the
    time hardly depends on the number of groups.
    """

    def __init__(self, successes: Floats, failures: Floats) -> None:
        self._groups = successes, failures
        self.successes, self.failures, self.trials = map(Tally, (successes, failures, successes + failures))

    def __call__(self, alpha: Floats, beta: Floats) -> Floats:
        of_trials = self.trials.log_rising(alpha + beta)
        result = self.successes.log_rising(alpha) + self.failures.log_rising(beta) - of_trials
        # Fits that are far poorer than a flat Beta's carry no weight, and need fewer digits.
        flat_misfit = self.trials.weights @ np.log1p(self.trials.points) + 100
        noisy = np.flatnonzero(np.abs(of_trials) > _LARGEST_SUM * np.maximum(1, np.abs(result) / flat_misfit))
        if noisy.size:
            k, n, repeats = self._distinct
            for at in np.array_split(noisy, math.ceil(noisy.size * k.size / _VALUES_AT_ONCE)):
                result[at] = betabinomial_log_mass(k, n, alpha[at, None], beta[at, None]) @ repeats
        return result

    def pulls(self, u: Floats, v: Floats, *, hyperprior: bool) -> Floats:
        """The derivative in u, with the hyperprior's if asked, is the first of these positive rows less the second."""
        mean, rest = special.expit([u, -u])
        alpha, beta = shapes_at(u, v)
        up, down = alpha * self.successes.score(alpha), beta * self.failures.score(beta)
        return np.array([rest * (up + hyperprior), mean * (down + hyperprior)])

    def best_u(self, v: Floats, *, hyperprior: bool) -> Floats:
        """The peak along u at each v, where the pulls are equal. The log of their ratio is nearly straight."""

        def log_ratio(u: Floats, which: Indices) -> Floats:
            up, down = self.pulls(u, v[which], hyperprior=hyperprior)
            return np.log(down / up)

        pooled = np.full_like(v, np.log(self.successes.total / self.failures.total))
        return solve_by_secants(log_ratio, -100.0, 100.0, start=pooled, scale=1.0)

    @cached_property
    def _distinct(self) -> tuple[Floats, Floats, Indices]:
        successes, failures = self._groups
        pairs, repeats = np.unique(successes + 1j * failures, return_counts=True)
        return pairs.real, pairs.real + pairs.imag, repeats


class Nodes(NamedTuple):
    """Betas, in order of alpha + beta, with weights that add up to 1."""

    alpha: Floats
    beta: Floats
    weights: Floats


class _Slices(NamedTuple):
    """Laplace's approximation to the posterior along u, at each of some v."""

    offset: Floats  # v less the top slice's, which stays exact as the step halves
    mode: Floats
    deviation: Floats
    log_mass: Floats


def hyperposterior(likelihood: GroupLikelihood, *, depth: float) -> Nodes:
    """Nodes that cover all but about exp(-depth) of the posterior."""
    top = math.log(_BINOMIAL_LIMIT * likelihood.trials.total)
    slices, step = _find_slices(likelihood, top, depth)
    v = top + slices.offset

    log_share = np.zeros(len(v))
    if v[-1] == top:  # it stands for the rest of the lattice too, at their mean of 1 / (alpha + beta) under the prior
        v[-1] += math.log(math.expm1(-1.5 * step) / math.expm1(-0.5 * step))
        log_share[-1] = (v[-1] - top) / 2 - math.log(-math.expm1(-0.5 * step))

    # Neighbouring nodes' Betas must overlap too, or the CDF of their mixture would be a staircase.
    precision = slices.deviation**-2 + np.exp(v) * special.expit(slices.mode) * special.expit(-slices.mode)
    spacing = _STEP_IN_DEVIATIONS * np.minimum(precision**-0.5, _WIDEST_STEP)
    log_share += np.log(spacing)
    u, index, log_weights = _fill_slices(
        lambda u, index: _log_density(likelihood, u, v[index]) + log_share[index], slices, spacing, depth
    )
    alpha, beta = shapes_at(u, v[index])
    return Nodes(alpha, beta, special.softmax(log_weights))


def _log_density(likelihood: GroupLikelihood, u: Floats, v: Floats) -> Floats:
    return likelihood(*shapes_at(u, v)) + special.log_expit(u) + special.log_expit(-u) - v / 2


def _find_slices(likelihood: GroupLikelihood, top: float, depth: float) -> tuple[_Slices, float]:
    """The slices that matter, and the step between them.

    A coarse lattice down from `top` is extended and halved wherever Laplace's approximation shows mass, or a bend so
    sharp that a peak could hide between slices.
    """
    step = _FIRST_STEP
    wanted = -np.arange(math.ceil(top / step) + 2.0) * step
    known = _laplace(likelihood, top, wanted[::-1])
    while True:
        if len(wanted := np.setdiff1d(wanted[wanted <= 0], known.offset)):
            both = np.hstack([known, _laplace(likelihood, top, wanted)])
            known = _Slices(*both[:, both[0].argsort()])
        offset, log_mass = known.offset, known.log_mass
        below, above = (np.interp(offset + side, offset, log_mass) for side in (-step, step))
        flanked = np.isin(offset - step, offset) & np.isin(offset + step, offset)
        bend = np.where(flanked, 2 * log_mass - below - above, 0)
        drop = log_mass.max() - log_mass
        matters = (drop < depth) | ((log_mass >= np.maximum(below, above)) & (drop < depth + bend / 2))
        wanted = np.concatenate([offset[matters] - step, offset[matters] + step])
        if np.isin(wanted[wanted <= 0], offset).all():
            if step <= _WIDEST_STEP and bend[drop < 3].max() <= 1 and bend[matters].max() <= depth:
                return _Slices(*(part[matters] for part in known)), step
            step /= 2
            wanted = np.concatenate([offset[matters] - step, offset[matters] + step])


def _laplace(likelihood: GroupLikelihood, top: float, offset: Floats) -> _Slices:
    v, nudge = top + offset, 1e-4
    mode = likelihood.best_u(v, hyperprior=True)
    up, down = likelihood.pulls(mode + nudge, v, hyperprior=True)
    deviation = np.maximum((down - up) / nudge, 1) ** -0.5
    return _Slices(offset, mode, deviation, _log_density(likelihood, mode, v) + np.log(deviation))


def _fill_slices(
    log_weight: Callable[[Floats, Indices], Floats], slices: _Slices, spacing: Floats, depth: float
) -> tuple[Floats, Indices, Floats]:
    """Each node's u, slice and log weight. Rays grow from the modes, a deviation at a time, while weights matter."""
    stride = np.ceil(slices.deviation / spacing).astype(int)
    rays, direction = np.tile(np.arange(len(spacing)), 2), np.repeat([-1, 1], len(spacing))
    parts: list[tuple[Floats, Indices, Floats]] = []
    heaviest = -np.inf
    while len(rays):
        lengths = stride[rays]
        ends, index = np.cumsum(lengths), np.repeat(rays, lengths)
        steps = np.arange(len(index)) - np.repeat(ends - lengths, lengths) + len(parts) * stride[index] + 0.5
        u = slices.mode[index] + np.repeat(direction, lengths) * steps * spacing[index]
        parts.append((u, index, log_weights := log_weight(u, index)))
        heaviest = max(heaviest, log_weights.max())
        going = log_weights[ends - 1] > heaviest - depth
        rays, direction = rays[going], direction[going]
    u, index, log_weights = map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero(log_weights > heaviest - depth)
    kept = kept[np.argsort(index[kept], kind="stable")]
    return u[kept], index[kept], log_weights[kept]
