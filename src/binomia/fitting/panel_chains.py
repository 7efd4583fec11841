"""Pseudo-marginal Metropolis within Gibbs for units that share parameters, with many chains side by side.

A unit's own scores are written as residuals from their rough law given the shared scores. One move offers each unit new
residuals. The other offers new shared scores and keeps the residuals, so that the own scores follow.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from binomia.arrays import Floats
from binomia.errors import InputError
from binomia.fitting.draws import CHAINS
from binomia.fitting.evidence import RUNS_AT_ONCE, LogEvidence, among_sound_runs, soundness
from binomia.fitting.modes import Mode
from binomia.fitting.panel_units import Conditional, Each, Unit
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import Points
from binomia.fitting.weights import effective_size, flattened, resample

SIDE_BY_SIDE = 64
_FEWEST_WEIGHTS = 15  # effective ones, for an estimate of the evidence whose error can be trusted
_RUNS_TOGETHER = 16  # of a unit, at the same shared scores


class _Mover:
    """It offers independent draws and, the more often these are refused, steps of a random walk."""

    def __init__(self, proposal: Proposal, generator: np.random.Generator, before: "_Mover | None" = None) -> None:
        self.proposal, self._generator, self._taken, self._offered = proposal, generator, 0, 0
        self._local = 0.3 if before is None else 0.1 if before._taken > 0.2 * before._offered else 0.6
        self._is_local = np.zeros(0, bool)

    def offer(self, here: Floats) -> tuple[Floats, Floats]:
        """New places, and the log of Hastings' correction."""
        proposal, size = self.proposal, len(here)
        self._is_local, far = self._generator.random(size) < self._local, proposal.sample(size)
        correction = np.subtract(*np.split(proposal.log_density(np.concatenate([here, far])), 2))
        return np.where(self._is_local[:, None], here + proposal.steps(size), far), correction * ~self._is_local

    def accept(self, gain: Floats) -> NDArray[np.bool_]:
        accepted = gain > -self._generator.standard_exponential(len(gain))
        self._taken += accepted[~self._is_local].sum()
        self._offered += (~self._is_local).sum()
        return accepted


