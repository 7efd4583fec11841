"""The exact law of an SIR after some steps, found by pushing the joint law of (S, I) forward.

From i infectives, the next number is the k newly infected plus those who stay, whose generating function is
(b + (1 - b) x)^i. The sum over i is therefore a polynomial in b + (1 - b) x, and Horner's rule gives it in positive
terms. A step costs people^3 at most, where a sum over every pair of draws would cost people^4.
"""

import math

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats, aligned_zeros
from binomia.exact.epidemic import Epidemic, Report, States
from binomia.exact.known_answers import steps_rightly
from binomia.kernels.jit import inline, kernel
from binomia.kernels.simd import WIDTH, Pointer, any_of, fma, lane_numbers, load, offset, pointer_to, store, where

# Binomial chances are built up from that of no infection, which can be 2^-people of the largest. Scaling keeps it
# within a float's range for up to 1,500 people.
_SCALE = 2.0**1000


def law_in_time(epidemic: Epidemic, steps: int, report: Report) -> States:
    susceptibles, infectives, infection, recovery = epidemic
    rows, columns = epidemic.people + 1, susceptibles + 2 * WIDTH
    law, following = np.zeros((2, rows, columns))
    law[infectives, susceptibles] = 1
    hazards = min(infection, 1e6) * np.arange(rows)
    all_escape = (np.exp(np.outer(hazards / -2, np.arange(columns))) * math.sqrt(_SCALE)) ** 2
    chances, ends, sums = -np.expm1(-hazards), np.empty(rows, np.int64), aligned_zeros((rows + 1) * WIDTH)
    for step in range(steps):
        if not _horizon(law, following, all_escape, chances, recovery, epidemic.negligible, ends, sums):
            break
        law, following = following, law
        report((step + 1) / steps)
    i, s = law.nonzero()
    return States(susceptibles - s, i, law[i, s]).checked(epidemic)


@inline
def _times_recovery(sums: Pointer, low: int, high: int, recovers: float, stays: float) -> None:
    """Multiply the polynomials, whose powers run from `low` to just under `high`, by `recovers` + `stays` x."""
    lower = load(sums, low * WIDTH)
    store(sums, low * WIDTH, recovers * lower)
    for at in range((low + 1) * WIDTH, (high + 1) * WIDTH, WIDTH):
        term = load(sums, at)
        store(sums, at, fma(recovers, term, stays * lower))
        lower = term


@kernel(
    "b1(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[::1], f8, f8, i8[::1], f8[::1])",
    check=lambda _: steps_rightly(law_in_time),
)
def _horizon(
    law: Floats,
    following: Floats,
    all_escape: Floats,
    chances: Floats,
    recovery: float,
    negligible: float,
    ends: NDArray[np.int64],
    scratch: Floats,
) -> bool:
    """Fill following[i, s], the law a step after law[i, s], and return True; or False if no infective is left."""
    rows, columns = law.shape
    top = 0
    for i in range(rows):
        end = min(columns, rows - i)
        while end and law[i, end - 1] == 0:
            end -= 1
        ends[i] = end
        top = i if end else top
    if top == 0:
        return False
    before, after = pointer_to(law.ctypes.data), pointer_to(following.ctypes.data)
    starts, sums = pointer_to(all_escape.ctypes.data), pointer_to(scratch.ctypes.data)
    recovers, stays, least = -math.expm1(-recovery), math.exp(-recovery), negligible * _SCALE
    for at in range(len(scratch)):
        sums[at] = 0.0

    # Each lane is one number of susceptibles after the step, and sums[k] its coefficient of x^k.
    for s in range(0, columns - 2 * WIDTH + 1, WIDTH):
        low, high = rows, 0
        for i in range(top, -1, -1):
            if low < high:
                _times_recovery(sums, low, high, recovers, stays)
                high += 1
            binomial, source, chance = load(starts, i * columns + s), offset(before, i * columns + s), chances[i]
            for k in range(ends[i] - s):
                term = binomial * load(source, k)
                if any_of(term > least):
                    store(sums, k * WIDTH, load(sums, k * WIDTH) + term)
                    low, high = min(low, k), max(high, k + 1)
                elif (s + WIDTH + k) * chance < k + 1 and not any_of(binomial > least):
                    break  # every lane is past its peak
                binomial *= lane_numbers(s + k + 1) * (chance / (k + 1))
            while low < high and not any_of(load(sums, low * WIDTH) > least):
                store(sums, low * WIDTH, 0.0)
                low += 1
            while low < high and not any_of(load(sums, (high - 1) * WIDTH) > least):
                high -= 1
                store(sums, high * WIDTH, 0.0)
        for i in range(rows - s):
            total = load(sums, i * WIDTH)
            store(after, i * columns + s, where(total > least, total, 0.0) * (1 / _SCALE))
            store(sums, i * WIDTH, 0.0)
    return True
