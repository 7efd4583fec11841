"""A density that can be drawn from, shaped like a cloud of points: a mixture of multivariate t laws."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from binomia.arrays import Floats
from binomia.fitting.modes import Mode
from binomia.fitting.weights import flattened, relative, resample
from binomia.workers import pieces

_MOST_COMPONENTS = 8
_MOST_POINTS = 1500
_ROUNDS = 15
# Shares for copies of the whole cloud that are stretched along one unknown each, for one that is wide in all, and for
# the prior. Without them, chains visit a long tail too seldom for their diagnostics to notice it.
_STRETCHED_SHARE, _WIDE_SHARE, _PRIOR_SHARE = 0.25, 0.05, 0.02
_STRETCH = 2.5
_LEAST_SHARE = 0.04  # for a region


class _Clusters(NamedTuple):
    shares: Floats
    means: Floats
    factors: Floats  # square roots of the covariances

    def squared_distances(self, z: Floats) -> Floats:
        """By (cluster, point)."""
        return ((np.linalg.inv(self.factors) @ (z.T - self.means[..., None])) ** 2).sum(axis=1)

    def log_heights(self) -> Floats:
        return (np.log(self.shares) - np.linalg.slogdet(self.factors)[1])[:, None]


class _Region(NamedTuple):
    """A part of the posterior, as one cluster and as the best few."""

    share: float
    whole: _Clusters
    fitted: _Clusters

    def clusters(self, caution: float) -> _Clusters:
        dimension, covariance = self.whole.means.shape[1], self.whole.factors[0] @ self.whole.factors[0].T
        lines = covariance / np.sqrt(np.diag(covariance))[:, None]  # how all move when one moves by its sd
        # From a QR factor, since the covariance of a thin ridge can be too near singular for Cholesky's method.
        roots = np.concatenate(
            [self.whole.factors.repeat(dimension, axis=0), math.sqrt(_STRETCH**2 - 1) * lines[..., None]], axis=2
        )
        stretched = np.linalg.qr(roots.swapaxes(1, 2)).R.swapaxes(1, 2)
        reserved = caution * np.r_[np.full(dimension, _STRETCHED_SHARE / dimension), _WIDE_SHARE]
        return _Clusters(
            self.share * np.r_[self.fitted.shares * (1 - reserved.sum()), reserved],
            np.concatenate([self.fitted.means, self.whole.means.repeat(dimension + 1, axis=0)]),
            np.concatenate([self.fitted.factors, stretched, 2 * self.whole.factors]),
        )


def _joined(parts: Iterable[_Clusters]) -> _Clusters:
    shares, means, factors = map(np.concatenate, zip(*parts, strict=True))
    return _Clusters(shares / shares.sum(), means, factors)


def _apart(regions: list[_Region]) -> list[_Region]:
    """Without those that lie in the skirts of a larger one, which can take in their points."""
    kept: list[_Region] = []
    for region in sorted(regions, key=lambda region: -region.share):
        centre = region.whole.means
        if all(other.whole.squared_distances(centre).item() > 16 + 4 * centre.size for other in kept):
            kept.append(region)
    return kept


def _region_of(mode: Mode, share: float) -> _Region:
    cluster = _Clusters(np.ones(1), mode.z[None], mode.factor[None])
    return _Region(share, cluster, cluster)


class Proposal:
    """It covers some regions, and the prior. Less `caution` leaves less for the tails."""

    def __init__(self, regions: list[_Region], generator: np.random.Generator, caution: float = 1.0) -> None:
        dimension, total = regions[0].whole.means.shape[1], sum(region.share for region in regions)
        self._regions = [region._replace(share=max(region.share / total, _LEAST_SHARE)) for region in regions]
        self._generator, self._freedom = generator, (4 + dimension) / caution
        prior = _Clusters(np.array([_PRIOR_SHARE * caution]), np.zeros((1, dimension)), np.eye(dimension)[None])
        self._mixture = _joined([*(region.clusters(caution) for region in self._regions), prior])
        self._fitted = _joined(each.fitted._replace(shares=each.share * each.fitted.shares) for each in regions)

    @classmethod
    def fitted(cls, z: Floats, generator: np.random.Generator, *, known: bool = False) -> Self:
        """To z[point, dimension], with as many components as the Bayesian information criterion supports.

        The tails of a `known` cloud have been explored already.
        """
        return cls([_Region(1.0, *_best_clusters(z, generator))], generator, 0.4 if known else 1.0)

    @classmethod
    def around(cls, modes: list[Mode], generator: np.random.Generator) -> Self:
        return cls([_region_of(mode, math.exp(mode.log_mass - modes[0].log_mass)) for mode in modes], generator)

    def including(self, modes: list[Mode]) -> "Proposal":
        """With a little for each of these too, so that none is forgotten."""
        return Proposal([*self._regions, *(_region_of(mode, _LEAST_SHARE) for mode in modes)], self._generator)

    def refitted(self, z: Floats, log_weights: Floats) -> "Proposal":
        """Each region moved towards the points that are nearest to it, as far as their weights can be trusted."""
        apart = _apart(self._regions)
        wholes = _joined(region.whole for region in apart)
        nearest, weights = (wholes.log_heights() - self._falls(wholes, z)).argmax(axis=0), relative(log_weights)
        regions = []
        for index, region in enumerate(apart):
            mine = np.flatnonzero((nearest == index) & (log_weights > -np.inf))
            share = weights[mine].sum() + 1e-300
            if len(mine) > 10 * z.shape[1]:
                _, chances = flattened(log_weights[mine], min(20 + 10 * z.shape[1], len(mine) / 3))
                cloud = z[mine[resample(chances, _MOST_POINTS, self._generator)]]
                region = _Region(share, *_best_clusters(cloud, self._generator))
            regions.append(region._replace(share=share))
        return Proposal(regions, self._generator)

    def typical(self, size: int) -> Floats:
        """Points from the bulk."""
        chosen, offsets = self._offsets(self._fitted, size)
        return self._fitted.means[chosen] + offsets

    def sample(self, size: int) -> Floats:
        chosen, offsets = self._offsets(self._mixture, size)
        spreads = np.sqrt(self._freedom / self._generator.chisquare(self._freedom, (size, 1)))
        return self._mixture.means[chosen] + offsets * spreads

    def log_density(self, z: Floats) -> Floats:
        """But for the constant that a standard normal density has, which `Points.log_posterior` leaves out too."""
        half, dimension = self._freedom / 2, z.shape[1]
        scale = math.lgamma(half + dimension / 2) - math.lgamma(half) - dimension / 2 * math.log(half)
        parts = (z[part] for part in pieces(0, max(len(z), 1), 2048))
        heights = self._mixture.log_heights() + scale
        return np.concatenate([logsumexp(heights - self._falls(self._mixture, part), axis=0) for part in parts])

    def _falls(self, clusters: _Clusters, z: Floats) -> Floats:
        return np.log1p(clusters.squared_distances(z) / self._freedom) * (self._freedom + z.shape[1]) / 2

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
