"""Importance sampling: independent proposals, each weighed by a filter's unbiased estimate of its likelihood.

The target's guesses shape the proposals, and decide how likely each is to be filtered. The weights undo both.
"""

import math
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
_GOOD, _POOR = 0.3, 0.03  # effective draws for each proposal
_LEAST_CHANCE = 0.1  # of being filtered, which bounds the harm that a wrong guess can do
_MOST_REFITS, _MOST_AT_ONCE = 6, 100_000
_ENDS, _LARGE_STATE = 6, 200
_MARGIN = 350  # effective draws: with fewer than about 750, some r_hat is over its limit by chance


class _Seen:
    """The points of every round so far, each round counting for its effective size."""

    def __init__(self, dimension: int) -> None:
        self.z, self.log_weights = np.zeros((0, dimension)), np.zeros(0)

    def add(self, z: Floats, log_weights: Floats) -> None:
        shift = math.log(effective_size(log_weights)) - logsumexp(log_weights)
        self.z, self.log_weights = np.concatenate([self.z, z]), np.append(self.log_weights, log_weights + shift)


def shaped(target: Target, proposal: Proposal) -> Proposal | None:
    """The proposal, refitted until it covers the guessed posterior well. None if it never does."""
    fewest, seen, share = 200 + 40 * target.dimension, _Seen(target.dimension), 0.0
    size = max(min(int(_ROUND_WORK / target.work_of_a_guess), 4000, target.affordable(0.03)), fewest)
    for round_ in range(_MOST_ROUNDS):
        z = proposal.sample(size)
        log_weights = _guessed_weights(target, proposal, z)
        if not (share := effective_size(log_weights) / size):
            break
        seen.add(z, log_weights)
        is_known = effective_size(seen.log_weights) > fewest * 0.7
        if is_known or share < _GOOD:  # a few points would tell less than the mode's curvature does
            proposal = proposal.refitted(seen.z, seen.log_weights)
        if (is_known and round_ and share > _GOOD) or target.spent > 0.4:
            break
    return proposal if share > _POOR else None


def sample(
    target: Target, proposal: Proposal, ess: int, progress: Progress, *, screen: bool, carried: Carried | None = None
) -> Sampled | None:
    """Draw, on top of any `carried` points, until every diagnosis passes or the budget is spent.

    Where it pays, the proposal is refitted to all the points so far. Those are then set aside, as they chose it.
    None if the weights stay too uneven.
    """
    seen, pilot = _Seen(target.dimension), 200 + 40 * target.dimension
    held = float(carried.weights.sum()) if carried else 0.0
    wanted, attainable = max(_MARGIN + ess - held, 100), _GOOD * math.exp(-(target.noise_found**2))
    for refits in range(_MOST_REFITS + 1):
        batches, log_weights, proposed, size = list[Points](), np.zeros(0), 0, 128 if carried else pilot
        while True:
            size = min(size, _MOST_AT_ONCE, max(target.affordable(1 - target.spent), 2 * CHAINS))
            points, weights, count = _batch(target, proposal, size, screen)
            batches, log_weights, proposed = [*batches, points], np.append(log_weights, weights), proposed + count
            pool, effective = Points.joined(batches), effective_size(log_weights)
            if not effective:
                return None
            if held + effective >= 1.2 * ess or target.spent >= 1:
                shares = relative(log_weights) * (effective / relative(log_weights).sum())
                order = target.generator.permutation(len(pool))  # so that one chance rift between chains doesn't last
                trace = drawn(target, [*([carried[:2]] if carried else []), (pool[order], shares[order])], ess)
                diagnoses = diagnose_all(target, trace)
                if all(diagnosis.passes(ess) for _, diagnosis in diagnoses) or target.spent >= 1:
                    every = np.append(log_weights, np.full(proposed - len(pool), -np.inf))
                    return Sampled(trace, diagnoses, log_evidence(target, every))
            done = WARM_UP_SHARE + (1 - WARM_UP_SHARE) * min(effective / wanted, 0.95)
            progress.update(done, f"Sampling: ESS {held + effective:.0f}")
            left = len(pool) * (wanted / effective - 1)
            is_poor = (effective < _POOR * len(pool) and len(pool) >= 2 * pilot) or effective > 8 * (_MARGIN + ess)
            if is_poor or (left > wanted / attainable * 1.3**refits and refits < _MOST_REFITS):
                break
            size = int(np.clip(left, len(pool) / 10 + 64, len(pool) + 64))
        seen.add(pool.z, log_weights)
        proposal, screen = proposal.refitted(seen.z, seen.log_weights), False
    return None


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
    points = target.evaluate(z, 1 if target.is_exact or sum(target.state.values()) > _LARGE_STATE else _ENDS)
    return points, points.log_posterior() - proposal.log_density(z) - np.log(chances), count


def _guessed_weights(target: Target, proposal: Proposal, z: Floats) -> Floats:
    return target.guess(z, target.near) - 0.5 * (z**2).sum(axis=1) - proposal.log_density(z)
