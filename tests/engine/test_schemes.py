"""Under the default scheme, R0 and the size of a major outbreak are the continuous model's at any step."""

import numpy as np
import pytest
from goodness import Z_LIMIT, z_score

import binomia as bn

STEPS = [1, "1/4", "1/16"]
PEOPLE, FIRST_CASES = np.array([3e8, 7e8]), np.array([3e3, 0])
CONTACTS = np.array([[1.2, 0.3], [0.13, 0.4]])
RECOVERY, DEATH = np.array([0.2, 0.25]), np.array([0.01, 0.08])


def sir(dt, beta, gamma, **keys):
    flows = {
        "infection": {"from": "S", "to": "I", "rate": "beta * I / N"},
        "recovery": {"from": "I", "to": "R", "rate": gamma},
    }
    return bn.Model(
        dt=dt,
        parameters={"beta": beta},
        compartments={"S": 1e6, "I": 100, "R": 0},
        definitions={"N": "S + I + R"},
        flows=flows,
        outcomes={"size": "total(infection)"},
        **keys,
    )


def staged(dt, *, infected_go_to="E"):
    """Two groups, stages, and two ways out of the infectious, one of which could switch with the state."""
    return bn.Model(
        dt=dt,
        groups=["young", "old"],
        parameters={"contacts": CONTACTS, "N": PEOPLE, "first": FIRST_CASES, "gamma": RECOVERY, "mu": DEATH},
        compartments={"S": "N - first", "E": {"stages": 2}, "I": {"initial": "first", "stages": 3}},
        flows={
            "infection": {"from": "S", "to": infected_go_to, "rate": "contacts @ (I / N)"},
            "onset": {"from": "E", "to": "I", "rate": 0.4},
            "recovery": {"from": "I", "rate": "where(sum(I) > 1e10, 0, gamma)"},
            "death": {"from": "I", "rate": "mu"},
        },
        outcomes={"size": "total(infection)", "young": "total(infection['young'])"},
    )


def outcomes(model, runs=400):
    return bn.scenarios(model, {"as it is": {}}, runs=runs, rng=1).isel(scenario=0)


def continuous_sizes(exposures, people, first_cases):
    """The root of the final-size equation of the differential equations, by group."""
    sizes = people * 1.0
    for _ in range(5000):
        sizes = (people - first_cases) * -np.expm1(-exposures @ ((sizes + first_cases) / people))
    return sizes


@pytest.mark.parametrize("dt", STEPS)
def test_an_epidemic_with_r0_under_one_dies_out(dt):
    sizes = outcomes(sir(dt, 0.45, 0.5), runs=2000)["size"]
    assert sizes.mean() == pytest.approx(100 * 0.9 / (1 - 0.9), rel=0.08)  # six standard errors
    assert sizes.max() < 10_000


@pytest.mark.parametrize("dt", STEPS)
def test_an_r0_of_one_point_three_infects_42_percent(dt):
    assert outcomes(sir(dt, 0.26, 0.2))["size"].mean() / 1e6 == pytest.approx(0.4233, abs=0.001)


def test_euler_keeps_the_longer_stays():
    assert outcomes(sir(1, 0.45, 0.5, scheme="euler"))["size"].mean() / 1e6 == pytest.approx(0.24, abs=0.005)
    assert outcomes(sir(1, 0.26, 0.2, scheme="euler"))["size"].mean() / 1e6 == pytest.approx(0.54, abs=0.005)


@pytest.mark.parametrize("dt", STEPS)
def test_counted_offspring_match_r0(dt):
    offspring = outcomes(staged(dt, infected_go_to=None), runs=2000)["size"] / FIRST_CASES[0]
    expected = (PEOPLE - FIRST_CASES) @ CONTACTS[:, 0] / PEOPLE[0] / (RECOVERY + DEATH)[0]
    expected *= 1 - 2.1e-5  # those whom two of the first cases reach count once
    assert z_score(offspring, expected) < Z_LIMIT < z_score(offspring, 1.003 * expected)


@pytest.mark.parametrize("dt", STEPS)
def test_a_major_outbreak_has_the_continuous_models_size(dt):
    found, expected = outcomes(staged(dt)), continuous_sizes(CONTACTS / (RECOVERY + DEATH), PEOPLE, FIRST_CASES)
    for sizes, mean in ((found["size"], expected.sum()), (found["young"], expected[0])):
        assert z_score(sizes, mean) < Z_LIMIT < z_score(sizes, mean * (1 + 1e-4))


def test_the_built_in_seir_has_the_r0_that_it_states():
    model = bn.Model.load("seir").replace(S=1e9, I=1000)
    expected = continuous_sizes(np.array([[0.5 / 0.2]]), np.array([1e9 + 1000]), np.array([1000]))[0]
    assert z_score(outcomes(model)["epidemic_size"], expected) < Z_LIMIT


def test_an_unknown_scheme_is_refused():
    with pytest.raises(bn.InputError, match="unknown scheme 'exact_mean'; did you mean 'exact-mean'"):
        sir(1, 1, 1, scheme="exact_mean")


@pytest.mark.parametrize("gamma", ["min(0.5, 1e6 / (I + 1))", "where(I < 1e6, 0.5, 1e6 / I)", "0.5 / (1 + I / 1e9)"])
def test_a_capacity_that_is_never_reached_leaves_r0_alone(gamma):
    assert outcomes(sir(1, 0.45, gamma))["size"].equals(outcomes(sir(1, 0.45, 0.5))["size"])


@pytest.mark.parametrize(
    ("rate", "chance"),
    [("30 / A", 0.3), ("300 / A", 1), ("1 / (200 / A)", 1 - np.exp(-0.5)), ("1 - 100 / (100 + A)", 1 - np.exp(-0.5))],
)
def test_a_rate_that_the_state_only_dilutes_is_fixed(rate, chance):
    model = bn.Model(dt=1, compartments={"A": 100}, flows={"x": {"from": "A", "rate": rate}})
    moved = bn.simulate(model, until=1, runs=10_000, rng=1)["x"][:, 1]
    assert (moved == 100).all() if chance == 1 else z_score(moved, 100 * chance) < Z_LIMIT
