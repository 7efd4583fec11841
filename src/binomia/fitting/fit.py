"""Fitting a model to counts."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, overload

from binomia.checks import Seed
from binomia.errors import InputError
from binomia.fitting.estimation import Effort, estimate
from binomia.fitting.panel import read_units
from binomia.fitting.panel_result import PanelFit, fit_units
from binomia.fitting.renewal import reader
from binomia.fitting.result import Fit, kept_options
from binomia.models.model import Model, ModelSource, as_model
from binomia.tables.reading import Data


@overload
def fit(model: ModelSource, data: Data, *, by: None = None, **options: Any) -> Fit: ...
@overload
def fit(model: ModelSource, data: Data, *, by: str, **options: Any) -> PanelFit: ...
def fit(
    model: ModelSource,
    data: Data,
    *,
    time: str | Sequence[str] | None = None,
    by: str | None = None,
    shared: str | Iterable[str] | None = None,
    start: Any = None,
    gaps: str | None = None,
    cumulative: bool | str | Iterable[str] | None = None,
    ess: float = 400,
    budget: float | None = None,
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **reading: str | None,
) -> Fit | PanelFit:
    """The posterior of the parameters and initial counts that have priors, given the data.

    `data`, `time`, `start`, `gaps`, `cumulative` and `reading` are as for `log_likelihood`. Sampling stops once every
    quantity has `ess` effective draws and an r_hat under 1.01, or after about `budget` evaluations of the likelihood:
    by default, as many as take one core about ten minutes. A fit that stops short warns, and has `converged` false.

    The result is a `Fit` or, with `by`, a `PanelFit`: each label in that column is a unit with its own rows, `start`
    (which may be a dict by label) and `budget`. The names in `shared`, and those that priors name, are common to all.
    Units that share nothing are fitted separately, on threads or an `executor`, and one that fails is left out.
    """
    model, effort = as_model(model), Effort.checked(ess, budget, rng, threads)
    if isinstance(cumulative, Iterable) and not isinstance(cumulative, str):
        cumulative = list(cumulative)  # it is read for each unit, and saved
    options = {"time": time, "start": start, "gaps": gaps, "cumulative": cumulative, **reading}
    return fit_table(model, data, by, shared, effort, executor, options).announced()


def fit_table(
    model: Model,
    data: Data,
    by: str | None,
    shared: str | Iterable[str] | None,
    effort: Effort,
    executor: Executor | None,
    options: Mapping[str, Any],
    *,
    is_rt: bool = False,
) -> Fit | PanelFit:
    """The `options` are those of `read_observed`."""
    if by is not None:
        parts = read_units(model, data, by, options, reader(is_rt))
        return fit_units(parts, model, by, shared, effort, options, executor, is_rt=is_rt)
    if shared or executor is not None:
        raise InputError(f"{'shared' if shared else 'executor'} is for several units; name their column with by")
    fields = estimate(*reader(is_rt)(model, data, **options), effort)
    return Fit(**fields, options=kept_options(options, effort), is_rt=is_rt)
