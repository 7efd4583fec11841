import pickle

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import binomia as bn

shapes = st.floats(-3, 12).map(lambda power: 10**power)


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


@pytest.mark.parametrize(
    ("a", "b", "mean", "var"),
    [(1, 1, 1 / 2, 1 / 12), (5, 1, 5 / 6, 5 / 252), (1, 3, 1 / 4, 3 / 80), (2, 5, 2 / 7, 5 / 196)],
)
def test_moments(a, b, mean, var):
    beta = bn.Beta(a, b)
    assert (beta.mean(), beta.var(), beta.std()) == close((mean, var, var**0.5))


def test_five_of_ten():
    posterior = bn.Beta.from_mean(0.2, strength=10).update(5, 10)
    assert posterior == bn.Beta(7, 13)
    assert posterior.mean() == 0.35


def test_free_throws():
    posterior = bn.Beta(15, 5).update(39, 60)
    assert repr(posterior) == "Beta(54, 26)"
    assert posterior.interval() == close((0.5691927294, 0.7725190570))


def test_five_batches_equal_one_update():
    batches, posterior = np.random.default_rng(1).binomial(10, 0.7, 5), bn.Beta(2, 2)
    for successes in batches:
        posterior = posterior.update(successes, 10)
    assert posterior == bn.Beta(2, 2).update(batches.sum(), 50)


def test_sleep_study():
    """Albert, Bayesian Computation with R."""
    prior = bn.Beta.from_quantiles({0.5: 0.3, 0.9: 0.5})
    assert (prior.alpha, prior.beta) == pytest.approx((3.26, 7.19), abs=0.005)
    posterior = bn.Beta(3.26, 7.19).update(11, 27)
    assert (posterior.sf(0.5), *posterior.interval(0.9)) == pytest.approx((0.0690226, 0.2555267, 0.5133608), abs=5e-8)


@pytest.mark.parametrize(
    "quantiles",
    [{0.05: 0.1, 0.5: 0.12, 0.95: 0.9}, {0.1: 1e-6, 0.5: 0.01, 0.9: 0.011}, {0.1: 0.1, 0.4: 0.11, 0.6: 0.8, 0.9: 0.81}],
)
def test_quantiles_that_no_beta_is_near_are_refused(quantiles):
    with pytest.raises(bn.InputError, match=r"no Beta is near.*of its probability below"):
        bn.Beta.from_quantiles(quantiles)


@pytest.mark.parametrize("values", [(0.1, 0.3, 0.5), (0.1, 0.2, 0.5), (0.01, 0.05, 0.3), (0.6, 0.8, 0.9)])
def test_an_experts_round_quantiles_are_near_enough(values):
    found = bn.Beta.from_quantiles(dict(zip((0.05, 0.5, 0.95), values, strict=True)))
    assert found.cdf(values) == pytest.approx([0.05, 0.5, 0.95], rel=0.35)


@pytest.mark.parametrize("a", [0.05, 0.5, 3, 1000, 1e9])
@pytest.mark.parametrize("b", [0.3, 7, 1e4, 1e12])
@pytest.mark.parametrize("levels", [(0.025, 0.975), (0.5, 0.9), (0.01, 0.02), (0.1, 0.5, 0.8)])
def test_quantiles_give_their_beta_back(a, b, levels):
    a, b = sorted([a, b])
    found = bn.Beta.from_quantiles(dict(zip(levels, bn.Beta(a, b).ppf(levels), strict=True)))
    assert (found.alpha, found.beta) == close((a, b), rel=1e-6)


@pytest.mark.parametrize(("a", "b"), [(1e-3, 2), (0.5, 0.5), (2, 1e9), (39, 1000), (300, 0.03), (80, 120)])
def test_against_mpmath(a, b):
    beta = bn.Beta(a, b)
    with mp.workdps(50):
        for q in (0.5, 0.7, 0.99):
            x = beta.ppf([q])[0]
            if x < 1 - 1e-6:
                assert q == close(float(mp.betainc(a, b, 0, x, regularized=True)))
                assert (beta.cdf(x), beta.sf(x), beta.ppf(q), beta.isf(1 - q)) == close((q, 1 - q, x, x))
                assert beta.pdf(x) == close(
                    float(mp.mpf(x) ** (mp.mpf(a) - 1) * (1 - mp.mpf(x)) ** (mp.mpf(b) - 1) / mp.beta(a, b))
                )


