"""Groups whose rates come from one Beta: their likelihood, and that Beta's posterior as weighted quadrature nodes.

The coordinates are u = log(alpha / beta) and v = log(alpha + beta), in which the hyperprior (alpha + beta)^(-5/2)
becomes m (1 - m) exp(-v / 2), with m = expit(u). The rule is the trapezoid's, whose error falls exponentially with the
step for smooth integrands: an even lattice of slices in v, each with its own even lattice in u.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.logmass import betabinomial_log_mass, choose_remainder
from binomia.distributions.roots import Indices

_LogDensity = Callable[[Floats, Floats], Floats]

_ORDER = 13  # over one octave of counts, a polynomial of this many terms in log(count) is exact to rounding
_NODES = chebyshev.chebpts1(_ORDER)
_FROM_MOMENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))
# The three sums cancel. Up to this size, their rounding errors in the log-likelihood stay under 1e-4.
_LARGEST_SUM = 2e11
_VALUES_AT_ONCE = 2**19
_SERIES_FROM = 2000.0  # from here, two terms of digamma's series are as good as the subtraction

_FIRST_STEP, _WIDEST_STEP = 4.0, 0.5
_STEP_IN_DEVIATIONS = 0.9
_MOST_NEWTON_STEPS = 60
# Once alpha + beta is this many times all the trials, everything is linear in its inverse, and one slice does for all.
_BINOMIAL_LIMIT = 100.0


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

    @cached_property
    def _distinct(self) -> tuple[Floats, Floats, Indices]:
        successes, failures = self._groups
        pairs, repeats = np.unique(successes + 1j * failures, return_counts=True)
        return pairs.real, pairs.real + pairs.imag, repeats


@dataclass(frozen=True)
class Nodes:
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

    def log_density(u: Floats, v: Floats) -> Floats:
        log_mean, log_rest = special.log_expit(u), special.log_expit(-u)
        return likelihood(np.exp(v + log_mean), np.exp(v + log_rest)) + log_mean + log_rest - v / 2

    top = math.log(_BINOMIAL_LIMIT * likelihood.trials.total)
    start = math.log((likelihood.successes.total + 1) / (likelihood.failures.total + 1))
    slices, step = _find_slices(log_density, top, start, depth)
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
        lambda u, index: log_density(u, v[index]) + log_share[index], slices, spacing, depth
    )
    weights, size = np.exp(log_weights - log_weights.max()), np.exp(v[index])
    return Nodes(size * special.expit(u), size * special.expit(-u), weights / weights.sum())


def _find_slices(log_density: _LogDensity, top: float, start: float, depth: float) -> tuple[_Slices, float]:
    """The slices that matter, and the step between them.

    A coarse lattice down from `top` is extended and halved wherever Laplace's approximation shows mass, or a bend so
    sharp that a peak could hide between slices.
    """
    step = _FIRST_STEP
    wanted = -np.arange(math.ceil(top / step) + 2.0) * step
    known = _laplace(log_density, top, wanted[::-1], np.full_like(wanted, start), np.full_like(wanted, 0.1))
    while True:
        if len(wanted := np.setdiff1d(wanted[wanted <= 0], known.offset)):
            guesses = (np.interp(wanted, known.offset, part) for part in (known.mode, known.deviation))
            both = np.hstack([known, _laplace(log_density, top, wanted, *guesses)])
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


def _laplace(log_density: _LogDensity, top: float, offset: Floats, mode: Floats, deviation: Floats) -> _Slices:
    """Improve on guesses at each slice's mode and deviation, by fitting parabolas one deviation wide."""
    v, log_mass = top + offset, np.empty(len(offset))
    active = np.arange(len(v))
    for _ in range(_MOST_NEWTON_STEPS):
        width = deviation[active]
        points = mode[active] + width * np.array([[-1.0], [0.0], [1.0]])
        left, middle, right = log_density(points.ravel(), np.tile(v[active], 3)).reshape(3, -1)
        slope, bend = (right - left) / 2, np.maximum(2 * middle - left - right, 1e-4)
        mode[active] += np.clip(width * slope / bend, -1.5, 1.5)
        deviation[active] = np.minimum(width / np.sqrt(bend), 1.0)
        log_mass[active] = middle + np.minimum(slope**2 / (2 * bend), 1) + np.log(deviation[active])
        active = active[(slope**2 > 0.1 * bend) | (np.abs(np.log(deviation[active] / width)) > 0.5)]
        if not len(active):
            break
    return _Slices(offset, mode, deviation, log_mass)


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
