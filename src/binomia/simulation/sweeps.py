"""A model's outcomes, summarised over runs, in each cell of a grid."""

import os
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from binomia.arrays import Floats
from binomia.checks import Seed, require_memory, seed_from, thread_count, whole_number
from binomia.engine.building import build
from binomia.engine.outcomes import with_outcomes
from binomia.errors import InputError
from binomia.kernels.streams import first_streams
from binomia.models.model import Model, ModelSource, as_model
from binomia.models.timeline import stops_until, time_of
from binomia.progress import Progress
from binomia.simulation.checkpoints import Checkpoint, Piece
from binomia.simulation.ensemble import PILOT_RUNS, Ensemble, attributes
from binomia.simulation.exact_sweeps import exact_sweep
from binomia.simulation.grid import STILL_RUNNING, Grid, chosen_outcomes, undefined_share
from binomia.simulation.statistics import COLUMNS, percent, summarise
from binomia.tables.calendars import moment
from binomia.workers import NEVER, Cancellation, check_executor, on_executor, on_threads, pieces

_CELLS_TRIED_AT_ONCE, _VALUES_SUMMARISED_AT_ONCE = 2**16, 2**15
_NEGLIGIBLE = 5e-4  # an exact law nearly always leaves some chance that the epidemic goes on


def sweep(
    model: ModelSource,
    vary: Any,
    *,
    until: Any = None,
    runs: float = 400,
    outcomes: str | Iterable[str] | None = None,
    exact: bool = False,
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> xr.Dataset:
    """Summarise a model's outcomes for every combination of the parameters and initial counts in `vary`.

    `vary` may instead be a table with a row for each point, which gives the one dimension `point`.

    The result has a dimension for each varied name and one for `statistic`, and a variable for each outcome. Each run
    goes on until it is over, or to `until`. Then the coordinate `still_running` is the share of each cell's runs in
    which someone could still move. With `exact`, an SIR's final size is solved for instead.

    `executor` runs the work elsewhere, as on a Dask cluster. `checkpoint` names a file that keeps finished work, from
    which the same call resumes. Neither these nor `threads` change the result.
    """
    model = as_model(model)
    grid, threads = Grid(model, vary), thread_count(threads)
    until = None if until is None else time_of(model, "until", until)
    check_executor(executor)
    if exact:
        if checkpoint is not None:
            raise InputError("an exact sweep can't keep a checkpoint; leave it out, or sweep the grid in parts")
        return _with_warnings(
            exact_sweep(model, grid, until=until, outcomes=outcomes, threads=threads, executor=executor), grid, model
        )
    runs, names = whole_number("runs", runs, low=1), chosen_outcomes(model, outcomes)
    require_memory("a cell's runs", 8.0 * runs * (len(names) + 1), advice="use fewer runs or fewer outcomes")
    collector = _Collector(grid.empty_result(names), runs)
    with Checkpoint(checkpoint) as store:
        model, until = store.open(model, until)
        stops = stops_until(model, until)
        identity = {"until": stops and stops[0], "runs": runs, "outcomes": names}
        seed = store.seed(None if rng is None else seed_from(rng), model, grid, **identity)
        process = with_outcomes(build(model, grid.axes), names, to_the_end=stops is None)
        job = _Job(Ensemble(process, stops, seed, outcomes=names, varied=grid.axes), grid, runs)
        job.try_out()
        for piece, values in store.resume():
            collector.add(piece, values)
        lanes, threads = job.ensemble.plan(grid.size * runs, threads, remote=executor is not None)
        tasks = collector.missing(lanes, threads)
        running = on_threads(job, tasks, threads) if executor is None else on_executor(job, tasks, executor)
        with Progress("Sweeping", grid.size * runs) as progress, running as results:
            for piece, values in results:
                store.keep(*collector.add(piece, values))
                progress.update(collector.lanes_done)
    result = grid.labelled(collector.result, names, attributes(model, seed, until=until, runs=runs))
    return _with_warnings(result, grid, model)


def _with_warnings(result: xr.Dataset, grid: Grid, model: Model) -> xr.Dataset:
    """Say where the statistics are of runs that were cut off, or of only some runs."""
    running = result[STILL_RUNNING].to_numpy()
    cut_off = running > (_NEGLIGIBLE if "exact" in result.attrs else 0)
    if cut_off.any():
        worst, when = grid.describe(int(running.argmax())), moment(result.attrs["until"], model.calendar, ended=True)
        share, cells = percent(running.max()), f"{cut_off.sum():,} of {grid.size:,} cells"
        extent = f"in {cells}; at most {share} of them, where {worst}" if grid.size > 1 else f"({share} of them)"
        warnings.warn(f"{when}, runs were still going {extent}", stacklevel=3)
    for outcome in result.data_vars:
        if (name := undefined_share(str(outcome))) in result.coords:
            share = percent(result.variables[name].to_numpy().max())  # result[name] would gather every coordinate
            warnings.warn(f"{outcome} is NaN in up to {share} of a cell's runs, which are left out", stacklevel=3)
    return result


@dataclass(frozen=True)
class _Job:
    """A worker's task. Whole cells give their rows of the result; part of a cell gives values[output, run]."""

    ensemble: Ensemble
    grid: Grid
    runs: int

    def __call__(self, piece: Piece, cancellation: Cancellation = NEVER) -> Floats:
        cells = np.arange(piece.first_cell, piece.end_cell)
        values = self.ensemble.run(*self._lanes(cells, piece.first_run, piece.end_run), cancellation=cancellation)[:, 0]
        return _rows_of_result(values, self.runs) if piece.runs == self.runs else values

    def try_out(self) -> None:
        """Take a step in every cell, and gauge a few runs that are spread over the grid."""
        for cells in pieces(0, self.grid.size, _CELLS_TRIED_AT_ONCE):
            self.ensemble.try_out(*self._lanes(np.arange(cells.start, cells.stop), 0, 1))
        spread = np.linspace(0, self.grid.size - 1, min(self.grid.size, PILOT_RUNS), dtype=np.int64)
        self.ensemble.gauge(*self._lanes(spread, 0, min(PILOT_RUNS // len(spread), self.runs)))

    def _lanes(self, numbers: ArrayLike, first_run: int, end_run: int) -> tuple[NDArray[np.uint64], dict[str, Floats]]:
        cells = self.grid.cells(numbers)
        streams = np.add.outer(first_streams(cells), np.arange(first_run, end_run, dtype=np.uint64))
        return streams.ravel(), {name: values.repeat(end_run - first_run) for name, values in cells.items()}


def _rows_of_result(values: Floats, runs: int) -> Floats:
    """From values[output, lane], which is overwritten. The last output says which runs are still going."""
    outcomes, going = values[:-1].reshape(-1, runs), values[-1].reshape(-1, runs)
    batches = pieces(0, len(outcomes), len(going) * max(_VALUES_SUMMARISED_AT_ONCE // going.size, 1))
    summaries = np.concatenate([summarise(outcomes[batch]) for batch in batches]).reshape(-1, len(going), COLUMNS)
    return np.hstack([*summaries, going.mean(axis=1, keepdims=True)])


class _Collector:
    """Puts pieces together, in any order. Only the cells that are part done hold their runs."""

    def __init__(self, result: Floats, runs: int) -> None:
        self.result, self.lanes_done = result, 0
        self._runs = runs
        self._done = np.zeros(len(result), bool)
        self._open: dict[int, tuple[Floats, NDArray[np.bool_]]] = {}

    def add(self, piece: Piece, values: Floats) -> tuple[Piece, Floats]:
        """Take in a piece, and return what is worth saving: the piece, or the cell that it completes."""
        cells, runs = slice(piece.first_cell, piece.end_cell), slice(piece.first_run, piece.end_run)
        self.lanes_done += (cells.stop - cells.start) * piece.runs
        if piece.runs < self._runs:
            if cells.start not in self._open:
                self._open[cells.start] = np.empty((len(values), self._runs)), np.zeros(self._runs, bool)
            gathered, arrived = self._open[cells.start]
            gathered[:, runs], arrived[runs] = values, True
            if not (arrived[-1] and arrived.all()):
                return piece, values
            del self._open[cells.start]
            piece, values = Piece(cells.start, cells.stop, 0, self._runs), _rows_of_result(gathered, self._runs)
        self.result[cells], self._done[cells] = values, True
        return piece, values

    def missing(self, lanes: int, threads: int) -> Iterator[Piece]:
        """The work left, in pieces of about `lanes` runs. The last are smaller, so that threads finish together."""
        begun = {cell: _gaps(arrived) for cell, (_, arrived) in self._open.items()}
        accounted = self._done.copy()
        accounted[list(begun)] = True
        for cell, gaps in begun.items():
            yield from (Piece(cell, cell + 1, p.start, p.stop) for gap in gaps for p in pieces(*gap, lanes))
        parts = max(round(self._runs / lanes), 1)
        most, left = max(lanes // self._runs, 1), int((~accounted).sum())
        for first, end in _gaps(accounted):
            while first < end:
                size = min(most, end - first, max(left // (2 * threads), most // 6, 1) if threads > 1 else most)
                cells, first, left = slice(first, first + size), first + size, left - size
                for runs in pieces(0, self._runs, -(-self._runs // parts)):
                    yield Piece(cells.start, cells.stop, runs.start, runs.stop)


def _gaps(done: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """(first, end) of each stretch that isn't done."""
    edges = np.flatnonzero(np.diff(done, prepend=True, append=True)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
