"""Many roots at once, by Newton-like steps that fall back on bisection."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats

Proposal = tuple[Floats, Floats, NDArray[np.bool_]]

_STEPS_BEFORE_BISECTING = 40
_MOST_STEPS = 140


def solve(propose: Callable[..., Proposal], start: Floats, low: Floats, high: Floats, *arguments: Floats) -> Floats:
    """Find, for each element, where a function rises through zero between `low` and `high`.

    `propose(x, *arguments)` returns the function's value, a step towards the root, and whether that step is final.
    It sees only the unfinished elements, and no element's result depends on another.
    """
    roots = np.empty_like(start)
    x, places = start, np.arange(start.size)
    for attempt in range(_MOST_STEPS):
        value, step, final = propose(x, *arguments)
        roots[places] = moved = x + step
        going = np.flatnonzero(~final)
        if not going.size:
            break
        x, value, moved, low, high = (array[going] for array in (x, value, moved, low, high))
        places = places[going]
        low, high = np.where(value <= 0, x, low), np.where(value >= 0, x, high)
        trusted = (low < moved) & (moved < high) & (attempt < _STEPS_BEFORE_BISECTING)
        roots[places] = x = np.where(trusted, moved, (low + high) / 2)
        still = np.flatnonzero(high - low > 4e-16 * np.abs(x))
        if not still.size:
            break
        x, low, high, places = x[still], low[still], high[still], places[still]
        arguments = tuple(argument[going[still]] for argument in arguments)
    return roots


def bisect(function: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """For a few brackets, where a vectorised `function` first rises through zero. Each round cuts them 64 ways."""
    rows = np.arange(low.size)
    for _ in range(9):
        cuts = np.linspace(low, high, 65, axis=1)
        risen = function(cuts[:, 1:]) >= 0
        risen[:, -1] = True
        first = risen.argmax(axis=1)
        low, high = cuts[rows, first], cuts[rows, first + 1]
    return (low + high) / 2
