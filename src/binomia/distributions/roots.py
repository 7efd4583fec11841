"""Many roots at once, by Newton-like steps that fall back on bisection.

SciPy's `find_root` can use neither a first guess nor derivatives, and takes ten times as long over a million quantiles.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from binomia.arrays import Floats

Indices = NDArray[np.intp]

_STEPS_BEFORE_BISECTING = 40
_MOST_STEPS = _STEPS_BEFORE_BISECTING + 65


class Proposal(NamedTuple):
    """A function's value, a step from there towards its root, and whether that step is the last one needed."""

    value: Floats
    step: Floats
    is_final: NDArray[np.bool_]


def solve(propose: Callable[..., Proposal], start: Floats, low: Floats, high: Floats, *arguments: Any) -> Floats:
    """For each element, where a function rises through zero between `low` and `high`, or else the nearer of those.

    `propose(x, *arguments)` sees only the unfinished elements, and no element's result depends on another.
    """
    roots = np.empty_like(start)
    x, places = start, np.arange(start.size)
    for attempt in range(_MOST_STEPS):
        if not places.size:
            break
        value, step, is_final = propose(x, *arguments)
        roots[places] = moved = x + step
        going = np.flatnonzero(~is_final)
        x, value, moved, low, high = (array[going] for array in (x, value, moved, low, high))
        places = places[going]
        low, high = np.where(value <= 0, x, low), np.where(value >= 0, x, high)
        if attempt < _STEPS_BEFORE_BISECTING:
            roots[places] = x = np.where((low < moved) & (moved < high), moved, (low + high) / 2)
        else:
            roots[places] = x = _middle_double(low, high)
        still = np.flatnonzero(high - low > 4e-16 * np.abs(x))
        x, low, high, places = x[still], low[still], high[still], places[still]
        arguments = tuple(argument[going[still]] for argument in arguments)
    return roots


def solve_by_secants(
    function: Callable[[Floats, Indices], Floats],
    low: ArrayLike,
    high: ArrayLike,
    *,
    start: Floats | None = None,
    scale: ArrayLike = np.nan,
    tolerance: float = 1e-10,
) -> Floats:
    """`solve` without derivatives, until `function(x, which)`, for those elements, is within `tolerance` of zero.

    `scale` is a guess at one over the slope. Without guesses, the search starts by bisection.
    """
    first = np.add(low, high) / 2 if start is None else np.clip(start, low, high)
    lows, highs, scales, last_x, last_value = (np.full(first.shape, v) for v in (low, high, scale, np.nan, np.nan))

    def propose(x: Floats, which: Indices) -> Proposal:
        value = function(x, which)
        with np.errstate(all="ignore"):
            run, rise = x - last_x[which], value - last_value[which]
            scales[which] = np.where(np.isnan(run), scales[which], np.where(rise, run / rise, 8 * scales[which]))
            step, is_final = -value * scales[which], np.abs(value) <= tolerance
        last_x[which], last_value[which] = x, value
        return Proposal(value, np.where(is_final & ~(np.abs(step) < np.abs(run)), 0, step), is_final)

    return solve(propose, first, lows, highs, np.arange(first.size))


def normal_score_gap(cdf: Floats, level: ArrayLike) -> Floats:
    """How far a CDF is above a level, on the scale where a bell-shaped law's is nearly a straight line."""
    return special.ndtri(cdf.clip(0, 1)).clip(-40, 40) - special.ndtri(level)


def _middle_double(low: Floats, high: Floats) -> Floats:
    """The middle one of the doubles from `low` to `high`, so that 64 bisections reach a root of any size."""
    first, last = (np.abs(end).view(np.int64) * np.sign(end).astype(np.int64) for end in (low, high))
    middle = (first >> 1) + (last >> 1) + (first & last & 1)
    return np.abs(middle).view(np.float64) * np.sign(middle)
