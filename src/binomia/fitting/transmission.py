"""The reproduction number through time: the built-in renewal model, suited to a table of cases."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, overload

import xarray as xr

from binomia.checks import Seed
from binomia.errors import InputError
from binomia.fitting.estimation import Effort
from binomia.fitting.fit import fit_table
from binomia.fitting.panel_result import PanelFit
from binomia.fitting.renewal import renewal
from binomia.fitting.result import Fit
from binomia.tables.options import column_name
from binomia.tables.reading import Data

_DAYS_AHEAD = 14


@overload
def rt(data: Data, *, generation: Any, by: None = None, **options: Any) -> Fit: ...
@overload
def rt(data: Data, *, generation: Any, by: str, **options: Any) -> PanelFit: ...
def rt(
    data: Data,
    *,
    generation: Any,
    delay: Any = None,
    time: str | Sequence[str] | None = None,
    cases: str = "cases",
    by: str | None = None,
    shared: str | Iterable[str] | None = None,
    start: Any = None,
    gaps: str | None = None,
    cumulative: bool | None = None,
    ess: float = 400,
    budget: float | None = None,
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **reading: Any,
) -> Fit | PanelFit:
    """Fit the built-in model `renewal` to a column of `cases`. Its `states(["R", "infection"])` has R through time.

    `generation` is the law of the days from one infection to those that it causes, and `delay` of those from infection
    to report: "gamma(shape, rate)", "lognormal(log_mean, log_sd)" or weights by day from 0. Without a `delay`, cases
    are taken to be dated by their infection. Times are dates or numbers of days. The other options are as for `fit`:
    with `by`, the result is a `PanelFit`, whose units each have their own R.
    """
    if (cases := column_name("cases", cases)) == "R":
        raise InputError("the column of cases can't be called R, which names the reproduction number; rename it")
    model = renewal(cases, generation, [1] if delay is None else delay)
    options = {"time": time, "start": start, "gaps": gaps, "cumulative": cumulative, **reading}
    effort = Effort.checked(ess, budget, rng, threads)
    return fit_table(model, data, by, shared, effort, executor, options, is_rt=True).announced()


def outlook(fit: Fit, *, until: Any = None, **options: Any) -> tuple[xr.Dataset, xr.Dataset]:
    """The daily states of a fit by `rt`, and its forecast: by default for two weeks, or to the end of the row then."""
    if until is None:
        last = int(fit.observed.steps[-1])
        rows = fit.observed.rows_ahead(fit.model, last + _DAYS_AHEAD + 366)
        until = fit.observed.start + float(min(rows[rows >= last + _DAYS_AHEAD], default=last + _DAYS_AHEAD))
    options |= {"keep": ["reports", "infection", "R"], "every": 1}
    return fit.states(**options), fit.forecast(until=until, **options)
