"""Whole hidden paths, given all the rows.

A filter remembers only which random numbers each particle's ancestors used. Running those again gives the path, with
whatever outputs are wanted.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from binomia.arrays import Floats, Integers
from binomia.engine import passes
from binomia.engine.assembler import assemble
from binomia.engine.passes import STATE
from binomia.engine.process import Process
from binomia.filtering.conditioning import follows_a_row
from binomia.filtering.filters import Filter, Filtered
from binomia.filtering.twin import LANES
from binomia.models import graph
from binomia.workers import Cancellation, in_pieces, pieces, plan


def replayable(filter_: Filter) -> Process:
    """The filter's process with fresh tallies, for the caller to give outputs to."""
    return passes.with_tallies(passes.cleared(filter_.process, follows_a_row(filter_.model), " of the row"))


def replay(
    filter_: Filter,
    filtered: Filtered,
    process: Process,
    inputs: Mapping[str, Floats],
    chosen: tuple[Integers, Integers],
    stops: Integers,
    threads: int,
    near: Floats | None = None,
) -> Floats:
    """out[output, stop, run] of a `replayable` process. Each run is a `chosen` (filter, path) of the `filtered`."""
    series = np.column_stack([filter_.series, np.isin(np.arange(len(filter_.series)), stops)])
    process, size = passes.cleared(process, graph.series(series.shape[1] - 1)), process.output_size
    state = [process.variables[name].node for name in process.state]
    program = assemble(passes.resumed(process).reporting([*process.outputs, *state]))
    beginning, out = assemble(passes.first_state(process)), np.empty((size, len(stops), len(chosen[0])))
    ends = [int(filter_.observed.steps[rows.stop - 1]) for rows in filter_.stages]
    twin, count = filter_.twin, filtered.lineages.shape[1]
    most = twin.lanes if twin else 32 * LANES

    def work(part: slice, cancellation: Cancellation) -> None:
        """For some of the filters. Each one's guide is solved once, however many runs share it."""
        runs = np.flatnonzero((part.start <= chosen[0]) & (chosen[0] < part.stop))
        guide = twin and twin.solve({name: x[part] for name, x in inputs.items()}, near, cancellation=cancellation)
        for some in pieces(0, len(runs), most):
            follow(runs[some], guide.law if guide else None, part.start)

    def follow(runs: Integers, laws: Floats | None, first_filter: int) -> None:
        filters, paths = (each[runs] for each in chosen)
        values, streams = {name: each[filters] for name, each in inputs.items()}, filtered.lineages[:, filters, paths]
        lanes = np.pad(filters - first_filter, (0, -len(runs) % LANES))
        options: dict[str, Any] = {} if laws is None else {"feed": laws.take(lanes, axis=-1)}
        given = program.pack(streams[0], values | {STATE: beginning.run(0, streams[0], values, [0])[:, 0].T})
        first, done, places = 0, 0, program.inputs[STATE]
        for stage, last in enumerate(ends):
            given[0], due = streams[stage].view(np.float64), int(np.searchsorted(stops, last, "right"))
            reports = np.union1d(stops[done:due], [last])
            found = program.run_packed(filtered.key, given, reports, first_step=first, series=series, **options)
            out[:, done:due, runs], given[places.start : places.stop] = found[:size, : due - done], found[size:, -1]
            first, done = last, due

    in_pieces(work, count, *plan(count, filter_.work(1), threads, efficient=most, most=most, unit=LANES))
    return out
