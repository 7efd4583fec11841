"""x^y for a block of lanes. Vectors settle the nine in ten whose rounding is beyond doubt, and `pow` does the rest.

So every result is correctly rounded or the platform's own. `x_low` is what rounding took from `x`.
"""

import math

from binomia.kernels.elementary import (
    LN2_HIGH,
    LN2_LOW,
    SMALLEST_NORMAL,
    nearest_power_of_2,
    split_by_power_of_2,
)
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.queue import Queue
from binomia.kernels.simd import (
    WIDTH,
    Mask,
    Operand,
    Pointer,
    Vector,
    fabs,
    fma,
    horner,
    lane_numbers,
    read,
    store,
    store_kept,
)

_ATANH_SERIES = tuple(2 / k for k in range(23, 1, -2))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(15, 2, -1))


@subroutine
def raise_to_powers(out: Pointer, lanes: int, bases: Operand, exponents: Operand, queue: Queue) -> None:
    waiting = 0
    for i in range(0, lanes, WIDTH):
        x, y = read(bases, i), read(exponents, i)
        value, is_sure = _power(x, y)
        store(out, i, value)
        store_kept(queue.x, waiting, x, ~is_sure)
        store_kept(queue.y, waiting, y, ~is_sure)
        waiting = store_kept(queue.lane, waiting, lane_numbers(i), ~is_sure)
    for j in range(waiting):
        out[int(queue.lane[j])] = queue.x[j] ** queue.y[j]


@inline
def _add(larger: Vector, smaller: Vector) -> tuple[Vector, Vector]:
    total = larger + smaller
    return total, (larger - total) + smaller


@inline
def _power(x: Vector, y: Vector) -> tuple[Vector, Mask]:
    """exp(y log x) to about 59 bits, and whether all that lies within its error, or a good `pow`'s, rounds alike."""
    k, m, _ = split_by_power_of_2(x)
    f = m - 1.0
    divisor, divisor_low = _add(2.0, f)
    reciprocal = 1.0 / divisor
    s = f * reciprocal
    s_low, square = fma(-s, divisor_low, fma(-s, divisor, f)) * reciprocal, s * s
    tail = s * square * horner(square, _ATANH_SERIES)
    log, log_low = _add(k * LN2_HIGH, s + s)
    log, log_low = _add(log, tail + fma(k, LN2_LOW, fma(s_low, fma(square, 2.0, 2.0), log_low)))

    product = y * log
    n, scale = nearest_power_of_2(product)
    r, r_low = _add(fma(n, -LN2_HIGH, product), fma(n, -LN2_LOW, fma(y, log_low, fma(y, log, -product))))
    second = 0.5 * r * r
    higher = fma(r * r * r, horner(r, _EXP_SERIES), fma(0.5 * r, r, -second))
    linear, linear_low = _add(1.0, r)
    value, value_low = _add(linear, second)
    value_low = higher + fma(r_low, value + higher, linear_low + value_low)

    doubt = fma(fabs(y * tail), 2.0**-50, fma(fabs(product), 2.0**-65, 2.0**-57))
    above, below = value + (value_low + doubt), value + (value_low - doubt)
    return above * scale, (above == below) & (x >= SMALLEST_NORMAL) & (x < math.inf) & (fabs(product) < 700.0)
