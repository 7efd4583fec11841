import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import binomia as bn
from binomia.distributions import lookup

EXPERT = bn.Discrete(np.arange(0.5, 0.96, 0.05), [0.005, 0.01, 0.05, 0.10, 0.22, 0.33, 0.22, 0.05, 0.014, 0.001])
whole_weights = st.lists(st.integers(0, 9), min_size=1, max_size=12).filter(any)


def test_flat_grid():
    assert bn.Discrete.grid(bn.Beta(1, 1), points=100).update(39, 60).mode() == 64 / 99
    for points in (100, 100_000):
        evidence = math.exp(bn.Discrete.grid(lambda rate: 1, points).log_evidence(39, 60))
        assert evidence == pytest.approx(1 / 61, rel=1.01 / points)


def test_an_experts_prior():
    posterior = EXPERT.update(39, 60)
    assert (EXPERT.mean(), EXPERT.mode()) == pytest.approx((0.73655, 0.75), abs=1e-12)
    assert (posterior.mean(), posterior.mode()) == pytest.approx((0.687146933, 0.70), abs=1e-9)
    assert posterior.interval(0.98) == pytest.approx((0.60, 0.80), abs=1e-12)


def test_sleep_study(published):
    table, future = (pd.read_csv(published / f"sleep_{name}.csv") for name in ("discrete_prior", "prior_predictive"))
    prior = bn.Discrete(table.p, table.prior_weight)
    assert prior.update(11, 27).probabilities == pytest.approx(table.pub_posterior.to_numpy(), abs=0.005)
    assert prior.predict(20).pmf(future.successes_of_20) == pytest.approx(future.pub_probability.to_numpy(), rel=1e-6)


@pytest.mark.parametrize(
    "density", [lambda p: p * (1 - p) ** 2, lambda p: math.prod([p, 1 - p, math.sqrt((1 - p) ** 2)])]
)
def test_a_grid_from_a_function(density):
    expected = bn.Discrete.grid(bn.Beta(2, 3), 1001)
    assert bn.Discrete.grid(density, 1001).probabilities == pytest.approx(expected.probabilities)


@pytest.mark.parametrize("points", [None, 1001])
def test_a_grid_from_a_density_that_is_infinite_at_the_ends(points):
    beta = bn.Beta(0.5, 0.2)
    grid = bn.Discrete.grid(beta, points)
    assert (grid.mean(), grid.var()) == pytest.approx((beta.mean(), beta.var()), rel=3e-3)


def test_a_posterior_recovers_from_underflow():
    assert EXPERT.update(10**6, 10**6).pmf(0.5) == 0
    assert EXPERT.update(10**6, 10**6).update(0, 10**6).pmf(0.5) == 1
    faint = bn.Discrete.from_log_weights([0.2, 0.8], [0, -2000 * math.log(4)])
    assert faint.update(2000, 2000).probabilities == pytest.approx([0.5, 0.5], rel=1e-11)


def test_a_close_call_at_the_largest_counts():
    posterior = bn.Discrete([0.5, 0.5 + 2**-20], [1, 1]).update(5 * 10**11, 10**12)
    assert np.diff(posterior.log_probabilities) == pytest.approx(5e11 * math.log1p(-(2**-38)), rel=1e-12)


@pytest.mark.parametrize("trials", [0, 7, 30_000])
def test_predictions_are_mixtures_of_binomials(trials):
    prior = bn.Discrete([0, 1e-4, 0.3, 0.9, 1], [1, 2, 3, 2, 1])
    exact = stats.binom.pmf(np.arange(trials + 1)[:, None], trials, prior.values) @ prior.probabilities
    np.testing.assert_allclose(prior.predict(trials).probabilities, exact, rtol=1e-9, atol=1e-290)


