"""A binomial's quantile, by summing its masses from 0 until every lane has reached its uniform. p is at most a half."""

import numpy as np

from binomia.kernels import rough
from binomia.kernels.elementary import exp_in_range
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.rough import ROUNDING
from binomia.kernels.simd import (
    Mask,
    Singles,
    Vector,
    Words,
    any_of,
    bits_of_singles,
    fma,
    from_short_words,
    halves,
    lesser,
    narrowed,
    singles_from_bits,
    spread,
    where,
)

_TERMS = 160  # under 1e-23 of any law that is inverted lies beyond
_TERMS_PER_TEST = 4
_COUNTS = np.arange(1, _TERMS + 1, dtype=np.uint32)
_RECIPROCALS = (1 / _COUNTS).astype(np.float32)
# Too small to matter, these keep singles from becoming subnormal, which is many times slower.
_LEAST_ODDS, _LEAST_MASS = 2.0**-50, 2.0**-120


@subroutine
def invert(n: Vector, hazard: Vector, odds: Vector, uniform: Vector) -> Vector:
    """The least k whose CDF reaches `uniform`."""
    exponent, scale, count = n * hazard, fma(n, odds, odds), spread(0.0)
    mass = exp_in_range(-exponent)
    # The computed masses may sum to just under 1. Shrinking the uniform by their rounding keeps it within reach.
    excess = fma(-uniform, fma(exponent, -(2.0**-50), 1 - 2.0**-50), mass)
    for k in range(1, _TERMS + 1):
        if not any_of(excess < 0.0):
            break
        count = where(excess < 0.0, k, count)
        mass *= fma(scale, 1 / k, -odds)
        excess += mass
    return count


@inline
def invert_roughly(n: Vector, hazard: Vector, odds: Vector, uniform: Vector) -> tuple[Vector, Mask]:
    """`invert` in single precision, and the lanes whose uniform is too near a step of the CDF for that to be sure.

    With e = n * hazard, the relative error of the CDF, in ROUNDINGs, is at most e + 6 from the first mass, 5 e from the
    ratios of masses, 2 e from the sums, and 3 from rounding the uniform and taking it away. `doubt` covers that.
    The search is for the uniform less the doubt, so it is sure if it then passes the uniform plus the doubt.
    """
    floored = odds + _LEAST_ODDS
    exponent, level = narrowed(n * hazard), narrowed(uniform)
    scale, shift = narrowed(fma(n, odds, floored)), -narrowed(floored)
    mass, doubt = rough.exp(-exponent), level * fma(exponent, 8 * ROUNDING, 16 * ROUNDING)
    excess = mass - (level - doubt)
    least = _labelled(excess, 0)
    for first in range(0, _TERMS, _TERMS_PER_TEST):
        for pair in range(0, _TERMS_PER_TEST, 2):  # two masses at a time, as each would wait for the last
            odd, even = np.uint64(first + pair), np.uint64(first + pair + 1)
            ratio = fma(scale, _RECIPROCALS[odd], shift)
            between = fma(mass, ratio, excess)
            mass = fma(mass, ratio * fma(scale, _RECIPROCALS[even], shift), _LEAST_MASS)
            excess = between + mass
            least = lesser(lesser(least, _labelled(between, _COUNTS[odd])), _labelled(excess, _COUNTS[even]))
        if not any_of(excess < 0.0):
            break
    # A label can add 1% to an excess. Past n, the masses are only rounding.
    return lesser(from_short_words(halves(0, least)), n), singles_from_bits(least) < 2.02 * doubt


@inline
def _labelled(excess: Singles, k: int) -> Words:
    """An excess with k in place of its last bits.

    As unsigned integers, negative floats are the largest. The others rise with k, or else tie but for k. So the least
    of these is the first excess that isn't negative, and one minimum finds both it and its k.
    """
    return halves(bits_of_singles(excess), k)
