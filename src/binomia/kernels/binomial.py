"""Exact binomial draws for a block of lanes, each with its own n and p.

A chance p arrives in two forms that keep their digits near 0 and near 1: its hazard -log(1 - p) and its odds
p / (1 - p). Lanes with small means invert the CDF where they stand. The others use transformed rejection
(algorithm BTRS of Hörmann 1993), in a queue that shrinks as they are accepted.
"""

from typing import NamedTuple

import numpy as np

from binomia.kernels.elementary import exp_in_range, log1p_in_range, log_in_range, stirling_error, stirling_series
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.philox import ATTEMPTS, uniform_pair
from binomia.kernels.simd import (
    WIDTH,
    Mask,
    Operand,
    Pointer,
    Vector,
    any_of,
    bits_of,
    count_of,
    fabs,
    floor,
    fma,
    from_bits,
    greater,
    lane_numbers,
    lesser,
    load,
    read,
    sqrt,
    store,
    store_kept,
    where,
)

# Inversion serves while n * hazard, a little over the mean, is below this. Rejection is valid from a mean of 10, but
# a term of the search is so cheap that it is the faster up to about here.
INVERSION_LIMIT = 64.0
_TERMS_PER_TEST = 4
_RECIPROCALS = 1 / np.arange(1, 161)  # under 1e-23 of any law that is inverted lies beyond
_ROUNDING = 2.0**-50
_FEWEST_TO_SQUEEZE = WIDTH // 4  # for fewer lanes of a vector, the full test costs less than a squeeze of them all


class Queue(NamedTuple):
    """Scratch registers for the lanes that a first try leaves unsettled."""

    lane: Pointer
    stream: Pointer
    n: Pointer
    odds: Pointer
    proposal: Pointer


class Source(NamedTuple):
    """Where rejection finds its random numbers: a key, a register of streams, and the draw's position in them."""

    key: int
    streams: Pointer
    position: int


@subroutine
def draw_binomials(
    out: Pointer,
    lanes: int,
    trials: Operand,
    hazards: Operand,
    oddses: Operand,
    uniforms: Operand,
    source: Source,
    queue: Queue,
) -> None:
    """Fill `out` with draws. The caller has checked that no hazard is negative or NaN."""
    waiting = 0
    for i in range(0, lanes, WIDTH):
        n, hazard, odds = read(trials, i), read(hazards, i), read(oddses, i)
        mirrored, lesser_odds = odds > 1.0, odds  # where p is over a half, count the failures
        if any_of(mirrored):
            lesser_odds = where(mirrored, 1.0 / odds, odds)
            hazard = where(mirrored, log1p_in_range(lesser_odds), hazard)
        large = n * hazard >= INVERSION_LIMIT
        if any_of(large):
            waiting = _try_large(out, i, trials, oddses, large, waiting, source, queue)
            if not any_of(~large):
                continue
        k = invert(where(large, 0.0, n), hazard, lesser_odds, read(uniforms, i))
        store(out, i, where(large, load(out, i), where(mirrored, n - k, k)))
    if waiting:
        _draw_by_rejection(out, waiting, source, queue)


@inline
def invert(n: Vector, hazard: Vector, odds: Vector, uniform: Vector) -> Vector:
    """The least k whose CDF reaches `uniform`, by summing masses until every lane has got there."""
    exponent = n * hazard
    mass = exp_in_range(-exponent)
    # The computed masses may sum to just under 1. Shrinking the uniform by their rounding keeps it within reach.
    excess = fma(-uniform, fma(exponent, -_ROUNDING, 1 - _ROUNDING), mass)
    # Counting sign bits, in the last places of a float, leaves the floating-point units to the sum.
    scale, count, is_positive = fma(n, odds, odds), bits_of(2.0**52), excess < 0.0
    for first in range(0, len(_RECIPROCALS), _TERMS_PER_TEST):
        for term in range(_TERMS_PER_TEST):
            count += bits_of(excess) >> 63
            mass *= fma(scale, _RECIPROCALS[np.uint64(first + term)], -odds)
            excess += mass
        if not any_of(excess < 0.0):
            break
    return where(is_positive, from_bits(count) - 2.0**52, 0.0)


