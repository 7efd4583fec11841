"""The lanes that a first try leaves unsettled, packed together so that later tries work on full vectors."""

from typing import NamedTuple

from binomia.kernels.jit import inline
from binomia.kernels.simd import WIDTH, Pointer, Vector, store


class Queue(NamedTuple):
    """Scratch registers. `x` and `y` hold each lane's arguments."""

    lane: Pointer
    stream: Pointer
    x: Pointer
    y: Pointer
    uniform: Pointer
    result: Pointer


@inline
def scatter(out: Pointer, queue: Queue, first: int, waiting: int, values: Vector) -> None:
    """Give a vector of the queue's lanes their values."""
    store(queue.result, 0, values)
    for j in range(min(WIDTH, waiting - first)):
        out[int(queue.lane[first + j])] = queue.result[j]
