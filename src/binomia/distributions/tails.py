"""A Beta's tail probabilities, from SciPy's incomplete beta functions, steered around the cases that they get wrong.

`betainc` is quick. `betaincc` is several times slower, but keeps more digits. Where both shapes are large, a series
of our own takes their place.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.logmass import excess_successes

UNDERFLOW = 700.0  # past this logit a double can't hold the rate, and a tail is the first term of its series

_EXPANSION_FROM = 1e5  # from here it is within 1e-12, while SciPy 1.16 is out by 2e-16 times the smaller shape
_WIDEST = 45.0  # standard deviations, past which the tail of such shapes underflows


def lower_tail(a: Floats, b: Floats, x: Floats, y: Floats) -> Floats:
    """P(X <= x) for X ~ Beta(a, b), given y = 1 - x too, since only the smaller of them has all its digits."""
    if (large := np.minimum(a, b) > _EXPANSION_FROM).any():
        tail = np.empty_like(x)
        for part, method in ((large, _expansion), (~large, lower_tail)):
            tail[part] = method(a[part], b[part], x[part], y[part])
        return tail
    strength = a + b
    if strength.max(initial=0) > 300:
        a, b = _off_whole_numbers(a, strength), _off_whole_numbers(b, strength)
    tail = special.betainc(a, b, x)
    # Rounding x moves it by up to 1e-16, which matters very near 1, or where the distribution is narrow.
    redo = (y < 1e-4) | (y < 0.5) & (strength > 1e8 * y)
    # Far out, with a small b, a power of x can underflow inside betainc though the tail itself doesn't.
    redo |= (tail < 1e-200) & (b < 41) & (x > 0.01)
    if (at := np.flatnonzero(redo)).size:
        tail[at] = special.betaincc(b[at], a[at], y[at])
    return tail


def _expansion(a: Floats, b: Floats, x: Floats, y: Floats) -> Floats:
    """A uniform expansion about the normal, in the manner of Temme's.

    Let u be x in standard units, and r the signed root of twice its deviance. The density of r is exactly the normal's
    times r / u, up to a constant. As a power series in r, that ratio can be integrated by parts, term by term.
    """
    strength = a + b
    spread = np.sqrt(a * b / strength)
    rounding = np.where(x < y, a * (x - (1 - y)), b * ((1 - x) - y))  # makes good that of the larger of x and y
    excess = np.clip(excess_successes(b, a, y, x) + rounding, -_WIDEST * spread, _WIDEST * spread)
    r = np.copysign(np.sqrt(2 * (a * _above_log1p(excess / a) + b * _above_log1p(-excess / b))), excess)
    # The coefficients of r^1 to r^7 in r / u, which follow from u du/dr = r (1 + skew u - u^2 / strength).
    skew = (b - a) / strength / spread
    p, q = skew * skew + 3 / strength, skew * (2 * skew * skew + 9 / strength)
    p2 = p * p
    ratio = [-skew / 3, p / 12, -q / 135, p2 / 864, p * q / 5670, -(75 * p2 * p + 16 * q * q) / 777600, p2 * q / 51030]
    series = term = term_above = np.zeros_like(r)
    for power in reversed(range(len(ratio))):
        term, term_above = ratio[power] + (power + 2) * term_above, term
        series = series * r + term
    correction = np.exp(-r * r / 2) * series / (np.sqrt(2 * np.pi) * (1 + term_above))
    return np.maximum(special.ndtr(r) - correction, 0)  # ndtr underflows first


def _above_log1p(z: Floats) -> Floats:
    """z - log(1 + z) without the cancellation, for z within 0.15 of 0."""
    v = z / (2 + z)
    v2 = v * v
    return v * (z - 2 * v2 * (1 / 3 + v2 * (1 / 5 + v2 * (1 / 7 + v2 * (1 / 9 + v2 * (1 / 11 + v2 / 13))))))


def _off_whole_numbers(shape: Floats, strength: Floats) -> Floats:
    """A small shape, raised by its last bit.

    For whole shapes, one under 40, SciPy sums binomial terms, with an error of 1e-16 times the other shape.
    """
    return shape * np.where((shape < 40) & (strength > 300), 1 + 2.0**-52, 1.0)


def cdf(a: Floats, b: Floats, x: Floats) -> Floats:
    """P(X <= x), for x from 0 to 1."""
    return lower_tail(a, b, x, 1 - x)


def sf(a: Floats, b: Floats, x: Floats) -> Floats:
    """P(X > x), for x from 0 to 1."""
    return lower_tail(b, a, 1 - x, x)


def logit_cdf(alpha: ArrayLike, beta: ArrayLike, u: ArrayLike) -> Floats:
    """P(logit X <= u) for X ~ Beta(alpha, beta). The upper tail is `logit_cdf(beta, alpha, -u)`."""
    arrays = np.broadcast_arrays(alpha, beta, u)
    a, b, t = (array.ravel() for array in arrays)
    with np.errstate(all="ignore"):
        result = lower_tail(a, b, special.expit(t), special.expit(-t))
    if (far := np.flatnonzero(np.abs(t) > UNDERFLOW)).size:
        a, b, t = a[far], b[far], t[far]
        shape = np.where(t < 0, a, b)
        log_tail = np.minimum(-shape * np.abs(t) - np.log(shape) - special.betaln(a, b), 0)
        result[far] = np.where(t < 0, np.exp(log_tail), -np.expm1(log_tail))
    return result.reshape(arrays[0].shape)