class Chains:
    """They start from the `proposal` for the shared scores. `modes` are each unit's, and none is ever forgotten."""

    def __init__(
        self, units: list[Unit], each: Each, proposal: Proposal, modes: list[list[Mode]], rng: np.random.Generator
    ) -> None:
        self._units, self._each, self._generator = units, each, rng
        self._modes = dict(zip(units, modes, strict=True))
        self._shared_mover, self._movers = _Mover(proposal, rng), dict[Unit, _Mover]()
        for unit in (unit for unit in units if len(unit.own)):
            standard = Mode(np.zeros(len(unit.own)), np.eye(len(unit.own)), 0.0, None)
            self._set_mover(unit, Proposal.around([standard], unit.target.generator))
        log_weights, points = self._weighed(2 * SIDE_BY_SIDE, 3)
        if not (possible := np.isfinite(log_weights).sum()):
            raise InputError("no shared values were found at which runs follow every unit's rows; share fewer")
        chosen = resample(flattened(log_weights, possible / 2)[1], SIDE_BY_SIDE, rng)
        self.current = {unit: mine[chosen] for unit, mine in zip(units, points, strict=True)}

    def sweep(self) -> list[Points]:
        first = self._units[0]
        here = self.current[first].z[:, first.shared]
        there, gain = self._shared_mover.offer(here)

        def offer(unit: Unit) -> tuple[Points, Floats]:
            before, after = unit.given(here), unit.given(there)
            held = self.current[unit] = self._moved(unit, here, before)
            offered = unit.target.evaluate(unit.whole(there, after.scores(before.residuals(held.z[:, unit.own]))))
            return offered, _height(unit, offered, after) - _height(unit, held, before)

        offers, gains = zip(*self._each(offer), strict=True)
        accepted = self._shared_mover.accept(gain + sum(gains) + ((here**2).sum(axis=1) - (there**2).sum(axis=1)) / 2)
        for unit, offered in zip(self._units, offers, strict=True):
            self.current[unit] = self.current[unit].replaced(accepted, offered)
        return list(self.current.values())

    def adapt(self, visited: list[Points]) -> None:
        """Shape all the moves to each unit's points. The draws so far must then be set aside."""
        seen, shared = dict(zip(self._units, visited, strict=True)), visited[0].z[:, self._units[0].shared]
        self._shared_mover = _Mover(_fitted(shared, self._generator), self._generator, self._shared_mover)

        def adapt(unit: Unit) -> None:
            unit.learn(seen[unit])
            self._set_mover(
                unit, _fitted(unit.given(shared).residuals(seen[unit].z[:, unit.own]), unit.target.generator)
            )

        self._each(lambda unit: adapt(unit) if len(unit.own) else None)

    def log_evidence(self) -> LogEvidence:
        """By importance sampling, in which each unit's own scores are integrated out by importance sampling too."""
        tries, log_weights = min(2 + len(self._units) // 2, 16), np.zeros(0)
        while len(log_weights) < 8 * SIDE_BY_SIDE and effective_size(log_weights) < 5 * _FEWEST_WEIGHTS:
            log_weights = np.append(log_weights, self._weighed(2 * SIDE_BY_SIDE, tries)[0])
        if effective_size(log_weights) < _FEWEST_WEIGHTS:
            return LogEvidence()
        tests = {unit: soundness(unit.target) for unit in self._units}
        return among_sound_runs(log_weights, lambda: self._chances_of_soundness(tests))

    def _chances_of_soundness(self, tests: Mapping[Unit, Callable[[Floats], NDArray[np.bool_]]]) -> Floats:
        """That a run of every unit stays sound, at some shared scores drawn from their prior."""
        shape = RUNS_AT_ONCE // _RUNS_TOGETHER, len(self._units[0].shared)
        shared = self._generator.standard_normal(shape).repeat(_RUNS_TOGETHER, axis=0)

        def chances(unit: Unit) -> Floats:
            own = unit.target.generator.standard_normal((len(shared), len(unit.own)))
            return tests[unit](unit.whole(shared, own)).reshape(-1, _RUNS_TOGETHER).mean(axis=1)

        return np.prod(self._each(chances), axis=0)

    def _moved(self, unit: Unit, shared: Floats, law: Conditional) -> Points:
        held, mover = self.current[unit], self._movers.get(unit)
        if mover is None:
            return held
        residuals, gain = mover.offer(law.residuals(held.z[:, unit.own]))
        offered = unit.target.evaluate(unit.whole(shared, law.scores(residuals)))
        return held.replaced(mover.accept(gain + offered.log_posterior() - held.log_posterior()), offered)

    def _weighed(self, size: int, tries: int) -> tuple[Floats, list[Points]]:
        """Log weights for new shared scores; and for each unit, one of its `tries` at them, chosen by weight."""
        proposal = self._shared_mover.proposal
        shared = proposal.sample(size)

        def integrate(unit: Unit) -> tuple[Floats, Points]:
            law, mover = unit.given(repeated := shared.repeat(tries, axis=0)), self._movers.get(unit)
            residuals = mover.proposal.sample(size * tries) if mover else law.mean
            points = unit.target.evaluate(unit.whole(repeated, law.scores(residuals)))
            log_weights = _height(unit, points, law) - (mover.proposal.log_density(residuals) if mover else 0)
            log_weights = log_weights.reshape(size, tries)
            chosen = (log_weights + unit.target.generator.gumbel(size=log_weights.shape)).argmax(axis=1)
            return logsumexp(log_weights, axis=1) - math.log(tries), points[np.arange(size) * tries + chosen]

        masses, points = zip(*self._each(integrate), strict=True)
        return sum(masses) - (shared**2).sum(axis=1) / 2 - proposal.log_density(shared), list(points)

    def _set_mover(self, unit: Unit, proposal: Proposal) -> None:
        others = []
        for mode in self._modes[unit] if len(self._modes[unit]) > 1 else []:
            law, inverse = unit.given(mode.z[None, unit.shared]), np.linalg.inv(mode.factor)[:, unit.own]
            factor = np.linalg.inv(np.linalg.qr(inverse @ law.factor[0]).R)
            others.append(Mode(law.residuals(mode.z[None, unit.own])[0], factor, mode.height, None))
        proposal = proposal.including(others) if others else proposal
        self._movers[unit] = _Mover(proposal, unit.target.generator, self._movers.get(unit))


def end_to_end(sweeps: Sequence[Points]) -> Points:
    """By (draw, chain), as the usual few chains. Each is several in turn, so one that is stuck shows as correlation."""
    order = np.arange(len(sweeps) * SIDE_BY_SIDE).reshape(len(sweeps), SIDE_BY_SIDE).T.reshape(CHAINS, -1).T
    return Points.joined(sweeps)[order]


def _fitted(z: Floats, generator: np.random.Generator) -> Proposal:
    return Proposal.fitted(z, generator, known=True)


def _height(unit: Unit, points: Points, law: Conditional) -> Floats:
    """The unit's term in the log density of the shared scores and the residuals."""
    return points.log_likelihood - (points.z[:, unit.own] ** 2).sum(axis=1) / 2 + law.log_stretch
