"""A density on a grid that is laid afresh for each posterior, so that no data are too sharp for it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT
from binomia.distributions import grids, meshes, tracing
from binomia.distributions.arrays import elementwise, plain, points
from binomia.distributions.beta import Beta
from binomia.distributions.counts import future_counts, successes_and_trials
from binomia.distributions.discrete import ROUNDING, Discrete
from binomia.distributions.logmass import choose_remainder
from binomia.distributions.meshes import HIGHEST, LOWEST, LogDensity, Mesh
from binomia.distributions.mixture import Mixture
from binomia.distributions.weights import log_of, log_sum
from binomia.errors import InputError

_DEVIATIONS = np.linspace(-40, 40, 161)
# For predictions: rates to a standard deviation of the future proportion, and so to a run that two rates stand for.
_RUN = 64


@dataclass(frozen=True)
class _Density:
    """A first prior and all the data since, so that batches give exactly what one update gives."""

    prior: Beta | Mixture | Mesh
    successes: float = 0.0
    trials: float = 0.0
    other_data: tuple[LogDensity, ...] = ()

    def __call__(self, rates: Floats) -> Floats:
        logs = self.prior.logpdf(rates)
        if self.trials:
            logs = logs + grids.log_likelihood(rates, self.successes, self.trials)
        return sum((log_likelihood(rates) for log_likelihood in self.other_data), logs)

    def landmarks(self) -> Floats:
        """Rates that follow every peak of the prior."""
        if isinstance(self.prior, Mesh):
            return self.prior.rates
        betas = self.prior.betas if isinstance(self.prior, Mixture) else self.prior
        return np.ravel(betas.mean() + np.multiply.outer(_DEVIATIONS, betas.std()))

    def conjugate(self) -> Beta | Mixture | None:
        """The same distribution in closed form, if it has one."""
        if isinstance(self.prior, Mesh) or self.other_data or self.trials > MAX_COUNT:
            return None
        return self.prior.update(self.successes, self.trials)


class AdaptiveGrid(Discrete):
    """A table of rates, not always evenly spaced, each with a density's probability for its surroundings."""

    _density: _Density
    _log_area: float
    _log_heights: Floats

    @classmethod
    def of(cls, density: Any, *log_likelihoods: LogDensity) -> Self:
        """A density, times any likelihoods. Each of those takes an array of rates, and is smooth with one peak."""
        if isinstance(density, AdaptiveGrid):
            return cls._laid(replace(density._density, other_data=density._density.other_data + log_likelihoods))
        prior = density if isinstance(density, Beta | Mixture) else tracing.trace(density)
        return cls._laid(_Density(prior, other_data=log_likelihoods))

    @classmethod
    def _laid(cls, density: _Density) -> Self:
        mesh = meshes.resolve(density, density.landmarks())
        masses = mesh.log_masses()
        grid = cls._from_logs(_with_ends(mesh.rates), masses, _density=density, _log_area=float(log_sum(masses)))
        grid._set(_log_heights=mesh.logs)
        if isinstance(density.prior, Mesh) and (density.trials or density.other_data):
            heights = density.prior.logpdf(mesh.rates)
            if grid.probabilities[heights < min(tracing.FAINTEST, heights.max() - 50)].sum() > 1e-6:
                raise InputError(
                    f"the data put the rate near {grid.mode():.3g} or beyond, where the prior's function is too small "
                    "for a float; give the prior as a Beta or a Mixture, or with heavier tails"
                )
        return grid

    def mode(self) -> float:
        """Where the density is highest."""
        return float(self.values[np.argmax(self._log_heights >= self._log_heights.max() - ROUNDING)])

    def pdf(self, x: ArrayLike) -> Any:
        """The density that the table stands for."""
        rates = points("x", x)
        logs = self._density(rates.ravel().clip(LOWEST, HIGHEST)).reshape(rates.shape) - self._log_area
        return plain(np.where((rates >= 0) & (rates <= 1), np.exp(logs), 0.0))

    def after(self, successes: float, trials: float) -> Self:
        earlier = self._density
        return self._laid(replace(earlier, successes=earlier.successes + successes, trials=earlier.trials + trials))

    def log_evidence(self, successes: ArrayLike, trials: ArrayLike) -> Any:
        if exact := self._density.conjugate():
            return exact.log_evidence(successes, trials)
        k, n = successes_and_trials(successes, trials)
        areas = np.vectorize(self._log_area_after, [float])(k, n)
        return plain(np.minimum(areas - self._log_area + elementwise(choose_remainder, k, n - k), 0))

    def predict(self, trials: int) -> Discrete:
        if exact := self._density.conjugate():
            return exact.predict(trials)
        # On the arcsine scale, a proportion has the same standard deviation at every rate.
        angles = np.linspace(0, np.pi / 2, _RUN * round(np.pi * np.sqrt(future_counts(trials).size)))
        rates = (np.sin(angles) ** 2).clip(LOWEST, HIGHEST)
        mesh = Mesh(self.values.clip(LOWEST, HIGHEST), self._log_heights).joined(rates, self._density(rates))
        return Discrete.from_log_weights(*_condensed(mesh.rates, mesh.log_masses())).predict(trials)

    def _log_area_after(self, successes: float, trials: float) -> float:
        def log_density(rates: Floats) -> Floats:
            return self._density(rates) + grids.log_likelihood(rates, successes, trials)

        return float(log_sum(meshes.resolve(log_density, self._density.landmarks()).log_masses()))


def _with_ends(rates: Floats) -> Floats:
    return np.concatenate([[0.0], rates[1:-1], [1.0]])


def _condensed(rates: Floats, log_masses: Floats) -> tuple[Floats, Floats]:
    """For each run of rates, two with the same total, mean, variance and skew: a Gaussian quadrature rule."""
    padding = (0, -rates.size % _RUN)
    x = np.pad(rates, padding, mode="edge").reshape(-1, _RUN)
    logs = np.pad(log_masses, padding, constant_values=-np.inf).reshape(-1, _RUN)
    possible = logs.max(axis=1) > -np.inf
    x, logs = x[possible], logs[possible]
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    mean = np.average(x, 1, weights)
    variance, third = (np.average((x - mean[:, None]) ** power, 1, weights) for power in (2, 3))
    variance = np.maximum(variance, 1e-300)
    lean = third / (2 * variance)
    reach, sides = np.sqrt(variance + lean**2), np.array([[-1], [1]])
    pairs = (mean + lean + sides * reach).clip(x[:, 0], x[:, -1])
    return pairs.ravel(), (log_sum(logs) + log_of((1 - sides * (lean / reach).clip(-1, 1)) / 2)).ravel()
