"""Runs that start from a fit: forecasts, and replicas of the data."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from binomia.arrays import Floats, Integers
from binomia.checks import require_memory
from binomia.engine import passes
from binomia.engine.assembler import assemble
from binomia.engine.building import build
from binomia.engine.passes import STATE
from binomia.errors import InputError, quote
from binomia.filtering.coverage import flow_columns
from binomia.filtering.filters import Filter
from binomia.filtering.spacing import median_gap
from binomia.forecasting.changes import changed
from binomia.forecasting.posterior import Posterior, filters_for
from binomia.forecasting.records import Record, as_attribute
from binomia.forecasting.regrouping import added_up, is_divisible
from binomia.kernels.streams import name_code
from binomia.models.model import Model
from binomia.models.observations import FAMILIES
from binomia.models.schema import within
from binomia.models.timeline import reporting_steps, steps_between_reports, steps_to, times_of
from binomia.simulation.ensemble import Ensemble, attributes
from binomia.simulation.scenarios import checked_cases, with_draws
from binomia.simulation.trajectories import Kept, dated
from binomia.tables.calendars import one_time
from binomia.tables.periods import spell

_MOST_STATES = 256  # at each row; a prediction's runs share them, which is enough for its bands
_WORK, _FEWEST_FILTERS = 3e9, 32  # past this work, each filter gives several of those states
_BLIND_PARTICLES = 1024  # a guided filter knows the rows to come, so a prediction can't use one


def forecast(
    fit: Posterior,
    until: Any,
    runs: int,
    changes: Mapping[str, Any],
    every: float | None,
    keep: Any,
    seed: int,
    threads: int,
) -> xr.Dataset:
    future = _Future(fit, changed(fit, changes, fit), changes, runs, seed, threads, keep)
    model, last = future.model, _last_step(fit, one_time("until", until, fit.observed.calendar, of_days=fit.of_days))
    future.require_memory(last, _stride(fit, every))
    stops = _reports(fit, last, every)
    by_row = _drawn_by_row(fit, future, stops, every)
    rows = fit.observed.rows_ahead(model, last) if by_row else stops
    if np.array_equal(rows, stops):
        by_row = []

    result = future.trajectories(stops, [column for column in model.observations if column not in by_row])
    for column, counts in future.observations(rows, by_row).items():
        result[observed_name(model, column)] = (("run", "time"), added_up(counts, rows, stops), {"role": "observation"})
    observed = list(observed_names(model).values())
    ordered = result[[*(name for name in result.data_vars if name not in observed), *observed]]
    ordered.attrs |= as_attribute({None: Record.of(fit.model, fit.observed)}, observed_names(model))
    return dated(ordered.assign_coords(result.coords), fit.observed.calendar)


def scenarios(
    fit: Posterior, whole: Posterior, cases: Any, until: Any, runs: int, seed: int, threads: int
) -> xr.Dataset:
    """From the last row of `fit`, which is the `whole` one, or that as of an earlier time."""
    until = one_time("until", until, fit.observed.calendar, of_days=fit.of_days)
    stops, totals, futures = np.array([fit.observed.steps[-1], _last_step(fit, until)]), [], []
    for name, changes in checked_cases(cases).items():
        with within(f"scenario {quote(name)}"):
            model = changed(fit, changes, whole)
            futures.append(_Future(fit, model, changes, runs, seed, threads, list(fit.model.flows)))
            moves = futures[-1].trajectories(stops, []).isel(time=-1, drop=True).reset_coords(drop=True)
        totals.append(moves.sum(list(fit.model.dimensions)).astype(float))
    result = xr.concat(totals, "scenario").assign_coords(scenario=list(map(str, cases))).drop_attrs()
    result = with_draws(result, [future.model for future in futures], [future.values for future in futures])
    return result.assign_attrs(attributes(fit.model, seed, until=until))


class _Future:
    """Runs from the last row on. Each follows the same path at whichever steps it is reported."""

    def __init__(
        self, fit: Posterior, model: Model, changes: Collection[str], runs: int, seed: int, threads: int, keep: Any
    ) -> None:
        self.model = model
        size = sum(each.shape[-1] for each in fit.end_states.values()) + len(fit.draws) + 2
        require_memory("the runs", 8.0 * runs * size, advice="use fewer")
        self._observed, self._runs, self._seed, self._threads = fit.observed, runs, seed, threads
        values, states = fit.choose(runs, seed)
        self._values = {name: each for name, each in values.items() if name not in changes and name in model.parameters}
        varied = {name: model.unknowns[name] for name in self._values}
        sizes = {name: each.shape[-1] for name, each in states.items()}
        process = passes.resumed(passes.with_tallies(build(model, varied, start=fit.observed.start, state=sizes)))
        self._process, self._kept, self._arguments = process, Kept(process, keep), passes.observed_arguments(process)
        for name in (name for name, size in process.state.items() if size != sizes[name]):
            raise InputError(f"the changes give the state {quote(name)} other dimensions than it was fitted with")
        self._states, self.values = np.hstack([states[name] for name in process.state]), self._values

    def require_memory(self, last: int, stride: int) -> None:
        reports = (last - int(self._observed.steps[-1])) / stride + 2
        size = 20.0 * (self._kept.process.output_size + sum(map(len, self._arguments.values()))) * reports * self._runs
        require_memory("the runs", size, advice="use fewer runs or a larger `every`")

    def is_divisible(self, column: str) -> bool:
        tallies = set(passes.tallies(self._process).values())
        return is_divisible(self.model.observations[column].family, self._arguments[column], tallies)

    def trajectories(self, stops: Integers, columns: list[str]) -> xr.Dataset:
        """The compartments and flows at the `stops`, with these observations."""
        out, drawn, counts = self._run(stops, self._kept, columns)
        self.values = self._values | drawn
        times = times_of(self.model, stops, start=self._observed.start)
        result = self._kept.labelled(out, times, self.values, self._seed)
        for column, each in counts.items():
            result[observed_name(self.model, column)] = (("run", "time"), each, {"role": "observation"})
        return result

    def observations(self, stops: Integers, columns: list[str]) -> dict[str, Integers]:
        return self._run(stops, None, columns)[2] if columns else {}

    def _run(
        self, stops: Integers, kept: Kept | None, columns: list[str]
    ) -> tuple[Floats, dict[str, Floats], dict[str, Integers]]:
        """What is kept; the parameters that were drawn; and the observations."""
        arguments, start = [node for column in columns for node in self._arguments[column]], self._observed.start
        outputs, size, integers = (
            (kept.process.outputs, kept.process.output_size, kept.integers) if kept else ((), 0, 0)
        )
        shape = (size + len(arguments), len(stops), self._runs)
        require_memory("the runs", 20.0 * math.prod(shape), advice="use fewer runs")
        process, out = self._process.reporting([*outputs, *arguments]), np.empty(shape)
        ensemble = Ensemble(
            process, stops, self._seed, first_step=int(stops[0]), integers=integers, varied=self._values
        )
        drawn = ensemble.fill(out, self._threads, self._values | {STATE: self._states})
        times = times_of(self.model, stops, start=start)
        return out[:size], drawn, _observe(self.model, columns, out[size:], times, self._seed)


def predict(fit: Posterior, runs: int, one_ahead: bool, seed: int, threads: int) -> xr.Dataset:
    model, observed = fit.model, fit.observed
    process = passes.with_tallies(build(model, model.unknowns, start=observed.start))
    arguments = list(itertools.chain(*passes.observed_arguments(process).values()))
    shape = (len(arguments), len(observed.steps), runs)
    require_memory("the runs", 24.0 * shape[0] * shape[1] * runs, advice="use fewer runs")
    if one_ahead:
        filter_, wanted = Filter(model, observed, model.unknowns, lenient=True), min(runs, _MOST_STATES)
        particles = max(fit.particles, _BLIND_PARTICLES) if fit.guided else fit.particles
        filters = min(max(int(_WORK / filter_.work(particles)), _FEWEST_FILTERS), wanted)
        filters = filters if fit.joint_seed is None and particles > 1 else wanted
        (values, _), paths, generator = fit.choose(filters, seed), wanted // filters, np.random.default_rng([seed, 1])
        filtered = filter_.run(values, particles, generator, threads, every_row=True, paths=paths)
        sound = np.flatnonzero(filtered.rows_matched == filtered.rows_matched.max())
        shared, turns = filters_for(runs, sound, filters), np.arange(runs) // filters % paths
        values = {name: each[shared] for name, each in values.items()}
    else:
        values, _ = fit.choose(runs, seed)

    streams, out = np.arange(runs, dtype=np.uint64), np.empty(shape)
    state = assemble(passes.first_state(process)).run(0, streams, values, [0])[:, 0].T
    ensemble = Ensemble(passes.resumed(process).reporting(arguments), observed.steps, seed, varied=values)
    if one_ahead:
        for row, (first, last) in enumerate(itertools.pairwise([0, *observed.steps])):
            inputs = values | {STATE: filtered.states[(row - 1) * paths + turns, :, shared] if row else state}
            ensemble.run(streams, inputs, first_step=first, stops=[last], out=out[:, row : row + 1])
    else:
        ensemble.fill(out, threads, values | {STATE: state})
    times = times_of(model, observed.steps, start=observed.start)
    counts = _observe(model, model.observations, out, times, seed)
    variables = {column: (("run", "time"), each) for column, each in counts.items()}
    return dated(xr.Dataset(variables, {"run": range(runs), "time": times}, attributes(model, seed)), observed.calendar)


def usual_horizon(fit: Posterior) -> float:
    """A time that is a third as far beyond the last row as that is from the start."""
    last, stride = int(fit.observed.steps[-1]), _stride(fit, None)
    reports = max(last // (3 * stride), 2)
    step = _reports(fit, last + 2 * reports * stride, None)[reports]
    return float(times_of(fit.model, np.array(step), start=fit.observed.start))


def observed_names(model: Model) -> dict[str, str]:
    return {column: observed_name(model, column) for column in model.observations}


def observed_name(model: Model, column: str) -> str:
    """What a forecast calls an observation."""
    name, parts = column, {*model.compartments, *model.flows, *model.parameters, *model.states, *model.dimensions}
    while name in parts or (name != column and name in model.observations):
        name = f"observed_{name}"
    return name


def _last_step(fit: Posterior, until: float) -> int:
    model, observed = fit.model, fit.observed
    end = times_of(model, observed.steps[-1:], start=observed.start)[0]
    if until < end + 1e-6 * float(model.dt):
        last, given = (
            spell(observed.calendar.dates(np.array(t))[()]) if observed.calendar else f"{t:g}" for t in (end, until)
        )
        origin = "since" if np.isnan(observed.counts).all() else "the last row's"  # `as_of` leaves one blank row
        raise InputError(f"until is a time, not a length, and must be after {origin}, {last}; not {given}")
    return steps_to(model, "until", until, start=observed.start)


def _stride(fit: Posterior, every: float | None) -> int:
    """About how many steps apart the reports are."""
    if every is None and flow_columns(fit.model):
        return fit.observed.spacing.length if not fit.observed.spacing.day else median_gap(fit.observed.steps)
    return steps_between_reports(fit.model, every)


def _reports(fit: Posterior, last: int, every: float | None) -> Integers:
    """Counts of a flow are comparable only over like intervals, so by default they keep the data's."""
    if every is None and flow_columns(fit.model):
        return np.union1d(fit.observed.rows_ahead(fit.model, last), [last])
    return reporting_steps(int(fit.observed.steps[-1]), last, _stride(fit, every))


