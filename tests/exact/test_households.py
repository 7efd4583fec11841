from fractions import Fraction

import exact_references as rational
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import binomia as bn

REED_FROST = bn.Model.load("reed-frost")


def posterior(rows, **options):
    """From rows of (susceptibles, infected, initial, count)."""
    columns = dict(zip("skin", zip(*rows, strict=True), strict=True))
    return bn.households(columns, susceptibles="s", infected="k", initial="i", count="n", **options)


def test_the_heasman_reid_colds(published):
    columns = {"infected": "further_cases", "initial": "initial_cases", "count": "households"}
    result = bn.households(published / "heasman_reid_chains.csv", susceptibles="susceptibles", **columns)
    assert result.mode() == pytest.approx(0.1113308, abs=1e-5)
    # The published limits are where the likelihood has fallen by half the 97.5% point of chi-squared.
    fall = result.log_probabilities.max() - result.log_probabilities
    assert result.values[fall < stats.chi2.ppf(0.975, 1) / 2][[0, -1]] == pytest.approx([0.1007, 0.1226], abs=6e-5)


def test_a_discrete_prior_is_reweighted_by_the_exact_likelihood():
    rows, values = [(3, 1, 1, 2), (5, 5, 2, 1), (6, 0, 3, 1), (7, 4, 1, 1), (2, 2, 9, 1)], [0, 2**-30, 0.25, 0.875, 1]
    weights = [
        prior * np.prod([rational.size_by_triangular_system(s, i, Fraction(p), 1)[k] ** n for s, k, i, n in rows])
        for prior, p in enumerate(values, 1)
    ]
    result = posterior(rows, prior=bn.Discrete(values, range(1, 6)))
    assert result.values.tolist() == values
    assert_allclose(result.probabilities, weights / np.sum(weights), rtol=1e-12)


@pytest.mark.parametrize(("s", "k", "i", "values"), [(150, 100, 1, [0.008, 0.012]), (130, 100, 1000, [0.001, 0.0015])])
def test_the_largest_households_match_the_final_size_law(s, k, i, values):
    chances = np.array([bn.final_size(REED_FROST.replace(S=s, I=i, p=p)).pmf(k) for p in values])
    result = posterior([(s, k, i, 1)], prior=bn.Discrete(values, [1, 1]))
    assert_allclose(result.probabilities, chances / chances.sum(), rtol=1e-10)


@pytest.mark.parametrize(
    "prior",
    [
        bn.Beta(1, 1),
        bn.Beta(0.5, 0.5),
        bn.Beta(0.01, 1.5),
        bn.Beta(2e9, 8e9),
        bn.Mixture([bn.Beta(3000, 7000), bn.Beta(0.5, 1)], [0.5, 0.5]),
        bn.Mixture([bn.Beta(20, 80), bn.Beta(80, 20), bn.Beta(1, 1)], [0.5, 0.5, 0]),
    ],
)
@pytest.mark.parametrize(("k", "n"), [(0, 0), (0, 7), (7, 7), (12, 40), (0, 10**9), (1, 10**12), (3 * 10**11, 10**12)])
def test_pairs_are_binomial_trials_however_many(prior, k, n):
    result, expected = posterior([(1, 1, 1, k), (1, 0, 1, n - k)], prior=prior), prior.update(k, n)
    sd = expected.std()
    assert (result.mean(), result.std()) == pytest.approx((expected.mean(), sd), rel=0, abs=1e-3 * sd)
    assert result.interval() == pytest.approx(expected.interval(), rel=0, abs=0.03 * sd)


def test_a_mixture_with_chains_matches_quadrature():
    prior = bn.Mixture([bn.Beta(10, 40), bn.Beta(1, 1)], [0.8, 0.2])

    def moment(power):
        return integrate.quad(lambda p: p**power * prior.pdf(p) * (p**2 * (3 - 2 * p)) ** 3 * (1 - p) ** 4, 0, 1)[0]

    assert posterior([(2, 2, 1, 3), (2, 0, 1, 2)], prior=prior).mean() == pytest.approx(moment(1) / moment(0), rel=1e-6)


