"""The posterior as a sampler sees it: a noisy density that has a price."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats, Integers
from binomia.errors import InputError
from binomia.filtering.filters import Filter, Filtered
from binomia.filtering.observed import Observed
from binomia.filtering.twin import Twin
from binomia.fitting.unknowns import REACH, Unknowns
from binomia.workers import Cancellation, in_pieces, pieces, plan

FEWEST_GUIDED, FEWEST_PARTICLES, MOST_PARTICLES = 32, 64, 32_768

# The default budget, in the engine's units of work: about ten minutes of one core. A call costs some, however small.
_WORK, _WORK_OF_A_CALL, _WORK_OF_A_ROW = 1.5e12, 6e5, 5e4
_LAST_WORK = 1e10
_FEWEST_EVALUATIONS, _MOST_EVALUATIONS = 3000, 20_000_000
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
    """It owns the fit's random numbers, and counts what has been spent. `bad_value` is the first that a run met.

    `near` is the twin's law at a typical place, from which it is solved elsewhere. `noise_found` is set by tuning,
    and `can_fail` once a run from the priors has met a bad value.
    """

    def __init__(self, unknowns: Unknowns, observed: Observed, seed: int, threads: int, budget: int | None) -> None:
        self.unknowns, self.observed, self.dimension = unknowns, observed, len(unknowns.labels)
        self.generator, self.threads = np.random.default_rng(seed), threads
        self._strict = self._blind = self._filter = Filter(unknowns.model, observed, unknowns.priors)
        self.is_exact, self.state = self._filter.is_exact, self._filter.state
        self.twin = None if self.is_exact else Twin.of(unknowns.model, observed, unknowns.priors)
        self.can_guess = self.is_exact or self.twin is not None
        self.work_of_a_guess = self.twin.work if self.twin else self._filter.work(1)
        self.particles = 1 if self.is_exact else FEWEST_PARTICLES
        self.evaluations, self.budget, self.noise_found = 0, budget or _MOST_EVALUATIONS, 0.0
        self.has_own_budget, self.can_fail = budget is not None, False
        self.bad_value: str | None = None
        self._highest = -math.inf
        self.near: Floats | None = None
        self._work, self._most_work = 0.0, _WORK if budget is None else math.inf

    @property
    def spent(self) -> float:
        """The share of the budget that is gone."""
        return max(self.evaluations / self.budget, self._work / self._most_work)

    @property
    def work(self) -> float:
        """That of one evaluation."""
        return self._filter.work(self.particles)

    @property
    def is_guided(self) -> bool:
        return self._filter.twin is not None

    @property
    def most_particles(self) -> int:
        """As many as leave the budget enough evaluations to converge."""
        most = self._most_work / _FEWEST_EVALUATIONS / self._filter.work_per_particle
        return int(np.clip(most, 4 * FEWEST_PARTICLES, MOST_PARTICLES)) // 32 * 32

    @property
    def shortfall(self) -> float:
        """How far the best log-likelihood so far is below that of a law that knows nothing: 1 / ((y + 1) (y + 2)).

        Counts that came from the model fall k short with a chance of under exp(-k), by Markov's inequality.
        """
        counts = self.observed.counts
        return -float(np.nansum(np.log((counts + 1) * (counts + 2)))) - self._highest

    def affordable(self, share: float) -> int:
        """The evaluations that this share of the whole budget pays for, with the present particles."""
        return int(share * min(self.budget, self._most_work / self.work))

    def lose_hope(self) -> None:
        """Leave only a few seconds of the default budget."""
        self._most_work = min(self._most_work, self._work + _LAST_WORK) if not self.has_own_budget else math.inf

    def use(self, guided: bool, particles: int) -> None:
        self._filter, self.particles = self._guided if guided else self._blind, 1 if self.is_exact else particles

    @functools.cached_property
    def _guided(self) -> Filter:
        return Filter(self.unknowns.model, self.observed, twin=self.twin)

    def guess(self, z: Floats, near: Floats | None, *, finely: bool = False) -> Floats:
        """A cheap and smooth log-likelihood: the exact one if there is one, or else the twin's Laplace value."""
        twin, found = self.twin, np.empty(len(z))
        if twin is None or not len(z):
            return self.evaluate(z).log_likelihood if len(z) else found
        values, tolerance = self.unknowns.values(z), 1e-3 if finely else 0.1

        def work(part: slice, cancellation: Cancellation) -> None:
            chosen = {name: each[part] for name, each in values.items()}
            found[part] = twin.solve(chosen, near, tolerance=tolerance, cancellation=cancellation).log_likelihood

        self._work += len(z) * twin.work
        most, unit = twin.batch(1)
        in_pieces(work, len(z), *plan(len(z), twin.work, self.threads, efficient=most, most=most, unit=unit))
        return np.where(np.abs(z).max(axis=1) <= REACH, found, -np.inf)

    def law_at(self, z: Floats, near: Floats | None) -> Floats | None:
        return self.twin.solve(self.unknowns.values(z[None]), near, tolerance=1e-3).lane(0) if self.twin else None

    def evaluate(self, z: Floats, ends: int = 1) -> Points:
        """Each point's `end_states` are those of so many particles, one after another."""
        most = max(_MOST_RECORDED // len(self.observed.steps), 1)
        if len(z) > most:
            return Points.joined(self.evaluate(z[part], ends) for part in pieces(0, len(z), most))
        filtered = self.filter(z, ends)
        log_likelihoods = np.where(np.abs(z).max(axis=1) <= REACH, filtered.log_likelihoods, -np.inf)
        return Points(z, log_likelihoods, filtered.rows_matched, filtered.broken, np.concatenate(filtered.states).T)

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
        most = min(most, self.most_particles)
        if self.is_exact or self.particles >= most:
            return False
        self.particles = min(math.ceil(self.particles * factor / 32) * 32, most)
        return True

    def filter(self, z: Floats, ends: int = 1) -> Filtered:
        self.evaluations += len(z)
        self._work += len(z) * self.work + _WORK_OF_A_CALL
        self._work += 0 if self.is_exact else _WORK_OF_A_ROW * len(self.observed.steps)
        values, seed = self.unknowns.values(z), int(self.generator.integers(2**63))

        def run() -> Filtered:
            generator = np.random.default_rng(seed)
            filtered = self._filter.run(values, self.particles, generator, self.threads, near=self.near, paths=ends)
            self._highest = max(self._highest, filtered.log_likelihoods.max(initial=-math.inf))
            return filtered

        try:
            return run()
        except InputError:
            if self._filter is not self._strict:
                raise
        # Ruling out the runs that meet bad values slows every step, so it starts only once one has been met.
        self.bad_value = self.bad_value_at(z, self.particles, seed)
        self._filter = self._blind = Filter(self.unknowns.model, self.observed, self.unknowns.priors, lenient=True)
        return run()

    def bad_value_at(self, z: Floats, particles: int, seed: int = 0) -> str | None:
        """The error that runs at these places meet first, if any. On one thread it is the same every time."""
        try:
            self._strict.run(self.unknowns.values(z), particles, np.random.default_rng(seed), 1)
        except InputError as error:
            return str(error)
        return None
