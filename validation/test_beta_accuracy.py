"""Beta's probabilities, quantiles and intervals against mpmath, over shapes from 1e-3 to 1e12."""

import functools
import itertools
import math

import mpmath as mp
import numpy as np
import pytest

import binomia as bn

TOLERANCE = 1e-9
SMALLEST = 2.3e-308
SHAPES = [1e-3, 0.03, 0.5, 1, 1.001, 2, 7.5, 39, 1000, 31622.7, 1e6, 1e9, 1e12]
RANDOM_PAIRS = (10 ** np.random.default_rng(1).uniform(-3, 12, (80, 2))).tolist()
VAST_PAIRS = [(1e12, 3e11), (1e11, 1e12), (6e10, 5e10), (3e10, 1e10), (2e9, 4e10), (1e12, 5e10), (2e13, 1e15)]
SWITCH_PAIRS = list(itertools.product([99_999.7, 100_000.3], [100_001, 9e5, 1e12]))  # either side of a change of method
PAIRS = [*itertools.product(SHAPES, repeat=2), *VAST_PAIRS, *SWITCH_PAIRS, *map(tuple, RANDOM_PAIRS)]
LEVELS = [1e-250, 1e-40, 1e-12, 1e-4, 0.025, 0.3, 0.5, 0.975, 1 - 1e-9]


@pytest.fixture(autouse=True)
def _sixty_digits():
    with mp.workdps(60):
        yield


def log_density(a, b, x):
    a, b, x = map(mp.mpf, (a, b, x))
    return (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) + mp.loggamma(a + b) - mp.loggamma(a) - mp.loggamma(b)


def continued_fraction(a, b, x):
    """The fraction of DLMF 8.17.22, by Lentz's method. mpmath's own betainc gives up on large shapes."""
    value, c, d = mp.mpf(1), mp.mpf(1), mp.mpf(0)
    for m in itertools.count():
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        before = value
        for term in (odd, even):
            d, c = 1 / (1 + term * d), 1 + term / c
            value *= c * d
        if abs(value / before - 1) < 1e-24:
            return 1 / value
    raise AssertionError


@functools.cache
def tails(a, b, x):
    """(P(X <= x), P(X > x))."""
    if not 0 < x < 1:
        return (0, 1) if x <= 0 else (1, 0)
    a, b, x = map(mp.mpf, (a, b, x))
    front = mp.exp(log_density(a, b, x)) * x * (1 - x)
    if x < (a + 1) / (a + b + 2):
        lower = front / a * continued_fraction(a, b, x)
        return lower, 1 - lower
    upper = front / b * continued_fraction(b, a, 1 - x)
    return 1 - upper, upper


def slack(x):
    """The error allowed in a rate: relative to its distance from the nearer end, as far as a float can show that."""
    return max(TOLERANCE * min(x, 1 - x), 4 * math.ulp(x), SMALLEST)


def assert_quantile(a, b, q, x, *, upper):
    if SMALLEST < x < 1 - 1e-12:
        assert abs(tails(a, b, x)[upper] - q) <= slack(x) * mp.exp(log_density(a, b, x)), (q, x)
    else:
        either_side = tails(a, b, x - slack(x))[upper], tails(a, b, x + slack(x))[upper]
        assert min(either_side) <= q <= max(either_side), (q, x)


@pytest.mark.parametrize(("a", "b", "x"), [(0.01, 3, 0.2), (40, 7.5, 0.9), (0.5, 0.5, 1e-8), (300, 200, 0.5)])
def test_the_reference_agrees_with_mpmath(a, b, x):
    assert abs(tails(a, b, x)[0] / mp.betainc(a, b, 0, x, regularized=True) - 1) < 1e-20


@pytest.mark.parametrize(("a", "b"), PAIRS)
def test_quantiles(a, b):
    beta = bn.Beta(a, b)
    for upper, method in enumerate([beta.ppf, beta.isf]):
        for q, from_array in zip(LEVELS, method(LEVELS), strict=True):
            assert_quantile(a, b, q, from_array, upper=upper)
            if abs(method(q) - from_array) > slack(from_array) / 10:
                assert_quantile(a, b, q, method(q), upper=upper)


@pytest.mark.parametrize(("a", "b"), PAIRS)
def test_probabilities_and_densities(a, b):
    beta = bn.Beta(a, b)
    for x in [*beta.ppf(LEVELS), *beta.isf(LEVELS), 1e-300, 0.3, 1 - 1e-15]:
        if SMALLEST < x < 1:
            for found, exact in zip((beta.cdf(x), beta.sf(x)), tails(a, b, x), strict=True):
                assert abs(found - exact) <= TOLERANCE * exact + 1e-290, x
            exact = log_density(a, b, x)
            assert abs(beta.logpdf(x) - exact) <= 1e-12 * max(10, abs(exact)), x


@pytest.mark.parametrize(("a", "b"), [(a, b) for a, b in PAIRS if min(a, b) > 1e5])
def test_large_shapes_keep_twelve_digits(a, b):
    beta = bn.Beta(a, b)
    for x in [*beta.ppf(LEVELS), *beta.isf(LEVELS)]:
        for found, exact in zip((beta.cdf(x), beta.sf(x)), tails(a, b, x), strict=True):
            assert abs(found - exact) <= 1e-12 * exact, x


@pytest.mark.parametrize(("a", "b"), [(a, b) for a, b in PAIRS if min(a, b) > 1])
@pytest.mark.parametrize("mass", [0.2, 0.95, 1 - 1e-9])
def test_shortest_intervals(a, b, mass):
    """The density is level at the ends, and the mass is right, to within what the ends' slack accounts for."""
    low, high = bn.Beta(a, b).hdi(mass)
    outer, inner = (low - slack(low), high + slack(high)), (low + slack(low), high - slack(high))
    heights = [[log_density(a, b, x) if 0 < x < 1 else -mp.inf for x in ends] for ends in (outer, inner)]
    assert max(heights[0]) <= min(heights[1]) or inner[0] >= (a - 1) / (a + b - 2) or inner[1] <= (a - 1) / (a + b - 2)
    least, most = (tails(a, b, left)[0] + tails(a, b, right)[1] for left, right in (outer, inner))
    assert least <= 1 - mass <= most


@pytest.mark.parametrize(("a", "b"), PAIRS)
def test_evidence(a, b):
    beta, a, b = bn.Beta(a, b), mp.mpf(a), mp.mpf(b)
    for n in [1, 30, 10**4, 10**8, 10**12]:
        for k in {0, 1, n // 3, n, *np.round(n * beta.ppf([1e-9, 0.4, 0.99])).astype(int).tolist()}:
            above, below = (n + 1, a + k, b + n - k, a + b), (k + 1, n - k + 1, a + b + n, a, b)
            exact = sum(map(mp.loggamma, above)) - sum(map(mp.loggamma, below))
            assert abs(beta.log_evidence(k, n) - exact) <= 1e-12 * max(10, abs(exact)), (k, n)
