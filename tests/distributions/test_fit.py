import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import binomia as bn
from binomia.distributions import estimation

EFRON_MORRIS = [18, 17, 16, 15, 14, 14, 13, 12, 11, 11, 10, 10, 10, 10, 10, 9, 8, 7]  # hits in 45 at-bats, 1970


def log_likelihood(k, n, a, b):
    return bn.Beta(a, b).log_evidence(k, n).sum(axis=-1)


def test_career_batting(published):
    careers = pd.read_csv(published / "career_batting.csv").query("at_bats >= 500")
    fitted = bn.Beta.fit(careers.hits, careers.at_bats)
    assert fitted.alpha == pytest.approx(96.9, abs=0.05)
    assert fitted.beta == pytest.approx(275, abs=0.5)


@pytest.mark.parametrize(("a", "b", "most"), [(4, 16, 50), (0.05, 0.1, 20), (2, 3000, 20_000), (300, 200, 3000)])
def test_agrees_with_a_general_optimiser(a, b, most):
    rng = np.random.default_rng(1)
    n = rng.integers(0, most, 200)
    k = rng.binomial(n, rng.beta(a, b, n.size))
    found = optimize.minimize(
        lambda logs: -stats.betabinom.logpmf(k, n, *np.exp(logs)).sum(),
        np.log([a, b]),
        method="Nelder-Mead",
        options={"xatol": 1e-6},
    )
    fitted = bn.Beta.fit(k, n)
    assert (fitted.alpha, fitted.beta) == pytest.approx(np.exp(found.x), rel=1e-4)


def test_vast_groups_show_their_rates():
    rates = np.random.default_rng(1).beta(3, 9, 100)
    fitted = bn.Beta.fit(np.round(rates * 1e12), 10**12)
    assert (fitted.alpha, fitted.beta) == pytest.approx(stats.beta.fit(rates, floc=0, fscale=1)[:2], rel=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_finds_the_highest_of_several_peaks(seed, monkeypatch):
    """Large groups that agree, and small ones that don't, each make a peak."""
    rng = np.random.default_rng(seed)
    n = np.concatenate([np.round(10 ** rng.uniform(2, 9, 3)), rng.integers(2, 30, 8)]).astype(int)
    k = rng.binomial(n, np.concatenate([rng.beta(3e4, 7e4, 3), rng.beta(0.6, 1.4, 8)]))
    means = np.append(np.linspace(0.02, 0.98, 25), k.sum() / n.sum())[:, None, None]
    strengths = np.geomspace(0.01, 1e13, 60)[:, None]
    monkeypatch.setattr(estimation, "_CLEAR_FALL", 0)
    # With no finite peak on top, the maximum is at the binomial limit.
    shapes = estimation._clear_maximum(k * 1.0, n * 1.0) or 1e16 * np.array([k.sum(), (n - k).sum()]) / n.sum()
    best_on_grid = log_likelihood(k, n, means * strengths, (1 - means) * strengths).max()
    assert log_likelihood(k, n, *shapes) >= best_on_grid - 1e-6


def pooled_by_brute_force(k, n):
    """Betas on a plain lattice, and their posterior weights under the hyperprior (alpha + beta)^(-5/2)."""
    logit, log_strength = (axis.ravel() for axis in np.meshgrid(np.linspace(-9, 7, 321), np.linspace(-20, 24, 89)))
    mean, strength = special.expit(logit), np.exp(log_strength)
    a, b = mean * strength, (1 - mean) * strength
    logs = stats.betabinom.logpmf(k, n, a[:, None], b[:, None]).sum(axis=1)
    return stats.beta(a, b), special.softmax(logs + np.log(mean * (1 - mean)) - log_strength / 2)


def test_the_best_of_like_batters_may_well_be_better():
    """Pooling gives 0.10. The likeliest Beta is all but a spike, and gives 8e-7."""
    assert bn.Beta.fit(EFRON_MORRIS, 45).update(18, 45).sf(0.35) == pytest.approx(0.10, abs=0.025)


@pytest.mark.parametrize(
    ("k", "n"),
    [(EFRON_MORRIS, 45), ([3, 6, 30], [10, 20, 100]), ([2, 9, 4, 7, 5], 50), ([100, 300], 1000), ([0, 1, 0], 8)],
)
def test_counts_that_cannot_bound_the_strength_give_what_pooling_predicts(k, n):
    betas, weights = pooled_by_brute_force(k, n)
    mean, fitted = weights @ betas.mean(), bn.Beta.fit(k, n)
    variance = weights @ (betas.var() + (betas.mean() - mean) ** 2)
    assert (fitted.mean(), fitted.var()) == pytest.approx((mean, variance), rel=2e-3)


def test_vast_groups_that_agree_give_a_narrow_beta_but_no_spike():
    trials = np.array([10, 20, 100, 40, 50, 70]) * 10**9
    fitted = bn.Beta.fit(trials * 3 // 10, trials)
    assert fitted.mean() == pytest.approx(0.3, abs=1e-7)
    assert 1 < fitted.std() / np.sqrt(0.21 / trials.sum()) < 5


def test_intervals_from_few_groups_cover_the_true_rates():
    """Plugging in the likeliest Beta covers about half. A false alarm takes 4 standard errors: 1 time in 30,000."""
    rng, covered = np.random.default_rng(1), []
    for rates in rng.beta(30, 70, (100, 8)):
        k = rng.binomial(45, rates)
        low, high = bn.Beta.fit(k, 45).update(k, 45).interval(0.9)
        covered.append(np.mean((low < rates) & (rates < high)))
    assert np.mean(covered) > 0.9 - 4 * stats.sem(covered)


@pytest.mark.parametrize(
    ("k", "n", "cause"),
    [
        ([], [], "at least 2 groups"),
        (3, 10, "at least 2 groups"),
        ([3, 0], [10, 0], "at least 2 groups"),
        ([0, 0], [10, 5], "any successes"),
        ([10, 5], [10, 5], "any failures"),
        ([0, 1, 1], 1, "more than one trial"),
        ([0, 5], [10, 5], "both a success and a failure"),
    ],
)
def test_counts_that_cannot_identify_the_shapes(k, n, cause):
    with pytest.raises(bn.InputError, match=f"can't identify.*{cause}"):
        bn.Beta.fit(k, n)
