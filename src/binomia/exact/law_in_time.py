"""The exact law of an SIR after some steps, found by pushing the joint law of (S, I) forward.

From i infectives, the next number is the k newly infected plus those who stay, whose generating function is
(b + (1 - b) x)^i. The sum over i is therefore a polynomial in b + (1 - b) x, and Horner's rule gives it in positive
terms. A step costs people^3 at most, where a sum over every pair of draws would cost people^4.

The rule is applied at two levels. A batch of neighbouring i makes a short polynomial, which stays in the fastest
cache. The long one, of all batches so far, is then multiplied only once a batch, by a power of b + (1 - b) x.
"""

import math

import numpy as np

from binomia.arrays import Floats, Integers, aligned_zeros
from binomia.exact.epidemic import Epidemic, Report, States
from binomia.exact.known_answers import steps_rightly
from binomia.kernels.jit import inline, kernel
from binomia.kernels.simd import (
    WIDTH,
    Pointer,
    Vector,
    any_of,
    fma,
    lane_numbers,
    load,
    offset,
    pointer_to,
    store,
    where,
)

# Binomial chances are built up from that of no infection, which can be 2^-people of the largest. Scaling keeps it
# within a float's range for up to 1,500 people.
_SCALE = 2.0**1000
_BATCH = 16
_UNCHECKED = 8  # terms added between two checks of whether the rest are negligible; at most a vector's width
_RECIPROCALS = 1 / np.arange(1, 2048)


