"""Exact binomial draws for a block of lanes, each with its own n and p.

A chance p arrives in two forms that keep their digits near 0 and near 1: its hazard -log(1 - p) and its odds
p / (1 - p). Lanes with small means use inversion where they stand. The others use rejection, in a queue that shrinks as
they are accepted.
"""

from binomia.kernels.elementary import log1p_in_range
from binomia.kernels.inversion import invert, invert_roughly
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.philox import ATTEMPTS, Source, uniform_pair
from binomia.kernels.queue import Queue, scatter
from binomia.kernels.rejection import attempt, squeeze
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
    lane_numbers,
    load,
    read,
    store,
    store_kept,
    where,
)

# Inversion serves while n * hazard, a little over the mean, is below this. Rejection is valid from a mean of 10, but
# a term of the search is so cheap that it is the faster up to about here.
INVERSION_LIMIT = 64.0
_FEWEST_TO_SQUEEZE = WIDTH // 4  # fewer lanes of a vector cost less in the queue than a squeeze of them all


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
        # Where p is over a half, failures are counted back from n. So a draw is |start - count|.
        start = where(odds > 1.0, n, 0.0)
        if any_of(odds > 1.0):
            mirrored = odds > 1.0
            odds = where(mirrored, 1.0 / odds, odds)
            hazard = where(mirrored, log1p_in_range(odds), hazard)
        large = n * hazard >= INVERSION_LIMIT
        if any_of(large):
            given, uniform, unsettled = read(oddses, i), read(uniforms, i), large
            if count_of(large) >= _FEWEST_TO_SQUEEZE:
                k, accepted = squeeze(n, given, uniform)
                start, unsettled = where(large, k, start), large & ~accepted
            store_kept(queue.uniform, waiting, uniform, unsettled)
            waiting = _enqueue(queue, waiting, lane_numbers(i), load(source.streams, i), n, given, unsettled)
            n = where(large, 0.0, n)
        store(out, i, start)
        if any_of(n > 0.0):
            count, doubtful = invert_roughly(n, hazard, odds, read(uniforms, i))
            if any_of(doubtful):
                count = invert(n, hazard, odds, read(uniforms, i))
            store(out, i, fabs(load(out, i) - count))
    if waiting:
        _draw_by_rejection(out, waiting, source, queue)


@inline
def _enqueue(queue: Queue, end: int, lane: Vector, stream: Vector, n: Vector, odds: Vector, chosen: Mask) -> int:
    store_kept(queue.lane, end, lane, chosen)
    store_kept(queue.stream, end, stream, chosen)
    store_kept(queue.x, end, n, chosen)
    return store_kept(queue.y, end, odds, chosen)


@subroutine
def _draw_by_rejection(out: Pointer, waiting: int, source: Source, queue: Queue) -> None:
    """Each pass makes one attempt, the first with the lane's own uniform. Most succeed, so ATTEMPTS is ample."""
    for number in range(1, ATTEMPTS):
        left = 0
        for i in range(0, waiting, WIDTH):
            lane, stream, n, odds = load(queue.lane, i), load(queue.stream, i), load(queue.x, i), load(queue.y, i)
            real = lane_numbers(i) < waiting
            first, second = uniform_pair(source.key, bits_of(stream), source.position, number)
            if number == 1:
                first = load(queue.uniform, i)
            k, accepted = attempt(where(real, n, 1e3), where(real, odds, 1.0), where(real, first, 0.5), second)
            scatter(out, queue, i, waiting, k)
            left = _enqueue(queue, left, lane, stream, n, odds, real & ~accepted)
        waiting = left
        if not waiting:
            break
