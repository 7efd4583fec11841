"""The exact law of an SIR once it is over.

The final size doesn't depend on the order in which infectives act, so they take turns. In a turn, one infective thins
the susceptibles binomially and then may recover. That is a walk on (s susceptible, r recovered) which never turns
back, and ends where r = people - s. Its probabilities are sums of positive terms, so nothing cancels. They are found
a row of equal s at a time, and only in the band of r, about sqrt(people) wide, where they aren't negligible.
"""

import math

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import CACHE_LINE, Floats, aligned_zeros
from binomia.checks import require_memory
from binomia.exact.epidemic import Epidemic, Report, States
from binomia.exact.known_answers import ends_rightly
from binomia.kernels.jit import inline, kernel
from binomia.kernels.simd import WIDTH, Pointer, any_of, fma, load, offset, pointer_to, store

_WORK_PER_CALL = 10**8  # multiplications: a few hundredths of a second


def law_at_end(epidemic: Epidemic, report: Report) -> States:
    susceptibles, infectives, infection, recovery = epidemic
    if not (susceptibles and infectives and infection and recovery):
        infected = np.array([susceptibles if infectives and infection else 0])
        return States(infected, (infected + infectives) * (recovery == 0), np.ones(1))
    # After this many turns, and so at most this many recoveries, no susceptible is left but for a negligible chance.
    turns = math.log(susceptibles / epidemic.negligible) / infection + 2
    width = (int(min(epidemic.people, turns)) // WIDTH + 1) * WIDTH
    height = _most_infected_in_a_turn(epidemic) + 1
    require_memory("the exact law", 8.0 * height * width, advice="use fewer people, or simulate")
    arrivals, entries = aligned_zeros(height * (width + CACHE_LINE)).reshape(height, -1), aligned_zeros(width)
    spans = np.full((height, 2), [width, 0])
    spans[susceptibles % height] = 0, WIDTH
    law, weights, s = np.zeros(susceptibles + 1), np.empty(height), susceptibles
    while s:
        s = _final_size(
            s, epidemic.people, infection, recovery, epidemic.negligible, arrivals, spans, entries, weights, law
        )
        report(1 - s / susceptibles)
    law[-1] = arrivals[0].sum()
    (infected,) = law.nonzero()
    return States(infected, np.zeros_like(infected), law[infected]).checked(epidemic)


def _most_infected_in_a_turn(epidemic: Epidemic) -> int:
    n, odds = epidemic.susceptibles, math.expm1(min(epidemic.infection, 700))
    most, weight, negligible = max(int(n * odds / (1 + odds)) if odds < n else n, 1), 1.0, epidemic.negligible
    while most < n and weight > negligible:
        weight *= (n - most) / (most + 1) * odds
        most += 1
    return most


@inline
def _binomial_band(
    s: int, hazard: float, negligible: float, most: int, weights: Pointer
) -> tuple[int, int, int, float]:
    """Fill weights[k] in proportion to the chance that a turn infects k >= 1. Return k's least, mode, most, and sum."""
    odds = math.expm1(hazard)
    mode = min(max(int((s + 1) * -math.expm1(-hazard)), 1), most)
    first, last, total, weights[mode] = mode, mode, 1.0, 1.0
    weight = 1.0
    while last < most and weight > negligible:
        weight *= (s - last) / (last + 1) * odds
        last += 1
        weights[last] = weight
        total += weight
    weight = 1.0
    while first > 1 and weight > negligible:
        weight *= first / ((s - first + 1) * odds)
        first -= 1
        weights[first] = weight
        total += weight
    return first, mode, last, total


@inline
def _trimmed(entries: Pointer, low: int, high: int, least: float) -> tuple[int, int]:
    while low < high and not any_of(load(entries, low) > least):
        low += WIDTH
    while low < high and not any_of(load(entries, high - WIDTH) > least):
        high -= WIDTH
    return low, high


@kernel(
    "i8(i8, i8, f8, f8, f8, f8[:, ::1], i8[:, ::1], f8[::1], f8[::1], f8[::1])",
    check=lambda _: ends_rightly(law_at_end),
)
def _final_size(
    s: int,
    people: int,
    infection: float,
    recovery: float,
    negligible: float,
    ring: Floats,
    spans: NDArray[np.int64],
    row: Floats,
    band: Floats,
    law: Floats,
) -> int:
    """Work down from row s for a while, filling in law[size], and return the next row to do.

    ring[s % height, r] is the chance that a turn's infections land on (s, r), and is 0 outside that row's `spans`.
    """
    (height, pitch), susceptibles, work = ring.shape, len(law) - 1, 0
    rows, entries, weights = pointer_to(ring.ctypes.data), pointer_to(row.ctypes.data), pointer_to(band.ctypes.data)
    recovers, stays = -math.expm1(-recovery), math.exp(-recovery)
    while s > 0 and work < _WORK_PER_CALL:
        slot = s % height
        low, high, arrivals = spans[slot, 0], spans[slot, 1], offset(rows, slot * pitch)
        spans[slot, 0], spans[slot, 1] = pitch, 0
        if low >= high:
            s -= 1
            continue

        # Turns in which nothing happens are skipped, so the cost doesn't grow as the chances shrink.
        infects, only_recovers = -math.expm1(-infection * s), math.exp(-infection * s) * recovers
        down, along = infects / (infects + only_recovers), only_recovers / (infects + only_recovers)

        # entries[r] is the chance that some turn starts at (s, r); `carried` is the part that came by a recovery.
        carried = 1.0 if s == susceptibles else 0.0
        passed_on, end = recovers + stays * along, min(people - s, len(row))
        high = min(high, end)
        for r in range(low, high):
            arrived, arrivals[r] = arrivals[r], 0.0
            entered = carried + stays * arrived
            entries[r] = entered if entered > negligible else 0.0
            carried = along * carried + passed_on * arrived
        while high < end and carried > negligible:
            entries[high] = carried
            carried *= along
            high += 1
        if high == people - s:
            law[susceptibles - s] = carried
        while high % WIDTH:
            entries[high] = 0.0
            high += 1

        first, mode, last, total = _binomial_band(s, infection, negligible, min(s, height - 1), weights)
        for k, stop, way in ((mode, last + 1, 1), (mode - 1, first - 1, -1)):
            left, right = low, high
            while k != stop and left < right:
                weight = weights[k] * (down / total)
                left, right = _trimmed(entries, left, right, negligible / weight)
                if left < right:
                    target = slot - k + (height if k > slot else 0)
                    spans[target, 0], spans[target, 1] = min(spans[target, 0], left), max(spans[target, 1], right)
                    landing = offset(rows, target * pitch)
                    for r in range(left, right, WIDTH):
                        store(landing, r, fma(weight, load(entries, r), load(landing, r)))
                work += right - left
                k += way
        work += 8 * (high - low + last - first)
        s -= 1
    return s
