"""The evidence, against quadrature and closed forms. A right one would fail any one comparison with chance 1e-5."""

import numpy as np
import pytest
from goodness import Z_LIMIT
from hidden_laws import kalman, linear
from scipy import integrate, stats

import binomia as bn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_evidence(fit, exact):
    """It also tells apart a value that is 25% off."""
    value, se = fit.log_evidence.value, fit.log_evidence.se
    assert abs(value - exact) < Z_LIMIT * se < abs(value - exact - np.log(1.25))


def test_a_linear_model_has_the_evidence_that_a_kalman_filter_gives():
    assert_evidence(bn.fit(*linear(), rng=1), kalman(0, 100)[0])


BIRTHS = [1, 0, 2]
PRIOR = stats.norm(0.2, 1)


@pytest.mark.parametrize(
    ("rate", "observed"),
    [("k", "exactly(born)"), ("k * A / 5", "exactly(born)"), ("k * (1 + 0 * t)", "exactly(born)"), (1, "poisson(k)")],
    ids=["a rate", "a rate that reads a count", "a rate that reads the time", "an observation"],
)
def test_a_prior_is_renormalised_over_the_values_that_the_model_can_take(rate, observed):
    model = bn.Model(
        dt=1,
        compartments={"A": 5, "B": 0},
        flows={"born": {"to": "B", "rate": rate}},
        observations={"y": observed},
        priors={"k": "normal(0.2, 1)"},
    )
    chance, _ = integrate.quad(lambda k: PRIOR.pdf(k) * stats.poisson.pmf(BIRTHS, k).prod(), 0, 10)
    assert_evidence(bn.fit(model, {"t": [1, 2, 3], "y": BIRTHS}, rng=1), np.log(chance / PRIOR.sf(0)))
