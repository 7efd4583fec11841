"""Inverting a table's CDF through a guide table, in a time that hardly depends on the table's length."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.distributions.arrays import BLOCK, threads_for
from binomia.workers import on_threads, pieces

_LINEAR_STEPS = 4  # on from the guide's answer, before a binary search takes over


def invert(cdf: Floats, values: NDArray[Any], size: int, uniforms: Callable[[slice], Floats]) -> NDArray[Any]:
    """For each of `size` uniforms, the first value whose `cdf` exceeds it. The last of `cdf` must exceed all.

    `uniforms` is asked for each piece in order, on this thread, so it may draw them from a generator.
    """
    if 32 * size < cdf.size:  # or each quantile of a long table would cost a pass over it
        return values[cdf.searchsorted(uniforms(slice(0, size)), side="right")]
    # For each of many equal cells of [0, 1], the guide counts the values that lie in earlier cells, which never
    # overshoots. A power of two keeps the edges exact. Short tables get many cells a value, so that few need a step.
    cells = 1 << (max(min(256 * cdf.size, 2**16), cdf.size) - 1).bit_length()
    guide = np.bincount((cdf * cells).astype(np.intp) + 1, minlength=cells + 1).cumsum(dtype=np.int32)
    # Long tables wait on memory, so a run of whole numbers is never read.
    is_run = values.dtype == np.intp and int(values[-1]) - int(values[0]) == values.size - 1
    result = np.empty(size, values.dtype)

    def look_up(task: tuple[slice, Floats], _: object) -> None:
        at, u = task
        places = guide.take((u * cells).astype(np.intp)).astype(np.intp)
        short = np.flatnonzero(cdf.take(places) <= u)
        for _ in range(_LINEAR_STEPS):
            places[short] = moved = places.take(short) + 1
            short = short.compress(cdf.take(moved) <= u.take(short))
        places[short] = cdf.searchsorted(u[short], side="right")
        result[at] = places + values[0] if is_run else values.take(places)

    with on_threads(look_up, ((at, uniforms(at)) for at in pieces(0, size, BLOCK)), threads_for(size)) as finished:
        for _ in finished:
            pass
    return result
