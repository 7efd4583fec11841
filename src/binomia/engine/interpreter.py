"""Executing a section of a program for a block of lanes. Each instruction is one vector loop."""
# ruff: noqa: E701

import math
from typing import Any, NamedTuple

import numpy as np

from binomia.engine.instructions import DRAWN_REGISTER, QUEUE_REGISTER, STREAM_REGISTER, Call, Op
from binomia.kernels import elementary, simd
from binomia.kernels.copies import specialised
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.philox import Source, position_of, uniform_pair
from binomia.kernels.power import raise_to_powers
from binomia.kernels.queue import Queue
from binomia.kernels.samplers import BINOMIAL, sample
from binomia.kernels.simd import WIDTH, Mask, Operand, Pointer, Vector, any_of, fma, load, offset, read, store, where


class Machine(NamedTuple):
    """What a program runs on."""

    memory: Pointer
    pitch: int
    table: Pointer
    series: Pointer
    series_width: int
    feed: Pointer
    feed_width: int
    first_lane: int
    call: Call
    fault: Pointer


@inline
def register_start(machine: Machine, register: int) -> Pointer:
    return offset(machine.memory, register * machine.pitch)


@inline
def ends_in_sort(call: Call, step: int) -> bool:
    """Lanes are sorted after 8, 16, 32... steps, which costs a long run next to nothing."""
    taken = step + 1 - call.first_step
    return taken >= 8 and taken & (taken - 1) == 0


@inline
def _operand(machine: Machine, instruction: Any, position: int, group: int) -> Operand:
    operands = instruction.operands
    mapped = operands[position, 3]
    place = int(machine.table[mapped + group]) if mapped else group * operands[position, 1]
    return Operand(register_start(machine, operands[position, 0] + place), operands[position, 2])


