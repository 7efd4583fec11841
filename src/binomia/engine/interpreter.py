"""Executing a section of a program for a block of lanes. Each instruction is one vector loop."""
# ruff: noqa: E701

import math
from typing import Any, NamedTuple

from binomia.engine.instructions import QUEUE_REGISTER, STREAM_REGISTER, Call, Op
from binomia.kernels import elementary, simd
from binomia.kernels.binomial import Queue, Source
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.philox import position_of, uniform_pair
from binomia.kernels.samplers import sample
from binomia.kernels.simd import WIDTH, Mask, Operand, Pointer, Vector, any_of, fma, load, offset, read, store, where


class Machine(NamedTuple):
    """What a program runs on."""

    memory: Pointer
    pitch: int
    table: Pointer
    series: Pointer
    series_width: int
    call: Call
    fault: Pointer


@inline
def register_start(machine: Machine, register: int) -> Pointer:
    return offset(machine.memory, register * machine.pitch)


@inline
def _operand(machine: Machine, operand: Any, group: int) -> Operand:
    place = int(machine.table[operand[3] + group]) if operand[3] else group * operand[1]
    return Operand(register_start(machine, operand[0] + place), operand[2])


@subroutine
def execute(code: Any, bounds: Any, section: int, machine: Machine, live: int, step: int) -> bool:
    """Run a section for `live` lanes, and return whether every check held."""
    for index in range(bounds[section], bounds[section + 1]):
        instruction = code[index]
        op, detail, operands = instruction.op, instruction.detail, instruction.operands
        lanes = live if instruction.out[2] else WIDTH
        if op == Op.UNIFORMS:
            _draw_uniforms(machine, instruction.out[0], instruction.size // 2, lanes, step, detail)
            continue
        for group in range(instruction.size):
            out = register_start(machine, instruction.out[0] + group)
            x, y = _operand(machine, operands[0], group), _operand(machine, operands[1], group)
            z, w = _operand(machine, operands[2], group), _operand(machine, operands[3], group)
            if op >= Op.COPY:
                _apply(op, out, lanes, x, y, z)
            elif op == Op.SAMPLE:
                source = Source(
                    machine.call.key, register_start(machine, STREAM_REGISTER), position_of(step, detail + group)
                )
                sample(instruction.sampler, out, lanes, x, y, z, w, source, _queue(machine))
            elif op == Op.CHECK:
                lane = _first_outside(lanes, x, y, z)
                if lane >= 0:
                    machine.fault[0], machine.fault[1], machine.fault[2] = detail, group, lane
                    machine.fault[3] = w.start[lane & w.lane_mask]
                    return False
            elif op == Op.MATVEC:
                _dot(out, lanes, machine, operands[0], offset(machine.table, detail), group)
            elif op == Op.LOOKUP:
                _look_up(out, lanes, x, offset(machine.table, detail), group)
            elif op == Op.TIME:
                call = machine.call
                store(out, 0, (call.origin + (step + detail) * call.tick) / call.ticks_per_unit)
            elif op == Op.SERIES:
                store(out, 0, machine.series[step * machine.series_width + detail + group])
            else:
                store(out, 0, machine.table[detail + group])
    return True


@inline
def _queue(machine: Machine) -> Queue:
    first, pitch = register_start(machine, QUEUE_REGISTER), machine.pitch
    return Queue(
        first, offset(first, pitch), offset(first, 2 * pitch), offset(first, 3 * pitch), offset(first, 4 * pitch)
    )


@subroutine
def _draw_uniforms(machine: Machine, first_register: int, groups: int, lanes: int, step: int, draw: int) -> None:
    """Each Philox block serves two draws: its halves go to a register, and to the register `groups` further on."""
    streams = register_start(machine, STREAM_REGISTER)
    for group in range(groups):
        first, second = (
            register_start(machine, first_register + group),
            register_start(machine, first_register + groups + group),
        )
        for i in range(0, lanes, WIDTH):
            u, v = uniform_pair(machine.call.key, simd.bits_of(load(streams, i)), position_of(step, draw + group), 0)
            store(first, i, u)
            store(second, i, v)


@inline
def _first_outside(lanes: int, x: Operand, lows: Operand, highs: Operand) -> int:
    for i in range(0, lanes, WIDTH):
        value = read(x, i)
        if any_of(~((value >= lows.start[0]) & (value <= highs.start[0]))):
            for lane in range(i, i + WIDTH):
                if not lows.start[0] <= x.start[lane & x.lane_mask] <= highs.start[0]:
                    return lane
    return -1


@inline
def _dot(out: Pointer, lanes: int, machine: Machine, operand: Any, table: Pointer, group: int) -> None:
    """The table is a matrix's height and width, then the matrix. The operand is vectors for it, one after another."""
    height, width = int(table[0]), int(table[1])
    weights, first = offset(table, 2 + group % height * width), group // height * width
    for i in range(0, lanes, WIDTH):
        total = simd.spread(0.0)
        for column in range(width):
            total = fma(load(_operand(machine, operand, first + column).start, i), weights[column], total)
        store(out, i, total)


@inline
def _look_up(out: Pointer, lanes: int, x: Operand, table: Pointer, group: int) -> None:
    """The table is the number of times, the times, then each group's values."""
    count = int(table[0])
    previous, low = math.nan, 0
    for lane in range((lanes + WIDTH - 1) // WIDTH * WIDTH):
        if x.start[lane] != previous:
            previous, low, high = x.start[lane], 0, count
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if previous >= table[1 + middle] else (low, middle)
        out[lane] = table[(group + 1) * (count + 1) + low]


@subroutine
def _apply(op: int, out: Pointer, lanes: int, x: Operand, y: Operand, z: Operand) -> None:
    for i in range(0, lanes, WIDTH):
        store(out, i, _evaluate(op, read(x, i), read(y, i), read(z, i)))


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
    if op == Op.POWER: return simd.power(x, y)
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
    if op == Op.SIN: return simd.sin(x)
    if op == Op.COS: return simd.cos(x)
    if op == Op.EXP: return elementary.exp(x)
    if op == Op.EXPM1: return elementary.expm1(x)
    if op == Op.LOG: return elementary.log(x)
    if op == Op.LOG1P: return elementary.log1p(x)
    if op == Op.MOD: return elementary.mod(x, y)
    if op == Op.ERFCX: return elementary.erfcx(x)
    if op == Op.STIRLING_ERROR: return elementary.stirling_error(x)
    return x
# fmt: on
