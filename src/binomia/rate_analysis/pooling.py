"""Rates that borrow strength from each other: the hierarchical beta-binomial.

    successes_j ~ Binomial(trials_j, rate_j),  rate_j ~ Beta(alpha, beta),  p(alpha, beta) ~ (alpha + beta)^(-5/2)

Integrating over alpha and beta makes each group's posterior a mixture of Betas, one for each quadrature node.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.beta import Beta
from binomia.distributions.hierarchy import GroupLikelihood, Nodes, hyperposterior
from binomia.distributions.mixture_quantiles import logit_quantile_of_each
from binomia.distributions.posteriors import in_blocks
from binomia.distributions.roots import Indices
from binomia.errors import InputError
from binomia.rate_analysis.interpolation import evaluate_smooth

_TOLERANCE = 1e-6  # of an interval's ends, in posterior standard deviations
_VALUES_AT_ONCE = 2**19


def pooled_rates(successes: ArrayLike, trials: ArrayLike, *, mass: float = 0.95, target: float | None = None) -> Floats:
    """Three rows, from checked counts: each group's posterior mean, and the ends of its equal-tailed interval.

    With a `target`, a fourth row has the chance that the rate is above it.
    """
    hits = np.asarray(successes, dtype=float)
    misses = np.asarray(trials, dtype=float) - hits
    if not np.any((hits > 0) & (misses > 0)):
        raise InputError(
            "can't pool these groups: none has both a success and a failure, so the data can't identify how much the "
            "groups differ (the posterior is improper); estimate them without pooling, or merge small groups"
        )
    tail = (1 - mass) / 2
    nodes = hyperposterior(GroupLikelihood(hits, misses), depth=14 - math.log(tail))
    distinct, group = np.unique(hits + 1j * misses, return_inverse=True)
    low, high = _intervals(nodes, distinct.real, distinct.imag, tail)
    rows = [_means(nodes, distinct.real, distinct.imag), low, high]
    if target is not None:
        rows.append(_chances_above(nodes, distinct.real, distinct.imag, target))
    return np.array(rows)[:, group]


def _chances_above(nodes: Nodes, hits: Floats, misses: Floats, target: float) -> Floats:
    def tail(k: Floats, f: Floats) -> Floats:
        return Beta(nodes.alpha + k, nodes.beta + f).sf(target) @ nodes.weights

    return in_blocks(tail, hits, misses, width=4 * len(nodes.weights))[0].clip(0, 1)


def _means(nodes: Nodes, hits: Floats, misses: Floats) -> Floats:
    """A mean is linear in alpha, so each slice of nodes with one alpha + beta needs only one term."""
    strength = nodes.alpha + nodes.beta
    starts = np.flatnonzero(np.diff(np.log(strength), prepend=-np.inf) > 1e-12)
    weights, alphas = (np.add.reduceat(part, starts) for part in (nodes.weights, nodes.weights * nodes.alpha))
    trials, means = hits + misses, np.zeros(len(hits))
    for weight, alpha, slice_strength in zip(weights, alphas, strength[starts], strict=True):
        means += (alpha + weight * hits) / (slice_strength + trials)
    return means


def _intervals(nodes: Nodes, hits: Floats, misses: Floats, tail: float) -> Floats:
    """The ends of every interval. They vary smoothly with the counts, so among many groups few need a search."""
    # Measure against the posterior under one weak but plausible prior, which takes out most of the variation.
    strength = nodes.alpha + nodes.beta
    weak, mean = strength[nodes.weights.cumsum().searchsorted(0.05)], nodes.weights @ (nodes.alpha / strength)
    alpha, beta = weak * mean + hits, weak * (nodes.weights @ (nodes.beta / strength)) + misses
    centre, scale = np.log(alpha / beta), np.sqrt(1 / alpha + 1 / beta)

    def ends(groups: Indices) -> Floats:
        a, b = nodes.alpha + hits[groups, None], nodes.beta + misses[groups, None]
        low, high = (
            logit_quantile_of_each(*shapes, nodes.weights, tail, tolerance=_TOLERANCE / 10)
            for shapes in [(a, b), (b, a)]
        )
        return np.array([low, -high])

    def scores(groups: Indices) -> Floats:
        batches = np.array_split(groups, math.ceil(len(groups) * len(strength) / _VALUES_AT_ONCE))
        return ((np.hstack(list(map(ends, batches))) - centre[groups]) / scale[groups]).T

    found = evaluate_smooth(scores, np.array([centre, np.log(alpha + beta)]), tolerance=_TOLERANCE)
    return special.expit(centre + scale * found.T)