@pytest.mark.parametrize(
    ("prior", "trials", "ends"),
    [
        (bn.Discrete([0.002], [1]), 300, (0, 300)),
        (bn.Discrete([0.5], [1]), 10**5, (0, 10**5)),
        (bn.Discrete([0, 0.999], [0, 1]), 513, (0, 513)),
        (bn.Discrete.from_log_weights([0, 1], [0, -2000]), 600, (0, 600)),
        (bn.Discrete([0, 0.5], [1, 0]), 600, (0, 0)),
        (bn.Discrete([1], [1]), 256, (256, 256)),
    ],
)
def test_underflow_does_not_move_the_ends_of_a_prediction(prior, trials, ends):
    law = prior.predict(trials)
    assert (law.ppf(0), law.ppf(1)) == (law.isf(1), law.isf(0)) == law.interval(1) == law.hdi(1) == ends
    terms = stats.binom.logpmf(law.values[:, None], trials, prior.values) + prior.log_probabilities
    np.testing.assert_allclose(law.log_probabilities, np.logaddexp.reduce(terms, axis=1), rtol=1e-9, atol=1e-12)


def test_a_weight_whose_share_underflows_is_still_possible():
    table = bn.Discrete([0.9, 0.1, 0.5, 0.9], [1e-300, 1e-300, 1e300, 1e-300])
    assert table.interval(1) == (0.1, 0.9)
    assert table.log_probabilities[2] == pytest.approx(math.log(2) - 600 * math.log(10))
    assert table.update(9000, 10_000).mode() == 0.9
    mixture = bn.Mixture([bn.Beta(1e6, 9e6), bn.Beta(1, 1)], [1e300, 1e-300])
    assert mixture.update(9000, 10_000).mean() == pytest.approx(9001 / 10_002)


def test_numbers_are_sorted_and_repeats_added():
    assert repr(bn.Discrete([3, 1, 3, 2], [1, 2, 4, 1])) == "Discrete([1, 2, 3], [0.25, 0.125, 0.625])"
    assert bn.Discrete([1, 2], [1e308, 1e308]) == bn.Discrete(range(1, 3), [5e-324, 5e-324])


def test_values_made_by_arithmetic_answer_to_their_names():
    assert EXPERT.values[3] != 0.65
    assert (EXPERT.pmf(0.65), EXPERT.cdf(0.65), EXPERT.pmf(0.651)) == pytest.approx((0.1, 0.165, 0))


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
def test_labels_keep_their_order(container):
    table = bn.Discrete(container(["low", "mid", "high", "low"]), [1, 5, 3, 1])
    assert table.values.tolist() == ["low", "mid", "high"]
    assert (table.mode(), table.median(), table.interval(0.9)) == ("mid", "mid", ("low", "high"))
    assert (table.pmf("low"), table.pmf("none"), table.cdf("mid")) == pytest.approx((0.2, 0, 0.7))
    assert table.check(table.sample(5000, rng=1)).pvalue > 1e-3
    with pytest.raises(bn.InputError, match="mean needs values that are numbers"):
        table.mean()


def test_a_dicts_keys_and_values_make_a_table():
    counts = {"bus": 1, "car": 3}
    assert bn.Discrete(counts.keys(), counts.values()).pmf("car") == 0.75


def test_numbers_among_labels_stay_numbers():
    assert bn.Discrete([0, 1, "2+"], [1, 1, 1]).values.tolist() == [0, 1, "2+"]


def test_both_tails_keep_their_digits():
    law = bn.Beta(5000, 5000).predict(100_000)
    assert law.sf(60_000) == pytest.approx(math.fsum(law.probabilities[60_001:]), rel=1e-12, abs=0)
    assert law.cdf(39_999) == pytest.approx(law.sf(60_000), rel=1e-10, abs=0)
    assert law.isf(law.sf(60_000)) == 60_000
    assert (law.ppf(law.cdf(40_000)), law.interval(1), law.cdf(100_000), law.sf(-1)) == (40_000, (0, 100_000), 1, 1)


def test_rounding_does_not_build_up_over_a_long_table():
    table = bn.Discrete(np.arange(1, 10**6 + 1), np.ones(10**6))
    assert table.ppf([0.1, 0.3, 0.5, 0.6]).tolist() == [100_000, 300_000, 500_000, 600_000]


