"""The warm-up: a population moves from the prior to the posterior as the likelihood's power rises from 0 to 1.

It only finds where the chains should start and what they should propose, so it is free to adapt as it goes.
"""

import math

import numpy as np

from binomia.errors import InputError
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import Points, Target
from binomia.fitting.weights import flattened, resample
from binomia.progress import Progress

WARM_UP_SHARE = 0.3  # of the progress bar

_MOST_PARTICLES = 2048
_TOLERABLE_NOISE, _OVERWHELMING_NOISE = 1.5, 2.2
_ENOUGH_POSSIBLE = 0.05
_SEARCHES, _PATIENCE = 60, 3


def warm_up(target: Target, progress: Progress, limit: float) -> tuple[Points, bool]:
    """Points spread like the posterior, and True; or the best so far, if noise or a `limit` on spending ends it."""
    size = (400 + 40 * target.dimension) * (5 if target.is_exact else 1)
    size = max(min(size, target.affordable((limit - target.spent) / 25)), 32)
    points = _find_possible(target, target.evaluate(target.generator.standard_normal((size, target.dimension))))
    power, stages = 0.0, 0
    while power < 1 and target.spent < limit:
        progress.update(WARM_UP_SHARE * (stages := stages + 1) / (stages + 5), "Finding the posterior")
        rise, chances = flattened(points.log_likelihood, points.is_possible.sum() / 2, 1 - power)
        chosen = points[resample(chances, size, target.generator)]
        noise = target.noise(chosen.z[:: size // 12], power + rise)
        if noise > _TOLERABLE_NOISE and target.add_particles(min(noise**2, 4), _MOST_PARTICLES):
            size = min(size, max(target.affordable(1 / 200), 50 + 30 * target.dimension))
            points = target.refreshed(_spread_sample(points, size))
        elif noise > _OVERWHELMING_NOISE and power:  # from here on, only lucky estimates would be selected
            break
        else:
            power = 1.0 if rise == 1 - power else power + rise
            points = _move(target, chosen, power, limit)
    best_first = np.argsort(-points.log_posterior(), kind="stable")
    best = best_first[: min(size // 4, points.is_possible.sum())].repeat(4)
    return (points, True) if power == 1 else (points[best], False)


def _spread_sample(points: Points, size: int) -> Points:
    """`size` of the points, with their share of those that are possible and at least one."""
    order = np.argsort(~points.is_possible, kind="stable")
    return points[np.sort(order[np.arange(size) * len(points) // size])]


def _find_possible(target: Target, points: Points) -> Points:
    """Search for places that can produce all the data, by breeding from those that produce the most rows."""
    size, generator = len(points), target.generator
    if target.bad_value and points.broken.all() and not points.is_possible.any():
        is_fraction = "whole number" in target.bad_value
        advice = "wrap it in round()" if is_fraction else "change the priors or the model"
        raise InputError(f"every value drawn from the priors fails, as in {target.bad_value}; {advice}")
    reached, stalled = points.rows_matched.max(), 0
    for _ in range(_SEARCHES):
        if points.is_possible.mean() >= _ENOUGH_POSSIBLE:
            break
        if stalled >= _PATIENCE and not target.add_particles(6, _MOST_PARTICLES) and not points.is_possible.any():
            break
        best = points[np.lexsort((generator.random(size), -points.rows_matched))[: size // 8]]
        z = generator.standard_normal(points.z.shape)
        bred = generator.random(size) < 0.8
        z[bred] = (best.z[generator.integers(len(best), size=size)] + z * 10 ** generator.uniform(-3, 0, z.shape))[bred]
        points = Points.joined([best, target.evaluate(z[len(best) :])])
        stalled = 0 if points.rows_matched.max() > reached else stalled + 1
        reached = points.rows_matched.max()
    if not points.is_possible.any():
        raise _impossible_row(target, min(int(reached), len(target.observed.steps) - 1))
    return points


def _impossible_row(target: Target, row: int) -> InputError:
    return InputError(
        f"{target.observed.describe(row)}: no run of the model produced this{' after the rows before it' * bool(row)}, "
        f"in {target.evaluations:,} tries across the priors. Check the row, the start and the initial counts; or allow "
        "for error, with an observation such as poisson(I + 0.1)"
        + (f". Some runs failed: {target.bad_value}" if target.bad_value else "")
    )


def _move(target: Target, points: Points, power: float, limit: float) -> Points:
    """Metropolis moves, by turns from a fitted mixture and along the line between two points, until most have moved."""
    generator, size, moves = target.generator, len(points), 0.0
    # A population lags behind a tail that grows late, and the last one shapes the chains' proposals, so it moves more.
    wanted = 4.0 if power == 1 else 1.2
    for sweep in range(6 + 2 * target.dimension):
        if sweep % 2 == 0:
            proposal = Proposal.fitted(points.z, generator)
            z = proposal.sample(size)
            correction = proposal.log_density(points.z) - proposal.log_density(z)
        else:
            lines = points.z[generator.permutation(size)] - points.z[generator.permutation(size)]
            # A few steps ignore the population, so that one which has collapsed can spread again.
            blind = generator.standard_normal(lines.shape) * 10 ** generator.uniform(-6, 0, (size, 1))
            steps = lines * 2 ** generator.uniform(-3, 1, (size, 1)) / math.sqrt(target.dimension)
            z, correction = points.z + np.where(generator.random((size, 1)) < 0.1, blind, steps), np.zeros(size)
        offered = target.evaluate(z)
        gain = offered.log_posterior(power) - points.log_posterior(power) + correction
        accepted = gain > -generator.standard_exponential(size)
        points, moves = points.replaced(accepted, offered), moves + accepted.mean()
        if (sweep and moves > wanted) or target.spent > limit:
            break
    return points
