"""One unit of a panel that shares parameters, and the law of its own scores given the shared ones, roughly.

Its log-likelihood is taken to be quadratic in some features: a score or, where a prior names other parameters, the
value on an open scale. So the law follows a hyperparameter whether the unit's data are weak or strong.
"""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from binomia.arrays import Floats
from binomia.errors import InputError
from binomia.fitting.target import Points, Target
from binomia.models.laws import LinkedLaw
from binomia.models.schema import within
from binomia.progress import Progress
from binomia.workers import NEVER, Cancellation

Each = Callable[[Callable[["Unit"], Any]], list[Any]]  # does something to every unit, perhaps on threads

_SCALES: dict[str, Callable[[Floats], Floats]] = {"normal": np.positive, "uniform": np.positive, "beta": logit}
_FURTHEST = 6.0
_NEWTON_STEPS = 3


class Quiet(Progress):
    """For work on one unit, which shows no bar of its own, but ends when it is cancelled."""

    def __init__(self, cancellation: Cancellation = NEVER) -> None:
        super().__init__("", 1)
        self._cancellation = cancellation

    def update(self, done: float, description: str | None = None) -> None:
        if self._cancellation.flag[0]:
            raise InterruptedError


class Conditional(NamedTuple):
    """For each row of shared scores: the own scores are about mean + factor @ N(0, 1), and the unit has this mass."""

    mean: Floats
    factor: Floats
    log_stretch: Floats
    log_mass: Floats

    def scores(self, residuals: Floats) -> Floats:
        return self.mean + (self.factor @ residuals[..., None])[..., 0]

    def residuals(self, scores: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self.factor, (scores - self.mean)[..., None])[..., 0])


class Unit:
    """`shared` and `own` are places in its target's z."""

    def __init__(self, name: str, target: Target, shared: tuple[str, ...]) -> None:
        self.name, self.target, model = name, target, target.unknowns.model
        owners = target.unknowns.owners
        self.shared = np.concatenate([np.flatnonzero(owners == each) for each in shared])
        self.own = np.flatnonzero(~np.isin(owners, shared))
        families = {key: str(law.call.head) for key, law in model.unknowns.items() if isinstance(law, LinkedLaw)}
        self._linked = {key: (owners == key, _SCALES.get(family, np.log)) for key, family in families.items()}
        is_linear = all(family in ("normal", "lognormal") or key in shared for key, family in families.items())
        self._steps = 1 if is_linear else _NEWTON_STEPS
        used = model.names_behind(each for *_, each in model.expressions())
        self._felt = np.flatnonzero(np.isin(owners, [*used, *model.compartments]) | ~np.isin(owners, shared))
        self._centre, self._slopes = np.zeros((2, len(owners)))
        self._bends = np.zeros((len(owners), len(owners)))

    def named(self) -> contextlib.AbstractContextManager[Any]:
        return within(self.name)

    def whole(self, shared: Floats, own: Floats) -> Floats:
        z = np.empty((len(shared), self.target.dimension))
        z[:, self.shared], z[:, self.own] = shared, own
        return z

    def learn(self, points: Points) -> None:
        """Fit the quadratic to these estimates, by least squares."""
        points = points[points.is_possible]
        if len(points) < 2:
            raise InputError("no run could follow its rows at the shared values that suit the other units")
        features, felt = self._features(points.z), self._felt
        self._centre = features.mean(axis=0)
        _, spreads, directions = np.linalg.svd(centred := (features - self._centre)[:, felt], full_matrices=False)
        whitening = directions.T / np.maximum(spreads / len(points) ** 0.5, 1e-9)
        x, size = centred @ whitening, len(spreads)
        first, second = np.triu_indices(size)
        terms = np.column_stack([x, x[:, first] * x[:, second]])
        terms -= terms.mean(axis=0)
        found = np.linalg.solve(terms.T @ terms + np.eye(terms.shape[1]), terms.T @ points.log_likelihood)
        bends = np.zeros((size, size))
        bends[first, second] = -found[size:]
        curvatures, axes = np.linalg.eigh(bends + bends.T)
        root = whitening @ axes * np.sqrt(np.maximum(curvatures, 0))
        self._slopes[felt], self._bends[np.ix_(felt, felt)] = whitening @ found[:size], root @ root.T

    def given(self, shared: Floats) -> Conditional:
        own, mean = self.own, np.zeros((len(shared), len(self.own)))
        for _ in range(self._steps):
            z = np.clip(mean, -_FURTHEST, _FURTHEST)
            places = np.concatenate([self.whole(shared, z + step) for step in (0, 0.5, -0.5)])
            here, above, below = np.split(self._features(places) - self._centre, 3)
            stretches, slopes = (above - below)[:, own], self._slopes - here @ self._bends
            precision = stretches[:, :, None] * self._bends[np.ix_(own, own)] * stretches[:, None]
            curvatures, axes = np.linalg.eigh(precision)
            spreads = (1 + np.maximum(curvatures, 0)) ** -0.5
            factor = axes * spreads[:, None] @ axes.swapaxes(1, 2)  # the symmetric root, which changes smoothly
            pull = factor @ (stretches * slopes[:, own] - z)[..., None]
            mean = z + (factor @ pull)[..., 0]
        log_stretch = np.log(spreads).sum(axis=1)
        height = (here * (self._slopes + slopes)).sum(axis=1) - (z**2).sum(axis=1) + (pull**2).sum(axis=(1, 2))
        return Conditional(mean, factor, log_stretch, height / 2 + log_stretch)

    def _features(self, z: Floats) -> Floats:
        features, values = z.copy(), self.target.unknowns.values(z) if self._linked else {}
        for name, (places, scale) in self._linked.items():
            with np.errstate(all="ignore"):
                features[:, places] = np.nan_to_num(scale(values[name].reshape(len(z), -1)), posinf=40, neginf=-40)
        return features
