import itertools
import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import binomia as bn
from binomia import Beta, Discrete, Mixture

shapes = st.floats(-3, 12).map(lambda power: 10.0**power)
betas = st.builds(Beta, shapes, shapes)
TABLE = Discrete([0, 0.1, 0.3, 0.4, 1], [1, 2, 3, 2, 1])
MIXTURE = Mixture([Beta(190, 580), Beta(0.5, 1)], [0.8, 0.2])


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(50):
        yield


def near(expected, rel=1e-9):
    return pytest.approx(float(expected), rel=rel, abs=1e-300)


def exact_prob_greater(a, b, c, d):
    """P(Beta(c, d) > Beta(a, b)) for a whole c, from the finite series of the second's upper tail."""
    a, b, d = map(mp.mpf, (a, b, d))
    return sum(mp.beta(a + i, b + d) / ((d + i) * mp.beta(1 + i, d)) for i in range(c)) / mp.beta(a, b)


def integral_over(a, b, function, kinks):
    """E function(X) for X ~ Beta(a, b), in x^a and (1 - x)^b on the two halves, which removes the singularities."""

    def half(a, b, function, kinks):
        cuts = [mp.mpf(x) ** a for x in sorted({0, 0.5, *(x for x in kinks if 0 < x < 0.5)})]
        return mp.quad(lambda s: (1 - s ** (1 / mp.mpf(a))) ** (b - 1) * function(s ** (1 / mp.mpf(a))), cuts) / a

    with mp.workdps(30):
        halves = half(a, b, function, kinks) + half(b, a, lambda x: function(1 - x), [1 - x for x in kinks])
        return halves / mp.beta(a, b)


def upper_tail(a, b, x):
    return mp.betainc(b, a, 0, min(max(1 - x, 0), 1), regularized=True)


@pytest.mark.parametrize(
    ("control", "treatment", "expected"),
    [
        ((470, 614), (494, 590), 0.8503084718643367506),
        ((1000000.5, 9000000.5), (1001342.5, 8998658.5), 0.84133738961983350432),
    ],
)
def test_cases_that_other_libraries_fail(control, treatment, expected):
    assert bn.compare(Beta(*control), Beta(*treatment)).prob_better == near(expected, 1e-12)


@settings(max_examples=60)
@given(shapes, shapes, st.integers(1, 12), shapes)
def test_prob_better_matches_the_finite_series(a, b, c, d):
    expected = exact_prob_greater(a, b, c, d)
    assert bn.compare(Beta(a, b), Beta(c, d)).prob_better == near(expected)
    assert bn.compare(Beta(b, a), Beta(d, c), better="lower").prob_better == near(expected)
    assert bn.prob_best([Beta(a, b), Beta(c, d)])[1] == near(expected)


@pytest.mark.parametrize("shapes", [(300, 100, 20, 400), (800, 200, 50, 950), (3e6, 7e6, 30, 2000.5)])
def test_tiny_probabilities_keep_their_digits(shapes):
    expected = exact_prob_greater(*shapes)
    assert 1e-300 < expected < 1e-80
    assert bn.compare(Beta(*shapes[:2]), Beta(*shapes[2:])).prob_better == near(expected)


@pytest.mark.parametrize(
    ("x", "y", "margin"),
    [((3, 7), (6, 5), 0.1), ((0.5, 0.5), (0.3, 2), -0.2), ((0.2, 3), (0.4, 0.7), 1e-6), ((2, 9), (3, 20), 0.9)],
)
def test_margins_match_mpmath(x, y, margin):
    expected = integral_over(*x, lambda t: upper_tail(*y, t + margin), [-margin, 1 - margin, 1e-6, 1e-3])
    assert bn.compare(Beta(*x), Beta(*y), margin=margin).prob_better == near(expected)
    assert bn.compare(Beta(*y), Beta(*x), margin=margin, better="lower").prob_better == near(expected)


@pytest.mark.parametrize("treatment", [Beta(3e11, 7e11), Beta(1e-3, 5), Beta(40, 0.01), Beta(2, 1e9)])
def test_against_a_flat_control_everything_follows_from_moments(treatment):
    result, mean, variance = bn.compare(Beta(1, 1), treatment), treatment.mean(), treatment.var()
    assert result.prob_better == near(mean)
    assert result.loss_control == near((mean**2 + variance) / 2)
    assert result.loss_treatment == near(((1 - mean) ** 2 + variance) / 2)


