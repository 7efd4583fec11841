"""The backward pass: from a path's slopes, a quadratic look-ahead and the best feedback law for each draw.

The log chance of the rows to come is taken as s.x - x.C.x / 2 in the state's deviation x from the path. One step back,
that is a quadratic in the state and the step's draws. Eliminating the draws, the last first, leaves each one's normal
law given the state and the draws before it. Each lane has a path of its own.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from binomia.kernels.elementary import log
from binomia.kernels.jit import inline, kernel
from binomia.kernels.simd import (
    WIDTH,
    Pointer,
    Vector,
    any_of,
    fma,
    load,
    offset,
    pointer_to,
    spread,
    sqrt,
    store,
    where,
)


def scratch_size(states: int, draws: int, residuals: int) -> int:
    side = states + draws + residuals + 1
    return (side + 4) * side * WIDTH


def _looks_ahead_rightly(look_ahead: Callable[..., None]) -> bool:
    """Two steps of x + z from 0, each seen as 1 with a variance of 1, whose answer a Kalman filter gives."""
    slopes, starts = np.zeros((2, 10, WIDTH)), np.array([0, 3, 6])
    slopes[:, 3:] = 1
    law, ahead, summary = np.zeros((3, 5, WIDTH)), np.zeros((1, 2, 1, WIDTH)), np.zeros((2, WIDTH))
    places, scratch = np.array([-1, 0]), np.zeros(scratch_size(1, 1, 1))
    look_ahead(slopes, starts, np.array([0, 1, 2] * 2), 1, 1, places, np.ones(WIDTH), law, ahead, summary, scratch)
    found = np.r_[law[0, 2:, -1], ahead[0, :, 0, -1], summary[:, -1]]
    return np.allclose(found, [0.6, math.sqrt(0.4), -0.6, 0.5, 0.5, 0.7, -math.log(5) / 2], rtol=1e-13, atol=0)


@inline
def _at(cells: Pointer, place: int) -> Vector:
    return load(cells, place * WIDTH)


@inline
def _pair(i: int, j: int) -> int:
    """A place in a symmetric matrix. It is packed by rows, so that of the state alone is a prefix of the joint one."""
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@inline
def _renew(cells: Pointer, at: int, value: Vector, chosen: Vector) -> None:
    store(cells, at, where(chosen > 0.0, value, load(cells, at)))


@kernel(
    "void(f8[:, :, ::1], i8[::1], i8[::1], i8, i8, i8[::1], f8[::1], f8[:, :, ::1], f8[:, :, :, ::1], f8[:, ::1], "
    "f8[::1])",
    check=_looks_ahead_rightly,
)
def look_ahead(
    slopes: Any,
    starts: Any,
    rows: Any,
    states: int,
    residuals: int,
    places: Any,
    wanted: Any,
    law: Any,
    ahead: Any,
    summary: Any,
    scratch: Any,
) -> None:
    """Fill law[step, entry, lane], as `Twin` lays it out, from slopes[step, entry, lane]. The lanes are whole vectors.

    A step's entries are its log density, its state, its draws, its residuals' precisions, and then a sparse matrix by
    column. Column j, of the state and then the draws, runs from starts[j], and each entry has one of the `rows`: the
    next state, the residuals, and last the log density. ahead[places[step]] gets C and then s, unless the place is -1.
    `summary` gets the gain in log density that the law promises, and the log of the volume of the draws.
    Only the lanes that are `wanted`, with a 1, are changed.
    """
    steps, entries, lanes = slopes.shape
    width, height = len(starts) - 1, states + residuals
    side, draws, first = width + residuals + 1, width - states, 1 + width + residuals
    slope = pointer_to(scratch.ctypes.data)
    pull, product = offset(slope, side * WIDTH), offset(slope, 2 * side * WIDTH)
    curve, joint = offset(slope, 3 * side * WIDTH), offset(slope, (3 * side + _pair(side, 0)) * WIDTH)
    first_column = np.full(height + 1, width)  # in which each row has an entry
    for j in range(width - 1, -1, -1):
        for at in range(starts[j], starts[j + 1]):
            first_column[rows[at]] = j
    for lane in range(0, lanes, WIDTH):
        chosen = load(pointer_to(wanted.ctypes.data), lane)
        if not any_of(chosen > 0.0):
            continue
        for place in range(_pair(states, 0)):
            store(curve, place * WIDTH, 0.0)
        for i in range(height + 1):
            store(slope, i * WIDTH, 1.0 if i == height else 0.0)
        gain, log_volume = spread(0.0), spread(0.0)
        for step in range(steps - 1, -1, -1):
            given = offset(pointer_to(slopes.ctypes.data), step * entries * lanes + lane)
            found, matrix = (
                offset(pointer_to(law.ctypes.data), step * law.shape[1] * lanes + lane),
                offset(given, first * lanes),
            )
            for j in range(width):
                low, high, total = starts[j], starts[j + 1], spread(0.0)
                for at in range(low, high):
                    total = fma(load(matrix, at * lanes), _at(slope, rows[at]), total)
                store(pull, j * WIDTH, total)
                _renew(found, j * lanes, load(given, (1 + j) * lanes), chosen)
                # The curvature times column j, in the rows that the columns so far use.
                for i in range(states, height):
                    store(product, i * WIDTH, 0.0)
                while high > low and rows[high - 1] >= states:
                    high -= 1
                    if rows[high] < height:
                        precision = load(given, (1 + draws + rows[high]) * lanes)
                        store(product, rows[high] * WIDTH, precision * load(matrix, high * lanes))
                for i in range(states):
                    if first_column[i] <= j:
                        total = spread(0.0)
                        for at in range(low, high):
                            total = fma(load(matrix, at * lanes), _at(curve, _pair(rows[at], i)), total)
                        store(product, i * WIDTH, total)
                for k in range(j + 1):
                    total = spread(1.0 if k == j and j >= states else 0.0)
                    for at in range(starts[k], starts[k + 1]):
                        if rows[at] < height:
                            total = fma(load(matrix, at * lanes), _at(product, rows[at]), total)
                    store(joint, _pair(j, k) * WIDTH, total)
            for draw in range(draws - 1, -1, -1):
                j, gains = states + draw, width + 2 * draws + draw * states + draw * (draw - 1) // 2
                own = offset(joint, _pair(j, 0) * WIDTH)
                variance, pulled = 1.0 / _at(own, j), _at(pull, j) - load(given, (1 + j) * lanes)
                _renew(found, (width + draw) * lanes, pulled * variance, chosen)
                _renew(found, (width + draws + draw) * lanes, sqrt(variance), chosen)
                gain, log_volume = fma(0.5 * pulled, pulled * variance, gain), fma(0.5, log(variance), log_volume)
                for k in range(j):
                    feedback, other = -_at(own, k) * variance, offset(joint, _pair(k, 0) * WIDTH)
                    _renew(found, (gains + k) * lanes, feedback, chosen)
                    store(pull, k * WIDTH, fma(feedback, pulled, _at(pull, k)))
                    for i in range(k + 1):
                        store(other, i * WIDTH, fma(feedback, _at(own, i), _at(other, i)))
            curve, joint = joint, curve
            for k in range(states):
                store(slope, k * WIDTH, _at(pull, k))
            if places[step] >= 0:
                kept = offset(pointer_to(ahead.ctypes.data), places[step] * (states + 1) * states * lanes + lane)
                for k in range(states):
                    _renew(kept, (states * states + k) * lanes, _at(slope, k), chosen)
                    for i in range(states):
                        _renew(kept, (k * states + i) * lanes, _at(curve, _pair(k, i)), chosen)
        _renew(pointer_to(summary.ctypes.data), lane, gain, chosen)
        _renew(pointer_to(summary.ctypes.data), lanes + lane, log_volume, chosen)
