"""Where pooled groups stand among each other.

Given a node of the hyperposterior, the groups' rates are independent Betas. Each node marches up the logit scale in
panels that resolve every group, carrying the groups' CDFs along by integrating their densities, so no incomplete beta
function is needed. Groups with equal counts are worked out once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.hierarchy import Nodes
from binomia.distributions.logmass import beta_remainder
from binomia.distributions.roots import Indices
from binomia.errors import InputError

_ORDER = 12
_POINTS, _WEIGHTS = legendre.leggauss(_ORDER)
# From a function's values at the points, to its integral from the panel's start to each point.
_RUNNING = legendre.legval(_POINTS, legendre.legint(np.linalg.inv(legendre.legvander(_POINTS, _ORDER - 1)), lbnd=-1)).T
_DEPTH = 20.0  # powers of e below its peak, at which a density is left out
_UNWEIGHED = 1e-6  # the total weight of the nodes that are left out
# Panels are even in asinh(distance from a group's mode / four of its deviations). The least of many rates is sharper.
_STEP_FOR_RANKS, _STEP_FOR_LOWEST = 0.75, 0.3
_PAIRS_AT_ONCE = 2**13
_MOST_WORK = 10**9  # groups times panels times nodes


class _Panel(NamedTuple):
    """Arrays are by node, point and active group. The other groups lie wholly below or above the panel."""

    active: Indices
    masses: Floats  # the probability that each point stands for
    cdfs: Floats
    passed: Floats  # by node: how many groups lie below


def chances_of_lowest(nodes: Nodes, hits: Floats, misses: Floats) -> Floats:
    """The probability that each group has the lowest rate."""
    group, hits, misses, repeats = _distinct(hits, misses)
    chances = np.zeros(len(hits))
    for weights, panels in _marches(nodes, hits, misses, repeats, _STEP_FOR_LOWEST):
        for active, masses, cdfs, passed in panels:
            above = np.maximum(1 - cdfs, 1e-30)
            all_above = np.exp(_over_groups(np.log(above), repeats[active])) * (passed == 0)[:, None]
            chances[active] += np.einsum("np,npg->g", weights[:, None] * all_above, masses / above)
            if all_above[:, -1].max() < 1e-10:
                break
    chances = np.maximum(chances, 0)
    return chances[group] / (chances @ repeats)


def expected_ranks(nodes: Nodes, hits: Floats, misses: Floats) -> Floats:
    """One more than the expected number of groups with a lower rate than each."""
    group, hits, misses, repeats = _distinct(hits, misses)
    below, total = np.zeros((2, len(hits)))
    for weights, panels in _marches(nodes, hits, misses, repeats, _STEP_FOR_RANKS):
        for active, masses, cdfs, passed in panels:
            lower = _over_groups(cdfs, repeats[active]) + passed[:, None]
            below[active] += np.einsum("np,npg->g", weights[:, None] * lower, masses)
            total[active] += np.einsum("n,npg->g", weights, masses)
    return (below / total + 0.5).clip(1, len(group))[group]  # a group has counted itself as a half


def _over_groups(values: np.ndarray, repeats: Floats) -> Floats:
    return np.einsum("...g,g->...", values, repeats)


def _product(small: Floats, wide: Floats) -> Floats:
    """`small @ wide`, in strips too narrow for BLAS to start threads, which on a busy machine cost tenfold."""
    return np.concatenate([small @ wide[..., at : at + 1024] for at in range(0, max(wide.shape[-1], 1), 1024)], axis=-1)


def _distinct(hits: Floats, misses: Floats) -> tuple[Indices, Floats, Floats, Floats]:
    pairs, group, repeats = np.unique(hits + 1j * misses, return_inverse=True, return_counts=True)
    return group, pairs.real, pairs.imag, repeats.astype(float)


def _marches(
    nodes: Nodes, hits: Floats, misses: Floats, repeats: Floats, step: float
) -> Iterator[tuple[Floats, Iterator[_Panel]]]:
    """For each batch of nodes, their weights and their panels."""
    lightest = np.argsort(nodes.weights)
    kept = np.sort(lightest[nodes.weights[lightest].cumsum() > _UNWEIGHED])
    most = _MOST_WORK // (len(kept) * len(hits))
    for at in np.array_split(kept, min(len(kept), 1 + len(kept) * len(hits) // _PAIRS_AT_ONCE)):
        a, b = nodes.alpha[at, None] + hits, nodes.beta[at, None] + misses
        yield nodes.weights[at], _panels(a, b, repeats, step, most)


def _panels(a: Floats, b: Floats, repeats: Floats, step: float, most: int) -> Iterator[_Panel]:
    mode, deviation = np.log(a / b), np.sqrt(1 / a + 1 / b)
    peak = a * special.log_expit(mode) + b * special.log_expit(-mode)
    terms = np.stack([a, b, -peak - elementwise(beta_remainder, a, b)], axis=1)
    low, high = _lower_end(a, b, mode, deviation, peak), -_lower_end(b, a, -mode, deviation, peak)
    scale = 4 * np.minimum(deviation, 1)
    start, end, cdfs = low.min(axis=1), high.max(axis=1), np.zeros_like(a)
    for _ in range(most):
        if (start >= end).all():
            return
        away = (start[:, None] - mode) / scale
        reach = np.maximum(mode + scale * (away * np.cosh(step) + np.sqrt(1 + away**2) * np.sinh(step)), low)
        ahead = high > start[:, None]
        stop = np.minimum(np.where(ahead, reach, np.inf).min(axis=1), end)
        is_active = (ahead & (low < stop[:, None])).any(axis=0)
        active, half = np.flatnonzero(is_active), (stop - start)[:, None] / 2
        u = start[:, None] + half * (1 + _POINTS)
        logs = _product(np.stack([special.log_expit(u), special.log_expit(-u), np.ones_like(u)], 2), terms[..., active])
        masses = np.exp(np.maximum(logs, -100, out=logs), out=logs)  # underflow is slow
        masses *= (half * _WEIGHTS)[..., None]
        running = _product(_RUNNING / _WEIGHTS, masses)
        running += cdfs[:, None, active]
        yield _Panel(active, masses, running, _over_groups(~ahead & ~is_active, repeats))
        cdfs[:, active] += masses.sum(axis=1)
        start = stop
    raise InputError(
        f"{repeats.sum():,.0f} groups with rates so precisely known are too many to rank; sort the table by its means"
    )


def _lower_end(a: Floats, b: Floats, mode: Floats, deviation: Floats, peak: Floats) -> Floats:
    """A logit below which the density is negligible. Its log is concave, so Newton's steps stay on the safe side."""
    u = mode - np.sqrt(2 * _DEPTH) * deviation
    for _ in range(2):
        log_rate = special.log_expit(u)
        u -= (a * log_rate + b * (log_rate - u) - peak + _DEPTH) / (a - (a + b) * np.exp(log_rate))
    return u
