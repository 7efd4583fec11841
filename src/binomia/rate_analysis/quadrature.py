"""Adaptive quadrature and quantile search, on whole arrays at once.

SciPy's `quad` and `brentq` call Python once for each point, and take longer to import than a comparison takes to run.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike, NDArray
from scipy import special

from binomia.arrays import Floats

_ORDER = 20
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
# Columns: a panel's integral, then the last two Legendre coefficients of the integrand, which show if it is resolved.
_RULE = _WEIGHTS[:, None] * legendre.legvander(_NODES, _ORDER - 1)[:, [0, -2, -1]] * [1, _ORDER, _ORDER]
_ROUGHNESS = 1e-8  # the rule is exact to twice the degree of those coefficients, so its error is far below this
_MOST_HALVINGS = 12
_VALUES_AT_ONCE = 2**20
_MOST_SEARCH_STEPS = 200
_SECANT_STEPS = 8


def integrate(function: Callable[[Floats], Floats], edges: Floats, *, count: int = 1, floor: float = 1e-300) -> Floats:
    """The integrals from `edges[0]` to `edges[-1]` of `count` positive functions, each smooth between the edges.

    `function` maps n points to `count` rows of n values. Integrals above `floor` are found to full relative accuracy.
    """
    half = np.diff(edges) / 2
    middle = edges[:-1] + half
    settled = np.zeros(count)
    batch = max(1, _VALUES_AT_ONCE // (count * _ORDER))
    for halvings in range(_MOST_HALVINGS + 1):
        if not len(half):
            break
        points = middle[:, None] + half[:, None] * _NODES
        batches = (points[start : start + batch].ravel() for start in range(0, len(points), batch))
        sums = np.concatenate([function(x).reshape(count, -1, _ORDER) @ _RULE for x in batches], axis=1) * half[:, None]
        allowed = _ROUGHNESS * np.maximum(settled + sums[..., 0].sum(axis=1), floor)
        rough = (np.abs(sums[..., 1:]) > allowed[:, None, None]).any(axis=(0, 2)) & (halvings < _MOST_HALVINGS)
        settled += sums[:, ~rough, 0].sum(axis=1)
        half, middle = half[rough] / 2, middle[rough]
        half, middle = np.concatenate([half, half]), np.concatenate([middle - half, middle + half])
    return settled


def shared_edges(meshes: Sequence[Floats], low: float, high: float) -> Floats:
    """Few edges from `low` to `high` that serve all the meshes: no panel has two edges of any one mesh inside it."""
    edges = np.concatenate([*(mesh[:-1] for mesh in meshes), [np.inf]])
    following = np.concatenate([*(mesh[1:] for mesh in meshes), [np.inf]])
    order = np.argsort(edges)
    edges, reach = edges[order], np.minimum.accumulate(following[order][::-1])[::-1]
    kept = [low]
    while kept[-1] < high:
        kept.append(min(reach[edges.searchsorted(kept[-1], side="right")], high))
    return np.array(kept)


def find_quantiles(
    cdf: Callable[[Floats, NDArray[np.intp]], Floats],
    levels: ArrayLike,
    start: Floats,
    scale: Floats | float,
    *,
    limit: float = 1e300,
    tolerance: float = 1e-10,
) -> Floats:
    """Where each of several CDFs reaches its level, or else -`limit` or `limit`. `cdf(x, which)` evaluates some.

    The secant method runs on normal scores, where a bell-shaped law is nearly a straight line of slope 1 / `scale`.
    Bisection takes over wherever it strays. `tolerance` is in normal scores.
    """
    found = np.clip(start, -limit, limit)
    which, x = np.arange(len(found)), found.copy()
    goal, run = special.ndtri(levels) + np.zeros_like(x), scale + np.zeros_like(x)
    low, high = np.full_like(x, -limit), np.full_like(x, limit)
    last_x = last_miss = x
    for step in range(_MOST_SEARCH_STEPS):
        miss = np.clip(special.ndtri(np.clip(cdf(x, which), 0, 1)), -40, 40) - goal
        low, high = np.where(miss < 0, x, low), np.where(miss < 0, high, x)
        with np.errstate(all="ignore"):
            if step:
                run = np.where(miss == last_miss, 8 * run, (x - last_x) / (miss - last_miss))
            guess = x - miss * run
        close = np.abs(miss) <= tolerance
        trusted = (low < guess) & (guess < high) & (step < _SECANT_STEPS or step % 2 == 1)
        if not trusted.all():
            guess = np.where(trusted, guess, np.where(close, x, _halfway(low, high)))
        going = ~close & (low < guess) & (guess < high)
        found[which] = np.where(close, guess, high)
        if not going.any():
            break
        which, goal, run, low, high, last_x, last_miss, x = (
            values[going] for values in (which, goal, run, low, high, x, miss, guess)
        )
    return found


def _halfway(low: Floats, high: Floats) -> Floats:
    """The middle one of the doubles from `low` to `high`, so that 64 bisections reach a root of any size."""
    first, last = (np.abs(end).view(np.int64) * np.sign(end).astype(np.int64) for end in (low, high))
    middle = (first >> 1) + (last >> 1) + (first & last & 1)
    return np.abs(middle).view(np.float64) * np.sign(middle)
