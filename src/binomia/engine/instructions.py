"""The form of a program, which the assembler writes and the kernel reads.

Memory is a table of registers, each with a value for every lane of a block. An instruction fills `size` consecutive
registers, one for each group, from up to four operands.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats, Integers


class Op(IntEnum):
    """From COPY on they work lane by lane, and are named as in the operator table. The others have a `detail`."""

    CONSTANT, TIME, SERIES, UNIFORMS, SAMPLE, CHECK, MATVEC, LOOKUP, COPY = range(9)
    ADD, SUBTRACT, MULTIPLY, DIVIDE, NEGATE, POWER = range(9, 15)
    LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL, AND, OR, NOT, WHERE = range(15, 25)
    MIN, MAX, ABS, ROUND, FLOOR, SQRT, SIN, COS, EXP, EXPM1, LOG, LOG1P, STIRLING_ERROR, MOD, ERFCX = range(25, 40)
    FEED = -1


class Section(IntEnum):
    SETUP = 0  # once for each block: what depends only on parameters, and the initial state
    STEP = 1
    REPORT = 2  # the outputs
    AFTER_REPORT = 3
    FINISHED = 4  # whether a lane's outputs can never change again


# An operand is (first register, registers to move on for each group, lane mask, map). Where all lanes share a value,
# its lane mask is 0 and only the first vector of its register is filled. If its groups aren't evenly spaced, their
# offsets from the first register are in the table from `map` on.
INSTRUCTION = np.dtype(
    [*((name, "i8") for name in ("op", "size", "detail", "sampler")), ("out", "i8", (4,)), ("operands", "i8", (4, 4))],
    align=True,
)

# Every program has these: each lane's stream, its place in the block before any lane moved, the total of its binomial
# draws in a step that ends in a sort, and the samplers' queue.
STREAM_REGISTER, ORIGIN_REGISTER, DRAWN_REGISTER, QUEUE_REGISTER, FIRST_FREE_REGISTER = 0, 1, 2, 3, 9


class Code(NamedTuple):
    instructions: NDArray[Any]
    bounds: Integers  # where each section starts, and where the last ends
    table: Floats  # the constants
    inputs: Integers  # the register that each input is loaded to
    outputs: Integers  # each output's register and lane mask
    carried: Integers  # the registers that must move with a lane
    finished: int  # the register that says which lanes may retire, or -1 if none may move


class Call(NamedTuple):
    """Step k is at time (origin + k * tick) / ticks_per_unit, which rounds only once."""

    key: int
    origin: float
    tick: float
    ticks_per_unit: float
    first_step: int
    block: int
    repeats: int  # the lanes that share each column of the feed: 1, or whole vectors
    integers: int  # the first so many outputs are written as 64-bit integers


class Workspace(NamedTuple):
    memory: Floats  # its last registers hold each output's latest value by original lane, for the lanes that retire
    feed: Floats  # by (step, entry, column)
    cancelled: Floats
    fault: Floats  # the requirement, group, lane and value of a failed check
