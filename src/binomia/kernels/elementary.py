"""exp, log and their kin for vectors, without branches, and right to a few units in the last place."""

import math

from binomia.kernels.jit import inline, subroutine
from binomia.kernels.simd import (
    Vector,
    any_of,
    bits_of,
    fabs,
    floor,
    fma,
    fmod,
    from_bits,
    greater,
    horner,
    lesser,
    spread,
    where,
)

LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has few enough bits to multiply exactly
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in a float's lowest bits
_LOWEST_EXPONENT, _HIGHEST_EXPONENT = -708.0, 709.4  # between these, the power of 2 in exp(x) is a normal float
_BITS_OF_ONE, _BITS_OF_ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD
SMALLEST_NORMAL = 2.0**-1022

# Series, highest power first, cut where the next term falls below 2^-53 over the range that each is used on.
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(19, 1, -2))
_STIRLING_SERIES = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
STIRLING_START = 16
_SINE_SERIES = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(21, 0, -2))
# (1 + 2x) erfcx(x) as a polynomial in (x - 4) / (x + 4), fitted by mpmath.chebyfit to within 5e-17.
_ERFCX_SERIES = (
    *(9.655408225482863e-10, 1.5712153638319064e-09, -1.2544825403855518e-08, -1.6357383982124768e-08),
    *(1.0683442926744586e-07, 7.111912428010423e-08, -8.218020654813044e-07, 2.980596055322769e-07),
    *(5.707239573693257e-06, -1.1225140354449658e-05, -2.439811794207995e-05, 0.0001506231178516207),
    *(-0.00019925700412184815, -0.0007577737141838885, 0.005031970032548695, -0.01619773397992426),
    *(0.0371675155318432, -0.06633036582050367, 0.09373283499865172, -0.10103906603585294),
    *(0.0680970542546862, 0.015379652102610162, -0.1396211168405625, 1.2329951186255526),
)


@inline
def nearest_power_of_2(x: Vector) -> tuple[Vector, Vector]:
    """(k, 2^k), where 2^k is within a factor of root 2 of exp(x)."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    return rounded - _ROUNDER, from_bits((bits_of(rounded) << 52) + _BITS_OF_ONE)


@inline
def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """(2^k, exp(r) - 1), where x = k log 2 + r."""
    k, scale = nearest_power_of_2(x)
    r = fma(k, -LN2_LOW, fma(k, -LN2_HIGH, x))
    return scale, fma(r * r, horner(r, _EXP_SERIES), r)


@inline
def exp_in_range(x: Vector) -> Vector:
    """exp(x) for |x| up to 708."""
    scale, excess = _exp_parts(x)
    return fma(scale, excess, scale)


@inline
def exp(x: Vector) -> Vector:
    return where(x < _LOWEST_EXPONENT, 0.0, where(x > _HIGHEST_EXPONENT, math.inf, exp_in_range(x)))


@inline
def expm1(x: Vector) -> Vector:
    scale, excess = _exp_parts(greater(_LOWEST_EXPONENT, x))
    return where(x > _HIGHEST_EXPONENT, math.inf, fma(scale, excess, scale - 1.0))


@inline
def split_by_power_of_2(x: Vector) -> tuple[Vector, Vector, Vector]:
    """(k, m, 2^-k), where x = 2^k m and m is within a factor of root 2 of 1."""
    biased = (bits_of(x) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)) >> 52
    k = from_bits(biased + bits_of(_ROUNDER)) - (_ROUNDER + 1023)
    shift = (biased << 52) - _BITS_OF_ONE
    return k, from_bits(bits_of(x) - shift), from_bits(_BITS_OF_ONE - shift)


@inline
def _log_of_sum(x: Vector, remainder: Vector) -> Vector:
    """log(x + remainder) for a positive, normal x and a remainder below its last place."""
    k, m, scale = split_by_power_of_2(x)
    f = fma(remainder, where(k < 64.0, scale, 0.0), m - 1.0)
    s = f / (2.0 + f)  # log m = 2 atanh(s)
    square = s * s
    return fma(k, LN2_HIGH, fma(k, LN2_LOW, fma(s, fma(square, horner(square, _ATANH_SERIES), -f), f)))


@inline
def log_in_range(x: Vector) -> Vector:
    """log(x) for a positive, normal x."""
    return _log_of_sum(x, spread(0.0))


@inline
def log1p_in_range(x: Vector) -> Vector:
    """log(1 + x) for a finite x above -1."""
    rounded = 1.0 + x
    return _log_of_sum(rounded, x - (rounded - 1.0))


@inline
def _with_limits_of_log(x: Vector, ordinary: Vector) -> Vector:
    return where(x > 0.0, where(x < math.inf, ordinary, x), where(x == 0.0, -math.inf, math.nan))


@inline
def log(x: Vector) -> Vector:
    tiny = x < SMALLEST_NORMAL
    return _with_limits_of_log(x, log_in_range(where(tiny, x * 2.0**54, x)) - where(tiny, 54 * math.log(2), 0.0))


@inline
def log1p(x: Vector) -> Vector:
    return _with_limits_of_log(1.0 + x, log1p_in_range(x))


@inline
def sin_within_a_quarter_turn(x: Vector) -> Vector:
    return x * horner(x * x, _SINE_SERIES)


@subroutine
def erfcx(x: Vector) -> Vector:
    """exp(x^2) erfc(|x|), which keeps its digits where erfc underflows."""
    size = fabs(x)
    return horner(1.0 - 8.0 / (size + 4.0), _ERFCX_SERIES) / fma(2.0, size, 1.0)


@inline
def mod(x: Vector, y: Vector) -> Vector:
    """Python's x % y."""
    quotient = floor(x / y)
    rest, is_plain = fma(-y, quotient, x), (fabs(quotient) < 2.0**50)
    if any_of(~is_plain):
        rest = where(is_plain, rest, fmod(x, y))
    rest = where(quotient == 0.0, x, rest)
    return where(((rest < 0.0) & (y > 0.0)) | ((rest > 0.0) & (y < 0.0)), rest + y, rest)


@inline
def stirling_series(x: Vector) -> Vector:
    """`stirling_error` for x of at least STIRLING_START."""
    reciprocal = 1.0 / x
    return reciprocal * horner(reciprocal * reciprocal, _STIRLING_SERIES)


@subroutine
def _stirling_error_by_recurrence(x: Vector) -> Vector:
    shifted, rising = x + STIRLING_START, spread(1.0)
    for k in range(1, STIRLING_START + 1):
        rising *= (x + k) / shifted
    return fma(x + 0.5, log_in_range(shifted / x), stirling_series(shifted)) - (log_in_range(rising) + STIRLING_START)


@inline
def stirling_error(x: Vector) -> Vector:
    """log x! - log(sqrt(2 pi x) (x / e)^x) for a real x above 0."""
    error = stirling_series(x)
    small = x < STIRLING_START
    if any_of(small):
        error = where(small, _stirling_error_by_recurrence(lesser(x, STIRLING_START)), error)
    return error