@inline
def _enqueue(queue: Queue, end: int, lane: Vector, stream: Vector, n: Vector, odds: Vector, chosen: Mask) -> int:
    store_kept(queue.lane, end, lane, chosen)
    store_kept(queue.stream, end, stream, chosen)
    store_kept(queue.n, end, n, chosen)
    return store_kept(queue.odds, end, odds, chosen)


@subroutine
def _try_large(
    out: Pointer, i: int, trials: Operand, oddses: Operand, large: Mask, waiting: int, source: Source, queue: Queue
) -> int:
    """Settle most of a vector's first attempts by the cheap squeeze, queue the rest, and return the queue's length."""
    n, odds, streams = read(trials, i), read(oddses, i), load(source.streams, i)
    if count_of(large) >= _FEWEST_TO_SQUEEZE:
        u, v = uniform_pair(source.key, bits_of(streams), source.position, 1)
        k, accepted = attempt(n, odds, u - 0.5, v, True)
        store(out, i, k)
        large &= ~accepted
    return _enqueue(queue, waiting, lane_numbers(i), streams, n, odds, large)


@inline
def scatter(out: Pointer, queue: Queue, first: int, waiting: int, values: Vector) -> None:
    """Give a vector of the queue's lanes their values."""
    store(queue.proposal, 0, values)
    for j in range(min(WIDTH, waiting - first)):
        out[int(queue.lane[first + j])] = queue.proposal[j]


@subroutine
def _draw_by_rejection(out: Pointer, waiting: int, source: Source, queue: Queue) -> None:
    # Each pass makes one attempt. About four in five succeed, so the bound on passes is never met.
    for number in range(1, ATTEMPTS):
        left = 0
        for i in range(0, waiting, WIDTH):
            lane, stream, n, odds = load(queue.lane, i), load(queue.stream, i), load(queue.n, i), load(queue.odds, i)
            real = lane_numbers(i) < waiting
            u, v = uniform_pair(source.key, bits_of(stream), source.position, number)
            k, accepted = attempt(where(real, n, 1e3), where(real, odds, 1.0), u - 0.5, v, False)
            scatter(out, queue, i, waiting, k)
            left = _enqueue(queue, left, lane, stream, n, odds, real & ~accepted)
        waiting = left
        if not waiting:
            break


@inline
def attempt(n: Vector, odds: Vector, u: Vector, v: Vector, squeeze_only: bool) -> tuple[Vector, Mask]:
    """A proposal from u in (-1/2, 1/2), and whether v in (0, 1) accepts it. The letters are Hörmann's."""
    share = 1.0 / (1.0 + odds)
    p, q = lesser(odds, 1.0) * share, greater(odds, 1.0) * share
    sd = sqrt(n * p * q)
    b = fma(sd, 2.53, 1.15)
    a = fma(b, 0.0248, fma(p, 0.01, -0.0873))
    edge = 0.5 - fabs(u)
    steepness = a / edge
    k = floor(fma(fma(steepness, 2.0, b), u, fma(n, p, 0.5)))
    accepted = (edge >= 0.07) & (v * b <= fma(b, 0.92, -4.2))
    if not squeeze_only:
        possible, mode = (k >= 0.0) & (k <= n), floor(fma(n, p, p))
        height = v * fma(b, 2.83, 5.1) * sd * edge / (b * fma(b, edge, steepness))
        accepted |= possible & (log_in_range(height) <= log_mass_ratio(where(possible, k, mode), mode, n, p, q))
    return where(odds > 1.0, n - k, k), accepted


@inline
def log_mass_ratio(k: Vector, mode: Vector, n: Vector, p: Vector, q: Vector) -> Vector:
    """log P(k) / P(mode). The paper's form is rearranged so that its rounding grows with k - mode, not with n."""
    distance, below, above = k - mode, mode + 1.0, n - mode + 1.0
    return (
        distance * log_in_range(p * (above - distance) / (q * (k + 1.0)))
        - (below - 0.5) * log1p_in_range(distance / below)
        - (above - 0.5) * log1p_in_range(-distance / above)
        + (stirling_series(below) + stirling_series(above))
        - (stirling_error(k + 1.0) + stirling_error(above - distance))
    )
