"""One attempt at a binomial draw, by transformed rejection (algorithm BTRD of Hörmann 1993, whose letters these are).

A point (u, v) proposes k by its u, and accepts it if v is under a curve. A box, the squeeze, lies wholly under that
curve, and one uniform both chooses the box and gives u within it. A point outside needs a second uniform and a test.
"""

from typing import NamedTuple

from binomia.kernels import rough
from binomia.kernels.elementary import log1p_in_range, log_in_range, stirling_error, stirling_series
from binomia.kernels.jit import inline, subroutine
from binomia.kernels.rough import ROUNDING
from binomia.kernels.simd import (
    Mask,
    Singles,
    Vector,
    any_of,
    fabs,
    floor,
    fma,
    greater,
    horner,
    lesser,
    narrowed,
    sqrt,
    where,
)

_HALF_BOX = 0.43  # the squeeze's extent in u, either side of 0


class Hat(NamedTuple):
    """What depends only on the law, with p the lesser of the two chances. The squeeze's top is at v = top / b."""

    n: Vector
    p: Vector
    q: Vector
    sd: Vector
    a: Vector
    b: Vector
    top: Vector


@inline
def hat_over(n: Vector, odds: Vector) -> Hat:
    share = 1.0 / (1.0 + odds)
    p, q = lesser(odds, 1.0) * share, greater(odds, 1.0) * share
    sd = sqrt(n * p * q)
    b = fma(sd, 2.53, 1.15)
    return Hat(n, p, q, sd, fma(b, 0.0248, fma(p, 0.01, -0.0873)), b, fma(b, 0.92, -4.2))


@inline
def _along_box(hat: Hat, uniform: Vector) -> Vector:
    return uniform * (hat.b / hat.top) - _HALF_BOX


@inline
def _propose(hat: Hat, u: Vector) -> Vector:
    return floor(fma(fma(hat.a / (0.5 - fabs(u)), 2.0, hat.b), u, fma(hat.n, hat.p, 0.5)))


@inline
def squeeze(n: Vector, odds: Vector, uniform: Vector) -> tuple[Vector, Mask]:
    """What `attempt` gives if its first uniform chooses the squeeze, and whether it does."""
    hat = hat_over(n, odds)
    u = _along_box(hat, uniform)
    k = _propose(hat, u)
    return where(odds > 1.0, n - k, k), u <= _HALF_BOX


@inline
def attempt(n: Vector, odds: Vector, first: Vector, second: Vector) -> tuple[Vector, Mask]:
    """A proposal from two uniforms, and whether it is accepted."""
    hat = hat_over(n, odds)
    u = _along_box(hat, first)
    # As `first` rises, it picks a point in the box, then in the strips to the box's right and left, then above them.
    inside, above = u <= _HALF_BOX, u >= 1 - _HALF_BOX
    u = where(above, second - 0.5, where(u < 0.5, u, u - 1.0))
    k = _propose(hat, u)
    accepted = inside | is_under_curve(hat, k, u, where(above, first * hat.b, second * hat.top))
    return where(odds > 1.0, n - k, k), accepted


@inline
def is_under_curve(hat: Hat, k: Vector, u: Vector, v_times_b: Vector) -> Mask:
    """Whether the point's height, as a share of the mode's mass, is within k's."""
    n, p, q, sd, a, b, _ = hat
    square, possible, mode = (0.5 - fabs(u)) * (0.5 - fabs(u)), (k >= 0.0) & (k <= n), floor(fma(n, p, p))
    height, unit = v_times_b * fma(b, 2.83, 5.1) * sd * square, b * b * fma(b, square, a)
    estimate, doubt = rough_log_mass_ratio(k, n, p, q)
    margin = estimate - rough.log(narrowed(height) / narrowed(unit))
    if any_of(possible & ~(fabs(margin) > doubt)):
        return possible & (log_in_range(height / unit) <= log_mass_ratio(where(possible, k, mode), mode, n, p, q))
    return possible & (margin > 0.0)


@subroutine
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


@inline
def rough_log_mass_ratio(k: Vector, n: Vector, p: Vector, q: Vector) -> tuple[Singles, Singles]:
    """`log_mass_ratio` without logs, and a bound on its error and that of the height, wherever it is above -200.

    Stirling's series about k + 1/2 makes -log P(k) the deviances of the successes and failures from their means in
    n + 1 trials, less 1/24 of their reciprocals. At the mode, which is within a half of the mean, the deviances come
    to x^2 / 2 times the precision. The bound is for the series, then for rounding, then for the terms left out.
    """
    mean = fma(n, p, p)
    x, x_of_mode = narrowed(lesser(k - mean + 0.5, 2.0**60)), narrowed(floor(mean) - mean) + 0.5
    successes, failures = narrowed(mean), narrowed(lesser(fma(n, q, q), 2.0**70))  # both caps are for a Poisson
    (one, one_square), (other, other_square) = _deviance(x, successes), _deviance(-x, failures)
    deviance, square = one + other, greater(one_square, other_square) + 2.0**-30
    precision = (successes + failures) / (successes * failures)
    # This is never much over 2, but rounding can take a factor to 0 where k is millions from the mean.
    reciprocals = lesser((successes + failures) / ((successes + x) * (failures - x)), 4.0)
    estimate = fma(reciprocals - precision, 1 / 24, 0.5 * precision * x_of_mode * x_of_mode) - deviance
    of_deviance = deviance * fma(square * square, 0.25 * square, 32 * ROUNDING)
    return estimate, of_deviance + fma(0.1 * precision, precision, 16 * ROUNDING)


@inline
def _deviance(x: Singles, mean: Singles) -> tuple[Singles, Singles]:
    """y log(y / mean) - x for y = mean + x, to within s^6 / 4 of itself, and s^2. This is Loader's series."""
    s = x / fma(mean, 2.0, x)
    square = s * s
    return x * fma(fma(s, square, square), horner(square, (1 / 7, 1 / 5, 1 / 3)), s), square
