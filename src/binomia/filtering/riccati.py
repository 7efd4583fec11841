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
from binomia.kernels.simd import WIDTH, Pointer, Vector, fma, load, offset, pointer_to, spread, sqrt, store


def scratch_size(states: int, draws: int, residuals: int) -> int:
    side = states + draws + residuals + 1
    return (3 * side + 2) * side * WIDTH


def _looks_ahead_rightly(look_ahead: Callable[..., None]) -> bool:
    """Two steps of x + z from 0, each seen as 1 with a variance of 1, whose answer a Kalman filter gives."""
    slopes, starts = np.zeros((2, 10, WIDTH)), np.array([0, 3, 6])
    slopes[:, 3:] = 1
    law, ahead, summary = np.zeros((3, 5, WIDTH)), np.zeros((1, 2, 1, WIDTH)), np.zeros((2, WIDTH))
    places, scratch = np.array([-1, 0]), np.zeros(scratch_size(1, 1, 1))
    look_ahead(slopes, starts, np.array([0, 1, 2] * 2), 1, 1, places, law, ahead, summary, scratch)
    found = np.r_[law[0, 2:, -1], ahead[0, :, 0, -1], summary[:, -1]]
    return np.allclose(found, [0.6, math.sqrt(0.4), -0.6, 0.5, 0.5, 0.7, -math.log(5) / 2], rtol=1e-13, atol=0)


@inline
def _at(cells: Pointer, place: int) -> Vector:
    return load(cells, place * WIDTH)


@kernel(
    "void(f8[:, :, ::1], i8[::1], i8[::1], i8, i8, i8[::1], f8[:, :, ::1], f8[:, :, :, ::1], f8[:, ::1], f8[::1])",
    check=_looks_ahead_rightly,
)
def look_ahead(
    slopes: Any,
    starts: Any,
    rows: Any,
    states: int,
    residuals: int,
    places: Any,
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
    """
    steps, entries, lanes = slopes.shape
    width, height = len(starts) - 1, states + residuals
    side, draws, first = width + residuals + 1, width - states, 1 + width + residuals
    curve = pointer_to(scratch.ctypes.data)
    product, joint = offset(curve, side * side * WIDTH), offset(curve, 2 * side * side * WIDTH)
    slope, pull = offset(curve, 3 * side * side * WIDTH), offset(curve, (3 * side + 1) * side * WIDTH)
    for lane in range(0, lanes, WIDTH):
        for place in range((height + 1) * side):
            store(curve, place * WIDTH, 0.0)
        for i in range(height + 1):
            store(slope, i * WIDTH, 1.0 if i == height else 0.0)
        gain, log_volume = spread(0.0), spread(0.0)
        for step in range(steps - 1, -1, -1):
            given = offset(pointer_to(slopes.ctypes.data), step * entries * lanes + lane)
            found = offset(pointer_to(law.ctypes.data), step * law.shape[1] * lanes + lane)
            for i in range(residuals):
                store(curve, (states + i) * (side + 1) * WIDTH, load(given, (1 + width + i) * lanes))
            for j in range(width):
                low, high, total = starts[j], starts[j + 1], spread(0.0)
                for at in range(low, high):
                    total = fma(load(given, (first + at) * lanes), _at(slope, rows[at]), total)
                store(pull, j * WIDTH, total)
                store(found, j * lanes, load(given, (1 + j) * lanes))
                high -= high > low and rows[high - 1] == height
                for i in range(height):
                    total = spread(0.0)
                    for at in range(low, high):
                        total = fma(load(given, (first + at) * lanes), _at(curve, rows[at] * side + i), total)
                    store(product, (j * side + i) * WIDTH, total)
                for k in range(j + 1):
                    total = spread(1.0 if k == j and j >= states else 0.0)
                    for at in range(starts[k], starts[k + 1]):
                        if rows[at] < height:
                            total = fma(load(given, (first + at) * lanes), _at(product, j * side + rows[at]), total)
                    store(joint, (j * side + k) * WIDTH, total)
            for draw in range(draws - 1, -1, -1):
                j, gains = states + draw, width + 2 * draws + draw * states + draw * (draw - 1) // 2
                variance, pulled = 1.0 / _at(joint, j * (side + 1)), _at(pull, j) - load(given, (1 + j) * lanes)
                store(found, (width + draw) * lanes, pulled * variance)
                store(found, (width + draws + draw) * lanes, sqrt(variance))
                gain, log_volume = fma(0.5 * pulled, pulled * variance, gain), fma(0.5, log(variance), log_volume)
                for k in range(j):
                    feedback = -_at(joint, j * side + k) * variance
                    store(found, (gains + k) * lanes, feedback)
                    store(pull, k * WIDTH, fma(feedback, pulled, _at(pull, k)))
                    for i in range(k + 1):
                        total = fma(feedback, _at(joint, j * side + i), _at(joint, k * side + i))
                        store(joint, (k * side + i) * WIDTH, total)
            for k in range(states):
                store(slope, k * WIDTH, _at(pull, k))
                for i in range(k + 1):
                    store(curve, (k * side + i) * WIDTH, _at(joint, k * side + i))
                    store(curve, (i * side + k) * WIDTH, _at(joint, k * side + i))
            if places[step] >= 0:
                kept = offset(pointer_to(ahead.ctypes.data), places[step] * (states + 1) * states * lanes + lane)
                for k in range(states):
                    store(kept, (states * states + k) * lanes, _at(slope, k))
                    for i in range(states):
                        store(kept, (k * states + i) * lanes, _at(curve, k * side + i))
        store(pointer_to(summary.ctypes.data), lane, gain)
        store(pointer_to(summary.ctypes.data), lanes + lane, log_volume)
