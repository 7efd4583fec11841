import numpy as np
import pytest
from goodness import Z_LIMIT, z_score

import binomia as bn

CONTACTS, PEOPLE, ILLNESS = np.array([[0.6, 0.1], [0.3, 0.2]]), np.array([3e11, 1e11]), np.array([4, 6])


def seir(scheme, stages, dt, target="E", initial=0):
    return bn.Model(
        dt=dt,
        scheme=scheme,
        groups=["a", "b"],
        parameters={"contacts": CONTACTS, "N": PEOPLE, "illness": ILLNESS},
        compartments={"S": "N", "E": {"initial": initial, "stages": stages}, "I": {"stages": stages}, "R": 0},
        flows={
            "infection": {"from": "S", "to": target, "rate": "contacts @ (I / N)"},
            "onset": {"from": "E", "to": "I", "rate": 0.2},
            "death": {"from": "E", "rate": 0.05},
            "recovery": {"from": "I", "to": "R", "rate": "1 / illness"},
        },
    )


@pytest.mark.parametrize(
    ("scheme", "stages", "dt"), [("exact-mean", 1, 1), ("exact-mean", 3, 0.5), ("euler", 1, 1), ("euler", 2, 0.25)]
)
def test_r0_is_the_eigenvalue_by_hand_and_of_counted_offspring(scheme, stages, dt):
    stay = dt / -np.expm1(-dt / ILLNESS) if scheme == "euler" else ILLNESS
    by_hand = PEOPLE[:, None] * CONTACTS / PEOPLE * 0.8 * stay
    assert bn.r0(seir(scheme, stages, dt)) == pytest.approx(max(np.linalg.eigvals(by_hand)), rel=1e-6)
    for group, initial in enumerate([[100, 0], [0, 100]]):  # whose cases go straight to R
        runs = bn.simulate(seir(scheme, stages, dt, "R", initial), until=200, every=200, runs=1000, rng=1)
        offspring = runs["infection"][:, 1].values / 100
        for cases, expected in zip(offspring.T, by_hand[:, group], strict=True):
            assert z_score(cases, expected) < Z_LIMIT < z_score(cases, expected * 1.05)


def test_a_chance_for_each_contact():
    model = bn.Model(
        compartments={"S": 10, "I": 1, "R": 0},
        flows={
            "infection": {"from": "S", "to": "I", "probability": "1 - 0.7^I"},
            "recovery": {"from": "I", "to": "R", "probability": 1},
        },
    )
    assert bn.r0(model) == pytest.approx(3)


@pytest.mark.parametrize("generation", ["gamma(2.5, 0.5)", [0, 1, 3]])
@pytest.mark.parametrize("source", [None, "S"])
def test_a_renewal_model(generation, source):
    rate = "exp(log_R) * delayed(infection, generation) / dt" + " / 1e6" * bool(source)
    model = bn.Model(
        dt=0.5,
        parameters={"generation": generation},
        compartments={"S": 10**6, "C": 0},
        noise={"e": "normal(0, 1)"},
        states={"log_R": {"initial": "log(1.7)", "next": "log_R + e"}},
        flows={"infection": {"from": source, "to": "C", "rate": rate, "before": 50}},
    )
    assert bn.r0(model) == pytest.approx(1.7, rel=1e-6)


