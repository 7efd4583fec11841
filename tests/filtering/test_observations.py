import mpmath
import numpy as np
import pytest
from goodness import FALSE_ALARM, pvalue, pvalue_against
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


@pytest.mark.parametrize(
    ("n", "p", "size"), [(1, 0.5, 2), (20, 0.3, 0.01), (763, 0.999, 50), (10**9, 1e-7, 1e4), (10**6, 0.25, 1e20)]
)
def test_beta_binomial_density(n, p, size):
    def reference(y):
        a, b = mpmath.mpf(p) * size, (1 - mpmath.mpf(p)) * size
        return mpmath.log(mpmath.binomial(n, y) * mpmath.beta(y + a, n - y + b) / mpmath.beta(a, b))

    counts = counts_around(n * p, (n * p * (1 - p) * (size + n) / (size + 1)) ** 0.5, n)
    assert_matches(f"beta_binomial({n} * X, {p!r}, {size!r})", counts, reference)


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (-40, 2), (3.3, 0.01), (15.5, 4), (1e4, 30), (1e9, 1e6), (5, 1e9)])
def test_rounded_normal_density(mean, sd):
    def reference(y):
        high, low = ((y - mpmath.mpf(mean) + half) / sd for half in (0.5, -0.5))
        if y > mean and y:
            return mpmath.log(mpmath.ncdf(-low) - mpmath.ncdf(-high))
        return mpmath.log(mpmath.ncdf(high) - mpmath.ncdf(low) * bool(y))

    assert_matches(f"rounded_normal({mean!r} * X, {sd!r})", counts_around(mean, sd), reference)


@pytest.mark.filterwarnings("ignore:.*can't produce")
@pytest.mark.parametrize(
    ("observation", "only"),
    [
        ("beta_binomial(0 * X, 0.3, 2)", 0),
        ("beta_binomial(3 * X, 0, 2)", 0),
        ("beta_binomial(3 * X, 1, 2)", 3),
        ("rounded_normal(0 * X, 0)", 0),
        ("rounded_normal(2.2 * X, 0)", 2),
    ],
)
def test_beta_binomial_and_rounded_normal_without_scatter(observation, only):
    expected = [0 if count == only else -np.inf for count in range(5)]
    assert [log_density(observation, count) for count in range(5)] == pytest.approx(expected, abs=1e-12)


def test_beta_binomial_and_rounded_normal_samplers():
    def sample(family, *arguments):
        return FAMILIES[family].sample(np.random.default_rng(1), *(np.full(50_000, float(x)) for x in arguments))

    for n, p, size in [(30, 0.2, 5), (8, 0.5, 0.01)]:
        draws = sample("beta_binomial", n, p, size)
        right, wrong = (stats.betabinom.pmf(range(n + 1), n, q * size, (1 - q) * size) for q in (p, p * 1.05))
        assert pvalue(draws, right) > FALSE_ALARM > pvalue(draws, wrong)
    right, wrong = (np.diff([0, *stats.norm.cdf(np.arange(30) + 0.5, mean, 3), 1]) for mean in (1.2, 1.35))
    draws = sample("rounded_normal", 1.2, 3)
    assert pvalue(draws, right) > FALSE_ALARM > pvalue(draws, wrong)
