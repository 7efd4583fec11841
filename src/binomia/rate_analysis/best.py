"""The probability that each of several arms is the best."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from binomia.arrays import Floats
from binomia.distributions.beta import Beta
from binomia.distributions.gamma import Gamma
from binomia.errors import InputError, quote
from binomia.rate_analysis.arms import Arm, BetaSum, PointMasses, Posterior, as_arms, logit_of, prefers_higher
from binomia.rate_analysis.quadrature import integrate, shared_edges

MOST_ARMS = 10_000


def prob_best(
    posteriors: Iterable[Posterior | Gamma] | Mapping[Any, Posterior | Gamma] | Beta | Gamma, *, better: str = "higher"
) -> Floats | pd.Series:
    """The probability that each of some independent arms has the highest rate or, if `better` says so, the lowest.

    `posteriors` is a list, or a Beta or Gamma of arrays, which give an array; or a dict, which gives a Series by name.
    Arms that tie for first place share it evenly, so the answers add up to 1.
    """
    if isinstance(posteriors, Mapping):
        return pd.Series(prob_best(posteriors.values(), better=better), index=list(posteriors), name="prob_best")
    sign = 1.0 if prefers_higher(better) else -1.0
    arms = _listed_arms(posteriors)
    smooth = [arm if sign > 0 else arm.mirrored() for arm in arms if isinstance(arm, BetaSum)]
    tables = [arm for arm in arms if isinstance(arm, PointMasses)]
    is_table = np.array([isinstance(arm, PointMasses) for arm in arms])

    # Every value that any table can take, from worst to best, and each table's probability of it.
    values = np.unique(np.concatenate([[], *(table.values for table in tables)]))
    at = np.zeros((len(tables), len(values)))
    for row, table in zip(at, tables, strict=True):
        row[values.searchsorted(table.values)] = table.probabilities
    logits, at = sign * logit_of(values[:: int(sign)]), at[:, :: int(sign)]
    below = np.concatenate([np.zeros((len(tables), 1)), at.cumsum(axis=1)], axis=1)

    chances = np.zeros(len(arms))
    if smooth:
        chances[~is_table] = _smooth_wins(smooth, logits, below.prod(axis=0))
    if tables:
        chances[is_table] = _table_wins(at, below[:, :-1], np.prod([arm.cdf(logits) for arm in smooth], axis=0))
    return np.minimum(chances, 1.0)


def _listed_arms(posteriors: object) -> list[Arm]:
    if isinstance(posteriors, Gamma):
        posteriors = map(Gamma, np.ravel(posteriors.alpha), np.ravel(posteriors.beta))
    if not isinstance(posteriors, Beta | Iterable):
        raise InputError(f"posteriors must be a list or a dict of distributions, not {quote(posteriors)}")
    listed = list(np.ravel(posteriors.alpha) if isinstance(posteriors, Beta) else posteriors)
    if not 1 <= len(listed) <= MOST_ARMS:
        raise InputError(f"posteriors must hold from 1 to {MOST_ARMS:,} arms, not {len(listed):,}")
    if isinstance(posteriors, Beta):
        every = BetaSum.of(np.ravel(posteriors.alpha), np.ravel(posteriors.beta), np.ones(len(listed)))
        return [BetaSum(*row) for row in np.array([every.alpha, every.beta, every.weights, every.peaks]).T[..., None]]
    return as_arms({f"posteriors[{index}]": posterior for index, posterior in enumerate(listed)})[0]


def _smooth_wins(arms: list[BetaSum], steps: Floats, tables_below: Floats) -> Floats:
    """Integrate each density times the chance that all the others lie below. The tables' CDFs rise at `steps`."""
    lows, highs = np.array([arm.extent for arm in arms]).T
    low, high = lows.max(), highs.max()
    contenders = np.flatnonzero(highs > low)
    arms = [arms[index] for index in contenders]
    edges = shared_edges([mesh for arm in arms for mesh in arm.meshes], low, high)

    def integrand(u: Floats) -> Floats:
        others = _product_of_others(np.array([arm.cdf(u) for arm in arms]))
        return np.array([arm.density(u) for arm in arms]) * others * tables_below[steps.searchsorted(u)]

    wins = np.zeros(len(lows))
    wins[contenders] = integrate(integrand, np.union1d(edges, steps[(low < steps) & (steps < high)]), count=len(arms))
    return wins


def _table_wins(at: Floats, below: Floats, smooth_below: Floats) -> Floats:
    """Break ties by giving each table a uniform number t. Its chance is a polynomial in t, integrated exactly."""
    nodes, weights = legendre.leggauss(np.count_nonzero(at, axis=0).max() // 2 + 1)
    wins = np.zeros(len(at))
    for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        wins += weight * (at * _product_of_others(below + t * at) * smooth_below).sum(axis=1)
    return wins


def _product_of_others(rows: Floats) -> Floats:
    """For each row, the product of all the other rows. Dividing the whole product would fail where a row is 0."""
    products = np.ones_like(rows)
    np.cumprod(rows[:-1], axis=0, out=products[1:])
    products[:-1] *= np.cumprod(rows[:0:-1], axis=0)[::-1]
    return products
