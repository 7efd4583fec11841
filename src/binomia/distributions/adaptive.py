"""The density behind a grid that is laid afresh for each posterior, so that no data are too sharp for it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT
from binomia.distributions.base import Continuous
from binomia.distributions.logmass import binomial_log_likelihood
from binomia.distributions.meshes import FAINTEST, HIGHEST, LOWEST, LogDensity, Mesh, resolve
from binomia.distributions.weights import log_of
from binomia.errors import InputError

# For predictions: rates to a standard deviation of the future proportion, and so to a run that two rates stand for.
_RUN = 64


@dataclass(frozen=True)
class Density:
    """A first prior and all the data since, so that batches give exactly what one update gives. Call it for its log."""

    prior: Continuous | Mesh
    successes: float = 0.0
    trials: float = 0.0
    other_data: tuple[LogDensity, ...] = ()

    def __call__(self, rates: Floats) -> Floats:
        logs = self.prior.logpdf(rates)
        if self.trials:
            logs = logs + binomial_log_likelihood(rates, self.successes, self.trials)
        return sum((log_likelihood(rates) for log_likelihood in self.other_data), logs)

    def after(self, successes: float, trials: float) -> "Density":
        return replace(self, successes=self.successes + successes, trials=self.trials + trials)

    def conjugate(self) -> Continuous | None:
        """The same distribution in closed form, if it has one."""
        if isinstance(self.prior, Mesh) or self.other_data or self.trials > MAX_COUNT:
            return None
        return self.prior.update(self.successes, self.trials)

    def mesh(self) -> Mesh:
        """Rates that resolve it."""
        mesh = resolve(self, self._landmarks())
        if isinstance(self.prior, Mesh) and (self.trials or self.other_data):
            heights = self.prior.logpdf(mesh.rates)
            if special.softmax(mesh.log_masses())[heights < min(FAINTEST, heights.max() - 50)].sum() > 1e-6:
                raise InputError(
                    f"the data put the rate near {mesh.rates[mesh.logs.argmax()]:.3g} or beyond, where the prior's "
                    "function is too small for a float; give the prior as a Beta or a Mixture, or with heavier tails"
                )
        return mesh

    def log_area_with(self, successes: float, trials: float) -> float:
        """The log of the area under it, once multiplied by the `binomial_log_likelihood` of more counts."""
        mesh = resolve(lambda rates: self(rates) + binomial_log_likelihood(rates, successes, trials), self._landmarks())
        return special.logsumexp(mesh.log_masses())

    def predictive_nodes(self, mesh: Mesh, outcomes: int) -> tuple[Floats, Floats]:
        """Few rates, and their log weights, that stand for it in predicting a count with so many outcomes."""
        # On the arcsine scale, a proportion has the same standard deviation at every rate.
        angles = np.linspace(0, np.pi / 2, _RUN * round(np.pi * np.sqrt(outcomes)))
        rates = (np.sin(angles) ** 2).clip(LOWEST, HIGHEST)
        finer = mesh.joined(rates, self(rates))
        return _condensed(finer.rates, finer.log_masses())

    def _landmarks(self) -> Floats:
        return self.prior.rates if isinstance(self.prior, Mesh) else self.prior._landmarks()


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
    return pairs.ravel(), (
        special.logsumexp(logs, axis=1) + log_of((1 - sides * (lean / reach).clip(-1, 1)) / 2)
    ).ravel()
