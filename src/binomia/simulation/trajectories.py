"""Whole runs of a model, time by time."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import Seed, require_memory, seed_from, thread_count, whole_number
from binomia.engine import passes
from binomia.engine.building import build
from binomia.engine.choosing import chosen_names
from binomia.engine.outcomes import with_duration
from binomia.engine.process import Process
from binomia.errors import quote
from binomia.models.model import Model, ModelSource, as_model
from binomia.models.schema import within
from binomia.models.syntax import Expression
from binomia.models.timeline import reporting_steps, steps_between_reports, steps_to, times_of
from binomia.simulation.ensemble import Ensemble, attributes
from binomia.tables.calendars import Calendar

_TO_SAVE_MEMORY = "use fewer runs or a larger `every`, keep fewer variables, or sweep, which keeps only summaries"


def simulate(
    model: ModelSource,
    *,
    until: Any = None,
    runs: float = 1000,
    every: float | None = None,
    keep: str | Iterable[str] | None = None,
    rng: Seed = None,
    threads: int | None = None,
) -> xr.Dataset:
    """Run a model many times from time 0 to `until`, a time or a date: by default, until nobody can move in any run.

    The result has dimensions (run, time) and the model's own. It has a variable for each compartment, state and flow,
    or for each name in `keep`, which may be a definition too. A flow's value is its moves since the previous time.
    Times are `every` time units apart: by default 1, or one step if steps don't divide that. A parameter that has a
    distribution appears as a coordinate, with each run's draw.
    """
    model, runs, seed = as_model(model), whole_number("runs", runs, low=1), seed_from(rng)
    stride, threads, process = steps_between_reports(model, every), thread_count(threads), build(model)
    kept = Kept(passes.with_tallies(process), keep)
    if until is None:
        last = max(-(-_longest_run(process, runs, seed, threads) // stride), 1) * stride
    else:
        last = steps_to(model, "until", until)
    shape = (kept.process.output_size, -(-last // stride) + 1, runs)
    require_memory("the runs", 8.0 * (shape[0] * runs + 4) * shape[1], advice=_TO_SAVE_MEMORY)
    stops, out = reporting_steps(0, last, stride), np.empty(shape)
    drawn = Ensemble(kept.process, stops, seed, integers=kept.integers).fill(out, threads)
    return dated(kept.labelled(out, times_of(model, stops), drawn, seed), model.calendar, of_days=True)


def _longest_run(process: Process, runs: int, seed: int, threads: int) -> int:
    require_memory("the runs", 32.0 * runs * len(process.variables), advice=_TO_SAVE_MEMORY)
    durations = np.empty((2, 1, runs))
    Ensemble(with_duration(process), None, seed).fill(durations, threads)
    return int(durations[0].max())


class Kept:
    """The variables of a result through time, from a process with tallies. Its `process` reports them, counts first."""

    def __init__(self, process: Process, keep: str | Iterable[str] | None) -> None:
        model, scope = process.model, process.scope(moves=passes.tallies(process))
        sections = ("compartments", "states", "flows", "definitions", "noise", "series")
        roles = {
            name: title if title == "series" else title.removesuffix("s")
            for title in sections
            for name in getattr(model, title)
        }
        names = [*model.compartments, *model.states, *model.flows] if keep is None else keep
        self._roles, self._nodes = {}, {}
        for name in chosen_names("variable", names, roles, place="keep"):
            with within(f"keep {quote(name)}"):
                self._roles[name], self._nodes[name] = roles[name], scope.per_group(Expression("name", name))
        self._counts = [name for name, role in self._roles.items() if role in ("compartment", "flow")]
        self._order = sorted(self._nodes, key=lambda name: name not in self._counts)
        self.process = process.reporting(self._nodes[name] for name in self._order)
        self.integers = len(self._counts) * math.prod(model.group_shape)

    def labelled(self, out: Floats, times: NDArray[Any], drawn: Mapping[str, Floats], seed: int) -> xr.Dataset:
        """From out[output, time, run]. Nothing is copied."""
        model, variables = self.process.model, {}
        ends = np.cumsum([math.prod(self._nodes[name].shape) for name in self._order])
        for name, values in zip(self._order, np.split(out, ends), strict=False):
            spanned = model.dimensions.spanned_by(self._nodes[name].shape)
            values = values.view(np.int64) if name in self._counts else values
            by_run = np.moveaxis(values.reshape(*spanned.shape, *out.shape[1:]), (-1, -2), (0, 1))
            variables[name] = (("run", "time", *spanned), by_run, {"role": self._roles[name]})
        used = {dimension for dimensions, *_ in variables.values() for dimension in dimensions}
        labels = {name: list(each) for name, each in model.dimensions.items() if name in used}
        coordinates = {"run": range(out.shape[-1]), "time": times, **labels, **drawn_coordinates(model, drawn, "run")}
        return xr.Dataset({name: variables[name] for name in self._nodes}, coordinates, attributes(model, seed))


def drawn_coordinates(model: Model, drawn: Mapping[str, Floats], *dimensions: str) -> dict[str, Any]:
    """Each parameter's draws, whose first axes are these, with the labels of any others."""
    coordinates: dict[str, Any] = {}
    for name, values in drawn.items():
        axes = model.axes_of(name)
        coordinates |= {**axes, name: ((*dimensions, *axes), values)}
    return coordinates


def dated(result: xr.Dataset, calendar: Calendar | None, *, of_days: bool = False) -> xr.Dataset:
    """With a coordinate `date`. A calendar is `of_days` unless it comes from rows that have times of day."""
    if calendar is None or "date" in result.variables:
        return result
    dates = calendar.stamps if of_days else calendar.dates
    return result.assign_coords(date=("time", dates(result["time"].to_numpy())))
