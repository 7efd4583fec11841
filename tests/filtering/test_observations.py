import mpmath
import numpy as np
import pytest
from goodness import FALSE_ALARM, pvalue_against
from scipy import stats

import binomia as bn
from binomia.models.observations import FAMILIES


def log_density(observation, count):
    """Nothing moves in this model, so its likelihood is the density of one row, as the kernel works it out."""
    model = bn.Model(compartments={"X": 1}, observations={"y": observation})
    return bn.log_likelihood(model, {"t": [1], "y": [count]}).value


def counts_around(mean, sd, most=1e12):
    return sorted({int(np.clip(count, 0, most)) for count in (0, 1, 15, 16, mean - 3 * sd, mean, mean + 5 * sd, most)})


def assert_matches(observation, counts, reference):
    with mpmath.workdps(150):
        for count in counts:
            # The rounding of the mean alone moves the answer by 1e-16 times the distance from it.
            assert log_density(observation, count) == pytest.approx(float(reference(count)), rel=1e-12, abs=2e-9)


@pytest.mark.parametrize("mean", [1e-200, 1e-6, 0.5, 15.5, 1234.5, 1e9, 0.999e12])
def test_poisson_density(mean):
    exact = mpmath.mpf(mean)
    assert_matches(
        f"poisson({mean!r} * X)",
        counts_around(mean, mean**0.5),
        lambda y: y * mpmath.log(exact) - exact - mpmath.loggamma(y + 1),
    )


@pytest.mark.parametrize(("n", "p"), [(1, 0.5), (20, 0.3), (763, 0.999), (10**12, 1e-11), (10**12, 0.25)])
def test_binomial_density(n, p):
    exact = mpmath.mpf(p)
    assert_matches(
        f"binomial({n} * X, {p!r})",
        counts_around(n * p, (n * p * (1 - p)) ** 0.5, n),
        lambda y: mpmath.log(mpmath.binomial(n, y)) + y * mpmath.log(exact) + (n - y) * mpmath.log(1 - exact),
    )


@pytest.mark.parametrize(("mean", "size"), [(3, 1e-8), (0.01, 0.5), (40, 7.5), (40, 1e30), (1e11, 2), (9e11, 1e13)])
def test_negative_binomial_density(mean, size):
    def reference(y):
        m, k = mpmath.mpf(mean), mpmath.mpf(size)
        ways = mpmath.loggamma(y + k) - mpmath.loggamma(k) - mpmath.loggamma(y + 1)
        return ways + k * mpmath.log(k / (k + m)) + y * mpmath.log(m / (k + m))

    counts = counts_around(mean, (mean + mean**2 / size) ** 0.5)
    assert_matches(f"negative_binomial({mean!r} * X, {size!r})", counts, reference)


@pytest.mark.parametrize(
    ("observation", "only"),
    [
        ("poisson(0 * X)", 0),
        ("poisson(-(0 * X))", 0),
        ("negative_binomial(0 * X, 2)", 0),
        ("binomial(0 * X, 0.5)", 0),
        ("binomial(5 * X, 0)", 0),
        ("binomial(5 * X, 1)", 5),
        ("exactly(0.07 * 100 * X)", 7),
    ],
)
def test_a_certain_count_rules_out_the_others(observation, only):
    assert log_density(observation, only) == pytest.approx(0, abs=1e-14)
    for other in {1, 4, 6} - {only}:
        with pytest.warns(UserWarning, match="can't produce"):
            assert log_density(observation, other) == -np.inf


@pytest.mark.parametrize(
    ("family", "arguments", "law", "wrong"),
    [
        ("poisson", [3.0], stats.poisson(3), stats.poisson(3.05)),
        ("poisson", [1e12], stats.poisson(1e12), stats.poisson(1e12 + 4e4)),
        ("binomial", [1e12, 0.3], stats.binom(10**12, 0.3), stats.binom(10**12, 0.3 + 2e-8)),
        ("negative_binomial", [6.0, 2.0], stats.nbinom(2, 2 / 8), stats.nbinom(2.15, 2.15 / 8.15)),
        ("negative_binomial", [6.0, 1e30], stats.poisson(6), stats.poisson(6.08)),
    ],
)
def test_samplers(family, arguments, law, wrong):
    draws = FAMILIES[family].sample(np.random.default_rng(1), *(np.full(200_000, each) for each in arguments))
    assert pvalue_against(draws, law) > FALSE_ALARM > pvalue_against(draws, wrong)
