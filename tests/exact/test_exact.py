import math
from fractions import Fraction

import exact_references as rational
import goodness
import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

import binomia as bn
from binomia.exact import law_at_end
from binomia.exact.epidemic import Epidemic, States
from binomia.exact.solving import solve

SIR = bn.Model.load("sir")
CHANCES = [Fraction(0), Fraction(1, 2**40), Fraction(1, 8), Fraction(5, 8), Fraction(1)]


def law(s, i, a, b, until=None):
    return bn.final_size(SIR.replace(S=s, I=i, a=float(a), b=float(b)), until=until).probabilities


@pytest.mark.parametrize("a", CHANCES)
@pytest.mark.parametrize("b", CHANCES)
def test_small_populations_match_rational_arithmetic(a, b):
    for s, i in ((4, 1), (2, 3), (0, 2), (3, 0)):
        assert_allclose(law(s, i, a, b), rational.size_by_steps(s, i, a, b), rtol=1e-12, atol=1e-140)
        for steps in (0, 3):
            assert_allclose(law(s, i, a, b, steps), rational.size_in_time(s, i, a, b, steps), rtol=1e-12, atol=1e-140)


def test_a_law_in_time_across_several_vectors_matches_rational_arithmetic():
    a, b = Fraction(1, 8), Fraction(1, 4)
    assert_allclose(law(36, 1, a, b, 2), rational.size_in_time(36, 1, a, b, 2), rtol=1e-12)


@pytest.mark.parametrize(("i", "b"), [(15, 0.3), (16, 2**-30), (17, 0.999), (70, 0.3)])
def test_the_joint_law_across_batches_of_infectives_is_that_of_two_binomials_a_step(i, b):
    s, a = 40, 0.01
    expected, counts = np.zeros((2, s + 1, s + i + 1)), np.arange(s + i + 1)
    expected[0, s, i] = 1
    staying = stats.binom.pmf(counts, counts[:, None], 1 - b)
    for _ in range(3):
        for left, new in zip(*np.tril_indices(s + 1), strict=True):
            after = (expected[0, left] * stats.binom.pmf(new, left, 1 - (1 - a) ** counts)) @ staying
            expected[1, left - new, new:] += after[: len(counts) - new]
        expected = np.array([expected[1], 0 * expected[1]])
    states, found = solve(Epidemic(s, i, -math.log1p(-a), -math.log1p(-b)), 3, lambda _: None), expected[1]
    found[s - states.infected, states.infectives] = states.probabilities
    assert_allclose(found, expected[0], rtol=1e-11, atol=1e-140)


@pytest.mark.parametrize(
    ("s", "i", "a", "b"), [(130, 1, 1 / 64, 1), (150, 40, 1 / 512, 0.25), (260, 2, 1 / 512, 0.25), (250, 1, 0.5, 0.5)]
)
def test_populations_at_which_the_textbook_system_cancels(s, i, a, b):
    with mpmath.workdps(500):
        expected = rational.size_by_triangular_system(s, i, mpmath.mpf(a), mpmath.mpf(b))
    assert_allclose(law(s, i, a, b), expected, rtol=1e-12, atol=1e-140 if s + i <= 200 else 1e-19)


def test_published_reed_frost_laws():
    """The figures of the R package chainbinomial."""
    model = bn.Model.load("reed-frost").replace(S=3, p=0.23)
    assert_allclose(bn.final_size(model).probabilities, [0.4565330, 0.2425560, 0.1840275, 0.1168835], atol=1e-7)
    assert_allclose(
        bn.final_size(model, until=2).probabilities, [0.4565330, 0.2425560, 0.2173554, 0.0835557], atol=1e-7
    )


@pytest.mark.parametrize(
    ("b", "never"), [(0.1, 166.8967569), (0.2, 409.0891240), (0.3, 686.0904565), (0.4, 910.6702509)]
)
def test_known_means(b, never):
    assert 1000 - bn.final_size(SIR.replace(b=b)).mean() == pytest.approx(never, abs=1e-7)


@pytest.mark.parametrize("until", [12, None])
def test_the_simulator_agrees_at_a_thousand(until):
    """A right law fails with chance goodness.FALSE_ALARM, and one whose `a` is 2% out is rejected."""
    runs = bn.simulate(SIR, until=until or 400, every=until or 400, runs=200_000, rng=4).isel(time=-1)
    sizes = 1000 - runs["S"].to_numpy()
    assert until or not runs["I"].any()
    assert goodness.pvalue(sizes, law(1000, 1, 0.0005, 0.2, until)) > goodness.FALSE_ALARM
    assert goodness.pvalue(sizes, law(1000, 1, 0.00051, 0.2, until)) < goodness.FALSE_ALARM


@settings(max_examples=25)
@given(st.integers(1, 300), st.integers(1, 70), st.floats(-4, 0), st.floats(0.5, 1))
def test_the_law_in_time_settles_on_the_final_one(s, i, log_a, b):
    assert_allclose(law(s, i, 10**log_a, b, 2000), law(s, i, 10**log_a, b), atol=1e-13)


