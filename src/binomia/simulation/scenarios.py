"""Variants of a model on the same random numbers, and the paired differences between them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from binomia.arrays import Floats
from binomia.checks import Seed, require_memory, seed_from, thread_count, whole_number
from binomia.engine.building import build
from binomia.engine.outcomes import with_outcomes
from binomia.errors import InputError, quote, unknown_name
from binomia.models.model import Model, ModelSource, as_model
from binomia.models.schema import within
from binomia.models.timeline import stops_until, time_of
from binomia.simulation.ensemble import Ensemble, attributes
from binomia.simulation.grid import STILL_RUNNING, chosen_outcomes
from binomia.simulation.statistics import STATISTICS, percent, summarise
from binomia.simulation.trajectories import drawn_coordinates
from binomia.tables.calendars import Calendar, moment


def scenarios(
    model: ModelSource,
    cases: Mapping[str, Mapping[str, Any]],
    *,
    until: Any = None,
    runs: float = 1000,
    outcomes: str | Iterable[str] | None = None,
    rng: Seed = None,
    threads: int | None = None,
) -> xr.Dataset:
    """Each run's outcomes under each named set of changes, such as {"base": {}, "closure": {"beta": 0.2}}.

    The result has dimensions (scenario, run). Scenarios share their random numbers and parameter draws, so differences
    between them are paired; `differences` summarises those. Without `until`, each run goes on until it is over.
    A parameter that has a distribution appears as a coordinate, with each run's draw.
    """
    model, runs, seed = as_model(model), whole_number("runs", runs, low=1), seed_from(rng)
    stops, names, threads = stops_until(model, until), chosen_outcomes(model, outcomes), thread_count(threads)
    cases, until = checked_cases(cases), None if until is None else time_of(model, "until", until)
    require_memory("the scenarios", 8.0 * len(cases) * runs * (len(names) + 1), advice="use fewer runs or outcomes")
    models, ensembles, drawn = [], {}, []
    for name, changes in cases.items():
        with within(f"scenario {quote(name)}"):
            changed = model.replace(**{str(key): value for key, value in changes.items()}) if changes else model
            models.append(changed)
            process = with_outcomes(build(changed), names, to_the_end=stops is None)
            ensembles[name] = Ensemble(process, stops, seed, outcomes=names)
    values = np.empty((len(names) + 1, len(cases), runs))
    for index, (name, ensemble) in enumerate(ensembles.items()):
        with within(f"scenario {quote(name)}"):
            drawn.append(ensemble.fill(values[:, index : index + 1], threads))
    result = xr.Dataset(
        {name: (("scenario", "run"), values[index]) for index, name in enumerate(names)},
        {"scenario": list(map(str, cases)), "run": range(runs), STILL_RUNNING: ("scenario", values[-1].mean(axis=1))},
        attributes(model, seed, until=until),
    )
    warn_of_cut_off_scenarios(result, model.calendar)
    return with_draws(result, models, drawn)


def with_draws(result: xr.Dataset, models: Sequence[Model], drawn: Sequence[Mapping[str, Floats]]) -> xr.Dataset:
    """With a coordinate by (scenario, run) for each parameter that some scenario draws. Another may hold it fixed."""
    for name in dict.fromkeys(name for each in drawn for name in each if name not in result):
        values: list[Any] = [
            each.get(name, np.nan if name in model.drawn else model.parameters[name])
            for model, each in zip(models, drawn, strict=True)
        ]
        if len({model.shape_of(name) for model in models}) == 1:
            stacked = np.stack(np.broadcast_arrays(*values))
            result = result.assign_coords(drawn_coordinates(models[0], {name: stacked}, "scenario", "run"))
    return result


def warn_of_cut_off_scenarios(result: xr.Dataset, calendar: Calendar | None = None) -> None:
    if (running := result[STILL_RUNNING].to_series()).any():
        shares = ", ".join(f"{percent(share)} in {name}" for name, share in running[running > 0].items())
        when = moment(result.attrs["until"], calendar, ended=True)
        warnings.warn(f"{when}, runs were still going ({shares}), so some cases may be only delayed", stacklevel=3)


def checked_cases(cases: Any) -> Mapping[str, Mapping[str, Any]]:
    if not isinstance(cases, Mapping) or not cases or not all(isinstance(c, Mapping) for c in cases.values()):
        raise InputError(
            f"cases must map each scenario's name to its changes, such as {{'base': {{}}}}, not {quote(cases)}"
        )
    return cases


def differences(result: xr.Dataset, *, baseline: str | None = None) -> pd.DataFrame:
    """Each scenario minus the `baseline` (by default the first), run by run, with a row for each outcome.

    `baseline` and `mean` are the two means. `difference` is the mean of the differences, negative where cases are
    averted, and `se` is its Monte Carlo error, which more runs shrink. `sd` and the quantiles are their spread between
    runs, which more runs don't shrink. All are over the `pairs` of runs in which neither outcome is NaN.
    """
    if not isinstance(result, xr.Dataset) or not {"scenario", "run"} <= set(result.dims):
        raise InputError("differences() takes the result of scenarios()")
    for unit in (name for each in result.values() for name in each.dims if name not in ("scenario", "run")):
        raise InputError(f"differences() takes one {unit} or their total; use .sel() or .sum({unit!r}) first")
    names = result["scenario"].to_numpy().tolist()
    baseline = names[0] if baseline is None else baseline if baseline in names else str(baseline)
    if baseline not in names:
        raise unknown_name("scenario", baseline, names)
    rows, reference = [], names.index(baseline)
    outcomes = {name: each.transpose("scenario", "run").to_numpy() for name, each in result.data_vars.items()}
    for place, name in enumerate(names):
        for outcome, values in outcomes.items() if place != reference else ():
            base, changed = values[reference], values[place]
            pairs = np.stack([base, changed, changed - base])
            complete = ~np.isnan(pairs[2])
            (base_mean, *_), (mean, *_), difference = summarise(np.where(complete, pairs, np.nan))
            rows.append((name, outcome, base_mean, mean, *difference[:-1], complete.sum()))
    columns = ["scenario", "outcome", "baseline", "mean", "difference", *STATISTICS[1:], "pairs"]
    table = pd.DataFrame(rows, columns=columns)
    if (partial := table["outcome"][table["pairs"] < result.sizes["run"]].unique()).size:
        warnings.warn(f"pairs with a NaN are left out of {', '.join(partial)}; see the column pairs", stacklevel=2)
    return table.assign(warning="not converged") if "warning" in result.attrs else table