@pytest.mark.parametrize(
    ("a", "b", "x", "expected"),
    [
        (2, 1e9, 2.4392164791022413e-09, 0.70000000000351787863),
        (1000, 39, 0.4915258359706168, 1.0000636984738177692e-250),
        (1e12, 1e12, 0.4999880500428709, 1.0001111126913365008e-250),
        (0.5, 0.5, 0.999999999999999, 0.99999997987636217124),
    ],
)
def test_where_betainc_is_wrong(a, b, x, expected):
    """The right values are mpmath's."""
    assert bn.Beta(a, b).cdf(x) == close(expected)


@given(shapes, shapes, st.floats(1e-12, 1 - 1e-12))
def test_quantiles_invert_the_cdf(a, b, q):
    beta = bn.Beta(a, b)
    for x in (beta.ppf(q), beta.ppf([q])[0]):
        slack = 1e-9 * x + 1e-300
        if q <= 0.5:
            assert beta.cdf(x - slack) <= q <= beta.cdf(x + slack)
        else:  # near 1, the CDF is too coarse to tell
            assert beta.sf(x + slack) <= 1 - q <= beta.sf(x - slack)


@given(shapes, shapes, st.floats(0.01, 0.999))
def test_the_hdi_holds_its_mass_and_is_shortest(a, b, mass):
    beta = bn.Beta(a, b)
    low, high = beta.hdi(mass)
    slack = np.array([-1e-12 * low - 1e-300, 1e-12 * high + 1e-300])
    least, most = (np.diff(beta.cdf([low, high] + sign * slack))[0] for sign in (-1, 1))
    assert least - 1e-9 <= mass <= most + 1e-9
    below = np.linspace(0, 1 - mass, 9)
    lows, highs = beta.ppf(below), beta.isf(1 - mass - below)
    # A rival that ends near 1 has a width known only to the spacing of floats there.
    assert high - low <= (highs - lows + np.spacing(highs)).min() + 1e-11 * high + 1e-300


@pytest.mark.parametrize(
    ("a", "b", "mode", "hdi"),
    [
        (1, 1, 0.5, (0.05, 0.95)),
        (1, 2, 0, (0, 1 - 0.1**0.5)),
        (2, 1, 1, (0.1**0.5, 1)),
        (0.5, 1, 0, (0, 0.81)),
        (1, 0.5, 1, (0.19, 1)),
        (0.5, 0.5, 0, (0, np.sin(0.45 * np.pi) ** 2)),
        (0.6, 0.3, 1, (special.betaincinv(0.6, 0.3, 0.1), 1)),
        (5, 5, 0.5, tuple(special.betaincinv(5, 5, [0.05, 0.95]))),
    ],
)
def test_modes_and_hdis_of_every_shape(a, b, mode, hdi):
    assert bn.Beta(a, b).mode() == mode
    assert bn.Beta(a, b).hdi(0.9) == close(hdi)


def test_shapes_beyond_any_count():
    beta = bn.Beta(1e18, 5e18)
    assert beta.cdf(beta.mean() + beta.std() * np.array([-2, 0, 1])) == close(special.ndtr([-2, 0, 1]), rel=1e-5)
    assert beta.cdf([0, 1]).tolist() == [0, 1]


def test_the_ends():
    beta = bn.Beta(0.5, 3)
    assert beta.pdf([-1, 0, 1, np.inf]).tolist() == [0, np.inf, 0, 0]
    assert beta.cdf([-np.inf, 0, 1, 2]).tolist() == beta.sf([2, 1, 0, -1]).tolist() == [0, 0, 1, 1]
    assert beta.ppf([0, 1]).tolist() == beta.isf([1, 0]).tolist() == [0, 1]
    assert beta.interval(1) == beta.hdi(1) == bn.Beta(3, 3).hdi(1) == (0, 1)


