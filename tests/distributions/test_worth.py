import mpmath
import numpy as np
import pandas as pd
import pytest

import binomia as bn

INNER = bn.Mixture([bn.Beta(12, 30), bn.Beta(3, 5)], [3, 1])


def test_a_mixture_of_mixtures_is_flattened():
    nested = bn.Mixture([INNER, bn.Beta(1, 1)], [0.8, 0.2])
    assert nested.components == (*INNER.components, bn.Beta(1, 1))
    assert nested.weights == pytest.approx([0.6, 0.2, 0.2])
    assert nested.log_weights == pytest.approx(np.log(nested.weights))


def test_elir_matches_its_definition():
    prior = bn.Mixture([INNER, bn.Beta(1, 1)], [0.8, 0.2])
    parts = [
        (w / mpmath.beta(c.alpha, c.beta), c.alpha, c.beta)
        for w, c in zip(prior.weights, prior.components, strict=True)
    ]

    def density(x):
        return sum(w * x ** (a - 1) * (1 - x) ** (b - 1) for w, a, b in parts)

    def ratio(x):
        return -mpmath.diff(lambda x: mpmath.log(density(x)), x, 2) * x * (1 - x) * density(x)

    assert prior.ess() == pytest.approx(float(mpmath.quad(ratio, [0, 0.2, 0.5, 1])), rel=1e-8)


def test_simple_priors():
    assert bn.Beta(2, 5).ess() == bn.Gamma(3, 7).ess() == bn.Mixture([bn.Beta(2, 5)], [1]).ess() == 7
    assert bn.Mixture([bn.Beta(2, 5)], [1]).ess("moment") == pytest.approx(7)
    with pytest.raises(bn.InputError, match=r"no finite ELIR.*moment"):
        bn.Mixture([INNER, bn.Beta(0.5, 0.5)], [1, 1]).ess()


def test_published_priors(published):
    priors = pd.read_csv(published / "ankylosing_mixture_prior.csv").groupby("prior")
    found = {name: round(bn.Mixture(bn.Beta(t["alpha"], t["beta"]), t["weight"]).ess(), 1) for name, t in priors}
    assert found == {"map": 36.8, "robust": 25.7}


@pytest.mark.parametrize("parts", [[(30, 90), (3, 8)], [(20, 80), (70, 30)], [(400, 1e6), (4, 9000)]])
def test_simplifying_finds_the_betas_behind_a_mixture(parts):
    repeated = bn.Mixture([bn.Beta(*part) for part in parts * 3], [7, 3] * 3)
    simple = repeated.simplified(2)
    assert simple.weights == pytest.approx([0.7, 0.3], abs=0.01)
    assert np.transpose([simple.betas.alpha, simple.betas.beta]) == pytest.approx(np.array(parts), rel=0.05)
    assert simple.simplified() is simple


def test_a_pooled_prior_simplifies_to_one_with_a_worth():
    new = bn.pool({"r": [21, 14, 30, 9, 26], "n": [95, 48, 120, 52, 88]}, successes="r", trials="n").new
    with pytest.raises(bn.InputError, match="simplified"):
        new.ess()
    simple, rates = new.simplified(), np.linspace(0, 1, 101)
    assert simple.cdf(rates) == pytest.approx(new.cdf(rates), abs=0.005)
    assert simple.ess() == pytest.approx(new.simplified(4).ess(), rel=0.02)


def test_a_poor_simplification_is_refused():
    with pytest.raises(bn.InputError, match="misses this one's CDF"):
        bn.Mixture([bn.Beta(20, 80), bn.Beta(80, 20)], [1, 1]).simplified(1)
