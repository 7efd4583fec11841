"""Exact normal and gamma draws, a vector at a time."""

import math

from binomia.kernels.binomial import Source
from binomia.kernels.elementary import exp, log_in_range, sin_within_a_quarter_turn
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.philox import ATTEMPTS, uniform_pair
from binomia.kernels.simd import (
    WIDTH,
    Operand,
    Pointer,
    Vector,
    any_of,
    bits_of,
    fma,
    load,
    read,
    spread,
    sqrt,
    store,
    where,
)


@inline
def normal_from(u: Vector, v: Vector) -> Vector:
    """Box and Muller's transform: one coordinate of a point with a normal law's radius and a uniform angle."""
    return sqrt(-2.0 * log_in_range(u)) * sin_within_a_quarter_turn((v - 0.5) * math.pi)


@subroutine
def _normal(source: Source, lane: int, attempt: int) -> Vector:
    u, v = uniform_pair(source.key, bits_of(load(source.streams, lane)), source.position, attempt)
    return normal_from(u, v)


@inline
def draw_normals(out: Pointer, lanes: int, source: Source) -> None:
    for i in range(0, lanes, WIDTH):
        store(out, i, _normal(source, i, 0))


@subroutine
def draw_gammas(out: Pointer, lanes: int, shapes: Operand, source: Source) -> None:
    """With a rate of 1, by Marsaglia and Tsang (2000). A shape under 1 is raised by 1, and the draw then shrunk.

    Over 95% of attempts succeed, so the bound on them is never met.
    """
    for i in range(0, lanes, WIDTH):
        shape, streams = read(shapes, i), bits_of(load(source.streams, i))
        small = shape < 1.0
        d = where(small, shape + 1.0, shape) - 1 / 3
        c, drawn, shrink = 1.0 / sqrt(9.0 * d), spread(0.0), spread(1.0)
        for attempt in range(0, ATTEMPTS, 2):
            z = _normal(source, i, attempt)
            u, spare = uniform_pair(source.key, streams, source.position, attempt + 1)
            root = fma(c, z, 1.0)
            cube = root * root * root
            is_below = log_in_range(u) < fma(
                0.5 * z, z, d * (log_in_range(where(root > 0.0, cube, 1.0)) + (1.0 - cube))
            )
            drawn = where((drawn == 0.0) & (root > 0.0) & is_below, d * cube, drawn)
            if attempt == 0 and any_of(small):
                shrink = where(small, exp(log_in_range(spare) / shape), 1.0)
            if not any_of(drawn == 0.0):
                break
        store(out, i, drawn * shrink)