@given(whole_weights)
def test_quantiles_agree_with_exact_fractions(weights):
    table, total, sums = bn.Discrete(range(len(weights)), weights), sum(weights), np.cumsum(weights)
    for halves in range(2 * total + 1):
        first = np.argmax((2 * sums >= halves) & (sums > 0))
        assert table.ppf(halves / (2 * total)) == table.isf((2 * total - halves) / (2 * total)) == first


@given(whole_weights, st.integers(1, 20))
def test_the_hdi_agrees_with_a_full_search(weights, twentieths):
    values = [place**2 for place in range(len(weights))]
    ranges = [
        (values[last] - values[first], -sum(weights[first : last + 1]), values[first], values[last])
        for first, last in itertools.combinations_with_replacement(range(len(weights)), 2)
        if Fraction(sum(weights[first : last + 1]), sum(weights)) >= Fraction(twentieths, 20)
    ]
    assert bn.Discrete(values, weights).hdi(twentieths / 20) == min(ranges)[2:]


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.PCG64DXSM, np.random.Philox])
@pytest.mark.parametrize(("entries", "draws", "step"), [(5, 10, 1), (7, 300_000, 3), (70_000, 300_000, 1)])
def test_a_sample_is_the_inverse_cdf_of_the_next_uniforms(bits, entries, draws, step):
    weights = np.random.default_rng(1).random(entries) ** 8 * (np.arange(entries) % 3 > 0)
    table = bn.Discrete(5 + step * np.arange(entries), weights)
    ours, plain = np.random.Generator(bits(2)), np.random.Generator(bits(2))
    assert ours.integers(9, dtype=np.int32) == plain.integers(9, dtype=np.int32)  # leaves half a word buffered
    expected = table.values[np.searchsorted(weights.cumsum() / weights.sum(), plain.random(draws), side="right")]
    np.testing.assert_array_equal(table.sample(draws, rng=ours), expected)
    np.testing.assert_array_equal(*(rng.integers(2**30, size=3, dtype=np.int32) for rng in (ours, plain)))


def test_extreme_uniforms_never_pick_an_impossible_value():
    uniforms = np.tile([0, 0.5 - 2**-54, 0.5, 1 - 2**-53], 1000)
    drawn = lookup.invert(np.array([0, 0.5, 0.5, 1, 1]), np.arange(5), uniforms.size, lambda at: uniforms[at])
    assert drawn.tolist() == [1, 1, 3, 3] * 1000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bn.Discrete([], []), "at least one"),
        (lambda: bn.Discrete("abc", [1, 1, 1]), "flat list"),
        (lambda: bn.Discrete([1, 2], [1]), "one number for each of the 2 values, not 1"),
        (lambda: bn.Discrete([1, 2], [1, -1]), r"weights\[1\] must be a finite number of 0 or more, not -1"),
        (lambda: bn.Discrete([1, 2], [np.nan, 1]), r"weights\[0\]"),
        (lambda: bn.Discrete([1, 2], [0, 0]), "not all be 0"),
        (lambda: bn.Discrete([1, np.nan], [1, 1]), r"values\[1\] must be a finite number"),
        (lambda: bn.Discrete(["a", None], [1, 1]), r"values\[1\] must be a number or a label"),
        (lambda: bn.Discrete(["a", pd.NA], [1, 1]), r"values\[1\] must be a number or a label"),
        (lambda: bn.Discrete(["a"], [1]).cdf("b"), "unknown label 'b'"),
        (lambda: bn.Discrete.from_log_weights([1], [-np.inf]), "not all be -inf"),
        (lambda: bn.Discrete([0.5, 2], [1, 1]).update(1, 2), r"values\[1\] must be from 0 to 1"),
        (lambda: bn.Discrete([0, 1], [1, 1]).update(1, 2), "impossible under this prior"),
        (lambda: bn.Discrete.grid(lambda p: p - 0.5), "at 0 it is -0.5"),
        (lambda: bn.Discrete.grid(lambda p: 0 * p), "0 at all"),
        (lambda: bn.Discrete.grid(bn.Beta([1, 2], 1)), "single Beta"),
        (lambda: bn.Discrete.grid(bn.Beta(1, 1), points=1), "points"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bn.InputError, match=message):
        call()
