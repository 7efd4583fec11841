"""Fitting a model to counts."""

from collections.abc import Iterable
from typing import Any

from binomia.checks import Seed
from binomia.filtering.observed import read_observed
from binomia.fitting.estimation import Effort, estimate
from binomia.fitting.result import Fit
from binomia.models.model import ModelSource, as_model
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
    model, effort = as_model(model), Effort.checked(ess, budget, rng, threads)
    model, observed = read_observed(model, data, time, start, gaps=gaps, cumulative=cumulative, **reading)
    return Fit(**estimate(model, observed, effort), options={"time": time, "ess": effort.ess, **reading}).announced()
