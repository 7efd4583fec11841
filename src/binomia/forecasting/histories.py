"""What a fit says of the past: hidden paths given all the rows, and the posterior as it stood at an earlier time."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from binomia.arrays import Floats, Integers
from binomia.checks import require_memory
from binomia.engine.process import Process
from binomia.errors import InputError
from binomia.filtering.filters import Filter
from binomia.filtering.smoothing import replay, replayable
from binomia.filtering.twin import Twin
from binomia.forecasting.posterior import Posterior, by_variable, filters_for
from binomia.models.timeline import reporting_steps, steps_between_reports, steps_to, times_of
from binomia.simulation.trajectories import Kept, dated
from binomia.tables.calendars import one_date, one_time

# A filter's path leans away from the posterior by about the variance of its log-likelihood, shared among all the rows.
_NOISE = 0.5
_WORK, _FEWEST_FILTERS = 1e10, 200  # past this work, runs share filters
_MOST_FACTOR = 8


class _Past:
    """Runs through the rows. Each has one draw's parameters, and a path from a new filter at them."""

    def __init__(self, fit: Posterior, runs: int, seed: int, threads: int) -> None:
        model, observed, self._threads = fit.model, fit.observed, threads
        twin = Twin.of(model, observed, model.unknowns) if fit.guided else None
        factor = min(max((fit.noise / _NOISE) ** 2, 1), _MOST_FACTOR)
        particles = 1 if fit.is_exact else 32 * math.ceil(fit.particles * factor / 32)
        self._filter = Filter(model, observed, model.unknowns, lenient=True, twin=twin, traced=True)
        filters = min(runs, max(int(_WORK / self._filter.work(particles)), _FEWEST_FILTERS))
        filters = filters if fit.joint_seed is None else runs
        require_memory("the runs", 8.0 * runs * (len(observed.steps) + 5 * filters / runs), advice="use fewer")
        self._inputs, _ = fit.choose(filters, seed)
        typical = {name: np.median(each, axis=0)[None] for name, each in self._inputs.items()}
        typical |= {name: np.rint(each) for name, each in typical.items() if name in model.compartments}
        self._near = twin.solve(typical, None).lane(0) if twin else None
        generator, paths = np.random.default_rng([seed, 2]), -(-runs // filters)
        self._filtered = self._filter.run(self._inputs, particles, generator, threads, near=self._near, paths=paths)
        sound = np.flatnonzero(self._filtered.log_likelihoods > -np.inf)
        if not len(sound):
            row = min(int(self._filtered.rows_matched.max()), len(observed.steps) - 1)
            time = times_of(model, observed.steps, start=observed.start)[row]
            raise InputError(f"no run of this fit could follow the data past time {time:g}, so it has no paths")
        self._chosen = filters_for(runs, sound, filters), np.arange(runs) // filters
        self.process = replayable(self._filter)
        self.values = {name: each[self._chosen[0]] for name, each in self._inputs.items()}

    def report(self, process: Process, stops: Integers) -> Floats:
        size = 8.0 * process.output_size * len(stops) * len(self._chosen[0])
        require_memory("the runs", size, advice="use fewer runs, or keep fewer variables")
        return replay(
            self._filter, self._filtered, process, self._inputs, self._chosen, stops, self._threads, self._near
        )


def states(
    fit: Posterior, keep: str | Iterable[str] | None, runs: int, every: float | None, seed: int, threads: int
) -> xr.Dataset:
    model, stops = fit.model, fit.observed.steps
    if every is not None:
        stops = reporting_steps(0, int(stops[-1]), steps_between_reports(model, every))[1:]
    past = _Past(fit, runs, seed, threads)
    kept = Kept(past.process, keep)
    out = past.report(kept.process, stops)
    out.view(np.int64)[: kept.integers] = out[: kept.integers].astype(np.int64)
    times = times_of(model, stops, start=fit.observed.start)
    drawn = {name: each for name, each in past.values.items() if name not in model.compartments}
    return dated(kept.labelled(out, times, drawn, seed), fit.observed.calendar, of_days=fit.of_days)


def as_of(fit: Posterior, since: Any, runs: int, seed: int, threads: int) -> Posterior:
    """A posterior that ends at the time `since`, but knows all the rows."""
    model, observed, step = fit.model, fit.observed, _step_of(fit, since)
    past, sizes = _Past(fit, runs, seed, threads), {name: each.shape[-1] for name, each in fit.end_states.items()}
    process = past.process.reporting(past.process.variables[name].node for name in sizes)
    state = past.report(process, np.array([step]))[:, 0].T[None]
    return Posterior(
        model=model,
        observed=replace(observed, steps=np.array([step]), counts=observed.counts[:1] * np.nan),
        draws=xr.Dataset({name: (fit.draws[name].dims, each[None]) for name, each in past.values.items()}),
        end_states=by_variable(state, sizes),
        particles=fit.particles,
        joint_seed=fit.joint_seed,
    )


def _step_of(fit: Posterior, since: Any) -> int:
    """A number must be a step's time, as for `until`. A date is the step in which that day begins."""
    model, observed = fit.model, fit.observed
    try:
        time, is_number = one_time("since", since, None), True
    except InputError:
        if observed.calendar is None:
            raise
        beginning = one_date("since", since) - observed.calendar.lead * fit.of_days
        time, is_number = float(observed.calendar.times(np.array([beginning]))[0]), False
    step = math.floor((time - observed.start) / float(model.dt) + 1e-6)
    if not 0 <= step <= observed.steps[-1]:
        raise InputError(f"since must be from the model's start to the last row, not {since}")
    return steps_to(model, "since", time, start=observed.start) if is_number else step