@pytest.mark.parametrize("a", [1e-4, 0.004, 0.03, 1])
def test_one_step_at_the_largest_population_is_binomial(a):
    expected = stats.binom.pmf(np.arange(1351), 1350, 1 - (1 - a) ** 150)
    assert_allclose(law(1350, 150, a, 0.3, 1), expected, rtol=1e-10, atol=1e-19)


def test_tiny_chances_give_the_continuous_time_epidemic():
    assert_allclose(law(500, 1, 4e-303, 1e-300), law(500, 1, 4e-18, 1e-15), atol=1e-13)
    assert law(500, 1, 4e-303, 1e-300)[0] == pytest.approx(1 / 3, rel=1e-12)


def test_a_hundred_thousand_susceptibles_follow_the_large_population_theory():
    n, b = 100_000, 0.2
    major = bn.major_outbreak(bn.final_size(SIR.replace(S=n, a=0.5 / n, b=b)))
    dying_out = optimize.brentq(lambda x: b / (math.exp(0.5 * (1 - x)) - 1 + b) - x, 0, 0.9)
    attack_rate = optimize.brentq(lambda x: 1 - math.exp(-2.5 * x) - x, 0.1, 1)
    assert (major.probability, major.mean_size / n) == pytest.approx((1 - dying_out, attack_rate), abs=1e-4)


def test_many_first_cases():
    i, a, b = 200_000, 1e-6, 0.5
    escapes = [math.exp(-i * math.log1p(math.expm1(-n * math.log1p(-a)) / b)) for n in (1, 2)]
    assert law(1, i, a, b)[0] == pytest.approx(escapes[0], rel=1e-9)
    assert law(2, i, a, b)[0] == pytest.approx(escapes[1], rel=1e-9)


@pytest.mark.parametrize(
    ("changes", "until", "message"),
    [
        ({"S": 10**12}, None, "limited to 200,000 susceptibles"),
        ({"I": 10**9}, None, "limited to 1,000,000 infectives"),
        ({"S": 1500}, 5, "limited to 1,500 susceptibles and infectives together, not 1,501"),
        ({}, 1e6, "limited to 100,000"),
        ({}, 2.5, "between two steps"),
        ({}, -1, "until must be"),
    ],
)
def test_limits(changes, until, message):
    with pytest.raises(bn.InputError, match=message):
        bn.final_size(SIR.replace(**changes), until=until)


def test_a_law_checks_its_own_mass(monkeypatch):
    monkeypatch.setattr(law_at_end, "_final_size", lambda *_: 0)
    with pytest.raises(ArithmeticError, match="adds up to 0"):
        bn.final_size(SIR)
    with pytest.raises(ArithmeticError, match="adds up to nan"):
        States(np.zeros(1, int), np.zeros(1, int), np.array([np.nan])).checked(Epidemic(1, 1, 1, 1))


@pytest.mark.parametrize(
    ("epidemic", "steps"), [(Epidemic(20_000, 1, 2e-5, 0.2), None), (Epidemic(50, 1, 0.01, 0.2), 9)]
)
def test_long_work_returns_to_python_along_the_way(epidemic, steps):
    shares = []
    solve(epidemic, steps, shares.append)
    assert len(shares) > 4
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_major_outbreak_starts_at_the_dip_or_the_threshold_given():
    humps = bn.Discrete(range(6), [0.3, 0.1, 0.05, 0.15, 0.3, 0.1])
    assert bn.major_outbreak(humps)[:3] == pytest.approx((0.6, 2, 2.25 / 0.6))
    assert bn.major_outbreak(humps, threshold=5)[:3] == pytest.approx((0.1, 5, 5))
    assert bn.major_outbreak(humps, threshold=6).probability == 0
    assert "2 or more" in str(bn.major_outbreak(humps))


def test_one_hump_makes_the_threshold_a_tenth_of_the_susceptibles():
    for model, probability in ((SIR.replace(a=1e-4), 0), (SIR.replace(I=100), 1), (SIR.replace(b=0), 1)):
        assert bn.major_outbreak(bn.final_size(model))[:2] == pytest.approx((probability, 100), abs=1e-8)
    with pytest.raises(bn.InputError, match="as final_size returns"):
        bn.major_outbreak(bn.Discrete([0.1, 0.2], [1, 1]))


@pytest.mark.parametrize(("susceptibles", "until"), [(1000, None), (100, None), (300, 2)])
def test_the_largest_size_is_possible_however_unlikely(susceptibles, until):
    model = bn.Model.load("sir").replace(a=1e-5, S=susceptibles)
    assert bn.final_size(model, until=until).ppf(1) == susceptibles
    assert bn.final_size(model.replace(a=0), until=until).ppf(1) == 0
