"""Quantiles and shortest intervals of Beta distributions.

SciPy's own inverse is sometimes far out (at alpha = 1000 with a large beta, for one), so they are solved for on the
logit scale, where every Beta is log-concave.
"""

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.logmass import beta_remainder, deviance
from binomia.distributions.roots import Proposal, solve
from binomia.distributions.tails import lower_tail

WIDEST_LOGIT = 750.0  # beyond it, a rate rounds to 0 or 1


def logit_density(a: Floats, b: Floats, x: Floats, y: Floats, remainder: Floats) -> Floats:
    """x^a y^b / B(a, b), the density of logit X, given `remainder` = `beta_remainder(a, b)`."""
    excess = a * y - b * x
    return np.exp(-deviance(a, (a + b) * x, excess) - deviance(b, (a + b) * y, -excess) - remainder)


def lower_quantile(a: Floats, b: Floats, q: Floats) -> Floats:
    """The x with probability q below it."""
    return expit(logit_quantile(a, b, q))


def upper_quantile(a: Floats, b: Floats, q: Floats) -> Floats:
    """The x with probability q above it."""
    return expit(-logit_quantile(b, a, q))


def expit(t: Floats) -> Floats:
    """1 / (1 + exp(-t)), down to the smallest floats."""
    small = np.exp(-np.abs(t))
    return np.where(t < 0, small, 1.0) / (1 + small)


def logit_quantile(a: Floats, b: Floats, q: Floats) -> Floats:
    """The logit of the q quantile, which stays finite and exact where the quantile itself rounds to 0 or 1."""
    mirrored = q > 0.5
    a, b, q = np.where(mirrored, b, a), np.where(mirrored, a, b), np.where(mirrored, 1 - q, q)
    remainder = beta_remainder(a, b)
    log_beta = remainder - a * np.log1p(b / a) - b * np.log1p(a / b)
    # The tails of logit X lie under exp(a t) / (a B) and exp(-b t) / (b B), and meet those bounds far out.
    low = (np.log(q) + np.log(a) + log_beta) / a
    high = -(np.log1p(-q) + np.log(b) + log_beta) / b
    far_out = 40 + np.log1p(a + b)
    t = np.where(high > far_out, high, low)
    rest = np.flatnonzero((low > -far_out) & (high <= far_out))
    a, b, q, remainder, low, high = (array[rest] for array in (a, b, q, remainder, low, high))
    t[rest] = solve(_quantile_step, _first_guess(a, b, q, low, high), low - 1e-6, high + 1e-6, a, b, q, remainder)
    return np.where(mirrored, -t, t)


def _first_guess(a: Floats, b: Floats, q: Floats, low: Floats, high: Floats) -> Floats:
    """Fisher's z approximation (Abramowitz and Stegun 26.5.22), or a tail's bound where a shape is small."""
    z = -special.ndtri(q)
    ra, rb = 1 / (2 * np.maximum(a, 1) - 1), 1 / (2 * np.maximum(b, 1) - 1)
    h, spread = 2 / (ra + rb), (z * z - 3) / 6
    w = z * np.sqrt(h + spread) / h - (rb - ra) * (spread + 5 / 6 - 2 / (3 * h))
    guess = np.clip(np.log(a / np.maximum(b, 1)) - 2 * w, low, high)
    return np.where(a < 1, low, np.where((b < 1) & (high > np.log(a)), high, guess))


def _quantile_step(t: Floats, a: Floats, b: Floats, q: Floats, remainder: Floats) -> Proposal:
    x, y = expit(t), expit(-t)
    tail, density = lower_tail(a, b, x, y), logit_density(a, b, x, y, remainder)
    d = (q - tail) / density
    # The inverse's Taylor series needs only the log density's derivatives; c[k] is the k-th, times d^k.
    c1 = (a * y - b * x) * d
    c2 = -(a + b) * x * y * d * d
    c3 = c2 * (y - x) * d
    c4 = c2 * (1 - 6 * x * y) * d * d
    square = c1 * c1
    series = 1 - c1 / 2 + (2 * square - c2) / 6 + (c1 * (7 * c2 - 6 * square) - c3) / 24
    series += (square * (24 * square - 46 * c2) + 7 * c2 * c2 + 11 * c1 * c3 - c4) / 120
    reach = square - c2 + d * d
    step = np.where(reach < 0.25, d * series, np.log(q / tail) * tail / density)
    return Proposal(tail - q, step, reach < 1e-4)