def with_flows(infection, states=(), **flows):
    flows = {"recovery": {"from": "I", "to": "R", "rate": 0.25}} | flows
    return bn.Model(
        dt=1,
        compartments={"S": 1000, "I": 10, "R": 0},
        states=dict(states),
        noise={"jolt": "gamma(3, 2)", "shock": "normal(0, 0.5)"},
        flows={"infection": {"from": "S", "to": "I", "rate": infection}, **flows},
    )


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (with_flows("I / 2000"), 2),
        (with_flows("I / 2000 * jolt"), 3),
        (with_flows("I / 2000 + 0.01"), 2 * np.exp(-0.01)),
        (with_flows("0.5 * I / (S + I + R)", waning={"from": "R", "to": "S", "rate": 0.1}), 2),
        (with_flows("I / 2000", recovery={"from": "I", "to": "S", "rate": 0.25}), 2),
        (with_flows("I / 2000", recovery={"from": "I", "rate": 0}), np.inf),
        (with_flows("0.01"), 0),
        (with_flows("W / 2000", {"W": {"initial": 0, "next": "1.1 * W + I"}}), np.inf),
        (with_flows("I / 2000 * exp(shock) * jolt"), 3 * np.exp(0.125)),
        (with_flows("I / 2000", recovery={"from": "I", "count": "I / 4"}), 2),
        (with_flows("I / 2000", jab={"from": "S", "to": "R", "rate": "I / 100"}), 2),
        (with_flows("(I + W) / 2000", {"W": {"initial": 5, "next": "0.9 * W + 0.3 * I"}}), 2 + 2 * 3),
        (with_flows("W / 2000", {"W": {"initial": 0, "next": "0.5 * W + recovery"}}), 1),
        (with_flows("W / 2000", {"W": {"initial": 0, "next": "0.5 * W + infection"}}), 1),
        (with_flows("b * I / 2000", {"b": {"initial": 1, "next": "b - 0.001 * I"}}), 2),
        (with_flows("delayed(recovery, [0, 1, 1]) / 500"), 2),
    ],
    ids=range(16),
)
def test_r0_of_other_structures(model, expected):
    assert bn.r0(model) == pytest.approx(expected, rel=1e-5)


def test_infection_through_a_vector():
    model = bn.Model(
        dt=1,
        compartments={"S": 100, "I": 0, "V": 1000, "W": 0},
        flows={
            "infection": {"from": "S", "to": "I", "rate": "W / 1000"},
            "bite": {"from": "V", "to": "W", "rate": "I / 1000"},
            "birth": {"to": "V", "rate": "0.2 * (V + W)"},
            "recovery": {"from": "I", "rate": 0.1},
            "death": {"from": "W", "rate": 0.2},
        },
    )
    assert bn.r0(model) == pytest.approx(5)
    assert bn.r0(model, infection=["infection", "bite"]) == pytest.approx(5**0.5)


def test_r0_names_what_it_lacks():
    with pytest.raises(bn.InputError, match="did you mean 'infection'"):
        bn.r0("sir", infection="infectoin")
    with pytest.raises(bn.InputError, match="'b' has only a distribution"):
        bn.r0(bn.Model.load("sir").replace(b="beta(2, 8)"))


def sir(infection="I / 2000", recovered=0, **keys):
    return bn.Model(
        dt=1,
        compartments={"S": 1000, "I": 10, "R": recovered},
        flows={
            "infection": {"from": "S", "to": "I", "rate": infection},
            "recovery": {"from": "I", "to": "R", "rate": 0.25},
        },
        **keys,
    )


def test_a_distribution_that_cannot_affect_infection_needs_no_value():
    states = {"cost": {"initial": 0, "next": "cost + p * I"}}
    assert bn.r0(sir(recovered="round(p)", parameters={"p": "gamma(2, 2)"}, states=states)) == 2


def test_other_noises_leave_the_average_alone():
    walks = {f"w{k}": {"initial": 0, "next": f"w{k} + e{k}"} for k in range(1, 12)}
    noise = {f"e{k}": "normal(0, 1)" for k in range(12)}
    model = sir(f"I / 2000 * exp(e0 + {' + '.join(walks)})", noise=noise, states=walks)
    assert bn.r0(model) == pytest.approx(2 * np.exp(0.5), rel=1e-6)


def test_many_noises_are_averaged_over_or_refused():
    def with_noises(count):
        noise = {f"e{k}": f"normal(0, {count**-0.5})" for k in range(count)}
        return sir(f"I / 2000 * exp({' + '.join(noise)})", noise=noise)

    assert bn.r0(with_noises(5)) == pytest.approx(2 * np.exp(0.5), rel=1e-3)
    with pytest.raises(bn.InputError, match="8 noises at most, and 9 bear"):
        bn.r0(with_noises(9))


def test_imports_alone_have_an_r0_of_0():
    assert bn.r0(bn.Model(dt=1, compartments={"I": 0}, flows={"infection": {"to": "I", "rate": 2}})) == 0