def law_in_time(epidemic: Epidemic, steps: int, report: Report) -> States:
    susceptibles, infectives, infection, recovery = epidemic
    rows, columns = epidemic.people + 1, susceptibles + 2 * WIDTH
    law, following = np.zeros((2, rows, columns))
    ends, following_ends = np.zeros((2, rows), np.int64)
    law[infectives, susceptibles], ends[infectives] = 1, susceptibles + 1
    hazards, by_vector = (
        min(infection, 1e6) * np.arange(rows),
        np.arange(columns // WIDTH * WIDTH).reshape(-1, 1, WIDTH),
    )
    all_escape = (np.exp(hazards[:, None] / -2 * by_vector) * math.sqrt(_SCALE)) ** 2  # [s // WIDTH, i, s % WIDTH]
    recovers, stays = -math.expm1(-recovery), math.exp(-recovery)
    staying = np.array([math.comb(_BATCH, j) * stays**j * recovers ** (_BATCH - j) for j in range(_BATCH + 1)])
    chances, tallest, negligible = -np.expm1(-hazards), np.empty(rows), epidemic.negligible
    polynomials = aligned_zeros(2 * (rows + WIDTH + 3 * _BATCH) * WIDTH).reshape(2, -1)
    for step in range(steps):
        if not ends[1:].any():
            break
        _horizon(
            law,
            ends,
            following,
            following_ends,
            all_escape,
            chances,
            recovery,
            staying,
            negligible,
            tallest,
            polynomials,
        )
        law, ends, following, following_ends = following, following_ends, law, ends
        report((step + 1) / steps)
    i, s = law.nonzero()
    return States(susceptibles - s, i, law[i, s]).checked(epidemic)


# A polynomial has a vector of coefficients for each power, and is 0 outside the powers from `low` to just under `high`.


@inline
def _times_recovery(polynomial: Pointer, low: int, high: int, recovers: float, stays: float) -> None:
    """Multiply by `recovers` + `stays` x."""
    lower = load(polynomial, low * WIDTH)
    store(polynomial, low * WIDTH, recovers * lower)
    for at in range((low + 1) * WIDTH, (high + 1) * WIDTH, WIDTH):
        term = load(polynomial, at)
        store(polynomial, at, fma(recovers, term, stays * lower))
        lower = term


@inline
def _times_batch(polynomial: Pointer, low: int, high: int, staying: Pointer) -> None:
    """Multiply by the sum of staying[j] x^j. Two powers are found at once, from the top, so that they share loads."""
    for at in range((high + _BATCH - 1) * WIDTH, (low - 1) * WIDTH, -2 * WIDTH):
        term = load(polynomial, at - WIDTH)
        upper, lower = staying[0] * load(polynomial, at), staying[0] * term
        for j in range(1, _BATCH + 1):
            upper = fma(staying[j], term, upper)
            term = load(polynomial, at - (j + 1) * WIDTH)
            lower = fma(staying[j], term, lower)
        store(polynomial, at, upper)
        store(polynomial, at - WIDTH, lower)


@inline
def _add_infections(
    polynomial: Pointer, row: Pointer, all_escape: Vector, s: int, end: int, chance: float, least: float
) -> int:
    """Add x^k times the chance that k of s + k are infected, times row[s + k]. Return the first k that is left out.

    The row is 0 from `end` on, and binomial chances below `least` don't count.
    """
    binomial, survivors, k = all_escape, lane_numbers(s), 0
    while s + k < end:
        is_past_peak = (s + WIDTH + k) * chance < k + 1
        if is_past_peak and not any_of(binomial > least):
            break
        for _ in range(_UNCHECKED):
            store(polynomial, k * WIDTH, fma(binomial, load(row, s + k), load(polynomial, k * WIDTH)))
            binomial *= fma(survivors, chance * _RECIPROCALS[np.uintp(k)], chance)
            k += 1
    return k


@inline
def _greatest(vector: Pointer, most: float) -> float:
    if any_of(load(vector, 0) > most):
        for lane in range(WIDTH):
            most = max(most, vector[lane])
    return most


@inline
def _trimmed(polynomial: Pointer, low: int, high: int, least: float) -> tuple[int, int]:
    while low < high and not any_of(load(polynomial, (high - 1) * WIDTH) > least):
        high -= 1
        store(polynomial, high * WIDTH, 0.0)
    while low < high and not any_of(load(polynomial, low * WIDTH) > least):
        store(polynomial, low * WIDTH, 0.0)
        low += 1
    return low, high


@kernel(
    "none(f8[:, ::1], i8[::1], f8[:, ::1], i8[::1], f8[:, :, ::1], f8[::1], f8, f8[::1], f8, f8[::1], f8[:, ::1])",
    check=lambda _: steps_rightly(law_in_time),
)
def _horizon(
    law: Floats,
    ends: Integers,
    following: Floats,
    following_ends: Integers,
    all_escape: Floats,
    chances: Floats,
    recovery: float,
    staying: Floats,
    negligible: float,
    tallest: Floats,
    polynomials: Floats,
) -> None:
    """Fill following[i, s], the law a step after law[i, s]. Each row i of either is 0 from its ends[i] on."""
    (rows, columns), top, widest = law.shape, 0, 0
    before, after = pointer_to(law.ctypes.data), pointer_to(following.ctypes.data)
    starts, taps = pointer_to(all_escape.ctypes.data), pointer_to(staying.ctypes.data)
    batch = pointer_to(polynomials.ctypes.data)
    whole = offset(batch, polynomials.shape[1] + (_BATCH + 1) * WIDTH)  # with zeros below it for `_times_batch`
    recovers, stays, least = -math.expm1(-recovery), math.exp(-recovery), negligible * _SCALE
    for i in range(rows):
        top, widest = i if ends[i] else top, max(widest, ends[i])
        for at in range(i * columns, i * columns + following_ends[i], WIDTH):
            store(after, at, 0.0)
        following_ends[i], tallest[i] = 0, 0.0  # the latter is the row's greatest chance from s on

    # Each lane is one number of susceptibles after the step.
    for s in range((widest - 1) // WIDTH * WIDTH, -1, -WIDTH):
        low = high = 0
        for first in range(top // _BATCH * _BATCH, -1, -_BATCH):
            reach = 0
            for i in range(min(first + _BATCH - 1, top), first - 1, -1):
                if reach:
                    _times_recovery(batch, 0, reach, recovers, stays)
                    reach += 1
                if s < ends[i]:
                    row, escape = offset(before, i * columns), load(starts, s * rows + i * WIDTH)
                    tallest[i] = _greatest(offset(row, s), tallest[i])
                    added = _add_infections(batch, row, escape, s, ends[i], chances[i], least / tallest[i])
                    reach = max(reach, added)
                _, reach = _trimmed(batch, 0, reach, least)
            if low < high:
                _times_batch(whole, low, high, taps)
                high += _BATCH
            for at in range(0, reach * WIDTH, WIDTH):
                store(whole, at, load(whole, at) + load(batch, at))
                store(batch, at, 0.0)
            low, high = _trimmed(whole, 0 if reach else low, max(high, reach), least)
        for i in range(low, high):
            total = load(whole, i * WIDTH)
            store(after, i * columns + s, where(total > least, total, 0.0) * (1 / _SCALE))
            store(whole, i * WIDTH, 0.0)
            following_ends[i] = max(following_ends[i], s + WIDTH)
