"""Importance sampling: independent proposals, each weighed by a filter's unbiased estimate of its likelihood.

The target's guesses shape the proposals, and decide how likely each is to be filtered. The weights undo both.
"""

import math

import numpy as np
from scipy.special import logsumexp

from binomia.arrays import Floats
from binomia.fitting.draws import CHAINS, Sampled, diagnose_all, kept_draws
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import Points, Target
from binomia.fitting.tempering import WARM_UP_SHARE
from binomia.fitting.weights import effective_size, relative, resample
from binomia.progress import Progress

_ROUND_WORK, _MOST_ROUNDS = 1e8, 8
_GOOD, _POOR = 0.3, 0.03  # effective draws for each proposal
_LEAST_CHANCE = 0.1  # of being filtered, which bounds the harm that a wrong guess can do
_MOST_REFITS, _MOST_AT_ONCE = 6, 100_000
_MARGIN = 500  # effective draws: with fewer than about 900, some r_hat is over its limit by chance


def shaped(target: Target, proposal: Proposal) -> Proposal | None:
    """The proposal, refitted until it covers the guessed posterior well. None if it never does."""
    fewest, best, most = 200 + 40 * target.dimension, proposal, 0.0
    size = max(min(int(_ROUND_WORK / target.work_of_a_guess), 4000, target.affordable(0.03)), fewest)
    for round_ in range(_MOST_ROUNDS):
        z = proposal.sample(size)
        log_weights = _guessed_weights(target, proposal, z)
        share = effective_size(log_weights) / size
        if share > most:
            best, most = proposal, share
        # A mode's curvature says little of its tails, so cheap guesses always have a few rounds.
        if not share or target.spent > 0.4 or (most > _GOOD and (size == fewest or round_ >= 2)):
            break
        proposal = proposal.refitted(z, log_weights)
    return best if most > _POOR else None


def sample(target: Target, proposal: Proposal, ess: int, progress: Progress, *, screen: bool) -> Sampled | None:
    """Draw until every diagnosis passes or the budget is spent. None if the weights stay too uneven.

    Where it pays, the proposal is refitted to all the points so far. Those are then set aside, as they chose it.
    """
    seen, trust, pilot = np.zeros((0, target.dimension)), np.zeros(0), 200 + 40 * target.dimension
    for refits in range(_MOST_REFITS + 1):
        batches, log_weights, proposed, size = list[Points](), np.zeros(0), 0, pilot
        wanted, attainable = _MARGIN + ess, _GOOD * math.exp(-(target.noise_found**2))
        while True:
            size = min(size, _MOST_AT_ONCE, max(target.affordable(1 - target.spent), 2 * CHAINS))
            points, weights, count = _batch(target, proposal, size, screen)
            batches, log_weights, proposed = [*batches, points], np.append(log_weights, weights), proposed + count
            pool, effective = Points.joined(batches), effective_size(log_weights)
            if not effective:
                return None
            if effective >= 1.2 * ess or target.spent >= 1:
                sampled = drawn(target, pool, log_weights, proposed, ess)
                if all(diagnosis.passes(ess) for _, diagnosis in sampled.diagnoses) or target.spent >= 1:
                    return sampled
            done = WARM_UP_SHARE + (1 - WARM_UP_SHARE) * min(effective / wanted, 0.95)
            progress.update(done, f"Sampling: ESS {effective:.0f}")
            left = len(pool) * (wanted / effective - 1)
            is_poor = (effective < _POOR * len(pool) and len(pool) >= 2 * pilot) or effective > 8 * wanted
            if is_poor or (left > wanted / attainable * 1.3**refits and refits < _MOST_REFITS):
                break
            size = int(np.clip(left, len(pool) / 6, len(pool)))
        seen = np.concatenate([seen, pool.z])
        trust = np.append(trust, log_weights - logsumexp(log_weights) + math.log(effective))
        proposal, screen = proposal.refitted(seen, trust), False
    return None


def drawn(target: Target, pool: Points, log_weights: Floats, proposed: int, ess: int) -> Sampled:
    """Equal draws from the weighted points. Copies lie side by side, so that the usual diagnoses count them as one."""
    chosen = resample(relative(log_weights), CHAINS * kept_draws(ess), target.generator)
    trace = pool[chosen.reshape(CHAINS, -1).T]
    return Sampled(trace, diagnose_all(target, trace), np.append(log_weights, np.full(proposed - len(pool), -np.inf)))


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
    points = target.evaluate(z)
    return points, points.log_posterior() - proposal.log_density(z) - np.log(chances), count


def _guessed_weights(target: Target, proposal: Proposal, z: Floats) -> Floats:
    return target.guess(z, target.near) - 0.5 * (z**2).sum(axis=1) - proposal.log_density(z)
