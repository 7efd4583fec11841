import math

import exact_references as rational
import pytest
from numpy.testing import assert_allclose

import binomia as bn

A, B = 0.125, 0.25


def model(infection=None, recovery=None, *, compartments=None, more=None, **keys):
    """An SIR under other names, whose chances in a step of 0.5 are A and B however they are written."""
    infection = {"from": "well", "to": "ill"} | (infection or {"probability": "1 - (1 - a)^ill"})
    recovery = {"from": "ill", "to": "immune", "probability": "b"} | (recovery or {})
    return bn.Model(
        dt=0.5,
        parameters={
            "a": A,
            "b": B,
            "beta": -20 * math.log1p(-A),
            "gamma": 2 * B,
            "imports": 0,
            "power": 1,
        }
        | keys.pop("parameters", {}),
        compartments={"immune": 4, "ill": 2, "well": 4, "away": 0} | (compartments or {}),
        definitions={"N": "well + ill + immune + away", "force": "beta * ill / N", "escape": "(1 - a)^ill"},
        flows={"mend": {k: v for k, v in recovery.items() if v is not None}, "catch": infection} | (more or {}),
        **keys,
    )


BY_RATE = {"probability": None, "rate": "gamma"}


@pytest.mark.parametrize(
    "sir",
    [
        model(),
        model({"probability": "1 - escape"}, BY_RATE),
        model({"probability": "1 - 0.875^ill"}, {"probability": "gamma * dt"}),
        model({"rate": "force"}, BY_RATE, scheme="euler", parameters={"gamma": -2 * math.log1p(-B)}),
        model({"probability": "1 - exp(-force * dt)"}),
        model({"probability": "1 - (1 - 1.25 / N)^ill"}),
        model({"rate": "force"}, BY_RATE),
        model({"rate": "ill * beta / (immune + (ill + well)) + imports"}),
        model({"rate": "beta * (N - well - immune)^power / 10"}),
        model({"rate": "beta * ill / 10"}, {"to": None}),
        model(compartments={"well": "32 * a", "immune": 10**9}),
        model(
            parameters={"rho": "beta(2, 2)"}, observations={"seen": "poisson(rho * ill)"}, priors={"a": "beta(1, 1)"}
        ),
    ],
)
def test_an_sir_is_recognised_however_it_is_written(sir):
    assert_allclose(bn.final_size(sir).probabilities, FINAL, rtol=1e-12)
    assert_allclose(bn.final_size(sir, until=1).probabilities, AFTER_TWO_STEPS, rtol=1e-12)


FINAL, AFTER_TWO_STEPS = rational.size_by_steps(4, 2, A, B), rational.size_in_time(4, 2, A, B, 2)


def test_no_recovery_flow_is_no_recovery():
    flows = {"x": {"from": "S", "to": "I", "probability": "1 - 0.875^I"}}
    si = bn.Model(compartments={"S": 4, "I": 1}, flows=flows)
    assert bn.final_size(si).pmf(4) == 1
    assert_allclose(bn.final_size(si, until=2).probabilities, rational.size_in_time(4, 1, A, 0, 2), rtol=1e-12)


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ("seir", "3 flows|stages"),
        ("sis", "infected again"),
        ("age-seir", "groups"),
        (model(compartments={"ill": {"initial": 1, "stages": 2}}), "'ill' has stages"),
        (model(more={"birth": {"to": "well", "rate": 1}}), "'birth' is an inflow"),
        (model(more={"jab": {"from": "well", "to": "immune", "count": 1}}), "'jab' moves a fixed count"),
        (model(more={"wane": {"from": "immune", "to": "well", "probability": 0.1}}), "3 flows"),
        (model(recovery={"from": "away"}), "don't form a chain"),
        (bn.Model(compartments={"S": 1}), "0 flows"),
        (model({"rate": "force * piecewise(t, [5], [1, 0.5])"}), "'catch' depends on time"),
        (model(recovery={"probability": "b * (t > 3)"}), "'mend' depends on time"),
        (model(recovery={"probability": "b / (1 + ill)"}), "'mend' depends on the counts"),
        (model(recovery={"probability": None, "rate": "ill"}), "'mend' depends on the counts"),
        (model(parameters={"b": "beta(2, 8)"}), "'b', which has a distribution"),
        (model(parameters={"n": "uniform(1, 9)"}, compartments={"well": "round(n)"}), "'n', which has a distribution"),
        (model({"rate": "force"}, {"to": None}), "isn't a constant times 'ill'"),
        *(
            (model(infection), "isn't a constant times 'ill'")
            for infection in (
                {"probability": "a * ill"},
                {"probability": "a"},
                {"probability": "1 - (1 - a)^(ill > 0)"},
                {"probability": "0.9 * (1 - escape)"},
                {"rate": "force + 1e-30"},
                {"rate": "force * well"},
                {"rate": "beta * ill^1.1"},
                {"rate": "beta * min(ill, 100)"},
                {"rate": "beta * (ill + immune)"},
                {"rate": "beta * ill / (well + ill)"},
                {"rate": "where(ill > 50, 0, force)"},
            )
        ),
    ],
)
def test_any_other_model_is_told_why_it_has_no_exact_law(other, reason):
    with pytest.raises(bn.InputError, match=f"no exact law, as .*({reason})"):
        bn.final_size(other)


@pytest.mark.parametrize(("name", "value"), [("a", 1.5), ("a", -0.1), ("b", 1.5), ("b", -0.1), ("beta", -1)])
def test_bad_values_are_refused_as_in_a_simulation(name, value):
    sir = model({"rate": "force"}) if name == "beta" else model()
    with pytest.raises(bn.InputError, match=r"flow '(catch|mend)'.* must be"):
        bn.final_size(sir.replace(**{name: value}))
    with pytest.raises(bn.InputError, match=f"with {name} = {value}: .* must be"):
        bn.sweep(sir, {name: [0.5, value]}, exact=True)
