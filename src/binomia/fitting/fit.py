"""Fitting a model to counts."""

import warnings
from collections.abc import Iterable
from typing import Any

from binomia.checks import Seed, seed_from, thread_count, whole_number
from binomia.filtering.observed import read_observed
from binomia.fitting.advice import notes_on, problems_of
from binomia.fitting.result import Fit
from binomia.fitting.sampling import sample
from binomia.fitting.target import Target
from binomia.fitting.unknowns import Unknowns
from binomia.forecasting.posterior import by_variable
from binomia.models.model import ModelSource, as_model
from binomia.progress import Progress
from binomia.tables.reading import Data


def fit(
    model: ModelSource,
    data: Data,
    *,
    time: str | None = None,
    start: Any = None,
    gaps: str | None = None,
    cumulative: bool | str | Iterable[str] | None = None,
    ess: float = 400,
    budget: float | None = None,
    rng: Seed = None,
    threads: int | None = None,
    **reading: str | None,
) -> Fit:
    """The posterior of the parameters and initial counts that have priors, given the data.

    `data`, `time`, `start`, `gaps`, `cumulative` and `reading` are as for `log_likelihood`. Sampling stops once every
    quantity has `ess` effective draws and an r_hat under 1.01, or after about `budget` evaluations of the likelihood:
    by default, as many as take one core about ten minutes. A fit that stops short warns, and has `converged` false.
    """
    model, seed, threads = as_model(model), seed_from(rng), thread_count(threads)
    ess = whole_number("ess", ess, low=100, high=100_000)
    budget = None if budget is None else whole_number("budget", budget, low=1)
    model, observed = read_observed(model, data, time, start, gaps=gaps, cumulative=cumulative, **reading)
    unknowns = Unknowns(model)
    target = Target(unknowns, observed, seed, threads, budget)
    with Progress("Fitting", 1) as progress:
        sampled = sample(target, ess, progress)
    problems = problems_of(target, sampled, ess)
    notes = notes_on(target, sampled, not problems)

    draws = unknowns.labelled(unknowns.values(sampled.trace.z.swapaxes(0, 1)))
    result = Fit(
        model=model,
        observed=observed.without_table(),
        draws=draws,
        end_states=by_variable(sampled.trace.end_states.swapaxes(0, 1), target.state),
        seed=seed,
        particles=target.particles,
        evaluations=target.evaluations,
        problems=tuple(problems),
        notes=tuple(notes),
    )
    for message in [*filter(None, [result.warning]), *notes]:
        warnings.warn(message, stacklevel=2)
    return result
