import math

import mpmath
import numba
import numpy as np
import pytest
from goodness import FALSE_ALARM, Z_LIMIT, pvalue_against, z_score
from lanes import binomials
from scipy import stats

from binomia.kernels.binomial import INVERSION_LIMIT, attempt, log_mass_ratio
from binomia.kernels.simd import WIDTH, load, pointer_to, spread, store, where

DRAWS = 400_000


def either_side_of_the_limit(n):
    p = -math.expm1(-INVERSION_LIMIT / n)
    return [(n, side) for near in (p * (1 - 1e-9), p * (1 + 1e-9)) for side in (near, 1 - near)]


CASES = [
    *((n, p) for n in (1, 2, 7, 40, 700, 10**4, 10**7) for p in (0.003, 0.1, 0.37, 0.9, 0.999)),
    *((n, p) for n in (1, 92, 93, 1000) for p in (0.5 - 1e-12, 0.5, 0.5 + 1e-12)),
    *(case for n in (93, 200, 10**4, 10**12) for case in either_side_of_the_limit(n)),
    *((10**12, p) for p in (1e-17, 1e-15, 1e-12, 1e-10, 1e-6, 0.3, 0.5, 1 - 1e-6, 1 - 1e-12)),
]


@pytest.mark.parametrize(("n", "p"), CASES)
def test_draws_follow_the_law(n, p):
    assert pvalue_against(binomials(n, p, size=DRAWS, seed=n), stats.binom(n, p)) > FALSE_ALARM


@pytest.mark.parametrize(("n", "p"), [(7, 0.1), (700, 0.05), (1000, 0.3), (10**12, 0.3)])
def test_the_harness_rejects_a_mean_that_is_off_by_a_fiftieth_of_an_sd(n, p):
    shifted = p + 0.02 * math.sqrt(p * (1 - p) / n)
    assert pvalue_against(binomials(n, shifted, size=DRAWS), stats.binom(n, p)) < FALSE_ALARM


def test_the_harness_rejects_the_usual_approximations():
    rng, law = np.random.default_rng(1), stats.binom(1000, 0.07)
    assert pvalue_against(rng.normal(law.mean(), law.std(), DRAWS).round(), law) < FALSE_ALARM
    assert pvalue_against(rng.poisson(law.mean(), DRAWS), law) < FALSE_ALARM


@pytest.mark.parametrize(
    ("n", "p", "expected"), [(0, 0, 0), (0, 0.4, 0), (0, 1, 0), (1e12, 0, 0), (1e12, 1, 1e12), (1, 1e-17, 0)]
)
def test_certain_draws(n, p, expected):
    assert (binomials(n, p, size=1000) == expected).all()


def test_a_tiny_chance_among_many_does_not_round_to_zero():
    threshold = 1 - 2.4999968750026041753e-6
    assert binomials(5e10, 5e-17, uniforms=threshold + np.array([-1e-14, 1e-14])).tolist() == [0, 1]


def test_lanes_of_different_regimes_do_not_disturb_each_other():
    rng = np.random.default_rng(2)
    n, p = np.floor(10 ** rng.uniform(0, 6, DRAWS)), rng.uniform(0.01, 0.99, DRAWS)
    draws = binomials(n, p)
    z = (draws - n * p) / np.sqrt(n * p * (1 - p))
    assert max(z_score(z, 0), z_score(z**2, 1)) < Z_LIMIT
    alone = binomials(np.where(np.arange(DRAWS) % 37, 0, n), p)
    assert (alone[::37] == draws[::37]).all()


def test_inversion_is_the_quantile_function():
    rng = np.random.default_rng(3)
    n = np.floor(10 ** rng.uniform(0, 9, 20_000))
    p, u = (
        np.minimum(-np.expm1(-rng.uniform(0, INVERSION_LIMIT, n.size) / n), rng.uniform(0.3, 0.5)),
        rng.random(n.size),
    )
    k = binomials(n, p, uniforms=u)
    assert ((stats.binom.cdf(k - 1, n, p) < u) & (u <= stats.binom.cdf(k, n, p))).all()


def test_the_extreme_uniforms_give_possible_values():
    rng = np.random.default_rng(4)
    n = np.floor(10 ** rng.uniform(0, 12, 50_000))
    p = np.minimum(-np.expm1(-INVERSION_LIMIT * rng.random(n.size) ** 3 / n), rng.uniform(0, 0.5, n.size))
    highest, lowest = binomials(n, p, uniforms=1 - 2**-53), binomials(n, p, uniforms=2**-53)
    assert (stats.binom.sf(highest - 1, n, p) > 1e-17).all()
    assert (stats.binom.sf(highest, n, p) < 2e-13).all()
    assert (stats.binom.cdf(lowest - 1, n, p) < 2**-52).all()


@numba.njit(error_model="numpy")
def _rejection_parts(n, p, u, v, ks, out):
    to, q, odds = pointer_to(out.ctypes.data), spread(1 - p), spread(p / (1 - p))
    for i in range(0, len(u), WIDTH):
        us, vs = load(pointer_to(u.ctypes.data), i), load(pointer_to(v.ctypes.data), i)
        for row, squeeze_only in enumerate((True, False)):
            k, accepted = attempt(spread(n), odds, us, vs, squeeze_only)
            store(to, row * len(u) + i, where(accepted, k, -1.0))
    mode = spread(np.floor((n + 1) * p))
    store(to, 2 * len(u), log_mass_ratio(load(pointer_to(ks.ctypes.data), 0), mode, spread(n), spread(p), q))


@pytest.mark.parametrize(("n", "p"), [(93, 0.5), (1000, 0.0625), (10**6, 0.25), (10**12, 2**-33), (10**12, 0.375)])
def test_rejection_has_the_right_ratios_and_a_squeeze_inside_them(n, p):
    sd, mode = math.sqrt(n * p * (1 - p)), math.floor((n + 1) * p)
    ks = np.floor(np.linspace(mode - 12 * sd, mode + 12 * sd, WIDTH)).clip(0, n)
    u, v = np.random.default_rng(5).random((2, 2**18))
    out = np.empty((3, len(u)))
    _rejection_parts(float(n), p, u - 0.5, v, ks, out)
    squeezed = out[0] >= 0
    assert squeezed.mean() > 0.5
    assert (out[1, squeezed] == out[0, squeezed]).all()
    with mpmath.workdps(40):

        def log_mass(k):
            return k * mpmath.log(mpmath.mpf(p) / (1 - p)) - mpmath.loggamma(k + 1) - mpmath.loggamma(n - k + 1)

        expected = [float(log_mass(int(k)) - log_mass(mode)) for k in ks]
    assert out[2, :WIDTH] == pytest.approx(expected, abs=1e-14 * 12 * sd, rel=0)