@pytest.mark.parametrize(("a", "c"), [(2, 5), (0.05, 0.02), (1e6, 3e6)])
def test_ratio_of_two_power_laws(a, c):
    # P(ratio <= r) is a r^c / (a + c) up to r = 1, and P(ratio > r) is c r^-a / (a + c) from there.
    def quantile(q):
        return (q * (a + c) / a) ** (1 / c) if q < a / (a + c) else ((1 - q) * (a + c) / c) ** (-1 / a)

    ratio = bn.compare(Beta(a, 1), Beta(c, 1), mass=0.9).ratio
    assert ratio == pytest.approx([quantile(q) for q in (0.5, 0.05, 0.95)], rel=1e-9, abs=0)


@pytest.mark.parametrize("margin", [1e-221, -1e-221, 1e-113, -1e-57])
def test_tiny_margins_matter_when_the_shapes_are_tiny(margin):
    x, y = Beta(0.003, 0.5), Beta(0.002, 0.003)
    assert bn.compare(x, y, margin=margin).prob_better + bn.compare(y, x, margin=-margin).prob_better == near(1)


def test_ratios_beyond_floats_are_zero_and_infinity():
    assert bn.compare(Beta(1e-3, 1), Beta(1e-3, 1)).ratio == pytest.approx((1, 0, math.inf))


def test_difference_of_two_uniforms_is_triangular():
    end = 1 - math.sqrt(0.05)
    assert bn.compare(Beta(1, 1), Beta(1, 1)).difference == pytest.approx((0, -end, end), abs=1e-11)


def test_a_trillion_trials_reach_the_normal_limit():
    x, y = Beta(3e11, 7e11), Beta(3e11 + 1e6, 7e11 - 1e6)
    result, spread = bn.compare(x, y, margin=5e-7), math.hypot(x.std(), y.std())
    assert result.prob_better == near(special.ndtr(5e-7 / spread))
    assert result.difference == pytest.approx(1e-6 + spread * special.ndtri([0.5, 0.025, 0.975]), rel=1e-8, abs=0)


@pytest.mark.parametrize("deviations", [3, 8, 20])
@pytest.mark.parametrize("trials", [1e11, 1e12])
def test_so_do_their_far_tails(trials, deviations):
    # Equal arms make the difference symmetric, which leaves only a tiny correction for its kurtosis.
    arm = Beta(0.3 * trials, 0.7 * trials)
    margin = deviations * math.sqrt(2) * arm.std()
    assert bn.compare(arm, arm, margin=margin).prob_better == near(special.ndtr(-deviations), 1e-7)


def test_whole_shapes_against_very_many_trials():
    assert bn.compare(Beta(20, 3e9), Beta(12, 1e9)).prob_better == near(exact_prob_greater(20, 3e9, 12, 1e9), 1e-12)


@settings(max_examples=15)
@given(betas, betas, st.floats(-1, 1, exclude_min=True, exclude_max=True))
def test_identities_hold_at_any_shapes(x, y, margin):
    ahead, behind = bn.compare(x, y, margin=margin), bn.compare(y, x, margin=-margin)
    assert ahead.prob_better + behind.prob_better == near(1)
    assert ahead.loss_control - ahead.loss_treatment == pytest.approx(y.mean() - x.mean(), rel=1e-9, abs=1e-14)
    assert ahead.difference.low <= ahead.difference.median <= ahead.difference.high


@pytest.mark.parametrize("margin", ["0", "0.1", "-0.3"])
def test_tables_match_exact_enumeration_and_ties_do_not_win(margin):
    x = {Fraction(value, 10): Fraction(weight, 10) for value, weight in [(0, 1), (3, 2), (6, 3), (7, 4)]}
    y = {Fraction(value, 10): Fraction(weight, 8) for value, weight in [(0, 1), (4, 2), (7, 1), (8, 4)]}
    pairs = [(u, v, x[u] * y[v]) for u, v in itertools.product(x, y)]

    def quantiles(contrast):
        law = sorted((contrast(u, v), p) for u, v, p in pairs)
        reached = list(zip(law, itertools.accumulate(p for _, p in law), strict=True))
        levels = Fraction(1, 2), Fraction(1, 10), Fraction(9, 10)
        return [float(next(value for (value, _), total in reached if total >= level)) for level in levels]

    arms = (Discrete(list(map(float, law)), list(map(float, law.values()))) for law in (x, y))
    result = bn.compare(*arms, margin=float(margin), mass=0.8)
    assert result.prob_better == near(sum(p for u, v, p in pairs if v - u > Fraction(margin)))
    assert result.prob_worse == near(sum(p for u, v, p in pairs if u - v > Fraction(margin)))
    assert result.loss_control == near(sum(p * max(v - u, 0) for u, v, p in pairs))
    assert result.difference == pytest.approx(quantiles(lambda u, v: v - u))
    assert result.ratio == pytest.approx(quantiles(lambda u, v: v / u if u else math.inf if v else 1))


