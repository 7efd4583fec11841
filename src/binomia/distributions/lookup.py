"""Inverting a table's CDF quickly, through a guide table."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.distributions.arrays import for_blocks

_BLOCK = 2**19  # a thread's task
_PIECE = 2**17  # which it takes in pieces, reusing their scratch memory
_FEWEST_GUIDED = 1000  # for fewer uniforms, building the guide costs more than it saves


def invert(cdf: Floats, values: NDArray[Any], uniforms: Floats) -> NDArray[Any]:
    """For each of the flat `uniforms`, the first value whose `cdf` exceeds it. The last of `cdf` must exceed all."""
    if uniforms.size < max(_FEWEST_GUIDED, cdf.size // 32):
        return values[cdf.searchsorted(uniforms, side="right")]
    guide, result = _Guide(cdf, values, uniforms.size), np.empty(uniforms.size, values.dtype)
    for_blocks(lambda at: guide.fill(result[at], lambda piece, _: uniforms[at][piece]), uniforms.size, block=_BLOCK)
    return result


def draw(cdf: Floats, values: NDArray[Any], size: int, rng: np.random.Generator) -> NDArray[Any]:
    """`invert` at the next `size` uniforms of `rng`."""
    bits = rng.bit_generator
    if size <= _PIECE or not isinstance(bits, np.random.PCG64 | np.random.PCG64DXSM):
        return invert(cdf, values, rng.random(size))
    # These generators can skip ahead, so each thread makes its own stretch of the one sequence.
    with bits.lock:
        before = bits.state
        bits.state = {**before, "state": _advanced(bits, before, size).state["state"]}
    guide, result = _Guide(cdf, values, size), np.empty(size, values.dtype)

    def fill(at: slice) -> None:
        own = np.random.Generator(_advanced(bits, before, at.start))
        guide.fill(result[at], lambda _, scratch: own.random(out=scratch))

    for_blocks(fill, size, block=_BLOCK)
    return result


def _advanced(like: Any, state: Any, draws: int) -> Any:
    bits = type(like)(0)
    bits.state = state
    return bits.advance(draws)


class _Guide:
    """For each of many equal cells of [0, 1], the first place that can answer it. The answer is seldom far on."""

    def __init__(self, cdf: Floats, values: NDArray[Any], lookups: int) -> None:
        # A power of two keeps the cells' edges exact. Small tables get many cells a value, so that few need a step.
        self._cells = 1 << (max(min(256 * cdf.size, 2**16, lookups // 8), cdf.size) - 1).bit_length()
        # Whatever lies in earlier cells is below a uniform, so counting it never overshoots.
        edges = np.multiply(cdf, self._cells, out=np.empty(cdf.size, np.intp), casting="unsafe")
        passed = np.bincount(edges, minlength=self._cells + 1)[: self._cells]
        # Large tables wait on memory, so theirs is kept small, and a run of whole numbers is never read.
        self._starts = np.zeros(self._cells + 1, dtype=np.intp if cdf.size < 2**16 else np.int32)
        self._starts[1:] = np.cumsum(passed, out=passed)
        self._is_run = values.dtype == np.intp and int(values[-1]) - int(values[0]) == values.size - 1
        self._cdf, self._values = cdf, values

    def fill(self, out: NDArray[Any], uniforms_for: Callable[[slice, Floats], Floats]) -> None:
        """Scratch arrays are made once, as fresh memory for each piece would cost more than the look-up."""
        size = min(out.size, _PIECE)
        scratch: list[Any] = [np.empty(size, kind) for kind in (float, float, np.intp, self._starts.dtype)]
        for start in range(0, out.size, _PIECE):
            piece = slice(start, min(start + _PIECE, out.size))
            spare, *others = (array[: piece.stop - start] for array in scratch)
            self._look_up(uniforms_for(piece, spare), out[piece], *others)

    def _look_up(self, uniforms: Floats, out: NDArray[Any], heights: Any, cells: Any, starts: Any) -> None:
        cdf = self._cdf
        cells[:] = np.multiply(uniforms, self._cells, out=heights)
        places = self._starts.take(cells, mode="clip", out=starts)
        if places.dtype != np.intp:  # or each later use as an index would convert it again
            cells[:], places = places, cells
        short = np.flatnonzero(cdf.take(places, mode="clip", out=heights) <= uniforms)
        for _ in range(4):
            if short.size < 256:
                break
            places[short] = moved = places.take(short) + 1
            short = short.compress(cdf.take(moved) <= uniforms.take(short))
        places[short] = cdf.searchsorted(uniforms[short], side="right")
        if self._is_run:
            np.add(places, self._values[0], out=out)
        else:
            self._values.take(places, out=out, mode="clip")
