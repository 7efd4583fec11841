"""The posterior as a sampler sees it: a noisy density that has a price."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats, Integers
from binomia.errors import InputError
from binomia.filtering.bootstrap import Filter, Filtered
from binomia.filtering.observed import Observed
from binomia.fitting.unknowns import REACH, Unknowns
from binomia.workers import pieces

FEWEST_PARTICLES, MOST_PARTICLES = 64, 32_768

# The default budget, in the engine's units of work: about ten minutes of one core. A call costs some, however small.
_WORK, _WORK_OF_A_CALL, _WORK_OF_A_ROW = 1.5e12, 6e5, 5e4
_MOST_EVALUATIONS = 20_000_000
_MOST_RECORDED = 2**20  # rows times filters in one call, which bounds its memory
_REPEATS = 4
_WORST_SHORTFALL = 10.0  # in the log of an estimate, when measuring noise


@dataclass(frozen=True)
class Points:
    """Places z, each with what one filter found there. A point is `broken` if a particle met a bad value."""

    z: Floats
    log_likelihood: Floats
    rows_matched: Integers
    broken: NDArray[np.bool_]
    end_states: Floats

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, chosen: Any) -> "Points":
        return Points(*[part[chosen] for part in vars(self).values()])

    @classmethod
    def joined(cls, parts: Iterable["Points"]) -> "Points":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def replaced(self, chosen: NDArray[np.bool_], others: "Points") -> "Points":
        return Points.joined([self, others])[np.arange(len(self)) + len(self) * chosen]

    @property
    def is_possible(self) -> NDArray[np.bool_]:
        return self.log_likelihood > -np.inf

    def log_posterior(self, power: float = 1.0) -> Floats:
        """Up to a constant, with the likelihood raised to `power`."""
        return power * self.log_likelihood - 0.5 * (self.z**2).sum(axis=-1)


class Target:
    """It owns the fit's random numbers, and counts what has been spent. `bad_value` is the first that a run met."""

    def __init__(self, unknowns: Unknowns, observed: Observed, seed: int, threads: int, budget: int | None) -> None:
        self.unknowns, self.observed, self.dimension = unknowns, observed, len(unknowns.labels)
        self.generator = np.random.default_rng(seed)
        self._filter = Filter(unknowns.model, observed, unknowns.priors)
        self.is_exact, self.state = self._filter.is_exact, self._filter.state
        self.particles = 1 if self.is_exact else FEWEST_PARTICLES
        self.evaluations, self.budget = 0, budget or _MOST_EVALUATIONS
        self.bad_value: str | None = None
        self._threads, self._work, self._most_work = threads, 0.0, _WORK if budget is None else math.inf

    @property
    def spent(self) -> float:
        """The share of the budget that is gone."""
        return max(self.evaluations / self.budget, self._work / self._most_work)

    def affordable(self, share: float) -> int:
        """The evaluations that this share of the whole budget pays for, with the present particles."""
        return int(share * min(self.budget, self._most_work / (self.particles * self._filter.work_per_particle)))

    def evaluate(self, z: Floats) -> Points:
        most = max(_MOST_RECORDED // len(self.observed.steps), 1)
        if len(z) > most:
            return Points.joined(self.evaluate(z[part]) for part in pieces(0, len(z), most))
        filtered = self.filter(z)
        log_likelihoods = np.where(np.abs(z).max(axis=1) <= REACH, filtered.log_likelihoods, -np.inf)
        return Points(z, log_likelihoods, filtered.rows_matched, filtered.broken, filtered.states[-1].T)

    def refreshed(self, points: Points) -> Points:
        """The same places with new estimates, as is due when the particles change. An estimate of 0 is passed over."""
        again = self.evaluate(points.z)
        return points.replaced(again.is_possible, again)

    def noise(self, z: Floats, power: float = 1.0) -> float:
        """The sd of the log-likelihood's estimate, times `power`, pooled over the places z."""
        if self.is_exact:
            return 0.0
        estimates = power * self.filter(z.repeat(_REPEATS, axis=0)).log_likelihoods.reshape(len(z), _REPEATS)
        is_zero, for_zero = estimates == -np.inf, max(power * _WORST_SHORTFALL, 2)
        best = np.maximum(estimates.max(axis=1, keepdims=True), -1e300)
        shortfalls = np.where(is_zero, for_zero, np.minimum(best - estimates, _WORST_SHORTFALL))
        return math.sqrt(np.where(is_zero.all(axis=1), for_zero**2 / 2, shortfalls.var(axis=1, ddof=1)).mean())

    def add_particles(self, factor: float, most: int = MOST_PARTICLES) -> bool:
        """Multiply the particles, as far as `most` allows. Return whether there are now more."""
        if self.is_exact or self.particles >= most:
            return False
        self.particles = min(math.ceil(self.particles * factor / 32) * 32, most)
        return True

    def filter(self, z: Floats) -> Filtered:
        self.evaluations += len(z)
        self._work += len(z) * self.particles * self._filter.work_per_particle + _WORK_OF_A_CALL
        self._work += 0 if self.is_exact else _WORK_OF_A_ROW * len(self.observed.steps)
        values, seed = self.unknowns.values(z), self.generator.integers(2**63)

        def run(threads: int) -> Filtered:
            return self._filter.run(values, self.particles, np.random.default_rng(seed), threads)

        try:
            return run(self._threads)
        except InputError:
            if self.bad_value is not None:
                raise
        # Ruling out the runs that meet bad values slows every step, so it starts only once one has been met.
        try:
            run(1)  # the error that one thread meets first is the same every time
        except InputError as error:
            self.bad_value = str(error)
        self._filter = Filter(self.unknowns.model, self.observed, self.unknowns.priors, lenient=True)
        return run(self._threads)
