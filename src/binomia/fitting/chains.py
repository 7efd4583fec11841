"""Particle marginal Metropolis-Hastings: four chains, whose tuning is frozen while their draws are kept."""

from typing import NamedTuple

import numpy as np

from binomia.arrays import Floats
from binomia.fitting.diagnostics import Diagnosis, diagnose
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import MOST_PARTICLES, Points, Target
from binomia.fitting.tempering import WARM_UP_SHARE
from binomia.progress import Progress

CHAINS = 4
HARMFUL_NOISE = 1.6

_HOPELESS_NOISE = 3.5
_IDEAL_NOISE, _TOLERABLE_NOISE = 1.0, 1.2
_CYCLE = 32  # steps, shared between the two kinds
_FREE_PROPOSALS = 8  # with one particle, this many independent proposals cost what one otherwise would
_PILOT_CYCLES = 4
_FIRST_ATTEMPT = 64  # cycles
_MOST_KEPT = 4000


class Sampled(NamedTuple):
    """`trace` is by (draw, chain). `diagnoses` are of the unknowns, their definitions, and their normal scores."""

    trace: Points
    diagnoses: list[tuple[str, Diagnosis]]
    noise: float


class _Chains:
    """Each cycle is some independence steps, whose proposals are filtered together, then some random-walk steps."""

    def __init__(self, target: Target, current: Points, cloud: Floats, most_kept: int) -> None:
        self._target, self.current, self._most_kept = target, current, most_kept
        self._proposal = Proposal(cloud, target.generator)
        self._local, self._accepted = _CYCLE // 4, 0
        self._kept: list[Points] = []
        self._steps, self._stride, self.cycles = 0, 1, 0
        for _ in range(_PILOT_CYCLES):
            self.cycle()
            if target.spent >= 1:
                break
        taken = self._accepted / (self.cycles * (_CYCLE - self._local) * CHAINS)
        self._local = _CYCLE // 8 if taken > 0.15 else _CYCLE // 2 if taken > 0.04 else _CYCLE * 3 // 4
        self._kept, self._steps, self._stride, self.cycles = [], 0, 1, 0

    def cycle(self) -> None:
        independent = (_CYCLE - self._local) * (_FREE_PROPOSALS if self._target.is_exact else 1)
        steps = Points.joined([self._independence_steps(independent), self._random_walk_steps(self._local)])
        self._kept.append(steps[np.arange(-self._steps % self._stride, len(steps), self._stride)])
        self._steps, self.cycles = self._steps + len(steps), self.cycles + 1
        if self._steps > self._most_kept * self._stride:
            self._kept, self._stride = [self.trace()[::2]], 2 * self._stride

    def trace(self) -> Points:
        return Points.joined(self._kept)

    def _independence_steps(self, count: int) -> Points:
        pool = Points.joined([self.current, self._target.evaluate(self._proposal.sample(count * CHAINS))])
        scores = (pool.log_posterior() - self._proposal.log_density(pool.z)).tolist()
        log_uniforms = (-self._target.generator.standard_exponential(len(pool))).tolist()
        held = list(range(len(pool)))  # after each offer, the point that its chain holds
        for offer in range(CHAINS, len(pool)):
            if scores[offer] - log_uniforms[offer] > scores[held[offer - CHAINS]]:
                self._accepted += 1
            else:
                held[offer] = held[offer - CHAINS]
        steps = pool[np.reshape(held[CHAINS:], (count, CHAINS))]
        self.current = steps[-1]
        return steps

    def _random_walk_steps(self, count: int) -> Points:
        visited = []
        for steps in self._proposal.steps(count * CHAINS).reshape(count, CHAINS, -1):
            offered = self._target.evaluate(self.current.z + steps)
            log_uniforms = -self._target.generator.standard_exponential(CHAINS)
            accepted = offered.log_posterior() - log_uniforms > self.current.log_posterior()
            self.current = self.current.replaced(accepted, offered)
            visited.append(self.current[None])
        return Points.joined(visited)


def sample(target: Target, population: Points, ess: int, progress: Progress) -> Sampled:
    """Run until every diagnosis passes or the budget is spent. Chains that mix badly are retuned, and begun again."""
    generator, attempt = target.generator, _FIRST_ATTEMPT
    current, cloud = population[generator.permutation(len(population))[:CHAINS]], population.z
    while True:
        progress.update(WARM_UP_SHARE, "Tuning")
        began, noise = target.spent, _choose_particles(target, cloud)
        is_swamped = noise > HARMFUL_NOISE and target.particles == MOST_PARTICLES
        chains = _Chains(target, target.refreshed(current), cloud, max(_MOST_KEPT, 8 * ess))
        while True:
            for _ in range(max(chains.cycles // 5, 2)):
                chains.cycle()
                if target.spent >= 1:
                    break
            trace = chains.trace()
            diagnoses = _diagnose_all(target, trace)
            least = min(min(diagnosis.ess, diagnosis.tail_ess) for _, diagnosis in diagnoses)
            worst = max(diagnosis.r_hat for _, diagnosis in diagnoses)
            used, left = target.spent - began, 1 - target.spent
            is_hopeless = is_swamped and (noise > _HOPELESS_NOISE or least * left < used * ess / 4)
            if all(diagnosis.passes(ess) for _, diagnosis in diagnoses) or left <= 0 or is_hopeless:
                return Sampled(trace, diagnoses, noise)
            done = WARM_UP_SHARE + (1 - WARM_UP_SHARE) * min(least / ess, 0.95)
            progress.update(done, f"Sampling: ESS {least:.0f}, r_hat {worst:.3f}")
            is_slow = (chains.cycles >= attempt and least < min(ess, 400) / 2) or (used > 0.1 and least < 30)
            if is_slow and 3 * used < left:
                break
        # The warm-up's points stay in the cloud, so that a mode which the chains have missed is not forgotten.
        visited = trace.z[len(trace) // 4 :].reshape(-1, target.dimension)
        reminders = population.z[generator.integers(len(population), size=len(visited) // 8)]
        current, cloud, attempt = chains.current, np.concatenate([visited, reminders]), 2 * attempt
        if noise > _IDEAL_NOISE / 2:
            target.add_particles(2)


def _choose_particles(target: Target, cloud: Floats) -> float:
    """Add particles until the noise is near the level at which effective draws are cheapest, and return it."""
    while True:
        noise = target.noise(cloud[target.generator.integers(len(cloud), size=24)])
        if noise <= _TOLERABLE_NOISE or target.spent >= 1:
            return noise
        if not target.add_particles(min((noise / _IDEAL_NOISE) ** 2, 3)):
            return noise


def _diagnose_all(target: Target, trace: Points) -> list[tuple[str, Diagnosis]]:
    z = trace.z.swapaxes(0, 1)
    unknowns, values = target.unknowns, target.unknowns.values(z)
    derived = [
        (name, part)
        for name, each in unknowns.derived(values).items()
        for part in np.moveaxis(each.reshape(*z.shape[:2], -1), -1, 0)
    ]
    # A discrete unknown can hold one value because the chains are stuck, which only its score would show.
    entries, scores = (
        zip(unknowns.labels, np.moveaxis(each, -1, 0), strict=True) for each in (unknowns.flat(values), z)
    )
    return [(name, diagnose(draws)) for name, draws in [*entries, *derived, *scores]]
