"""Each kind of flow against its exact law."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from goodness import FALSE_ALARM, Z_LIMIT, pvalue, pvalue_against, pvalue_of_counts, z_score
from scipy import stats

import binomia as bn

RUNS = 100_000


def flow(source, target, **amount):
    return {"from": source, "to": target, **amount}


def run(until=1, runs=RUNS, every=None, **keys):
    return bn.simulate(bn.Model(**{"dt": 1} | keys), until=until, runs=runs, every=every, rng=1)


def law_of_sir(a, b, S, I, steps):
    law = {(S, I): 1.0}
    for _ in range(steps):
        following = Counter()
        for (s, i), mass in law.items():
            infected, recovered = (
                stats.binom.pmf(range(s + 1), s, 1 - (1 - a) ** i),
                stats.binom.pmf(range(i + 1), i, b),
            )
            for x, y in itertools.product(range(s + 1), range(i + 1)):
                following[s - x, i + x - y] += mass * infected[x] * recovered[y]
        law = following
    table = np.zeros((S + 1, S + I + 1))
    table[tuple(np.transpose(list(law)))] = list(law.values())
    return table.ravel()


def test_the_joint_law_of_a_small_sir():
    end = bn.simulate(bn.Model.load("sir").replace(a=0.12, b=0.35, S=8, I=2), until=4, runs=4 * RUNS, rng=1).sel(time=4)
    states = end["S"] * 11 + end["I"]
    assert pvalue(states, law_of_sir(0.12, 0.35, 8, 2, steps=4)) > FALSE_ALARM
    for wrong in ((0.123, 0.35, 8, 2, 4), (0.12, 0.356, 8, 2, 4), (0.12, 0.35, 8, 2, 5)):
        assert pvalue(states, law_of_sir(*wrong)) < FALSE_ALARM


@pytest.mark.parametrize(
    ("scheme", "kind", "amounts", "chances"),
    [
        ("exact-mean", "probability", [0.2, 0.5, 0.1], [0.2, 0.5, 0.1]),
        ("exact-mean", "probability", [0.1, 0.2, 0.7], [0.1, 0.2, 0.7]),
        ("exact-mean", "rate", [0.4, 1, 0.2], [0.2, 0.5, 0.1]),
        ("exact-mean", "rate", [0.4, "where(A > 3, 1.6, 0)", 0], [0.2, 0.8, 0]),
        ("exact-mean", "rate", [1, "A / 3", "piecewise(A, [3], [0, 0.5])"], (1 - 0.25 / math.e) * np.r_[2, 4, 1] / 7),
        ("euler", "rate", [1, 0, 3], np.array([1, 0, 3]) / 4 * -math.expm1(-2)),
        ("euler", "rate", [1000, 3000, 1000], [0.2, 0.6, 0.2]),
    ],
)
def test_competing_exits_are_one_multinomial_even_between_the_same_compartments(scheme, kind, amounts, chances):
    flows = {
        name: flow("A", target, **{kind: x}) for name, target, x in zip("xyz", ["B", "B", None], amounts, strict=True)
    }
    end = run(until=0.5, dt=0.5, scheme=scheme, compartments={"A": 6, "B": 0}, flows=flows).isel(time=-1)
    assert (end["B"] == end["x"] + end["y"]).all()
    assert (end["A"] == 6 - end["B"] - end["z"]).all()
    cells = np.array(list(itertools.product(range(7), repeat=3)))
    possible, law = cells.sum(axis=1) <= 6, np.zeros(len(cells))
    outcomes = np.c_[cells, 6 - cells.sum(axis=1)][possible]
    law[possible] = stats.multinomial.pmf(outcomes, 6, [*chances, max(1 - sum(chances), 0)])
    assert pvalue(end["x"] * 49 + end["y"] * 7 + end["z"], law) > FALSE_ALARM


def test_flows_see_the_state_and_time_at_the_start_of_the_step():
    flows = {"x": flow("A", "B", probability="t >= 1"), "y": flow("B", "C", probability=1)}
    result = run(until=3, runs=1, compartments={"A": 5, "B": 0, "C": 0}, flows=flows).isel(run=0)
    assert result[["A", "B", "C", "x", "y"]].to_dataarray().values.tolist() == [
        [5, 5, 0, 0],
        [0, 0, 5, 0],
        [0, 0, 0, 5],
        [0, 0, 5, 0],
        [0, 0, 0, 5],
    ]


@pytest.mark.parametrize(("dt", "switch"), [("1/49", 1), (0.1, 0.3), ("1/7", 3), (0.1, 0.7)])
def test_a_schedule_switches_at_its_time_despite_rounding(dt, switch):
    flows = {"x": flow("A", None, probability=f"piecewise(t, [{switch}], [0, 1])")}
    model = bn.Model(dt=dt, compartments={"A": 1}, flows=flows, outcomes={"when": "last(A > 0)"})
    assert bn.sweep(model, {}, until=4, runs=1)["when"][0] == switch


@pytest.mark.parametrize(
    "amount",
    [
        {"probability": "1 - (1 - a)^I"},
        {"probability": "1 - escape"},
        {"probability": "2 * (1 - (1 - a / 2)^I)"},
        {"probability": "1 - exp(-a * I)"},
        {"probability": "1 - (1 - a / 2)^I * (1 - a)^(I / 2)"},
        {"probability": "a * I"},
        {"rate": "a * I"},
    ],
    ids=str,
)
def test_tiny_hazards_do_not_round_to_zero(amount):
    keys = {"parameters": {"a": 1e-18}, "definitions": {"escape": "(1 - a)^I"}, "compartments": {"S": 1e12, "I": 1e6}}
    assert pvalue_against(run(**keys, flows={"x": flow("S", "I", **amount)})["x"][:, 1], stats.poisson(1)) > FALSE_ALARM


@pytest.mark.filterwarnings("ignore:.*NaN")
def test_certain_contact_infects_everyone_unless_there_is_no_infective():
    sizes = bn.sweep("sir", {"a": [1], "I": [0, 1]}, runs=5)["epidemic_size"].sel(statistic="mean")
    assert sizes.values.tolist() == [[0, 1000]]


@pytest.mark.parametrize("mean", [1e-3, 3, 63.99, 64, 1e4, 1e12])
def test_inflows_are_poisson(mean):
    arrived = run(until=0.5, dt=0.5, compartments={"A": 0}, flows={"x": flow(None, "A", rate=2 * mean)})["A"][:, 1]
    law = stats.poisson(mean) if mean < 1e9 else stats.binom(10**18, mean / 1e18)  # SciPy's Poisson CDF fails out there
    assert pvalue_against(arrived, law) > FALSE_ALARM
    assert mean < 1 or pvalue_against(arrived, stats.poisson(mean + 0.04 * mean**0.5)) < FALSE_ALARM


def test_births_and_deaths_settle_to_their_stationary_law():
    flows = {"birth": flow(None, "A", rate=8), "death": flow("A", None, probability=0.25)}
    end = run(until=80, every=80, compartments={"A": 0}, flows=flows)["A"][:, 1]
    assert pvalue_against(end, stats.poisson(32)) > FALSE_ALARM


@pytest.mark.parametrize(
    ("scheme", "kind", "leave"),
    [("exact-mean", "probability", 0.2), ("exact-mean", "rate", 0.2), ("euler", "rate", -math.expm1(-0.2))],
)
def test_stages_keep_the_mean_stay_and_split_at_the_last(scheme, kind, leave):
    flows = {"x": flow("E", "A", **{kind: 0.15}), "y": flow("E", None, **{kind: 0.05})}
    result = run(
        until=60, runs=100, scheme=scheme, compartments={"E": {"initial": 5000, "stages": 3}, "A": 0}, flows=flows
    )
    stay = stats.nbinom(3, 3 * leave, loc=3)
    assert stay.mean() == pytest.approx(1 / leave)
    left = result[["x", "y"]].sum("run").to_dataarray().values.ravel()
    assert pvalue_of_counts(left, np.outer([0.75, 0.25], stay.pmf(range(61))).ravel()) > FALSE_ALARM


def test_counts_carry_fractions_and_take_from_those_left_in_file_order():
    flows = {
        "first": flow("A", "B", count=[2.5, 0.1]),
        "second": flow("A", None, count=2),
        "imports": flow(None, "B", count=0.5),
        "sudden": flow("A", "B", probability="(t == 1) * [1, 0]"),
    }
    result = run(until=10, runs=1, groups=["x", "y"], compartments={"A": [9, 20], "B": 0}, flows=flows).isel(run=0)
    assert result["first"].values.T.tolist() == [[0, 2] + [0] * 9, [0] * 10 + [1]]
    assert result["second"].values.T.tolist() == [[0, 2] + [0] * 9, [0] + [2] * 9 + [1]]
    assert result["imports"].sel(group="x").values.tolist() == [0] + [0, 1] * 5
    assert result["B"][-1].values.tolist() == [12, 6]


def test_a_count_reaches_every_stage():
    flows = {"onward": flow("A", None, probability=0.1), "doses": flow("A", None, count="100 * (t == 1)")}
    assert (run(until=2, runs=50, compartments={"A": {"initial": 50, "stages": 4}}, flows=flows)["A"][:, 2] == 0).all()


def test_contacts_run_from_row_to_column_and_an_empty_group_is_harmless():
    end = run(
        groups=["child", "adult", "empty"],
        parameters={"contacts": [[0, 2, 1], [0.5, 0, 1], [1, 1, 1]]},
        compartments={"S": [100, 90, 0], "I": [0, 10, 0]},
        flows={"x": flow("S", "I", rate="contacts @ (I / (S + I))")},
    )["x"].isel(time=1)
    assert pvalue_against(end.sel(group="child"), stats.binom(100, -math.expm1(-0.2))) > FALSE_ALARM
    assert not end.sel(group=["adult", "empty"]).any()


def test_groups_draw_independently():
    moved = run(
        groups=list("abc"),
        compartments={"A": 50, "B": 500},
        flows={"x": flow("A", None, rate=0.6), "y": flow("B", None, rate=0.6)},
    )
    draws = np.hstack([moved["x"][:, 1], moved["y"][:, 1]])
    assert abs(np.corrcoef(draws.T)[np.triu_indices(6, 1)]).max() * RUNS**0.5 < Z_LIMIT + 1  # one more for the 15 pairs


def test_an_intervention_is_triggered_by_each_runs_own_state():
    model = bn.Model.load("sir").to_dict()
    model["flows"]["infection"]["probability"] = "where(I > 50, 0, 1 - (1 - a)^I)"
    result = bn.simulate(bn.Model(**model), runs=300, rng=1)
    above, infections = (result["I"][:, :-1] > 50).values, result["infection"][:, 1:].values
    assert above.any()
    assert not infections[above].any()


def test_each_run_draws_a_parameter_once():
    result = run(
        until=2, parameters={"b": bn.Beta(2, 5)}, compartments={"A": 20}, flows={"x": flow("A", None, probability="b")}
    )
    assert pvalue_against(result["x"][:, 1], stats.betabinom(20, 2, 5)) > FALSE_ALARM
    assert z_score(result["A"][:, 2] - 20 * (1 - result["b"]) ** 2, 0) < Z_LIMIT


def test_a_parameter_may_have_a_distribution_for_each_group():
    keys = {"parameters": {"b": bn.Beta([1, 9], [9, 1])}, "flows": {"x": flow("A", None, probability="b")}}
    result = run(groups=["low", "high"], compartments={"A": 10}, **keys)
    assert result["b"].dims == ("run", "group")
    assert pvalue_against(result["x"][:, 1, 1], stats.betabinom(10, 9, 1)) > FALSE_ALARM


def test_polymod_attack_rates(published):
    table = np.genfromtxt(published / "polymod_uk_5.csv", delimiter=",", skip_header=1)
    population, contacts, expected = table[:, 1], table[:, 2:7], table[:, 7]
    model = bn.Model(
        dt=1,
        groups=list("abcde"),
        parameters={"contacts": 1.5 * contacts / max(abs(np.linalg.eigvals(contacts))), "N": population},
        compartments={"S": "N - 20", "I": 20, "R": 0},
        flows={"infection": flow("S", "I", rate="contacts @ (I / N)"), "recovery": flow("I", "R", probability=1)},
    )
    attack = bn.simulate(model, until=200, every=200, runs=200, rng=1)["R"][:, 1].mean("run") / population
    assert attack.values == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("flows", "message"),
    [
        (
            {"x": flow("A", None, probability=1.5)},
            "flow 'x' from the start: the probability must be from 0 to 1, not 1.5",
        ),
        (
            {"x": flow("A", None, probability="t / 2")},
            "flow 'x' at time 3: the probability must be from 0 to 1, not 1.5",
        ),
        ({"x": flow("A", None, probability="1 - (1 - 1.5)^A")}, "one contact must be from 0 to 1, not 1.5"),
        ({"x": flow("A", None, probability="1 - exp(A / 5)")}, "probability must be from 0 to 1, not -1.718"),
        (
            {"x": flow("A", None, rate="[1, 1 - t]")},
            "flow 'x' in group 'b' at time 2: the rate must be 0 or more, not -1",
        ),
        ({"x": flow("A", None, rate="log(-A)")}, "not nan"),
        ({"x": flow("A", None, count="-A")}, "the count must be from 0"),
        ({"x": flow(None, "A", rate="1000 * A")}, "the rate must be from 0 to 1e"),
        (
            {k: flow("A", None, probability=0.6) for k in "xy"},
            "flows 'x', 'y' out of 'A'.*sum of probabilities.*not 1.2",
        ),
        ({"x": flow("E", None, rate="0.5 * E")}, "each of its 3 stages must be from 0 to 1, not 1.18.*smaller dt"),
        ({"x": flow("E", None, rate=0.5)}, 'rate times dt times 3 stages must be from 0 to 1, not 1.5.*dt = "1/2"'),
        ({"x": flow("A", None, rate="0.9 * t")}, "flow 'x' at time 2: the rate times dt .* not 1.8.*dt = \"1/2\""),
        ({k: flow("A", None, rate=2.2) for k in "xy"}, "flows 'x', 'y' from the start.* not 4.4.*dt = \"1/5\""),
    ],
)
def test_bad_values_name_the_flow_time_and_value(flows, message):
    with pytest.raises(bn.InputError, match=message):
        run(until=10, runs=100, groups=["a", "b"], compartments={"A": 5, "E": {"initial": 1, "stages": 3}}, flows=flows)


@pytest.mark.parametrize(
    ("probability", "expected"),
    [
        ("1 - (1 - H / 100)^2", 0.75),
        ("1 - (0.5 - H / 150)^2", 0.75),
        ("1 - (1 - H / 300) * (1 - -0.5 * cos(t))", 0.25),
        ("0.3 * (1 - (1 - H / 100)^3 > 1.1)", 0.3),
    ],
)
def test_a_formula_that_only_looks_like_an_escape_keeps_its_value(probability, expected):
    moved = run(compartments={"A": 20, "H": 150}, flows={"x": flow("A", None, probability=probability)})["x"][:, 1]
    assert pvalue_against(moved, stats.binom(20, expected)) > FALSE_ALARM


def test_inflows_cannot_take_a_count_to_where_floats_skip():
    with pytest.raises(bn.InputError, match="compartment 'A' at time 1001: the count must be from 0 to 1e"):
        run(until=2000, runs=1, compartments={"A": 0}, flows={"x": flow(None, "A", count=1e12)})
