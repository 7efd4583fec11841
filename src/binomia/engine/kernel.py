"""The one kernel: it takes lanes through their steps a block at a time, reporting on them and packing them."""

from typing import Any

import numba
import numpy as np
from numba import float64, int64, types

from binomia.engine.instructions import DRAWN_REGISTER, INSTRUCTION, ORIGIN_REGISTER, Call, Code, Section, Workspace
from binomia.engine.interpreter import Machine, ends_in_sort, execute, queue_of, register_start
from binomia.engine.known_answer import simulates_rightly
from binomia.engine.packing import are_finished, are_worth_sorting, count_finished, pad, retire, sort_by_draws
from binomia.kernels.jit import kernel, subroutine
from binomia.kernels.simd import WIDTH, Pointer, lane_numbers, load, offset, pointer_to, poll, store, store_kept

_STEPS_BETWEEN_RETIREMENTS = 4
_RETIRING_SHARE = 16  # packing the block pays once one lane in this many has finished


def _given(kind: Any, dimensions: int = 1, layout: str = "C") -> Any:
    return types.Array(kind, dimensions, layout, readonly=True)


_INDICES, _NUMBERS = int64[::1], float64[::1]
_CODE = [numba.from_dtype(INSTRUCTION)[::1], _INDICES, _NUMBERS, _INDICES, int64[:, ::1], _INDICES, int64]


@kernel(
    int64(
        types.NamedTuple(_CODE, Code),
        types.NamedTuple([int64, float64, float64, float64, int64, int64, int64, int64], Call),
        types.NamedTuple([float64[:, ::1], float64[:, :, ::1], _NUMBERS, _NUMBERS], Workspace),
        *(_given(float64, 2, "A"), _given(float64, 2), _given(int64), float64[:, :, :]),
    ),
    check=simulates_rightly,
)
def simulation(code: Code, call: Call, workspace: Workspace, inputs: Any, series: Any, stops: Any, out: Any) -> int:
    """Fill out[output, stop, lane]. Return -1, or the step at which a check failed. `Program.run` explains the rest."""
    memory, feed, cancelled, fault = workspace
    instructions, bounds, outputs = code.instructions, code.bounds, code.outputs
    latest = len(memory) - len(outputs)
    for start in range(0, inputs.shape[1], call.block):
        machine = Machine(
            memory=pointer_to(memory.ctypes.data),
            pitch=memory.shape[1],
            table=pointer_to(code.table.ctypes.data),
            series=pointer_to(series.ctypes.data),
            series_width=series.shape[1],
            feed=pointer_to(feed.ctypes.data),
            feed_width=feed.shape[2],
            first_lane=start,
            call=call,
            fault=pointer_to(fault.ctypes.data),
        )
        size = live = min(call.block, inputs.shape[1] - start)
        _load_block(machine, code.inputs, inputs, start, size)
        step, stop, section = call.first_step, 0, Section.SETUP.value
        in_place = True
        while stop < len(stops) and not poll(pointer_to(cancelled.ctypes.data)):
            sorts = code.finished >= 0 and ends_in_sort(call, step)
            for i in range(0, live * sorts, WIDTH):
                store(register_start(machine, DRAWN_REGISTER), i, 0.0)
            if not execute(instructions, bounds, section, machine, live, step):
                fault[2] = start + register_start(machine, ORIGIN_REGISTER)[int(fault[2])]
                return step
            step += section == Section.STEP
            section = Section.STEP.value
            if sorts and are_worth_sorting(machine, live):
                sort_by_draws(machine, code.carried, live)
                in_place = False
            if step == stops[stop]:
                execute(instructions, bounds, Section.REPORT.value, machine, live, step)
                _keep_outputs(machine, outputs, latest, live, in_place)
                _write(out, stop, start, size, machine, latest)
                stop += 1
                execute(instructions, bounds, Section.AFTER_REPORT.value, machine, live, step)
            if code.finished >= 0 and step % _STEPS_BETWEEN_RETIREMENTS == 0 and call.first_step < step < stops[-1]:
                execute(instructions, bounds, Section.FINISHED.value, machine, live, step)
                finished = register_start(machine, code.finished)
                if count_finished(finished, live) * _RETIRING_SHARE >= live:
                    execute(instructions, bounds, Section.REPORT.value, machine, live, step)
                    _keep_finished(machine, outputs, latest, finished, live)
                    live, in_place = retire(machine, code.carried, finished, live), False
            while not live and stop < len(stops):
                _write(out, stop, start, size, machine, latest)
                stop += 1
    return -1


@subroutine
def _load_block(machine: Machine, input_registers: Any, inputs: Any, start: int, size: int) -> None:
    for index in range(len(input_registers)):
        register = register_start(machine, input_registers[index])
        for lane in range(size):
            register[lane] = inputs[index, np.uint64(start + lane)]
        pad(register, size)
    origins = register_start(machine, ORIGIN_REGISTER)
    for i in range(0, size, WIDTH):
        store(origins, i, lane_numbers(i))
    pad(origins, size)


@subroutine
def _keep_outputs(machine: Machine, outputs: Any, latest: int, live: int, in_place: bool) -> None:
    origins = register_start(machine, ORIGIN_REGISTER)
    for index in range(len(outputs)):
        values, lane_mask, kept = (
            register_start(machine, outputs[index, 0]),
            outputs[index, 1],
            register_start(machine, latest + index),
        )
        if in_place:
            for i in range(0, live, WIDTH):
                store(kept, i, load(values, i & lane_mask))
        else:
            for lane in range(live):
                kept[int(origins[lane])] = values[lane & lane_mask]


@subroutine
def _keep_finished(machine: Machine, outputs: Any, latest: int, finished: Pointer, live: int) -> None:
    origins, lanes, count = register_start(machine, ORIGIN_REGISTER), queue_of(machine).lane, 0
    for i in range(0, live, WIDTH):
        count = store_kept(lanes, count, lane_numbers(i), are_finished(finished, i, live))
    for index in range(len(outputs)):
        values, kept = register_start(machine, outputs[index, 0]), register_start(machine, latest + index)
        for place in range(count):
            lane = int(lanes[place])
            kept[int(origins[lane])] = values[lane & outputs[index, 1]]


@subroutine
def _write(out: Any, stop: int, start: int, size: int, machine: Machine, latest: int) -> None:
    """The lanes of `out` are side by side, so these loops are plain enough for LLVM to vectorise."""
    for index in range(len(out)):
        values, first = register_start(machine, latest + index), index * out.strides[0] + stop * out.strides[1]
        row = offset(pointer_to(out.ctypes.data), first // 8 + start)
        if index < machine.call.integers:
            for lane in range(size):
                row[lane] = np.int64(values[lane]).view(np.float64)
        else:
            for lane in range(size):
                row[lane] = values[lane]
