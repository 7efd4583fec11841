import numpy as np
import pytest
from scipy import special, stats

import binomia as bn

TEST = {"sensitivity": bn.Beta(104, 20), "specificity": bn.Beta(400, 3)}


def test_santa_clara():
    """Gelman and Carpenter (2020)."""
    posterior = bn.prevalence(50, 3330, **TEST)
    assert posterior.mean() == pytest.approx(0.0104, abs=5e-5)
    assert posterior.hdi() == pytest.approx((0, 0.018), abs=1e-3)


@pytest.mark.parametrize("k", [0, 7, 30])
def test_against_a_rule_that_is_exact_for_small_counts(k):
    prior, test = bn.Beta(2, 3), {"sensitivity": bn.Beta(20.5, 0.5), "specificity": bn.Beta(30, 3)}
    rules = [special.roots_jacobi(17, each.beta - 1, each.alpha - 1) for each in (prior, *test.values())]
    rate, found, cleared = np.ix_(*((1 + x) / 2 for x, _ in rules))
    likelihood = stats.binom.pmf(k, 30, rate * found + (1 - rate) * (1 - cleared))
    weights = np.einsum("ijk,i,j,k->i", likelihood, *(w for _, w in rules))
    expected = np.average(rate.ravel(), weights=weights)
    assert bn.prevalence(k, 30, **test, prior=prior).mean() == pytest.approx(expected, rel=3e-4)


def test_a_billion_tests():
    known = bn.prevalence(10**8, 10**9, sensitivity=0.9, specificity=0.99)
    exact = bn.Beta(1, 1).update(10**8, 10**9)
    assert known.interval() == pytest.approx((np.array(exact.interval()) - 0.01) / 0.89, abs=0.01 * exact.std())
    # The share of positives is then certain, so the prevalence is 0.1 / sensitivity, weighted by 1 / sensitivity.
    unsure = bn.prevalence(10**8, 10**9, sensitivity=bn.Beta(104, 20), specificity=1)
    assert unsure.mean() == pytest.approx(0.1 * 122 / 102, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"sensitivity": 90}, "from 0 to 1"), ({"specificity": 0.05}, "no better than chance"), ({"prior": 1}, "prior")],
)
def test_refusals(change, message):
    with pytest.raises(bn.InputError, match=message):
        bn.prevalence(5, 10, **TEST | change)
