"""Moving lanes within a block, so that its vectors are full and their lanes alike. No result depends on it."""

from typing import Any

import numpy as np

from binomia.engine.instructions import DRAWN_REGISTER
from binomia.engine.interpreter import Machine, queue_of, register_start
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.simd import WIDTH, Mask, Pointer, as_integers, count_of, lane_numbers, load, store, store_kept

_CLASSES = 80  # of lanes, by their draws: four for each doubling, up to a million
_LONG_SEARCH, _LONG_SHARE = 24, 16  # a sort pays once one lane in 16 has drawn 24
_BITS_BELOW_CLASS, _CLASS_OF_ONE = 50, 1023 << 2


@subroutine
def pad(register: Pointer, live: int) -> None:
    """Make the last vector's spare lanes twins of the last live one, so that no loop needs to mask them."""
    for lane in range(live, (live + WIDTH - 1) // WIDTH * WIDTH):
        register[lane] = register[live - 1]


@inline
def are_finished(finished: Pointer, first: int, live: int) -> Mask:
    return (load(finished, first) != 0.0) & (lane_numbers(first) < live)


@subroutine
def count_finished(finished: Pointer, live: int) -> int:
    count = 0
    for i in range(0, live, WIDTH):
        count += count_of(are_finished(finished, i, live))
    return count


@subroutine
def retire(machine: Machine, carried: Any, finished: Pointer, live: int) -> int:
    """Pack the unfinished lanes to the front, and return how many there are."""
    left = 0
    for i in range(0, live, WIDTH):
        going = (load(finished, i) == 0.0) & (lane_numbers(i) < live)
        for index in range(len(carried)):
            register = register_start(machine, carried[index])
            store_kept(register, left, load(register, i), going)
        left += count_of(going)
    for index in range(len(carried)):
        pad(register_start(machine, carried[index]), left)
    return left


@subroutine
def are_worth_sorting(machine: Machine, live: int) -> bool:
    """Whether there are many lanes, which `sort_by_draws` needs for its scratch, and many with long searches."""
    drawn, long = register_start(machine, DRAWN_REGISTER), 0
    for i in range(0, live, WIDTH):
        long += count_of(load(drawn, i) >= _LONG_SEARCH)
    return live >= _CLASSES and long * _LONG_SHARE >= live


@subroutine
def sort_by_draws(machine: Machine, carried: Any, live: int) -> None:
    """Order the lanes roughly by the total of their last binomial draws, with a counting sort.

    A vector's search lasts as long as its largest draw, and runs that are early or late stay so for many steps.
    """
    drawn, scratch = register_start(machine, DRAWN_REGISTER), queue_of(machine)
    spare, places, ends = scratch.result, as_integers(scratch.x), as_integers(scratch.y)
    for each in range(_CLASSES):
        ends[each] = 0
    for lane in range(live):
        size = int(np.float64(drawn[lane] + 1.0).view(np.int64) >> _BITS_BELOW_CLASS) - _CLASS_OF_ONE
        places[lane] = each = min(max(size, 0), _CLASSES - 1)
        ends[each] += 1
    total = 0
    for each in range(_CLASSES):
        ends[each], total = total, total + ends[each]
    for lane in range(live):
        each = places[lane]
        places[lane] = ends[each]
        ends[each] += 1
    for index in range(len(carried)):
        register = register_start(machine, carried[index])
        for lane in range(live):
            spare[places[lane]] = register[lane]
        for i in range(0, live, WIDTH):
            store(register, i, load(spare, i))
        pad(register, live)
