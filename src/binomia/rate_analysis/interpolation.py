"""Evaluating a costly, smooth function at very many points of the plane, from its values at a few of them."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from binomia.arrays import Floats
from binomia.distributions.roots import Indices

_DEGREES = (4, 6, 8, 10)
_FEWEST_POINTS = 100  # a patch of fewer is cheaper to evaluate outright
_WIDEST_PATCH = 3.0  # in the coordinates, over which the function is expected to change gently


def evaluate_smooth(function: Callable[[Indices], Floats], points: Floats, *, tolerance: float) -> Floats:
    """`function` at every one of `points`, which has shape (2, n). It maps k indices of points to k rows of values.

    The points are split into patches until, in each, a polynomial's last two degrees are everywhere within `tolerance`.
    """
    patches, done, values = [np.arange(points.shape[1])], [], []
    while patches:
        patch = patches.pop()
        low, width = points[:, patch].min(axis=1), np.ptp(points[:, patch], axis=1)
        found = None
        if len(patch) < _FEWEST_POINTS or width.max() < 1e-9:
            found = function(patch)
        elif width.max() <= _WIDEST_PATCH:
            scaled = 2 * (points[:, patch] - low[:, None]) / np.maximum(width, 1e-300)[:, None] - 1
            found = _interpolate(function, patch, scaled, tolerance)
        if found is None:
            axis = width.argmax()
            lower = points[axis, patch] < low[axis] + width[axis] / 2
            patches += [patch[lower], patch[~lower]]
        else:
            done.append(patch)
            values.append(found)
    return np.concatenate(values)[np.argsort(np.concatenate(done))]


def _interpolate(
    function: Callable[[Indices], Floats], patch: Indices, scaled: Floats, tolerance: float
) -> Floats | None:
    """Newton's interpolation through discrete Leja points, raising the degree until it settles. None if it doesn't.

    Gaussian elimination on the polynomials' values picks the points. Each basis function then is 0 at all the earlier
    points, and at most 1 in size at any point, so its coefficient bounds what it adds anywhere.
    """
    across, up = (chebyshev.chebvander(coordinate, _DEGREES[-1]).T for coordinate in scaled)
    basis = np.empty(((_DEGREES[-1] + 1) * (_DEGREES[-1] + 2) // 2, len(patch)))
    pivots: list[int] = []
    values: list[Floats] = []
    for lowest, highest in zip((-1, *_DEGREES), _DEGREES, strict=False):
        earlier = len(pivots)
        for degree in range(lowest + 1, highest + 1):
            if degree == highest - 1:
                settled = len(pivots)
            for power in range(degree + 1):
                row, known = across[power] * up[degree - power], basis[: len(pivots)]
                row -= np.linalg.solve(known[:, pivots].T, row[pivots]) @ known
                pivot = int(np.abs(row).argmax())
                if abs(row[pivot]) > 1e-10:  # or else the points lie on a curve where it adds nothing new
                    basis[len(pivots)] = row / row[pivot]
                    pivots.append(pivot)
        if len(pivots) > earlier:
            values.append(function(patch[pivots[earlier:]]))
        known = basis[: len(pivots)]
        coefficients = np.linalg.solve(known[:, pivots].T, np.concatenate(values))
        if np.abs(coefficients[settled:]).max(initial=0) <= tolerance:
            return known.T @ coefficients
    return None
