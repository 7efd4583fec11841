"""The one kernel: it takes lanes through their steps a block at a time, reporting on them and retiring them."""

from typing import Any

import numba
import numpy as np
from numba import boolean, float64, int64, types

from binomia.engine.instructions import INSTRUCTION, ORIGIN_ROW, Section
from binomia.engine.interpreter import Machine, execute, row_start
from binomia.engine.known_answer import simulates_rightly
from binomia.kernels.jit import kernel, subroutine
from binomia.kernels.simd import WIDTH, Pointer, count_of, lane_numbers, load, pointer_to, poll, store, store_kept

_STEPS_BETWEEN_RETIREMENTS = 4
_RETIRING_SHARE = 16  # packing the block pays once one lane in this many has finished


def _array(kind: Any, dimensions: int = 1, layout: str = "C") -> Any:
    return types.Array(kind, dimensions, layout, readonly=True)


@kernel(
    int64(
        *(_array(numba.from_dtype(INSTRUCTION)), _array(int64), _array(float64), _array(int64, 2), _array(int64)),
        *(int64, _array(int64), _array(float64, 2, "A"), _array(float64, 2), int64, types.UniTuple(float64, 3)),
        *(int64, _array(int64), float64[:, :, :], boolean, float64[:, ::1], int64, float64[::1], float64[::1]),
    ),
    check=simulates_rightly,
)
def simulation(
    code: Any,
    bounds: Any,
    table: Any,
    outputs: Any,
    carried: Any,
    finished_row: int,
    input_rows: Any,
    inputs: Any,
    series: Any,
    key: int,
    clock: tuple[float, float, float],
    first_step: int,
    stops: Any,
    out: Any,
    as_integers: bool,
    memory: Any,
    block: int,
    cancelled: Any,
    fault: Any,
) -> int:
    """Fill out[output, stop, lane]. Return -1, or the step at which a check failed. `Program.run` explains the rest.

    The last rows of `memory` hold each output's latest value by original lane, where retired lanes leave theirs.
    """
    machine = Machine(
        memory=pointer_to(memory.ctypes.data),
        pitch=memory.shape[1],
        table=pointer_to(table.ctypes.data),
        series=pointer_to(series.ctypes.data),
        series_width=series.shape[1],
        key=key,
        origin=clock[0],
        tick=clock[1],
        ticks_per_unit=clock[2],
        fault=pointer_to(fault.ctypes.data),
    )
    latest = len(memory) - len(outputs)
    for start in range(0, inputs.shape[1], block):
        size = live = min(block, inputs.shape[1] - start)
        _load_block(machine, input_rows, inputs, start, size)
        step, stop, section = first_step, 0, Section.SETUP.value
        while stop < len(stops) and not poll(pointer_to(cancelled.ctypes.data)):
            if not execute(code, bounds, section, machine, live, step):
                fault[2] = start + row_start(machine, ORIGIN_ROW)[int(fault[2])]
                return step
            step += section == Section.STEP
            section = Section.STEP.value
            if step == stops[stop]:
                _report(code, bounds, machine, outputs, latest, live, size, step)
                _write(out, stop, start, size, machine, latest, as_integers)
                stop += 1
                execute(code, bounds, Section.AFTER_REPORT.value, machine, live, step)
            if finished_row >= 0 and step % _STEPS_BETWEEN_RETIREMENTS == 0 and first_step < step < stops[-1]:
                execute(code, bounds, Section.FINISHED.value, machine, live, step)
                finished = row_start(machine, finished_row)
                if _count_finished(finished, live) * _RETIRING_SHARE >= live:
                    _report(code, bounds, machine, outputs, latest, live, size, step)
                    live = _retire(machine, carried, finished, live)
            while not live and stop < len(stops):
                _write(out, stop, start, size, machine, latest, as_integers)
                stop += 1
    return -1


@subroutine
def _pad(row: Pointer, live: int) -> None:
    """Make the last vector's spare lanes twins of the last live one, so that no loop needs to mask them."""
    for lane in range(live, (live + WIDTH - 1) // WIDTH * WIDTH):
        row[lane] = row[live - 1]


@subroutine
def _load_block(machine: Machine, input_rows: Any, inputs: Any, start: int, size: int) -> None:
    for index in range(len(input_rows)):
        row = row_start(machine, input_rows[index])
        for lane in range(size):
            row[lane] = inputs[index, np.uint64(start + lane)]
        _pad(row, size)
    origins = row_start(machine, ORIGIN_ROW)
    for i in range(0, size, WIDTH):
        store(origins, i, lane_numbers(i))
    _pad(origins, size)


@subroutine
def _report(
    code: Any, bounds: Any, machine: Machine, outputs: Any, latest: int, live: int, size: int, step: int
) -> None:
    execute(code, bounds, Section.REPORT.value, machine, live, step)
    origins = row_start(machine, ORIGIN_ROW)
    for index in range(len(outputs)):
        values, lane_mask, kept = (
            row_start(machine, outputs[index, 0]),
            outputs[index, 1],
            row_start(machine, latest + index),
        )
        if live == size:
            for i in range(0, live, WIDTH):
                store(kept, i, load(values, i & lane_mask))
        else:
            for lane in range(live):
                kept[int(origins[lane])] = values[lane & lane_mask]


@subroutine
def _write(out: Any, stop: int, start: int, size: int, machine: Machine, latest: int, as_integers: bool) -> None:
    for index in range(len(out)):
        values = row_start(machine, latest + index)
        for lane in range(size):
            value = values[lane]
            out[index, stop, np.uint64(start + lane)] = np.int64(value).view(np.float64) if as_integers else value


@subroutine
def _count_finished(finished: Pointer, live: int) -> int:
    count = 0
    for i in range(0, live, WIDTH):
        count += count_of((load(finished, i) != 0.0) & (lane_numbers(i) < live))
    return count


@subroutine
def _retire(machine: Machine, carried: Any, finished: Pointer, live: int) -> int:
    """Pack the unfinished lanes to the front, and return how many there are."""
    left = 0
    for index in range(len(carried)):
        row, left = row_start(machine, carried[index]), 0
        for i in range(0, live, WIDTH):
            left = store_kept(row, left, load(row, i), (load(finished, i) == 0.0) & (lane_numbers(i) < live))
        _pad(row, left)
    return left
