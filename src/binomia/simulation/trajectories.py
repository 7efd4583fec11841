"""Whole runs of a model, time by time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import Seed, require_memory, seed_from, thread_count, whole_number
from binomia.engine import passes
from binomia.engine.building import build
from binomia.engine.outcomes import with_duration
from binomia.engine.process import Process
from binomia.models.model import Model, ModelSource, as_model
from binomia.models.timeline import reporting_steps, steps_between_reports, steps_to, times_of
from binomia.simulation.ensemble import Ensemble, attributes

_TO_SAVE_MEMORY = "use fewer runs or a larger `every`, or sweep, which keeps only summaries"


def simulate(
    model: ModelSource,
    *,
    until: float | None = None,
    runs: float = 1000,
    every: float | None = None,
    rng: Seed = None,
    threads: int | None = None,
) -> xr.Dataset:
    """Run a model many times from time 0 to `until`: by default, until nobody can move again in any run.

    The result has dimensions (run, time[, group]), and a variable for each compartment and each flow. A flow's value
    is its moves since the previous time. Times are `every` time units apart: by default 1, or one step if steps don't
    divide that. A parameter that has a distribution appears as a coordinate, with each run's draw.
    """
    model, runs, seed = as_model(model), whole_number("runs", runs, low=1), seed_from(rng)
    stride, threads, process = steps_between_reports(model, every), thread_count(threads), build(model)
    if until is None:
        last = max(-(-_longest_run(process, runs, seed, threads) // stride), 1) * stride
    else:
        last = steps_to(model, "until", until)
    process = passes.with_tallies(process)
    process = process.reporting(passes.trajectories(process))
    shape = (process.output_size, -(-last // stride) + 1, runs)
    require_memory("the runs", 8.0 * (shape[0] * runs + 4) * shape[1], advice=_TO_SAVE_MEMORY)
    stops, counts = reporting_steps(0, last, stride), np.empty(shape, np.int64)
    drawn = Ensemble(process, stops, seed).fill(counts, threads)
    return as_trajectories(model, counts, times_of(model, stops), drawn, seed)


def _longest_run(process: Process, runs: int, seed: int, threads: int) -> int:
    require_memory("the runs", 32.0 * runs * len(process.variables), advice=_TO_SAVE_MEMORY)
    durations = np.empty((2, 1, runs))
    Ensemble(with_duration(process), None, seed).fill(durations, threads)
    return int(durations[0].max())


def as_trajectories(
    model: Model, counts: NDArray[np.int64], times: NDArray[Any], drawn: Mapping[str, Floats], seed: int
) -> xr.Dataset:
    """Label counts[output, time, run], whose outputs are the `trajectories`. Nothing is copied."""
    roles = dict.fromkeys(model.compartments, "compartment") | dict.fromkeys(model.flows, "flow")
    by_name = counts.reshape(len(roles), *model.group_shape, *counts.shape[1:])
    dimensions = ("run", "time", "group")[: by_name.ndim - 1]
    coordinates: dict[str, Any] = {"run": range(counts.shape[-1]), "time": times}
    if model.groups:
        coordinates["group"] = list(model.groups)
    for name, values in drawn.items():
        if values.shape[1:] in ((), model.group_shape):
            coordinates[name] = (("run", "group")[: values.ndim], values)
    variables = {
        name: (dimensions, values.T, {"role": roles[name]}) for name, values in zip(roles, by_name, strict=True)
    }
    return xr.Dataset(variables, coordinates, attributes(model, seed))
