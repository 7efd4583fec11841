"""The simulation kernel's self-check. Its program is written by hand, so it doesn't depend on how models are lowered.

Each lane is an epidemic, among a few people or among millions. So vectors mix draws by inversion with draws by
rejection, and lanes retire at many different steps. Every operator and sampler is used.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from binomia.arrays import Floats, aligned_zeros
from binomia.engine.instructions import (
    FIRST_FREE_REGISTER,
    INSTRUCTION,
    ORIGIN_REGISTER,
    STREAM_REGISTER,
    Call,
    Code,
    Op,
    Section,
    Workspace,
)
from binomia.kernels.samplers import SAMPLERS

DIGEST = "7cfe4bcfa14aef3a"
_LANES, _BLOCK, _STOPS = 200, 128, (3, 24)

# Registers. All lanes share those from LOW to WEIGHT.
S, I, CONTACT, RECOVERY, AREA, U, V, HAZARD, ODDS, MOVED, LOW, HIGH, NOW, WEIGHT, RESULTS = range(
    FIRST_FREE_REGISTER, FIRST_FREE_REGISTER + 15
)
_STATE = range(S, AREA + 1)

_TABLE = np.array([0, 1e12, *(1, 2, 0.5, 0.25), *(2, 3, 7, 1, 10, 100)], float)  # two limits, a matrix, a schedule
_OPERATORS = [op for op in Op if op > Op.COPY]
# The platform's libraries compute these, so their last bits vary.
_PLATFORM: dict[Op, Callable[..., Any]] = {
    Op.POWER: np.power,
    Op.SIN: lambda x, _: np.sin(x),
    Op.COS: lambda x, _: np.cos(x),
}


def _do(op: Op, out: int, *operands: int, size: int = 1, detail: int = 0, sampler: int = 0) -> tuple[Any, ...]:
    target, *sources = (
        (register, int(op == Op.MATVEC), 0 if LOW <= register <= WEIGHT else -1, 0)
        for register in (out, *operands, 0, 0, 0, 0)[:5]
    )
    return op, size, detail, sampler, target, sources


_SECTIONS = {
    Section.SETUP: [_do(Op.CONSTANT, LOW, size=2)],
    Section.STEP: [
        _do(Op.UNIFORMS, U, size=2),
        _do(Op.MULTIPLY, HAZARD, CONTACT, I),
        _do(Op.EXPM1, ODDS, HAZARD),
        _do(Op.SAMPLE, MOVED, S, HAZARD, ODDS, U),
        _do(Op.SUBTRACT, S, S, MOVED),
        _do(Op.EXPM1, ODDS, RECOVERY),
        _do(Op.SAMPLE, U, I, RECOVERY, ODDS, V, detail=1),
        _do(Op.ADD, I, I, MOVED),
        _do(Op.SUBTRACT, I, I, U),
        _do(Op.CHECK, 0, I, LOW, HIGH, I),
        # AREA stops growing with the last infective, so the answer doesn't depend on when a lane retires.
        _do(Op.TIME, NOW),
        _do(Op.LOOKUP, NOW, NOW, detail=6),
        _do(Op.SERIES, WEIGHT),
        _do(Op.ADD, WEIGHT, WEIGHT, NOW),
        _do(Op.FEED, U, size=2),
        _do(Op.SUBTRACT, U, U, V),
        _do(Op.ADD, U, U, WEIGHT),
        _do(Op.MULTIPLY, U, I, U),
        _do(Op.ADD, AREA, AREA, U),
    ],
    Section.REPORT: [
        _do(Op.MATVEC, RESULTS, S, detail=2),
        *(_do(op, RESULTS + op - Op.COPY, RECOVERY, CONTACT, S) for op in _OPERATORS),
        *(
            _do(Op.SAMPLE, RESULTS + len(_OPERATORS) + k, RECOVERY, detail=9 * k, sampler=k)
            for k in range(1, len(SAMPLERS))
        ),
    ],
    Section.AFTER_REPORT: [],
    Section.FINISHED: [_do(Op.NOT, U, I)],
}


def simulates_rightly(simulation: Callable[..., int]) -> bool:
    out = known_runs(simulation)
    x, y = out[RECOVERY - S], out[CONTACT - S]
    errors = [out[_output_of(op)] - function(x, y) for op, function in _PLATFORM.items()]
    return bool(np.abs(errors).max() < 1e-12) and digest(out) == DIGEST


def digest(out: Floats) -> str:
    """A hash of the outputs that have the same bits on every processor."""
    portable = np.delete(out, [_output_of(op) for op in _PLATFORM], axis=0)
    return hashlib.sha256(portable.astype("<f8").tobytes()).hexdigest()[:16]


def _output_of(op: Op) -> int:
    return len(_STATE) + op - Op.COPY


def known_runs(simulation: Callable[..., int]) -> Floats:
    """out[output, stop, lane], where the outputs are the carried registers and then the results."""
    lane = np.arange(_LANES)
    people, recovery = 3.0 + 3 * (lane * 37 % _LANES) ** 3, (1 + lane % 11) / 4
    inputs = np.array(
        [lane.view(np.float64), people, 1 + lane % 3, (1 + lane % 7) * recovery / (2 * people), recovery, 0 * lane]
    )
    registers = RESULTS + len(_OPERATORS) + len(SAMPLERS)
    outputs = np.array([(register, -1) for register in (*_STATE, *range(RESULTS, registers))])
    code = np.array([instruction for section in Section for instruction in _SECTIONS[section]], INSTRUCTION)
    bounds = np.cumsum([0, *(len(_SECTIONS[section]) for section in Section)])
    out = np.zeros((len(outputs), len(_STOPS), _LANES))
    memory = aligned_zeros((registers + len(outputs)) * _BLOCK).reshape(-1, _BLOCK)
    loaded, carried = np.array([STREAM_REGISTER, *_STATE]), np.array([STREAM_REGISTER, ORIGIN_REGISTER, *_STATE])
    # The feed doesn't follow lanes that move up as others retire, so they differ in it only before the first stop.
    step, entry, column = np.ogrid[: _STOPS[-1], :2, : 2 * _BLOCK]
    feed = (1.0 + 2 * entry) * (step + column * (step < _STOPS[0]))
    failed_step = simulation(
        Code(code, bounds, _TABLE, loaded, outputs, carried, finished=U),
        Call(0x0123456789ABCDEF, 1.0, 1.0, 2.0, first_step=0, block=_BLOCK, repeats=1, integers=0),
        Workspace(memory, feed, np.zeros(1), np.zeros(4)),
        *(inputs, np.arange(_STOPS[-1] + 1.0)[:, None], np.array(_STOPS), out),
    )
    if failed_step >= 0:
        raise ArithmeticError("a count left its range")
    return out
