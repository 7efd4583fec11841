"""Particle marginal Metropolis-Hastings: four chains, whose tuning is frozen while their draws are kept."""

import numpy as np

from binomia.fitting.draws import CHAINS, Sampled, diagnose_all, kept_draws
from binomia.fitting.evidence import log_evidence
from binomia.fitting.modes import Mode
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import Points, Target
from binomia.fitting.tempering import WARM_UP_SHARE
from binomia.fitting.tuning import HARMFUL_NOISE, tune
from binomia.progress import Progress

_CYCLE = 32  # steps, shared between the two kinds
_FREE_PROPOSALS = 8  # with one particle, this many independent proposals cost what one otherwise would
_PILOT_CYCLES = 4
_FIRST_ATTEMPT = 64  # cycles


class _Chains:
    """Each cycle is some independence steps, whose proposals are filtered together, then some random-walk steps."""

    def __init__(self, target: Target, current: Points, proposal: Proposal, most_kept: int) -> None:
        self._target, self.current, self._most_kept = target, current, most_kept
        self._proposal, self.log_weights = proposal, list[float]()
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
        self.log_weights += scores[CHAINS:]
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


def sample(target: Target, population: Points, modes: list[Mode], ess: int, progress: Progress) -> Sampled:
    """Run until every diagnosis passes or the budget is spent. Chains that mix badly are retuned, and begun again."""
    generator, attempt = target.generator, _FIRST_ATTEMPT
    current, cloud = population[generator.permutation(len(population))[:CHAINS]], population.z
    while True:
        progress.update(WARM_UP_SHARE, "Tuning")
        began, proposal = target.spent, Proposal.fitted(cloud, generator).including(modes)
        chains = _Chains(target, target.refreshed(current), proposal, 4 * kept_draws(ess))
        while True:
            for _ in range(max(chains.cycles // 5, 2)):
                chains.cycle()
                if target.spent >= 1:
                    break
            trace = chains.trace()
            diagnoses = diagnose_all(target, trace)
            least = min(diagnosis.least_ess for _, diagnosis in diagnoses)
            worst = max(diagnosis.r_hat for _, diagnosis in diagnoses)
            used, left = target.spent - began, 1 - target.spent
            is_hopeless = target.noise_found > HARMFUL_NOISE and least * left < used * ess / 4
            if all(diagnosis.passes(ess) for _, diagnosis in diagnoses) or left <= 0 or is_hopeless:
                return Sampled(trace, diagnoses, log_evidence(target, np.array(chains.log_weights)))
            done = WARM_UP_SHARE + (1 - WARM_UP_SHARE) * min(least / ess, 0.95)
            progress.update(done, f"Sampling: ESS {least:.0f}, r_hat {worst:.3f}")
            is_slow = (chains.cycles >= attempt and least < min(ess, 400) / 2) or (used > 0.1 and least < 30)
            if is_slow and 3 * used < left:
                break
        # The warm-up's points stay in the cloud, so that a mode which the chains have missed is not forgotten.
        visited = trace.z[len(trace) // 4 :].reshape(-1, target.dimension)
        reminders = population.z[generator.integers(len(population), size=len(visited) // 8)]
        current, cloud, attempt = chains.current, np.concatenate([visited, reminders]), 2 * attempt
        tune(target, cloud)
        if target.noise_found > 0.5:
            target.add_particles(2)
