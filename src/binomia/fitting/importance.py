"""Importance sampling: independent proposals, each weighed by a filter's unbiased estimate of its likelihood.

The target's guesses shape the proposals, and decide how likely each is to be filtered. The weights undo both.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from binomia.arrays import Floats
from binomia.fitting.draws import CHAINS, Sampled, diagnose_all, kept_draws
from binomia.fitting.evidence import log_evidence
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import Points, Target
from binomia.fitting.tempering import WARM_UP_SHARE
from binomia.fitting.updating import Carried
from binomia.fitting.weights import effective_size, relative, resample
from binomia.progress import Progress

_ROUND_WORK, _MOST_ROUNDS = 1e8, 8
_ATTAINABLE, _GOOD, _POOR = 0.35, 0.3, 0.03  # effective draws for each proposal
_LEAST_CHANCE = 0.1  # of being filtered, which bounds the harm that a wrong guess can do
_PATIENCE, _MOST_AT_ONCE = 5, 100_000
_ENDS, _LARGE_STATE = 6, 200
_MARGIN = 350  # effective draws: with fewer than about 750, some r_hat is over its limit by chance


class _Seen:
    """The points so far, weighed as draws from the mixture of all the proposals (Cornuet et al. 2012).

    `latest` are the last proposal's own weights. It was not fitted to their points, so their mean has no bias.
    """

    def __init__(self, dimension: int) -> None:
        self.z, self.log_weights, self.latest = np.zeros((0, dimension)), np.zeros(0), np.zeros(0)
        self._heights, self._counts, self._densities = np.zeros(0), Counter[Proposal](), dict[Proposal, Floats]()

    @property
    def effective(self) -> float:
        return effective_size(self.log_weights)

    def add(self, proposal: Proposal, proposed: int, z: Floats, log_weights: Floats) -> None:
        """`z` are those of the `proposed` points that weigh anything."""
        if proposal not in self._counts:
            self._densities[proposal], self.latest = proposal.log_density(self.z), np.zeros(0)
        self._counts[proposal] += proposed
        self._densities = {each: np.append(old, each.log_density(z)) for each, old in self._densities.items()}
        self._heights = np.append(self._heights, log_weights + self._densities[proposal][len(self.z) :])
        self.z = np.concatenate([self.z, z])
        self.latest = np.concatenate([self.latest, log_weights, np.full(proposed - len(z), -np.inf)])
        mixture = [self._densities[each] + math.log(count) for each, count in self._counts.items()]
        self.log_weights = self._heights - logsumexp(mixture, axis=0)


def shaped(target: Target, proposal: Proposal) -> Proposal | None:
    """The proposal, refitted until it covers the guessed posterior well. None if it never does."""
    fewest, seen, share = _enough_to_fit(target), _Seen(target.dimension), 0.0
    size = max(min(int(_ROUND_WORK / target.work_of_a_guess), 4000, target.affordable(0.03)), fewest)
    for round_ in range(_MOST_ROUNDS):
        z = proposal.sample(size)
        log_weights = _guessed_weights(target, proposal, z)
        if not (share := effective_size(log_weights) / size):
            break
        seen.add(proposal, size, z, log_weights)
        is_known = seen.effective > fewest * 0.7
        if is_known or share < _GOOD:  # a few points would tell less than the mode's curvature does
            proposal = proposal.refitted(seen.z, seen.log_weights)
        if (is_known and round_ and share > _GOOD) or target.spent > 0.4:
            break
    return proposal if share > _POOR else None


def sample(
    target: Target, proposal: Proposal, ess: int, progress: Progress, *, screen: bool, carried: Carried | None = None
) -> Sampled | None:
    """Draw, on top of any `carried` points, until every diagnosis passes or the budget is spent.

    While the proposal does badly, it is refitted to the points so far. None if the weights stay too uneven.
    """
    seen, pilot, batches = _Seen(target.dimension), _enough_to_fit(target), list[Points]()
    held = float(carried.weights.sum()) if carried else 0.0
    wanted, attainable = max(_MARGIN + ess - held, 100), _ATTAINABLE * math.exp(-(target.noise_found**2))
    size, since_refit, refits = 128 if carried else pilot, 0, 0
    while True:
        size = min(size, _MOST_AT_ONCE, max(target.affordable(1 - target.spent), 2 * CHAINS))
        points, log_weights, proposed = _batch(target, proposal, size, screen)
        seen.add(proposal, proposed, points.z, log_weights)
        batches, since_refit, effective = [*batches, points], since_refit + len(points), seen.effective
        if not effective:
            return None
        if held + effective >= 1.2 * ess or target.spent >= 1:
            order = target.generator.permutation(len(seen.z))  # so that a chance rift between chains doesn't last
            shares = relative(seen.log_weights)[order]
            fresh = Points.joined(batches)[order], shares * (effective / shares.sum())
            trace = drawn(target, [(carried.points, carried.weights), fresh] if carried else [fresh], ess)
            diagnoses = diagnose_all(target, trace)
            if all(diagnosis.passes(ess) for _, diagnosis in diagnoses) or target.spent >= 1:
                return Sampled(trace, diagnoses, log_evidence(target, seen.latest))
        done = WARM_UP_SHARE + (1 - WARM_UP_SHARE) * min(effective / wanted, 0.95)
        progress.update(done, f"Sampling: ESS {held + effective:.0f}")
        if (effective < _POOR * len(seen.z) and refits >= _PATIENCE) or effective > 8 * (_MARGIN + ess):
            return None
        share = effective_size(seen.latest) / since_refit
        size = int(np.clip((wanted - effective) / max(share, _POOR), len(seen.z) / 10 + 64, since_refit + 64))
        if share < attainable and since_refit >= max(pilot / 2, len(seen.z) / 3):
            proposal, screen, refits = proposal.refitted(seen.z, seen.log_weights), False, refits + 1
            size, since_refit = max(pilot, len(seen.z) // 2), 0
            if target.is_guided:
                target.near = target.law_at(np.median(proposal.typical(256), axis=0), None)


def drawn(target: Target, parts: list[tuple[Points, Floats]], ess: int) -> Points:
    """Equal draws, by (draw, chain), from weighted points.

    Copies lie side by side, so that the usual diagnoses count them as one. They take a point's end states in turn.
    """
    weights, size = np.concatenate([weights for _, weights in parts]), sum(target.state.values())
    chosen, first, found = resample(weights, CHAINS * kept_draws(ess), target.generator), 0, []
    for points, _ in parts:
        mine = points[chosen[(first <= chosen) & (chosen < first + len(points))] - first]
        ends, turns = points.end_states.shape[1] // max(size, 1) or 1, np.arange(len(mine))
        found.append(replace(mine, end_states=mine.end_states.reshape(len(mine), ends, size)[turns, turns % ends]))
        first += len(points)
    return Points.joined(found)[np.arange(len(chosen)).reshape(CHAINS, -1).T]


def _enough_to_fit(target: Target) -> int:
    """The points that it takes to shape a proposal."""
    return 200 + 40 * target.dimension


def _batch(target: Target, proposal: Proposal, size: int, screen: bool) -> tuple[Points, Floats, int]:
    """About `size` filtered points, their log weights, and how many were proposed."""
    z = proposal.sample(count := size * (2 if screen else 1))
    chances = np.ones(count)
    if screen:
        weights = relative(_guessed_weights(target, proposal, z))
        typical = np.median(weights[resample(weights + 1e-300, 101, target.generator)])
        chances = np.clip(weights / (typical + 1e-300), _LEAST_CHANCE, 1)
        kept = target.generator.random(count) < chances
        z, chances = z[kept], chances[kept]
    points = target.evaluate(z, 1 if target.particles == 1 or sum(target.state.values()) > _LARGE_STATE else _ENDS)
    return points, points.log_posterior() - proposal.log_density(z) - np.log(chances), count


def _guessed_weights(target: Target, proposal: Proposal, z: Floats) -> Floats:
    return target.guess(z, target.near) - 0.5 * (z**2).sum(axis=1) - proposal.log_density(z)