def _drawn_by_row(fit: Posterior, future: _Future, stops: Integers, every: float | None) -> list[str]:
    """The observations to draw at the data's interval: those of flows, but for any that can be cut to fit `every`."""
    model, columns = fit.model, flow_columns(fit.model)
    if every is None or not columns:
        return columns
    stride, last = _stride(fit, every), int(stops[-1])
    require_memory("the rows", 40.0 * (last - int(stops[0])) / _stride(fit, None), advice="use an earlier `until`")
    rows = fit.observed.rows_ahead(model, last)
    if np.isin(stops[(stops - stops[0]) % stride == 0], rows).all():
        return columns
    columns = [column for column in columns if not future.is_divisible(column)]
    if columns and not np.isin(rows, stops).all():
        interval = fit.observed.spacing.in_words(model, fit.observed.calendar)
        raise InputError(
            f"every = {every:g} would cut across rows, but the fit describes {quote(columns[0])} only over {interval}; "
            "leave every out, or make it a multiple or a divisor of that"
        )
    return columns


def _observe(model: Model, columns: Iterable[str], arguments: Floats, times: Any, seed: int) -> dict[str, Integers]:
    """Each observation by (run, time), from arguments[argument, time, run]. Earlier runs never depend on later ones."""
    rows, counts = iter(arguments), {}
    for column in columns:
        family = FAMILIES[model.observations[column].family]
        values = [
            np.ascontiguousarray(each.checked(next(rows), times[:, None]).T) for each in model.requirements_of(column)
        ]
        counts[column] = family.sample(np.random.default_rng([seed, name_code(column)]), *values)
    return counts
