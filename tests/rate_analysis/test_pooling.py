import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import binomia as bn
from binomia.distributions.hierarchy import GroupLikelihood
from binomia.distributions.logmass import betabinomial_log_mass
from binomia.rate_analysis import interpolation
from binomia.rate_analysis.pooling import pooled_rates


def brute_force(successes, trials):
    """(alpha, beta, weight) on one dense, fixed grid, with the likelihood as a plain product."""
    v = np.arange(-40, 36, 0.25)[:, None]
    u = np.arange(-14, 10, 0.015) + 0.015 * (v * 1.618 % 1)
    alpha, beta = np.exp(v) * special.expit(u), np.exp(v) * special.expit(-u)
    log_weight = np.log(alpha * beta) - 2.5 * v
    for shape, counts, sign in [(alpha, successes, 1), (beta, trials - successes, 1), (np.exp(v), trials, -1)]:
        for i in range(counts.max()):
            log_weight += sign * np.sum(counts > i) * np.log(shape + i)
    weight = np.exp(log_weight - log_weight.max())
    kept = weight > 1e-12
    return alpha[kept], beta[kept], weight[kept] / weight[kept].sum()


def synthetic_groups(count, rates, most_trials=1000):
    rng = np.random.default_rng(count)
    trials = np.exp(rng.uniform(0, np.log(most_trials), count)).astype(int)
    truth = rates.sample(count, rng=rng)
    return rng.binomial(trials, truth), trials, truth


@pytest.mark.parametrize(
    ("successes", "trials"),
    [([1, 5, 9], [10, 12, 20]), ([6] * 8, [30] * 8), ([0, 1, 5, 0], [4, 3, 5, 0]), ([0, 0, 1, 0], [40, 25, 50, 9])],
    ids=["three", "identical", "barely proper", "rare"],
)
def test_few_groups_match_brute_force(successes, trials):
    successes, trials = np.array(successes), np.array(trials)
    alpha, beta, weight = brute_force(successes, trials)
    means, lows, highs = pooled_rates(successes, trials, mass=0.9)
    for group in (1, -1):
        a, b = alpha + successes[group], beta + trials[group] - successes[group]
        assert means[group] == pytest.approx(weight @ (a / (a + b)), rel=1e-5)
        for end, level in [(lows[group], 0.05), (highs[group], 0.95)]:
            if 0 < end < 1 - 1e-9:
                assert weight @ special.betainc(a, b, end) == pytest.approx(level, abs=1e-5)


def test_intervals_of_very_many_groups_cover_the_true_rates():
    successes, trials, truth = synthetic_groups(100_000, bn.Beta(3, 20))
    means, lows, highs = pooled_rates(successes, trials, mass=0.9)
    # Four standard errors: a false alarm 1 time in 15,000, while a coverage of 0.893 would fail.
    assert np.mean((lows < truth) & (truth < highs)) == pytest.approx(0.9, abs=4 * 0.3 / np.sqrt(len(truth)))
    # So many groups pin the hierarchy down, and the answer nears that of plugging in its best estimate.
    plugged = bn.Beta.fit(successes, trials).update(successes, trials)
    np.testing.assert_allclose([means, lows, highs], [plugged.mean(), *plugged.interval(0.9)], rtol=1e-3)


def test_groups_that_do_not_differ_shrink_to_the_common_rate():
    successes, trials, _ = synthetic_groups(100_000, bn.Discrete([0.2], [1]))
    means, lows, highs = pooled_rates(successes, trials, mass=0.95)
    assert np.abs(means - 0.2).max() < 0.003
    assert np.all((lows < 0.2) & (highs > 0.2) & (highs - lows < 0.02))


@pytest.mark.parametrize("rates", [bn.Beta(0.3, 2), bn.Beta(3000, 7000)])
def test_interpolated_intervals_equal_searched_ones(rates, monkeypatch):
    successes, trials, _ = synthetic_groups(500, rates, most_trials=100)
    quick = np.array(pooled_rates(successes, trials))
    monkeypatch.setattr(interpolation, "_FEWEST_POINTS", 10**9)
    np.testing.assert_allclose(quick, pooled_rates(successes, trials), rtol=1e-6)


@pytest.mark.parametrize("most_trials", [1e4, 1e12])
def test_the_condensed_likelihood_is_the_sum_over_groups(most_trials):
    successes, trials, _ = synthetic_groups(2000, bn.Discrete([0.3], [1]), most_trials)
    strength = np.geomspace(1e-3, 1e18, 12)
    expected = betabinomial_log_mass(successes, trials, 0.3 * strength[:, None], 0.7 * strength[:, None]).sum(axis=1)
    evidence = GroupLikelihood(successes * 1.0, (trials - successes) * 1.0)
    np.testing.assert_allclose(evidence(0.3 * strength, 0.7 * strength), expected, rtol=0, atol=2e-4)


def test_huge_groups_that_differ_keep_their_own_intervals():
    successes, trials = np.array([1e11, 3e11, 8e11]), np.full(3, 1e12)
    own = bn.Beta(1, 1).update(successes, trials)
    np.testing.assert_allclose(pooled_rates(successes, trials), [own.mean(), *own.interval()], rtol=1e-10)


@pytest.mark.parametrize(("successes", "trials"), [([0, 0], [5, 9]), ([0, 7], [5, 7]), ([0, 1, 1], [1, 1, 1])])
def test_an_improper_posterior_is_refused(successes, trials):
    with pytest.raises(bn.InputError, match="can't identify"):
        pooled_rates(successes, trials)


def hyperparameter_mode(frame, log_prior, start):
    hits, trials = frame.iloc[:, 1].to_numpy(float), frame.iloc[:, 2].to_numpy(float)
    evidence = GroupLikelihood(hits, trials - hits)

    def loss(point):
        mean, strength = special.expit(point[:1]), np.exp(point[1:])
        return -(evidence(mean * strength, (1 - mean) * strength) + log_prior(mean, strength))[0]

    return optimize.minimize(loss, start, method="Nelder-Mead", options={"xatol": 1e-5}).x


def test_the_published_rat_tumours(published):
    rats = pd.read_csv(published / "rat_tumours.csv")
    mode = hyperparameter_mode(rats, lambda m, strength: np.log(m * (1 - m) / np.sqrt(strength)), [-2, 3])
    assert mode == pytest.approx([-1.79, 2.74], abs=0.005)
    alpha, beta, weight = brute_force(rats.tumours.to_numpy(), rats.rats.to_numpy())
    means, _, highs = pooled_rates(rats.tumours, rats.rats)
    assert means[0] == pytest.approx(weight @ (alpha / (alpha + beta + 20)), rel=1e-6)
    assert weight @ special.betainc(alpha, beta + 20, highs[0]) == pytest.approx(0.975, abs=1e-6)


def test_the_published_cancer_mortality(published):
    cities = pd.read_csv(published / "cancer_mortality.csv")
    mode = hyperparameter_mode(cities, lambda _, strength: np.log(strength / (1 + strength) ** 2), [-7, 7])
    assert mode == pytest.approx([-6.8198, 7.5761], abs=0.002)


def test_the_published_hospitals_roughly(published):
    # Those figures come from a logit-normal hierarchy, whose prior pools a little harder.
    hospitals = pd.read_csv(published / "surgical_hospitals.csv")
    expected = hospitals[["pub_hier_mean", "pub_hier_q025", "pub_hier_q975"]].to_numpy().T
    np.testing.assert_allclose(pooled_rates(hospitals.deaths, hospitals.operations), expected, atol=0.012)