@pytest.mark.parametrize("method", ["mean", "var", "std", "mode", "median", "interval", "hdi"])
def test_arrays_agree_with_their_elements(method):
    betas = bn.Beta([[0.5], [1], [1000]], [0.2, 1, 7, 1e9])
    together = np.array(getattr(betas, method)())
    for index in np.ndindex(betas.shape):
        assert together[..., *index] == close(np.array(getattr(betas[index], method)()))
    assert np.size(getattr(bn.Beta([], []), method)()) == 0


def test_arrays_of_counts_and_of_draws():
    posteriors = bn.Beta(1, 1).update([1, 90], [10, 100])
    assert repr(posteriors) == "Beta([2, 91], [10, 11])"
    assert posteriors.sample(rng=1).shape == (2,)
    assert posteriors.sample((4000, 2), rng=1).mean(axis=0) == pytest.approx(posteriors.mean(), abs=0.01)


def test_draws_follow_the_law():
    """A false alarm has chance 0.001."""
    draws = bn.Beta(2, 5).sample(20_000, rng=1)
    assert stats.kstest(draws, bn.Beta(2, 5).cdf).pvalue > 1e-3 > stats.kstest(draws, bn.Beta(2.1, 5).cdf).pvalue


def test_instances_are_immutable():
    alphas = np.array([1.0, 2.0])
    beta = bn.Beta(alphas, 3)
    alphas[0] = 9
    assert beta.alpha[0] == 1
    with pytest.raises(AttributeError, match="immutable"):
        beta.alpha = 2
    for instance in (beta, pickle.loads(pickle.dumps(beta))):
        with pytest.raises(ValueError, match="read-only"):
            instance.alpha[0] = 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bn.Beta(0, 1), "alpha must be a finite number above 0, not 0"),
        (lambda: bn.Beta(1, [1, np.nan]), r"beta\[1\] must be a finite number above 0, not nan"),
        (lambda: bn.Beta("1", 1), "alpha must be a number"),
        (lambda: bn.Beta(1e200, 1), "1e100"),
        (lambda: bn.Beta([1, 2], [1, 2, 3]), "matching shapes"),
        (lambda: bn.Beta([1, 2], 1).cdf([0.1, 0.2, 0.3]), "matching shapes"),
        (lambda: bn.Beta([1, 2], 1).sample(5), r"such as \(5, 2\)"),
        (lambda: bn.Beta([1, 2], 1).predict(5), "single Beta"),
        (lambda: bn.Beta.from_mean(20, strength=10), "mean must be above 0 and below 1, not 20"),
        (lambda: bn.Beta.from_quantiles({0.5: 0.3}), "two or more"),
        (lambda: bn.Beta.from_quantiles({0.5: 0.3, 0.9: 0.2}), "rise"),
        (lambda: bn.Beta.from_quantiles({50: 0.3, 90: 0.5}), "below 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bn.InputError, match=message):
        call()


@pytest.mark.parametrize(("a", "b"), [(1e-3, 1e-3), (0.5, 3), (54, 26), (3e11, 7e11), (1e12, 1e-3), (1e-100, 1e100)])
def test_long_predictions_keep_their_digits(a, b):
    law = bn.Beta(a, b).predict(10**6)
    counts = np.array([0, 1, law.mode(), law.ppf(1e-9), law.isf(1e-9), 10**6])
    assert law.log_probabilities[counts] == pytest.approx(bn.Beta(a, b).log_evidence(counts, 10**6), 1e-10, 1e-10)


@pytest.mark.parametrize("quantiles", [{1e-300: 1e-300, 2e-300: 0.5}, {0.5: 1e-300, 0.5000001: 1 - 1e-16}])
def test_extreme_quantiles_are_matched_or_refused(quantiles):
    try:
        found = bn.Beta.from_quantiles(quantiles)
    except bn.InputError:
        return
    assert found.cdf(list(quantiles.values())) == pytest.approx(list(quantiles), rel=1e-6, abs=0)
