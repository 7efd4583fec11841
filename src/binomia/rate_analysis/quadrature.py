"""Adaptive quadrature on whole arrays at once, of many integrands, each to full relative accuracy."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import legendre

from binomia.arrays import Floats

_ORDER = 20
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
# Columns: a panel's integral, then the last two Legendre coefficients of the integrand, which show if it is resolved.
_RULE = _WEIGHTS[:, None] * legendre.legvander(_NODES, _ORDER - 1)[:, [0, -2, -1]] * [1, _ORDER, _ORDER]
_ROUGHNESS = 1e-8  # the rule is exact to twice the degree of those coefficients, so its error is far below this
_MOST_HALVINGS = 12
_VALUES_AT_ONCE = 2**20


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