def test_very_many_households_pin_the_truth_down():
    law = bn.final_size(REED_FROST.replace(S=4, p=0.123456))
    result = posterior([(4, k, 1, round(1e12 * chance)) for k, chance in enumerate(law.probabilities)])
    assert result.mean() == pytest.approx(0.123456, abs=1e-9)
    assert 1e-7 < result.std() < 2e-7


@pytest.mark.parametrize("prior", [bn.Discrete.grid(lambda p: 1 - p), bn.Discrete.grid(bn.Beta(1, 2))])
def test_a_grid_and_an_earlier_posterior_are_resolved_as_priors(prior):
    first = posterior([(1, 1, 1, 5)], prior=prior)
    result = posterior([(1, 1, 1, 5), (1, 0, 1, 10**7)], prior=first).update(1, 10**8)
    assert result.interval() == pytest.approx(stats.beta(12, 11 * 10**7 + 1).interval(0.95), rel=1e-3)


@pytest.mark.parametrize(("s", "i", "p"), [(4, 1, 0.1), (2, 2, 0.3)])
def test_a_study_that_left_out_the_outbreaks_that_did_not_spread(s, i, p):
    law = bn.final_size(REED_FROST.replace(S=s, I=i, p=p))
    rows = [(s, k, i, round(1e6 * law.pmf(k))) for k in range(1, s + 1)]
    with pytest.raises(bn.InputError, match='zeros="omitted" or "recorded"'):
        posterior(rows)
    assert posterior(rows, zeros="omitted").mean() == pytest.approx(p, rel=1e-4)
    assert posterior(rows, zeros="omitted", prior=bn.Discrete([0, p, 1], [1, 1, 1])).pmf(p) == 1
    assert posterior(rows, zeros="recorded").mean() > 1.2 * p


def test_many_rows_give_what_their_counts_do():
    rows = {"s": np.full(100_000, 3), "k": np.arange(100_000) % 4}
    assert bn.households(rows, susceptibles="s", infected="k") == posterior([(3, k, 1, 25_000) for k in range(4)])


def test_counts_stand_for_rows_and_one_first_case_is_the_default():
    rows = bn.households({"s": [3, 3, 4], "k": [1, 1, 0]}, susceptibles="s", infected="k")
    assert rows == posterior([(3, 1, 1, 2), (4, 0, 1, 1), (9, 9, 4, 0), (5, 0, 0, 8), (0, 0, 1, 3)])


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ((3, 4, 1, 1), {}, "column 'k': 4 is more than the row's susceptibles"),
        ((3, 1, 0, 1), {}, "column 'i': 0 first cases"),
        ((3, -1, 1, 1), {}, "not a count"),
        ((3, 1, 1, 0.5), {}, "not a whole number"),
        ((900, 101, 1, 1), {}, "limit of 100"),
        ((9, 1, 10**9, 1), {}, "limit of 1000"),
        ((3, 1, 1, 1), {"prior": bn.Discrete([0, 1], [1, 1])}, "impossible under this prior"),
        ((3, 1, 1, 1), {"prior": bn.Discrete([0.5, 2], [1, 1])}, "from 0 to 1"),
        ((3, 1, 1, 1), {"prior": bn.Beta([1, 2], 1)}, "single Beta"),
        ((3, 0, 1, 1), {"zeros": "omitted"}, "0 further cases can't be listed"),
        ((3, 1, 1, 1), {"zeros": "no"}, "unknown choice"),
        ((3, 1, 1, 1), {"prior": 0.5}, "single Beta"),
    ],
)
def test_bad_input(row, options, message):
    with pytest.raises(bn.InputError, match=message):
        posterior([row], **options)


def test_one_column_cannot_serve_twice():
    with pytest.raises(bn.InputError, match="'s' is named for two"):
        bn.households({"s": [3]}, susceptibles="s", infected="S")