def test_a_table_against_a_beta():
    pairs = list(zip(TABLE.values, TABLE.probabilities, strict=True))
    chance = sum(p * upper_tail(2.5, 4, x + 0.05) for x, p in pairs)
    loss = sum(p * (2.5 / 6.5 * upper_tail(3.5, 4, x) - x * upper_tail(2.5, 4, x)) for x, p in pairs)
    forward, backward = bn.compare(TABLE, Beta(2.5, 4), margin=0.05), bn.compare(Beta(2.5, 4), TABLE, margin=-0.05)
    assert (forward.prob_better, backward.prob_better) == (near(chance), near(1 - chance))
    assert (forward.loss_control, backward.loss_treatment) == (near(loss), near(loss))
    assert backward.loss_control == near(loss - 2.5 / 6.5 + TABLE.mean())


@pytest.mark.parametrize(("x", "y"), [(MIXTURE, Beta(8, 3)), (TABLE, MIXTURE), (MIXTURE, TABLE), (MIXTURE, MIXTURE)])
def test_intervals_cover_their_share_of_draws(x, y):
    # Twelve checks at 4.5 standard errors: a false alarm under 1 time in 10,000. An error of 0.005 is 7 of them.
    size = 200_000
    differences = y.sample(size, rng=1) - x.sample(size, rng=2)
    for value, level in zip(bn.compare(x, y, mass=0.8).difference, (0.5, 0.1, 0.9), strict=True):
        assert abs(np.mean(differences <= value) - level) < 4.5 * math.sqrt(level * (1 - level) / size)


def test_the_published_ankylosing_spondylitis_trial(published):
    robust = pd.read_csv(published / "ankylosing_mixture_prior.csv").query("prior == 'robust'")
    placebo = Mixture(list(map(Beta, robust.alpha, robust.beta)), robust.weight).update(1, 6)
    assert bn.compare(placebo, Beta(0.5, 1).update(14, 24)).prob_better == pytest.approx(0.9913233, abs=1e-7)


def test_the_summary_says_which_way_is_better():
    text = repr(bn.compare(Beta(121, 881), Beta(151, 851), better="lower", margin=0.01))
    assert "lower is better" in text
    assert "by more than 0.01" in text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"control": 0.3}, "control must be a Beta"),
        ({"treatment": Beta([1, 2], 3)}, "treatment must be a single Beta"),
        ({"treatment": Discrete(["a"], [1])}, "not of labels"),
        ({"better": "high"}, "did you mean 'higher'"),
        ({"margin": math.nan}, "margin must be"),
        ({"mass": 95}, "mass must be"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(bn.InputError, match=message):
        bn.compare(**{"control": Beta(1, 1), "treatment": Beta(1, 1)} | change)


@pytest.mark.parametrize("margin", [5, 1, -1])
@pytest.mark.parametrize("arm", [Beta(4, 8), MIXTURE, TABLE])
def test_a_margin_that_no_rates_can_differ_by_is_refused(arm, margin):
    with pytest.raises(bn.InputError, match="between -1 and 1"):
        bn.compare(arm, arm, margin=margin)


def test_counts_may_have_a_wide_margin():
    assert bn.compare(Discrete([0, 4], [1, 1]), Discrete([6], [1]), margin=5).prob_better == 0.5


@pytest.mark.parametrize("margin", [0, 0.2, -0.2, 0.97])
@pytest.mark.parametrize("other", [Beta(3, 9), Beta(0.1, 0.2), Beta(2, 1e7)])
def test_a_mixture_wins_as_its_components_do_on_average(other, margin):
    chances = [bn.compare(other, part, margin=margin).prob_better for part in MIXTURE.components]
    assert bn.compare(other, MIXTURE, margin=margin).prob_better == pytest.approx(MIXTURE.weights @ chances, rel=1e-9)
