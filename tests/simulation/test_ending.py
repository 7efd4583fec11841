"""Without `until`, runs go on until they are over. With it, those that were cut off are reported."""

import warnings

import numpy as np
import pytest
from goodness import Z_LIMIT

import binomia as bn

SIR = bn.Model.load("sir")
CASES = {"base": {}, "c": {"beta": 0.3}}


def sir_with(flows=None, **outcomes):
    keys = SIR.to_dict()
    return bn.Model(
        **keys | {"dt": 1, "flows": keys["flows"] | (flows or {}), "outcomes": outcomes or keys["outcomes"]}
    )


@pytest.fixture(autouse=True)
def _no_unexpected_warnings():
    with warnings.catch_warnings(action="error"):
        yield


def test_cases_averted_are_not_those_only_delayed():
    table = bn.differences(bn.scenarios("seir", CASES, rng=1)).set_index("outcome")
    # A major outbreak infects 89.3% at an R0 of 2.5 and 58.3% at 1.5, and five cases start one with chance 1 - R0^-5.
    expected = 10_000 * (0.583 * (1 - 1.5**-5) - 0.893 * (1 - 2.5**-5))
    assert table.loc["epidemic_size", "difference"] == pytest.approx(expected, abs=Z_LIMIT * table["se"].max())
    assert table.loc["still_active", ["baseline", "mean"]].tolist() == [0, 0]


def test_a_sweep_reaches_the_exact_final_size_of_a_slow_epidemic():
    grid = {"a": [0.00002, 0.0002], "b": [0.01, 0.1]}
    found, exact = bn.sweep(SIR, grid, runs=4000, rng=1), bn.sweep(SIR, grid, exact=True)
    error = (found - exact)["epidemic_size"].sel(statistic="mean") / found["epidemic_size"].sel(statistic="se")
    assert abs(error).max() < Z_LIMIT + 0.3  # for the four cells
    assert not found["still_running"].any()
    assert "until" not in found.attrs
    assert found.equals(bn.sweep(SIR, grid, until=50_000, runs=4000, rng=1, threads=1))


@pytest.mark.parametrize(("model", "every"), [("sir", 1), ("seir", 7), ("age-seir", 1)])
def test_a_simulation_stops_at_the_first_time_when_every_run_is_over(model, every):
    runs = bn.simulate(model, runs=70, every=every, rng=1)
    infectives = runs["I"].sum(set(runs.dims) - {"time"})
    assert infectives[-1] == 0 < infectives[-2]
    assert runs.identical(bn.simulate(model, until=runs["time"][-1].item(), runs=70, every=every, rng=1))


@pytest.mark.parametrize(
    "count",
    [
        "piecewise(t, [900, 901], [0, 7, 0])",
        "7 * (t == 900)",
        "where(t >= 900 and t < 907, 1, 0)",
        "7 * (1 - (t / 900 > 1)) * (not t < 900)",
        "7 * max(0, 1 - abs(t - 900))",
        "7 - interp(t, [899, 900, 901], [7, 0, 7])",
    ],
)
def test_a_quiet_run_waits_for_its_schedule_and_then_ends(count):
    model = sir_with({"imported": {"to": "I", "count": count}}, imports="total(imported)", last_case="last(I > 0)")
    found = bn.scenarios(model, {"only": {}}, runs=50, rng=1)
    assert (found["imports"] == 7).all()
    assert (found["last_case"] > 900).all()
    assert bn.simulate(model, runs=50, rng=1)["time"][-1] == found["last_case"].max() + 1


@pytest.mark.parametrize("outcome", ["total(infection * exp(-t / 50))", "peak(I * (2 + sin(t)))", "first(t > 300)"])
def test_an_outcome_may_use_the_time_if_it_settles(outcome):
    model = sir_with(y=outcome)
    assert bn.sweep(model, {}, rng=1).equals(bn.sweep(model, {}, until=2000, rng=1))


@pytest.mark.parametrize("outcome", ["total(S)", "last(S > 0)", "final(t)"])
def test_an_outcome_that_depends_on_when_the_runs_stop_asks_for_until(outcome):
    with pytest.raises(bn.InputError, match=r"outcome 'y' keeps changing.*until"):
        bn.sweep(sir_with(size="total(infection)", y=outcome, top="peak(I)"), {}, rng=1)


@pytest.mark.parametrize("model", ["sis", sir_with({"birth": {"to": "S", "rate": 1}})])
@pytest.mark.parametrize("call", [bn.simulate, lambda m: bn.sweep(m, {}), lambda m: bn.scenarios(m, {"x": {}})])
def test_a_model_that_never_ends_asks_for_until(model, call):
    with pytest.raises(bn.InputError, match=r"aren't over after 100,000 steps.*until"):
        call(model)


def test_one_endless_cell_among_many_is_found():
    recoveries = np.r_[0.9, 0, np.linspace(0.5, 0.8, 200)]
    with pytest.raises(bn.InputError, match="aren't over"):
        bn.sweep(bn.Model.load("sis").replace(a=1e-9, S=10), {"b": recoveries}, runs=4, rng=1)


@pytest.mark.parametrize(
    ("command", "call", "message"),
    [
        (
            "sweep sir --vary a=0.0002,0.001 --set b=0.1 --until 100 --seed 1",
            lambda: bn.sweep(SIR.replace(b=0.1), {"a": [0.0002, 0.001]}, until=100, rng=1),
            r"at time 100, runs were still going in 2 of 2 cells; at most 5\d% of them, where a = 0.0002",
        ),
        (
            "sweep sir --set S=50 --until 3 --exact",
            lambda: bn.sweep(SIR.replace(S=50), {}, until=3, exact=True),
            r"at time 3, runs were still going \(5\d% of them\)",
        ),
        (
            "sweep sir --set I=0 --seed 1",
            lambda: bn.sweep(SIR.replace(I=0), {}, rng=1),
            "duration is NaN in up to 100% of a cell's runs",
        ),
        (
            "scenarios seir --case c:beta=0.3 --until 100 --seed 1",
            lambda: bn.scenarios("seir", CASES, until=100, rng=1),
            "at time 100, runs were still going .* only delayed",
        ),
        (
            "scenarios sir --case c:I=0 --seed 1",
            lambda: bn.differences(bn.scenarios("sir", {"base": {}, "c": {"I": 0}}, rng=1)),
            "pairs with a NaN are left out of duration",
        ),
    ],
)
def test_python_and_the_command_line_say_the_same(cli, capsys, command, call, message):
    with pytest.warns(UserWarning, match=message) as said:
        call()
    capsys.readouterr()  # with a cold cache, that call said that it was compiling
    assert cli(*command.split())[2] == f"binomia: {said[0].message}\n"
    assert said[0].filename == __file__