@subroutine
def execute(code: Any, bounds: Any, section: int, machine: Machine, live: int, step: int) -> bool:
    """Run a section for `live` lanes, and return whether every check held."""
    for index in range(bounds[section], bounds[section + 1]):
        instruction = code[np.uint64(index)]
        op, detail, size = instruction.op, instruction.detail, instruction.size
        out, lanes = register_start(machine, instruction.out[0]), live if instruction.out[2] else 1
        if op >= Op.COPY:
            _apply(op, (machine, instruction, out, lanes))
        elif op == Op.SAMPLE:
            streams, queue = register_start(machine, STREAM_REGISTER), queue_of(machine)
            for group in range(size):
                x, y = _operand(machine, instruction, 0, group), _operand(machine, instruction, 1, group)
                z, w = _operand(machine, instruction, 2, group), _operand(machine, instruction, 3, group)
                source = Source(machine.call.key, streams, position_of(step, detail + group))
                sample(instruction.sampler, offset(out, group * machine.pitch), lanes, x, y, z, w, source, queue)
                if instruction.sampler == BINOMIAL and ends_in_sort(machine.call, step):
                    _add_to(register_start(machine, DRAWN_REGISTER), offset(out, group * machine.pitch), lanes)
        elif op == Op.UNIFORMS:
            _draw_uniforms(machine, out, size // 2, lanes, step, detail)
        elif op == Op.FEED:
            _feed(machine, out, size, lanes, step)
        elif op == Op.CHECK:
            if not _holds(machine, instruction, lanes):
                return False
        elif op == Op.MATVEC:
            _dot(machine, instruction, out, lanes)
        elif op == Op.LOOKUP:
            _look_up(machine, instruction, out, lanes)
        elif op == Op.TIME:
            call = machine.call
            store(out, 0, (call.origin + (step + detail) * call.tick) / call.ticks_per_unit)
        else:
            numbers = offset(machine.series, step * machine.series_width) if op == Op.SERIES else machine.table
            for group in range(size):
                store(out, group * machine.pitch, numbers[detail + group])
    return True


@inline
def queue_of(machine: Machine) -> Queue:
    at, by = register_start(machine, QUEUE_REGISTER), machine.pitch
    return Queue(at, offset(at, by), offset(at, 2 * by), offset(at, 3 * by), offset(at, 4 * by), offset(at, 5 * by))


@inline
def _add_to(total: Pointer, values: Pointer, lanes: int) -> None:
    for i in range(0, lanes, WIDTH):
        store(total, i, load(total, i) + load(values, i))


@subroutine
def _draw_uniforms(machine: Machine, out: Pointer, groups: int, lanes: int, step: int, draw: int) -> None:
    """Each Philox block serves two draws: its halves go to a register, and to the register `groups` further on."""
    streams = register_start(machine, STREAM_REGISTER)
    for group in range(groups):
        for i in range(0, lanes, WIDTH):
            u, v = uniform_pair(machine.call.key, simd.bits_of(load(streams, i)), position_of(step, draw + group), 0)
            store(out, group * machine.pitch + i, u)
            store(out, (groups + group) * machine.pitch + i, v)


@subroutine
def _feed(machine: Machine, out: Pointer, entries: int, lanes: int, step: int) -> None:
    repeats, width = machine.call.repeats, machine.feed_width
    for i in range(0, lanes, WIDTH):
        column = offset(machine.feed, step * entries * width + (machine.first_lane + i) // repeats)
        for entry in range(entries):
            value = load(column, entry * width) if repeats == 1 else simd.spread(column[entry * width])
            store(out, entry * machine.pitch + i, value)


@inline
def _holds(machine: Machine, instruction: Any, lanes: int) -> bool:
    """The operands are a value, its limits, and what to show for it. The first lane outside them is the fault."""
    for group in range(instruction.size):
        x = _operand(machine, instruction, 0, group)
        low, high = _operand(machine, instruction, 1, group).start[0], _operand(machine, instruction, 2, group).start[0]
        for i in range(0, lanes, WIDTH):
            value = read(x, i)
            if any_of(~((value >= low) & (value <= high))):
                lane, shown = i, _operand(machine, instruction, 3, group)
                while low <= x.start[lane & x.lane_mask] <= high:
                    lane += 1
                machine.fault[0], machine.fault[1], machine.fault[2] = instruction.detail, group, lane
                machine.fault[3] = shown.start[lane & shown.lane_mask]
                return False
    return True


@inline
def _dot(machine: Machine, instruction: Any, out: Pointer, lanes: int) -> None:
    """The table is a matrix's height and width, then the matrix. The operand is vectors for it, one after another."""
    table = offset(machine.table, instruction.detail)
    height, width = int(table[0]), int(table[1])
    for vector in range(instruction.size // height):
        for row in range(0, height, 2):  # two at once share their loads
            next_row = min(row + 1, height - 1)
            for i in range(0, lanes, WIDTH):
                total = next_total = simd.spread(0.0)
                for column in range(width):
                    x = load(_operand(machine, instruction, 0, vector * width + column).start, i)
                    total = fma(x, table[2 + row * width + column], total)
                    next_total = fma(x, table[2 + next_row * width + column], next_total)
                store(out, (vector * height + row) * machine.pitch + i, total)
                store(out, (vector * height + next_row) * machine.pitch + i, next_total)


@inline
def _look_up(machine: Machine, instruction: Any, out: Pointer, lanes: int) -> None:
    """The table is the number of times, the times, then each group's values."""
    table, x = offset(machine.table, instruction.detail), _operand(machine, instruction, 0, 0)
    count, is_shared = int(table[0]), not instruction.out[2]
    previous, low = math.nan, 0
    for lane in range(1 if is_shared else (lanes + WIDTH - 1) // WIDTH * WIDTH):
        if x.start[lane] != previous:
            previous, low, high = x.start[lane], 0, count
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if previous >= table[1 + middle] else (low, middle)
        for group in range(instruction.size):
            value = table[(group + 1) * (count + 1) + low]
            if is_shared:
                store(out, group * machine.pitch, value)
            else:
                out[group * machine.pitch + lane] = value


@specialised(range(Op.COPY, len(Op)))
@inline
def _apply(op: int, machine: Machine, instruction: Any, out: Pointer, lanes: int) -> None:
    for group in range(instruction.size):
        x, y = _operand(machine, instruction, 0, group), _operand(machine, instruction, 1, group)
        z = _operand(machine, instruction, 2, group)
        if op == Op.POWER and instruction.out[2]:
            raise_to_powers(offset(out, group * machine.pitch), lanes, x, y, queue_of(machine))
            continue
        if op == Op.POWER or op == Op.SIN or op == Op.COS:
            _call_library(op, offset(out, group * machine.pitch), lanes, x, y)
            continue
        i = 0
        while True:  # there is always a vector, and often only one
            store(out, group * machine.pitch + i, _evaluate(op, read(x, i), read(y, i), read(z, i)))
            i += WIDTH
            if i >= lanes:
                break


@inline
def _call_library(op: int, out: Pointer, lanes: int, x: Operand, y: Operand) -> None:
    """The platform's functions take a lane at a time, so the last vector's spare lanes copy their twin."""
    value = 0.0
    for lane in range(lanes):
        first, second = x.start[lane & x.lane_mask], y.start[lane & y.lane_mask]
        out[lane] = value = first**second if op == Op.POWER else math.sin(first) if op == Op.SIN else math.cos(first)
    last = (lanes - 1) & -WIDTH
    store(out, last, where(simd.lane_numbers(last) < lanes, load(out, last), value))


@inline
def _truth(mask: Mask) -> Vector:
    return where(mask, 1.0, 0.0)


# fmt: off
@inline
def _evaluate(op: int, x: Vector, y: Vector, z: Vector) -> Vector:
    """The operator table, for vectors."""
    if op == Op.ADD: return x + y
    if op == Op.SUBTRACT: return x - y
    if op == Op.MULTIPLY: return x * y
    if op == Op.DIVIDE: return where((x == 0.0) & (y == 0.0), 0.0, x / y)
    if op == Op.NEGATE: return -x
    if op == Op.LESS: return _truth(x < y)
    if op == Op.LESS_EQUAL: return _truth(x <= y)
    if op == Op.GREATER: return _truth(x > y)
    if op == Op.GREATER_EQUAL: return _truth(x >= y)
    if op == Op.EQUAL: return _truth(x == y)
    if op == Op.NOT_EQUAL: return _truth(x != y)
    if op == Op.AND: return _truth((x != 0.0) & (y != 0.0))
    if op == Op.OR: return _truth((x != 0.0) | (y != 0.0))
    if op == Op.NOT: return _truth(x == 0.0)
    if op == Op.WHERE: return where(x != 0.0, y, z)
    if op == Op.MIN: return where((x < y) | (x != x), x, y)
    if op == Op.MAX: return where((x > y) | (x != x), x, y)
    if op == Op.ABS: return simd.fabs(x)
    if op == Op.ROUND: return simd.rint(x)
    if op == Op.FLOOR: return simd.floor(x)
    if op == Op.SQRT: return simd.sqrt(x)
    if op == Op.EXP: return elementary.exp(x)
    if op == Op.EXPM1: return elementary.expm1(x)
    if op == Op.LOG: return elementary.log(x)
    if op == Op.LOG1P: return elementary.log1p(x)
    if op == Op.MOD: return elementary.mod(x, y)
    if op == Op.ERFCX: return elementary.erfcx(x)
    if op == Op.STIRLING_ERROR: return elementary.stirling_error(x)
    return x
# fmt: on
