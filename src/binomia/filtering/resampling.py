"""Weighing and resampling the particles of many filters, which lie side by side in the lanes."""

import math
from typing import Any

import numpy as np
from numba import float64, int64, uint32

from binomia.filtering.known_answer import resamples_rightly
from binomia.kernels.elementary import exp
from binomia.kernels.jit import kernel, subroutine
from binomia.kernels.simd import (
    WIDTH,
    Pointer,
    count_of,
    greater,
    lane_numbers,
    load,
    pointer_to,
    spread,
    store,
    where,
)

# What is recorded for each filter at each row: the log of the mean weight, the effective number of particles, the
# number that met a bad value, and the sum of the squared shares of the weight that the families hold.
LOG_MEAN, EFFECTIVE, BROKEN, CONCENTRATION, RECORDED = range(5)

# Past this concentration too few families are left to measure by, so each particle founds a new one.
MOST_CONCENTRATION = 0.5


@kernel(
    int64(
        float64[:, :, ::1], float64[:, ::1], int64, float64[:, ::1], float64[:, :, ::1], uint32[:, ::1], float64[::1]
    ),
    check=resamples_rightly,
)
def resampling(out: Any, state: Any, row: int, uniforms: Any, record: Any, families: Any, weights: Any) -> int:
    """Fill record[row, filter], and state[entry, lane] with a systematic resample of out[1 + entry, 0, lane].

    out[0, 0] holds the log weights, with a vector's worth of readable memory after it. Return how many are NaN.

    A family is the particles with one founder. It stays contiguous, so families[filter] holds how many there are, or 0
    to found new ones, and then the particle at which each ends. Its last row, and `weights`, are scratch.
    """
    filters = uniforms.shape[1]
    particles = state.shape[1] // filters
    ancestors, sums = families[filters], pointer_to(weights.ctypes.data)
    for index in range(filters):
        first, recorded = index * particles, record[row, index]
        top, recorded[BROKEN] = _exponentiate(pointer_to(out.ctypes.data + 8 * first), sums, particles)
        if top == -math.inf:
            recorded[LOG_MEAN], recorded[EFFECTIVE], recorded[CONCENTRATION] = top, 0.0, 0.0
            continue
        total = squares = 0.0
        for i in range(particles):
            weight = sums[i]
            total += weight
            squares += weight * weight
            sums[i] = total
        recorded[LOG_MEAN], recorded[EFFECTIVE] = top + math.log(total / particles), total * total / squares
        # Rounding the scale up keeps a weightless particle at the end from having offspring.
        scale, uniform = particles / total * (1 + 2.0**-50), uniforms[row, index]
        _find_ancestors(sums, particles, scale, uniform, ancestors)
        recorded[CONCENTRATION] = _follow_families(sums, particles, scale, uniform, families[index])
        for entry in range(len(state)):
            source, target = out[1 + entry, 0, first:], state[entry, first:]
            for i in range(particles):
                target[i] = source[ancestors[i]]
    return int(record[row, :, BROKEN].sum())


@subroutine
def _exponentiate(log_weights: Pointer, weights: Pointer, particles: int) -> tuple[float, int]:
    """Fill `weights`, relative to the largest. Return its log, and how many are NaN, which weigh nothing."""
    tops, broken = spread(-math.inf), 0
    for i in range(0, particles, WIDTH):
        x = where(lane_numbers(i) < particles, load(log_weights, i), -math.inf)
        tops = greater(x, tops)
        broken += count_of(x != x)
    store(weights, 0, tops)
    top = -math.inf
    for i in range(WIDTH):
        top = max(top, weights[i])
    for i in range(0, particles, WIDTH):
        x = load(log_weights, i)
        store(weights, i, where(x == x, exp(x - top), 0.0))
    return top, broken


@subroutine
def _find_ancestors(sums: Pointer, particles: int, scale: float, uniform: float, ancestors: Any) -> None:
    """Each particle marks where its offspring start; if it has none, the next one overwrites the mark."""
    ancestors[:] = 0
    for i in range(1, particles):
        ancestors[np.uint64(min(int(sums[i - 1] * scale + uniform), particles))] = i
    latest = ancestors[0]
    for i in range(particles):
        latest = max(latest, ancestors[i])
        ancestors[i] = latest


@subroutine
def _follow_families(sums: Pointer, particles: int, scale: float, uniform: float, ends: Any) -> float:
    """Return the concentration, and move each family's end to where resampling puts it."""
    count = int(ends[0])
    if not count:
        count = particles
        for family in range(particles):
            ends[1 + family] = family + 1
    squares, before, left, last_end = 0.0, 0.0, np.uint64(1), 0
    for family in range(count):
        reached = sums[np.int64(ends[1 + family]) - 1]
        squares += (reached - before) ** 2
        end = min(int(reached * scale + uniform), particles)
        ends[left] = end
        left += np.uint64(end > last_end)
        before, last_end = reached, end
    concentration = squares / before**2
    ends[0] = 0 if concentration > MOST_CONCENTRATION else left - np.uint64(1)
    return concentration
