"""Carrying a posterior's draws on through new rows, each from its own state."""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from binomia.arrays import Floats
from binomia.engine.passes import STATE
from binomia.errors import InputError
from binomia.filtering.filters import Filter
from binomia.filtering.observed import Observed
from binomia.fitting.evidence import LogEvidence
from binomia.fitting.target import Points, Target
from binomia.fitting.weights import effective_size, relative
from binomia.forecasting.posterior import Posterior
from binomia.models.model import Model

_FEWEST_PARTICLES, _MOST_PARTICLES = 8, 32  # for each draw, whose copies pool theirs
_MOST_REVISED, _FEW_CASES = 0.5, 20  # that share of both tables' counts is a threefold change
_FEWEST_EFFECTIVE = 150  # with fewer, the new rows were such a surprise that the weights can't be trusted


class Earlier(NamedTuple):
    """A converged fit to start from, with its draws' normal scores by (chain, draw)."""

    fit: Posterior
    scores: Floats
    log_evidence: LogEvidence


class Carried(NamedTuple):
    """Points whose `weights` add up to their effective number, and the evidence of all the rows."""

    points: Points
    weights: Floats
    log_evidence: LogEvidence


def check_continues(old: Observed, new: Observed) -> None:
    """For rows with one start. An update replaces the old rows, so a table of just the latest ones would lose them."""
    before, now = (rows.steps[(rows.counts >= 0).any(axis=1)] for rows in (old, new))
    if (lacking := (before < now[0]).sum()) >= len(before) / 2:
        raise InputError(
            f"an update takes the whole table, but this one begins after {lacking:,} of the {len(before):,} rows that "
            "were fitted; put them back or, to fit just these rows, set the option start"
        )
    if dropped := (before > now[-1]).sum():
        warnings.warn(
            f"the table lacks the last {dropped:,} of the rows that were fitted; is it an old one?", stacklevel=3
        )
    _, mine, theirs = np.intersect1d(old.steps, new.steps, return_indices=True)
    was, revised = old.counts[mine], new.counts[theirs]
    if np.nansum(abs(revised - was)) > _MOST_REVISED * np.nansum(revised + was) + _FEW_CASES:
        warnings.warn(
            "the counts are far from those that were fitted; for another series, make a new fit", stacklevel=3
        )


def _givens(model: Model) -> list[Any]:
    """What `rt` may change as it suits a model to other counts."""
    return [model.to_dict().get(section) for section in ("parameters", "priors")]


def carried_on(target: Target, earlier: Earlier) -> Carried | None:
    """None unless the target has the earlier priors and rows as they were, and then some that the draws can follow."""
    fit, new, old = earlier.fit, target.observed, earlier.fit.observed
    rows, model = len(old.steps), target.unknowns.model
    if not (
        len(new.steps) > rows
        and (new.start, str(new.calendar)) == (old.start, str(old.calendar))
        and np.array_equal(new.steps[:rows], old.steps)
        and np.array_equal(new.counts[:rows], old.counts, equal_nan=True)
        and _givens(model) == _givens(fit.model)
        and not any(series.is_from_data for series in model.series.values())
        and {name: each.shape[-1] for name, each in fit.end_states.items()} == target.state
    ):
        return None
    later = replace(new, steps=new.steps[rows:], counts=new.counts[rows:])
    filter_ = Filter(model, later, target.unknowns.priors, lenient=True, after=int(old.steps[-1]))
    z = earlier.scores.reshape(-1, target.dimension)
    states = np.concatenate([fit.end_states[name] for name in target.state], axis=-1).reshape(len(z), -1)
    inputs = target.unknowns.values(z) | {STATE: states}
    particles = 1 if target.is_exact else min(max(fit.particles, _FEWEST_PARTICLES), _MOST_PARTICLES)
    found = filter_.run(inputs, particles, target.generator, target.threads)
    points = Points(z, found.log_likelihoods, rows + found.rows_matched, found.broken, found.states[-1].T)
    weights = relative(points.log_likelihood)
    # Copies of a draw, which lie side by side, count as one.
    firsts = np.flatnonzero(np.r_[True, (z[1:] != z[:-1]).any(axis=1)])
    effective = effective_size(np.logaddexp.reduceat(points.log_likelihood, firsts))
    if effective < _FEWEST_EFFECTIVE:
        return None
    value = earlier.log_evidence.value + points.log_likelihood.max() + math.log(weights.mean())
    se = math.hypot(earlier.log_evidence.se, weights.std() / weights.mean() / math.sqrt(effective))
    return Carried(points, weights * (effective / weights.sum()), LogEvidence(float(value), se))
