"""Exact normal and gamma draws, a vector at a time."""

import math

from binomia.kernels.elementary import exp, log_in_range, sin_within_a_quarter_turn
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.philox import ATTEMPTS, Source, uniform_pair
from binomia.kernels.queue import Queue, scatter
from binomia.kernels.simd import (
    WIDTH,
    Mask,
    Operand,
    Pointer,
    Vector,
    any_of,
    bits_of,
    fma,
    lane_numbers,
    load,
    read,
    sqrt,
    store,
    store_kept,
    where,
)


@inline
def normal_from(u: Vector, v: Vector) -> Vector:
    """Box and Muller's transform: one coordinate of a point with a normal law's radius and a uniform angle."""
    return sqrt(-2.0 * log_in_range(u)) * sin_within_a_quarter_turn((v - 0.5) * math.pi)


@subroutine
def draw_normals(out: Pointer, lanes: int, source: Source) -> None:
    for i in range(0, lanes, WIDTH):
        u, v = uniform_pair(source.key, bits_of(load(source.streams, i)), source.position, 0)
        store(out, i, normal_from(u, v))


@subroutine
def draw_gammas(out: Pointer, lanes: int, shapes: Operand, source: Source, queue: Queue) -> None:
    """With a rate of 1. Rejected lanes, under 5% of each pass, queue for the next, so ATTEMPTS is ample."""
    waiting, streams = (lanes + WIDTH - 1) // WIDTH * WIDTH, source.streams
    for attempt in range(0, ATTEMPTS, 2):
        left = 0
        for i in range(0, waiting, WIDTH):
            real, lane = lane_numbers(i) < waiting, load(queue.lane, i) if attempt else lane_numbers(i)
            shape, stream = where(real, read(shapes, i), 1.0), load(streams, i)
            u, v = uniform_pair(source.key, bits_of(stream), source.position, attempt)
            w, _ = uniform_pair(source.key, bits_of(stream), source.position, attempt + 1)
            drawn, accepted = _propose_gamma(shape, normal_from(u, v), w)
            if attempt:
                scatter(out, queue, i, waiting, drawn)
            else:
                store(out, i, drawn)
            store_kept(queue.stream, left, stream, real & ~accepted)
            store_kept(queue.x, left, shape, real & ~accepted)
            left = store_kept(queue.lane, left, lane, real & ~accepted)
        waiting, streams, shapes = left, queue.stream, Operand(queue.x, -1)
        if not waiting:
            break


@inline
def _propose_gamma(shape: Vector, normal: Vector, uniform: Vector) -> tuple[Vector, Mask]:
    """Marsaglia and Tsang (2000). A shape under 1 is raised by 1, and the draw then shrunk by a uniform's root.

    That needs no new uniform: given acceptance, the old one's share of its limit is uniform whatever the proposal.
    """
    small = shape < 1.0
    d = where(small, shape + 1.0, shape) - 1 / 3
    root = 1.0 + normal / sqrt(9.0 * d)
    cube = root * root * root
    log_limit = fma(0.5 * normal, normal, d * (log_in_range(where(root > 0.0, cube, 1.0)) + (1.0 - cube)))
    log_share, drawn = log_in_range(uniform) - log_limit, d * cube
    if any_of(small):
        drawn = where(small, drawn * exp(log_share / shape), drawn)
    return drawn, (root > 0.0) & (log_share < 0.0)
