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
from binomia.workers import Cancellation, in_pieces, plan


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

    def work(part: slice, cancellation: Cancellation) -> None:
        filters, paths = (each[part] for each in chosen)
        values, streams = {name: each[filters] for name, each in inputs.items()}, filtered.lineages[:, filters, paths]
        options: dict[str, Any] = (
            {"feed": filter_.twin.solve(values, near, cancellation=cancellation).law} if filter_.twin else {}
        )
        given = program.pack(streams[0], values | {STATE: beginning.run(0, streams[0], values, [0])[:, 0].T})
        first, done, places = 0, 0, program.inputs[STATE]
        for stage, last in enumerate(ends):
            given[0], due = streams[stage].view(np.float64), int(np.searchsorted(stops, last, "right"))
            reports = np.union1d(stops[done:due], [last])
            found = program.run_packed(filtered.key, given, reports, first_step=first, series=series, **options)
            out[:, done:due, part], given[places.start : places.stop] = found[:size, : due - done], found[size:, -1]
            first, done = last, due

    most = filter_.twin.lanes if filter_.twin else 32 * LANES
    in_pieces(
        work, out.shape[-1], *plan(out.shape[-1], filter_.work(1), threads, efficient=most, most=most, unit=LANES)
    )
    return out
