"""A density that can be drawn from, shaped like a cloud of points: a mixture of multivariate t laws."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats

_MOST_COMPONENTS = 8
_MOST_POINTS = 1500
_ROUNDS = 15
# Shares for copies of the whole cloud that are stretched along one unknown each, for one that is wide in all, and for
# the prior. Without them, chains visit a long tail too seldom for their diagnostics to notice it.
_STRETCHED_SHARE, _WIDE_SHARE, _PRIOR_SHARE = 0.25, 0.05, 0.02
_STRETCH = 2.5


class _Clusters(NamedTuple):
    shares: Floats
    means: Floats
    factors: Floats  # the Cholesky factors of the covariances

    def squared_distances(self, z: Floats) -> Floats:
        """By (cluster, point)."""
        return ((np.linalg.inv(self.factors) @ (z.T - self.means[..., None])) ** 2).sum(axis=1)

    def log_heights(self) -> Floats:
        return (np.log(self.shares) - np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1))[:, None]


class Proposal:
    """Fitted to z[point, dimension], with as many components as the Bayesian information criterion supports."""

    def __init__(self, z: Floats, generator: np.random.Generator) -> None:
        self._generator, dimension = generator, z.shape[1]
        self._freedom = 4 + dimension
        whole, self._fitted = _best_clusters(z, generator)
        covariance = whole.factors[0] @ whole.factors[0].T
        lines = covariance / np.sqrt(np.diag(covariance))[:, None]  # how all move when one moves by its sd
        stretched = np.linalg.cholesky(covariance + (_STRETCH**2 - 1) * lines[:, :, None] * lines[:, None])
        reserved = np.r_[np.full(dimension, _STRETCHED_SHARE / dimension), _WIDE_SHARE, _PRIOR_SHARE]
        self._mixture = _Clusters(
            np.r_[self._fitted.shares * (1 - reserved.sum()), reserved],
            np.concatenate([self._fitted.means, whole.means.repeat(dimension + 1, axis=0), np.zeros((1, dimension))]),
            np.concatenate([self._fitted.factors, stretched, 2 * whole.factors, np.eye(dimension)[None]]),
        )

    def sample(self, size: int) -> Floats:
        chosen, offsets = self._offsets(self._mixture, size)
        spreads = np.sqrt(self._freedom / self._generator.chisquare(self._freedom, (size, 1)))
        return self._mixture.means[chosen] + offsets * spreads

    def log_density(self, z: Floats) -> Floats:
        """Up to a constant."""
        falls = np.log1p(self._mixture.squared_distances(z) / self._freedom) * (self._freedom + z.shape[1]) / 2
        return np.logaddexp.reduce(self._mixture.log_heights() - falls)

    def steps(self, size: int) -> Floats:
        """Symmetric steps for a random walk, shaped like the components, from a quarter to twice the ideal length."""
        _, offsets = self._offsets(self._fitted, size)
        return offsets * (2.38 / math.sqrt(offsets.shape[1])) * 2 ** self._generator.uniform(-2, 1, (size, 1))

    def _offsets(self, clusters: _Clusters, size: int) -> tuple[NDArray[np.int64], Floats]:
        chosen = self._generator.choice(len(clusters.shares), size, p=clusters.shares)
        normals = self._generator.standard_normal((size, clusters.means.shape[1], 1))
        return chosen, (clusters.factors[chosen] @ normals)[..., 0]


def _best_clusters(z: Floats, generator: np.random.Generator) -> tuple[_Clusters, _Clusters]:
    """One cluster for all the points, and the best few."""
    z, copies = np.unique(z[generator.permutation(len(z))[:_MOST_POINTS]], axis=0, return_counts=True)
    # Copies tell where the mass is, but not how it is shaped, so they count for no more than their effective number.
    weights = copies * (copies.sum() / (copies**2).sum())
    dimension = z.shape[1]
    numbers_each = 1 + dimension + dimension * (dimension + 1) / 2
    whole = best = _estimate(z, weights[None])
    best_score, failures = -math.inf, 0
    for count in range(1, min(max(int(weights.sum() / (3 * numbers_each)), 1), _MOST_COMPONENTS) + 1):
        clusters, memberships = whole, _first_memberships(z, weights, whole, count, generator)
        for _ in range(_ROUNDS if count > 1 else 1):
            clusters = _estimate(z, memberships * weights)
            joint = clusters.log_heights() - clusters.squared_distances(z) / 2
            log_densities = np.logaddexp.reduce(joint)
            memberships = np.exp(joint - log_densities)
        score = (weights * log_densities).sum() - count * numbers_each * math.log(weights.sum()) / 2
        if score > best_score:
            best, best_score, failures = clusters, score, 0
        elif (failures := failures + 1) == 2:
            break
    return whole, best


def _first_memberships(z: Floats, weights: Floats, whole: _Clusters, count: int, rng: np.random.Generator) -> Floats:
    """Give each point to the nearest of some centres, which are picked far apart as in k-means++."""
    scaled = z / np.linalg.norm(whole.factors[0], axis=1)
    distances, chances = [], weights
    for _ in range(count):
        distances.append(((scaled - scaled[rng.choice(len(z), p=chances / chances.sum())]) ** 2).sum(axis=1))
        chances = weights * np.min(distances, axis=0) + 1e-300
    return np.eye(count)[:, np.argmin(distances, axis=0)]


def _estimate(z: Floats, weights: Floats) -> _Clusters:
    """From weights[cluster, point]. Each covariance leans towards their average, so that none can collapse."""
    sizes, dimension = weights.sum(axis=1) + 1e-3, z.shape[1]
    weights = weights + 1e-3 / len(z)
    means = weights @ z / sizes[:, None]
    centred = z - means[:, None]
    scatters = (centred * weights[..., None]).swapaxes(1, 2) @ centred
    pooled = scatters.sum(axis=0) / sizes.sum()
    ridge = np.diag(np.diag(pooled) * (1.0 if len(z) <= 2 * dimension else 1e-9) + (1e-26 if len(z) > 1 else 1e-4))
    covariances = (scatters + 2 * pooled) / (sizes + 2)[:, None, None] + ridge
    return _Clusters(sizes / sizes.sum(), means, np.linalg.cholesky(covariances))
