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
ROWS = {"t": [1, 2, 3], "y": BIRTHS}
PRIOR = stats.norm(0.2, 1)


def births(rate, observed="exactly(born)", **priors):
    flows = {"born": {"to": "B", "rate": rate}}
    priors |= {"k": "normal(0.2, 1)"}
    return bn.Model(dt=1, compartments={"A": 5, "B": 0}, flows=flows, observations={"y": observed}, priors=priors)


def chance_of_births(means, low):
    """With k from `low` up."""
    return integrate.quad(lambda k: PRIOR.pdf(k) * stats.poisson.pmf(BIRTHS, means(k)).prod(), low, 10)[0]


@pytest.mark.parametrize(
    ("rate", "observed", "falls"),
    [
        ("k", "exactly(born)", 0),
        ("k * A / 5", "exactly(born)", 0),
        (1, "poisson(k)", 0),
        ("k - 0.4 * t", "exactly(born)", [0, 0.4, 0.8]),
        (1, "poisson(k - 0.3 * t)", [0.3, 0.6, 0.9]),
    ],
    ids=["a rate", "a rate that reads a count", "an observation", "a later rate", "a later observation"],
)
def test_a_prior_is_renormalised_over_the_values_that_the_model_can_take(rate, observed, falls):
    low = np.max(falls)
    chance = chance_of_births(lambda k: k - np.array(falls), low)
    assert_evidence(bn.fit(births(rate, observed), ROWS, rng=1), np.log(chance / PRIOR.sf(low)))


def test_runs_that_fail_by_chance_are_left_out_too():
    """The rate is negative once there are two births, which must not be in the first two steps."""
    chance = chance_of_births(lambda k: k * np.array([1.5, 0.5, 0.5]), 0)

    def at_most_one(k):
        none, one = stats.poisson.pmf([0, 1], 1.5 * k)
        return none * (none + one) + one * np.exp(-0.5 * k)

    sound, _ = integrate.quad(lambda k: PRIOR.pdf(k) * at_most_one(k), 0, 10)
    assert_evidence(bn.fit(births("k * (1.5 - B)"), ROWS, rng=1), np.log(chance / sound))


def test_a_panel_s_priors_are_renormalised_together():
    """Each town's own sign must be right, but the shared k need be positive only once."""
    model = births("where(sign > 0, k, -1)", sign="uniform(-1, 3)")
    rows = {"town": np.repeat(["Bath", "Hull"], 3), "t": ROWS["t"] * 2, "y": BIRTHS * 2}
    chance, _ = integrate.quad(lambda k: PRIOR.pdf(k) * stats.poisson.pmf(BIRTHS * 2, k).prod(), 0, 10)
    found = bn.fit(model, rows, by="town", shared="k", rng=1).log_evidence
    assert abs(found.value - np.log(chance / PRIOR.sf(0))) < Z_LIMIT * found.se < -2 * np.log(0.75)
