"""The posterior of the Beta that the groups' rates share, as weighted quadrature nodes.

The coordinates are u = log(alpha / beta) and v = log(alpha + beta), in which the hyperprior (alpha + beta)^(-5/2)
becomes m (1 - m) exp(-v / 2), with m = expit(u). The rule is the trapezoid's, whose error falls exponentially with the
step for smooth integrands: an even lattice of slices in v, each with its own even lattice in u.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from binomia.arrays import Floats

LogLikelihood = Callable[[Floats, Floats], Floats]

_FIRST_STEP, _WIDEST_STEP = 4.0, 0.5
_STEP_IN_DEVIATIONS = 0.9
_MOST_NEWTON_STEPS = 60
# Once alpha + beta is this many times all the trials, everything is linear in its inverse, and one slice does for all.
_BINOMIAL_LIMIT = 100.0


@dataclass(frozen=True)
class Nodes:
    """Betas, in order of alpha + beta, with weights that add up to 1."""

    alpha: Floats
    beta: Floats
    weights: Floats


def hyperposterior(log_likelihood: LogLikelihood, successes: float, trials: float, *, depth: float) -> Nodes:
    """Nodes that cover all but about exp(-depth) of the posterior. `successes` and `trials` are the totals."""

    def log_density(u: Floats, v: Floats) -> Floats:
        log_mean, log_rest = special.log_expit(u), special.log_expit(-u)
        return log_likelihood(np.exp(v + log_mean), np.exp(v + log_rest)) + log_mean + log_rest - v / 2

    top = math.log(_BINOMIAL_LIMIT * trials)
    start = math.log((successes + 1) / (trials - successes + 1))
    v, centre, deviation, step = _find_slices(log_density, top, start, depth)

    log_share = np.zeros(len(v))
    if v[-1] == top:  # it stands for the rest of the lattice too, at their mean of 1 / (alpha + beta) under the prior
        v[-1] += math.log(math.expm1(-1.5 * step) / math.expm1(-0.5 * step))
        log_share[-1] = (v[-1] - top) / 2 - math.log(-math.expm1(-0.5 * step))

    # Neighbouring nodes' Betas must overlap too, or the CDF of their mixture would be a staircase.
    precision = deviation**-2 + np.exp(v) * special.expit(centre) * special.expit(-centre)
    spacing = _STEP_IN_DEVIATIONS * np.minimum(precision**-0.5, _WIDEST_STEP)
    log_share += np.log(spacing)
    u, index, log_weights = _fill_slices(
        lambda u, index: log_density(u, v[index]) + log_share[index], centre, deviation, spacing, depth
    )
    weights, size = np.exp(log_weights - log_weights.max()), np.exp(v[index])
    return Nodes(size * special.expit(u), size * special.expit(-u), weights / weights.sum())


def _find_slices(
    log_density: LogLikelihood, top: float, start: float, depth: float
) -> tuple[Floats, Floats, Floats, float]:
    """The slices that matter, as (v, the mode in u, the spread in u), and the step between them.

    A coarse lattice down from `top` is extended and halved wherever Laplace's approximation shows mass, or a bend so
    sharp that a peak could hide between slices.
    """
    step = _FIRST_STEP
    wanted = -np.arange(math.ceil(top / step) + 2.0) * step  # offsets from the top, which stay exact as they halve
    known = np.empty((4, 0))
    while True:
        if len(wanted := np.setdiff1d(wanted[wanted <= 0], known[0])):
            guess = [np.interp(wanted, known[0], known[row]) for row in (1, 2)] if known.size else [start, 0.1]
            found = _laplace(log_density, top + wanted, *(np.full(len(wanted), part) for part in guess))
            known = np.concatenate([known, [wanted, *found]], axis=1)
            known = known[:, np.argsort(known[0])]
        offset, centre, deviation, log_mass = known
        below, above = (np.interp(offset + side, offset, log_mass) for side in (-step, step))
        flanked = np.isin(offset - step, offset) & np.isin(offset + step, offset)
        bend = np.where(flanked, 2 * log_mass - below - above, 0)
        drop = log_mass.max() - log_mass
        matters = (drop < depth) | ((log_mass >= np.maximum(below, above)) & (drop < depth + bend / 2))
        wanted = np.concatenate([offset[matters] - step, offset[matters] + step])
        if np.isin(wanted[wanted <= 0], offset).all():
            if step <= _WIDEST_STEP and bend[drop < 3].max() <= 1 and bend[matters].max() <= depth:
                return top + offset[matters], centre[matters], deviation[matters], step
            step /= 2
            wanted = np.concatenate([offset[matters] - step, offset[matters] + step])


def _laplace(log_density: LogLikelihood, v: Floats, centre: Floats, deviation: Floats) -> tuple[Floats, Floats, Floats]:
    """Each slice's mode, spread and approximate log mass, by fitting parabolas one deviation wide."""
    log_mass = np.empty(len(v))
    active = np.arange(len(v))
    for _ in range(_MOST_NEWTON_STEPS):
        width = deviation[active]
        points = centre[active] + width * np.array([[-1.0], [0.0], [1.0]])
        left, middle, right = log_density(points.ravel(), np.tile(v[active], 3)).reshape(3, -1)
        slope, bend = (right - left) / 2, np.maximum(2 * middle - left - right, 1e-4)
        centre[active] += np.clip(width * slope / bend, -1.5, 1.5)
        deviation[active] = np.minimum(width / np.sqrt(bend), 1.0)
        log_mass[active] = middle + np.minimum(slope**2 / (2 * bend), 1) + np.log(deviation[active])
        active = active[(slope**2 > 0.1 * bend) | (np.abs(np.log(deviation[active] / width)) > 0.5)]
        if not len(active):
            break
    return centre, deviation, log_mass


def _fill_slices(
    log_weight: Callable[[Floats, np.ndarray], Floats], centre: Floats, deviation: Floats, spacing: Floats, depth: float
) -> tuple[Floats, np.ndarray, Floats]:
    """Walk both ways from each mode, a deviation at a time, while weights matter. Returns (u, slice, log weight)."""
    stride = np.ceil(deviation / spacing).astype(int)
    walkers, direction = np.tile(np.arange(len(centre)), 2), np.repeat([-1, 1], len(centre))
    parts: list[tuple[Floats, np.ndarray, Floats]] = []
    heaviest = -np.inf
    while len(walkers):
        lengths = stride[walkers]
        ends, index = np.cumsum(lengths), np.repeat(walkers, lengths)
        steps = np.arange(len(index)) - np.repeat(ends - lengths, lengths) + len(parts) * stride[index] + 0.5
        u = centre[index] + np.repeat(direction, lengths) * steps * spacing[index]
        parts.append((u, index, log_weights := log_weight(u, index)))
        heaviest = max(heaviest, log_weights.max())
        going = log_weights[ends - 1] > heaviest - depth
        walkers, direction = walkers[going], direction[going]
    u, index, log_weights = map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero(log_weights > heaviest - depth)
    kept = kept[np.argsort(index[kept], kind="stable")]
    return u[kept], index[kept], log_weights[kept]
