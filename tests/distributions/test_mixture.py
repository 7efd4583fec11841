import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import binomia as bn

ROBUST = bn.Mixture([bn.Beta(19, 58), bn.Beta(1, 1)], [0.8, 0.2])
shapes = st.floats(-1, 12).map(lambda power: 10**power)
mixtures = st.lists(st.tuples(st.builds(bn.Beta, shapes, shapes), st.floats(1e-6, 1)), min_size=1, max_size=4).map(
    lambda parts: bn.Mixture(*zip(*parts, strict=True))
)


def test_ankylosing_spondylitis(published):
    table = pd.read_csv(published / "ankylosing_mixture_prior.csv").groupby("prior")
    priors = {name: bn.Mixture(bn.Beta(rows.alpha, rows.beta), rows.weight) for name, rows in table}
    assert (priors["map"].mean(), priors["map"].std()) == pytest.approx((0.25857963, 0.08423297), abs=2e-8)
    placebo, treated = priors["robust"].update(1, 6), bn.Beta(0.5, 1).update(14, 24)
    assert integrate.quad(lambda x: placebo.pdf(x) * treated.sf(x), 0, 1)[0] == pytest.approx(0.9913233, abs=1e-7)


def test_an_update_is_prior_times_likelihood_over_evidence():
    x = np.linspace(0.05, 0.95, 7)
    joint = (0.8 * stats.beta.pdf(x, 19, 58) + 0.2) * stats.binom.pmf(7, 12, x)
    assert ROBUST.update(7, 12).pdf(x) == pytest.approx(joint / np.exp(ROBUST.log_evidence(7, 12)), rel=1e-10)


def test_a_component_recovers_from_underflow():
    prior = bn.Mixture([bn.Beta(1e6, 1e6), bn.Beta(1, 1)], [1, 1])
    assert prior.update(10**4, 10**4).weights[0] == 0
    assert prior.update(10**4, 10**4).update(0, 10**4).weights[0] > 0.99


@settings(max_examples=40)
@given(mixtures)
def test_quantiles_invert_the_tails(mixture):
    q = np.array([1e-100, 1e-9, 0.025, 0.4, 0.6, 0.999])
    for x, tail, sign in ((mixture.ppf(q), mixture.cdf, 1), (mixture.isf(q), mixture.sf, -1)):
        slack = sign * (1e-9 * x + 1e-300)
        assert (tail(x - slack) <= q * (1 + 1e-12)).all()
        assert (tail(x + slack) >= q * (1 - 1e-12)).all()


@settings(max_examples=15)
@given(mixtures, st.floats(0.1, 0.99))
def test_no_interval_is_shorter_than_the_hdi(mixture, mass):
    low, high = mixture.hdi(mass)
    assert mixture.cdf(high * (1 + 1e-10) + 1e-300) - mixture.cdf(low * (1 - 1e-10)) >= mass - 1e-9
    below = np.linspace(0, 1 - mass, 101)
    assert high - low <= (mixture.isf(1 - mass - below) - mixture.ppf(below)).min() + 1e-9 * high


def test_the_hdi_and_mode_find_a_narrow_peak():
    needle = bn.Beta(7e9, 3e9)
    mixture = bn.Mixture([bn.Beta(20, 80), needle], [0.4, 0.6])
    assert mixture.mode() == pytest.approx(needle.mode(), rel=1e-12)
    assert mixture.hdi(0.3) == pytest.approx(needle.hdi(0.5), rel=1e-11)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 3), (3, 1), (0.5, 0.3), (0.3, 0.5), (1.0001, 3), (54, 26), (3, 1e12)])
def test_copies_of_one_beta_behave_as_it_does(a, b):
    beta = bn.Beta(a, b)
    mixture = bn.Mixture([beta, bn.Beta(0.1, 9), beta], [1, 0, 3])
    for method in ("mean", "var", "mode", "median", "interval", "hdi"):
        assert getattr(mixture, method)() == pytest.approx(getattr(beta, method)(), rel=1e-9, abs=1e-100), method


def test_draws_follow_the_law():
    """A false alarm has chance 0.001."""
    draws, wrong = ROBUST.sample(20_000, rng=1), bn.Mixture(ROBUST.components, [0.76, 0.24])
    assert stats.kstest(draws, ROBUST.cdf).pvalue > 1e-3 > stats.kstest(draws, wrong.cdf).pvalue


@pytest.mark.parametrize(
    ("components", "weights", "message"),
    [
        ([], [], "at least one Beta"),
        (bn.Beta(1, 1), [1], "at least one Beta"),
        ([bn.Beta(1, 1), 0.5], [1, 1], r"components\[1\] must be a single Beta or a Mixture, not 0.5"),
        ([bn.Beta(1, 1)], [1, 1], "each of the 1 components, not 2"),
    ],
)
def test_bad_input(components, weights, message):
    with pytest.raises(bn.InputError, match=message):
        bn.Mixture(components, weights)


@pytest.mark.parametrize("strength", [1, 100, 1e3, 1e6])
def test_a_quantile_in_a_gap_between_peaks(strength):
    low, high = bn.Beta(strength, 9 * strength), bn.Beta(9 * strength, strength)
    assert bn.Mixture([high, low], [1, 1]).median() == pytest.approx(0.5, abs=1e-9)


@pytest.mark.parametrize("power", [200, 5000])
def test_an_interval_that_ends_in_a_gap(power):
    """The CDF is 3/4 where 3 (1 - x)^power = x^power."""
    mixture = bn.Mixture([bn.Beta(1, power), bn.Beta(power, 1)], [3, 1])
    assert mixture.interval(0.5)[1] == pytest.approx(1 / (1 + 3 ** (-1 / power)), abs=1e-9)