def shortest_interval(a: Floats, b: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The shortest interval that holds `mass`. Without an inner peak, it starts from the end that is denser."""
    low, high = np.zeros_like(a), np.ones_like(a)
    peaked, flat = (a > 1) & (b > 1), (a == 1) & (b == 1)
    for chosen, end, quantile in ((a <= b, high, lower_quantile), (a > b, low, upper_quantile)):
        if (at := np.flatnonzero(chosen & ~peaked)).size:
            end[at] = quantile(a[at], b[at], mass[at])
    low[flat], high[flat] = (1 - mass[flat]) / 2, (1 + mass[flat]) / 2
    if (at := np.flatnonzero(peaked & (mass < 1))).size:
        low[at], high[at] = _around_peak(a[at], b[at], 1 - mass[at])
    return low, high


def _around_peak(a: Floats, b: Floats, outside: Floats) -> tuple[Floats, Floats]:
    """The two points of equal density that leave `outside` beyond them, found as one root: their distance in logit."""
    mirrored = a > b
    a, b = np.minimum(a, b), np.maximum(a, b)
    # The start is the width's series in 1 / shape, or the line that it tends to as a shape nears 1.
    z, curvature = -special.ndtri(outside / 2), 1 / (a - 1) + 1 / (b - 1)
    normal, limit = 2 * z * np.sqrt(curvature), -np.log(outside) * curvature
    series = 1 + ((z * z + 3) * curvature - (z * z + 39) / (a + b)) / 36
    start = np.minimum(normal * np.maximum(series, 0.3), normal + limit)
    width = solve(_width_step, start, np.zeros_like(a), 2 * (normal + limit), a, b, outside, beta_remainder(a, b))
    low, above_low, high, above_high = _level_ends(width, a, b)
    return np.where(mirrored, above_high, low), np.where(mirrored, above_low, high)


def _level_ends(width: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The two points of equal density that are `width` apart in logit, each with its exact distance from 1.

    Equal density means (a - 1) log(high / low) = (b - 1) log((1 - low) / (1 - high)), and those logs add to `width`.
    """
    width = np.maximum(width, 1e-100)
    share = width / ((a - 1) + (b - 1))
    left, right, whole = (1 - a) * share, (1 - b) * share, np.expm1(-width)
    high, above_low = np.expm1(left) / whole, np.expm1(right) / whole
    return high * np.exp(right), above_low, high, above_low * np.exp(left)


def _width_step(width: Floats, a: Floats, b: Floats, outside: Floats, remainder: Floats) -> Proposal:
    """Halley's step on the log of the probability outside, for a <= b."""
    low, above_low, high, above_high = _level_ends(width, a, b)
    tails = lower_tail(a, b, low, above_low) + lower_tail(b, a, above_high, high)
    powers = (a - 1) + (b - 1)
    mode, gap, at_low, at_high = (a - 1) / powers, high - low, low * above_low, high * above_high
    # As the width grows, each end moves in logit by the other's distance from the mode, over the gap.
    before, after = mode - low, high - mode
    falls, rises = at_low * after / gap, at_high * before / gap
    growth = falls + rises
    bend = rises * ((above_high - high) * before + at_low) - falls * ((above_low - low) * after - at_high)
    hazard = logit_density(a, b, high, above_high, remainder) / at_high * growth / tails
    curve = (bend / growth - growth - powers * before * after) / gap + hazard
    step = np.log(tails / outside) / hazard
    step /= np.maximum(1 + step * curve / 2, 0.5)
    return Proposal(outside - tails, step, np.abs(step) < 1e-4 * width)
