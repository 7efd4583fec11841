import pickle

import mpmath
import numpy as np
import pytest
from scipy import stats

import binomia as bn


@pytest.mark.parametrize("shape", [1e-3, 0.5, 1, 3, 12.5, 41, 1000, 2.5e4, 2e5])
def test_quantiles_tails_and_density_match_mpmath(shape):
    gamma = bn.Gamma(shape, 250.0)
    for q in (1e-30, 1e-6, 0.025, 0.4, 0.9):
        with mpmath.workdps(60):
            x = gamma.isf(q)
            y = 250 * mpmath.mpf(x)
            above = float(mpmath.gammainc(shape, y, regularized=True))
            assert [above, gamma.sf(x)] == pytest.approx([q, q], rel=1e-8, abs=0) or x == 0
            if x := gamma.ppf(q):
                y = 250 * mpmath.mpf(x)
                below = float(1 - mpmath.gammainc(shape, y, regularized=True))
                assert [below, gamma.cdf(x)] == pytest.approx([q, q], rel=1e-8, abs=0)
                log = shape * mpmath.log(y) - y - mpmath.loggamma(shape) - mpmath.log(x)
                assert gamma.logpdf(x) == pytest.approx(float(log), abs=1e-9)


def test_a_billion_events_are_nearly_normal():
    z = stats.norm.ppf([0.025, 0.975])
    expected = 1e9 * (1 - 1 / 9e9 + z / np.sqrt(9e9)) ** 3  # Wilson and Hilferty
    assert bn.Gamma(1e9, 1).interval() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("shape", [0.5, 1, 1.5, 30, 1e9])
def test_the_shortest_interval(shape):
    gamma = bn.Gamma(shape, 3)
    low, high = gamma.hdi(0.9)
    assert gamma.cdf(high) - gamma.cdf(low) == pytest.approx(0.9)
    assert low == 0 if shape <= 1 else gamma.pdf(low) == pytest.approx(gamma.pdf(high))


def test_the_ends():
    gamma = bn.Gamma(1, 2)
    assert gamma.cdf([-1, 0, 1e30, np.inf]).tolist() == [0, 0, 1, 1]
    assert gamma.sf([-1, 0, 1e30, np.inf]).tolist() == [1, 1, 0, 0]
    assert gamma.pdf([-1, 0, np.inf]) == pytest.approx([0, 2, 0])
    assert gamma.interval(1) == gamma.hdi(1) == (0, np.inf)


def test_evidence_and_predictions_are_negative_binomial():
    gamma, law, k = bn.Gamma(2.5, 4), stats.nbinom(2.5, 4 / 11.5), np.arange(40)
    assert gamma.log_evidence(k, 7.5) == pytest.approx(law.logpmf(k))
    assert gamma.predict(7.5).pmf(k) == pytest.approx(law.pmf(k))
    assert gamma.predict(7.5).var() == pytest.approx(law.var())
    assert gamma.predict(0).mean() == gamma.log_evidence(0, 0) == 0


def test_arrays_behave_as_a_betas_do():
    gammas = bn.Gamma(1, 2).update([0, 30], [1.5, 8])
    assert gammas[1] == bn.Gamma(31, 10) != bn.Beta(31, 10)
    assert pickle.loads(pickle.dumps(gammas)) == gammas
    assert repr(gammas) == "Gamma([1, 31], [3.5, 10])"
    assert gammas.sample((10_000, 2), rng=1).mean(axis=0) == pytest.approx(gammas.mean(), rel=0.05)  # five sd


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bn.Gamma(1, 0), "rate must be"),
        (lambda: bn.Gamma(1, 1).update(2, 0), "above 0 where there are events"),
        (lambda: bn.Gamma(1, 1).update(2.5, 1), "events must be a whole number"),
        (lambda: bn.Gamma(1, 1).predict(1e9), "predict takes"),
        (lambda: bn.Discrete.grid(bn.Gamma(1, 1)), "not Gamma"),
        (lambda: bn.rates({"k": [1], "n": [2]}, successes="k", trials="n", prior=bn.Gamma(1, 1)), "Gamma"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(bn.InputError, match=message):
        call()
