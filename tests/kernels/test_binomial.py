import math

import numpy as np
import pytest
from goodness import FALSE_ALARM, Z_LIMIT, pvalue_against, z_score
from lanes import binomials
from scipy import stats

from binomia.kernels.binomial import INVERSION_LIMIT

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


def test_inversion_is_right_on_either_side_of_each_step_of_the_cdf():
    """Single precision can't tell these uniforms from the step, so each must be doubted and then settled."""
    rng, size = np.random.default_rng(6), 30_000
    n = np.floor(10 ** (9 * rng.random(size) ** 3))
    p = np.minimum(-np.expm1(-rng.uniform(0, INVERSION_LIMIT, size) / n), rng.uniform(0.01, 0.5, size))
    k = np.minimum(rng.binomial(n.astype(int), p), n - 1)
    j = np.arange(120)[:, None]  # the masses are summed here, as SciPy's CDF is out by 1e-8 at large n
    masses = np.cumprod(np.vstack([np.exp(n * np.log1p(-p)), (n - j) / (j + 1) * p / (1 - p)]), axis=0)
    step, nudge = masses.cumsum(axis=0)[k.astype(int), np.arange(size)], 10 ** rng.uniform(-12, -4, size)
    clear = stats.binom.pmf([k, k + 1], n, p).min(axis=0) > 2 * nudge
    # One doubtful lane has its whole vector settled, so each case gets a vector to itself.
    trials = np.outer(n, np.arange(32) == 0).ravel()
    for side, expected in ((-1, k), (1, k + 1)):
        drawn = binomials(trials, p.repeat(32), uniforms=np.minimum(step * (1 + side * nudge), 1 - 1e-9).repeat(32))
        assert (drawn[::32] == expected)[clear].all()


def test_a_proposal_of_0_among_millions_is_rejected():
    """In single precision, 0 + 1/2 successes can't be told from none."""
    assert abs(binomials(2e7, 0.5, uniforms=0.854922594611789, size=1)[0] - 1e7) < 1e4
