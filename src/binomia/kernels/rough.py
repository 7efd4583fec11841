"""Functions in single precision, with bounds on their error.

A rough value never becomes a draw. It settles a comparison that lies beyond its error, and double precision does the
rest, so each draw is what double precision alone would give.
"""

import math

from binomia.kernels.jit import inline
from binomia.kernels.simd import Singles, bits_of_singles, fma, horner, singles_from_bits

ROUNDING = 2.0**-24
_ROUNDER = 1.5 * 2.0**23  # adding this leaves the nearest integer in a single's lowest bits
_BITS_OF_ONE, _BITS_OF_ROOT_HALF, _BITS_OF_ROUNDER = 0x3F800000, 0x3F3504F3, 0x4B400000
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(6, -1, -1))


@inline
def exp(x: Singles) -> Singles:
    """For |x| up to 87. The relative error is under (6 + |x| / 16) ROUNDING."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    series = horner(fma(rounded - _ROUNDER, -math.log(2), x), _EXP_SERIES)
    return singles_from_bits(bits_of_singles(series) + (bits_of_singles(rounded) << 23))


@inline
def log(x: Singles) -> Singles:
    """For a positive, normal x. The error is under (2 + 2 |log x|) ROUNDING."""
    biased = (bits_of_singles(x) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)) >> 23
    power = singles_from_bits(biased + _BITS_OF_ROUNDER) - (_ROUNDER + 127)
    rest = singles_from_bits(bits_of_singles(x) - ((biased << 23) - _BITS_OF_ONE))
    s = (rest - 1.0) / (rest + 1.0)
    return fma(power, math.log(2), s * horner(s * s, (2 / 7, 2 / 5, 2 / 3, 2.0)))
