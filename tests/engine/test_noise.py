"""Noise and hidden states. Each statistical check has the harness's false-alarm rate."""

import numpy as np
import pytest
from goodness import FALSE_ALARM, Z_LIMIT, pvalue_of_counts
from scipy import stats

import binomia as bn

LEVELS = np.r_[1e-3, 3e-3, np.arange(0.01, 0.995, 0.01), 0.997, 0.999]


def drawn(noise, runs=100_000, until=2, **keys):
    model = bn.Model(compartments={"X": 1}, noise=noise, **keys)
    return bn.simulate(model, until=until, runs=runs, keep=list(noise), rng=1).isel(time=slice(1, None))


def pvalue_of(draws, law):
    """In cells between quantiles. Those that are too small for a float are one cell."""
    edges = law.ppf(LEVELS)
    edges = edges[abs(edges) > 1e-290]
    counts = np.bincount(np.searchsorted(edges, np.ravel(draws)), minlength=len(edges) + 1)
    return pvalue_of_counts(counts, np.diff([0, *law.cdf(edges), 1]))


@pytest.mark.parametrize(
    ("text", "law", "wrong"),
    [
        ("normal(-3, 2)", stats.norm(-3, 2), stats.norm(-3, 2.05)),
        ("lognormal(1, 0.5)", stats.lognorm(0.5, scale=np.e), stats.lognorm(0.5, scale=2.76)),
        ("uniform(-2, 5)", stats.uniform(-2, 7), stats.uniform(-2, 7.02)),
        *(
            (f"gamma({k}, 4)", stats.gamma(k, scale=0.25), stats.gamma(k + 0.04 * min(k, k**0.5), scale=0.25))
            for k in (0.001, 0.03, 0.5, 0.999, 1, 2.5, 100, 1e6, 1e9)
        ),
    ],
)
def test_noise_has_its_law(text, law, wrong):
    draws = drawn({"x": text})["x"].values
    assert pvalue_of(draws, law) > FALSE_ALARM > pvalue_of(draws, wrong)


def test_gamma_shapes_may_differ_by_run_and_by_step():
    result = drawn({"x": "gamma(k * (1 + t), 1)"}, parameters={"k": "loguniform(0.05, 50)"})
    shapes = (result["k"] * result["time"]).values
    assert pvalue_of(stats.gamma.cdf(result["x"].values, shapes), stats.uniform) > FALSE_ALARM


def test_noise_is_independent_between_names_groups_steps_and_flows():
    families = ["normal(z, 1)", "normal(z, 1)", "gamma(0.5 + z, 1)", "uniform(z, 1)", "uniform(z, 1)", "normal(0, 1)"]
    model = bn.Model(
        groups={"age": ["a", "b"], "dose": ["x", "y"]},
        parameters={"z": {"a": 0, "b": 0}},
        compartments={"X": 10**6},
        noise={f"n{k}": text for k, text in enumerate(families)},
        flows={"f": {"from": "X", "probability": 0.001}},
    )
    result = bn.simulate(model, until=2, runs=10_000, keep=[*model.noise, "f"], rng=1).isel(time=[1, 2])
    assert (result["n0"].dims, result["n5"].dims) == (("run", "time", "age"), ("run", "time"))
    ranks = stats.rankdata(np.hstack([each.values.reshape(10_000, -1) for each in result.values()]), axis=0)
    for x in (ranks, abs(ranks - 5000)):  # two sets of 435 pairs, at a false-alarm rate of 3e-5 in all
        assert abs(np.corrcoef(x.T) - np.eye(30)).max() * 100 < Z_LIMIT + 1.1


def test_all_that_uses_a_noise_in_a_step_sees_one_draw():
    model = bn.Model(
        compartments={"X": 0},
        noise={"second": "normal(first, 0)", "first": "uniform(0, 100)"},
        states={"copy": {"initial": 0, "next": "second"}},
        flows={"f": {"to": "X", "count": "floor(first)"}},
    )
    result = bn.simulate(model, until=5, runs=50, keep=["f", "copy", "first"], rng=1)
    assert (result["copy"] == result["first"]).all()
    assert (result["f"] == np.floor(result["copy"])).all()


def test_adding_noise_leaves_the_flows_random_numbers():
    keys = bn.Model.load("sir").to_dict()
    plain, noisy = (
        bn.simulate(bn.Model(**keys | more), until=20, runs=50, rng=1)
        for more in ({}, {"noise": {"e": "normal(0, 1)"}, "states": {"w": {"initial": 0, "next": "w + e"}}})
    )
    assert plain["I"].equals(noisy["I"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("normal(0, 1 - t)", "noise 'x' at time 2: the sd must be"),
        ("gamma(0, 1)", "noise 'x' from the start: the shape must be"),
        ("uniform(3, 1)", "noise 'x' from the start: the high minus low must be"),
        ("nromal(0, 1)", "noise 'x': .*did you mean 'normal'"),
        ("normal(x, 1)", "cycle"),
    ],
)
def test_bad_noise_is_named(text, message):
    with pytest.raises(bn.InputError, match=message):
        drawn({"x": text}, runs=2, until=5)


def test_states_all_step_from_the_old_values():
    pairs = {"a": (1, "b"), "b": (2, "a"), "c": (0, "d"), "d": (0, "e"), "e": ("X + t", "e + t"), "x": (0, "X + f")}
    model = bn.Model(
        compartments={"X": 7},
        states={name: {"initial": initial, "next": then} for name, (initial, then) in pairs.items()},
        flows={"f": {"to": "X", "count": "a"}},
    )
    run = bn.simulate(model, until=4, runs=3, rng=1).isel(run=2)
    assert {name: run[name].values.tolist() for name in [*pairs, "f"]} == {
        "a": [1, 2, 1, 2, 1],
        "b": [2, 1, 2, 1, 2],
        "c": [0, 0, 7, 7, 8],
        "d": [0, 7, 7, 8, 10],
        "e": [7, 7, 8, 10, 13],
        "x": [0, 8, 10, 11, 13],
        "f": [0, 1, 2, 1, 2],
    }


def test_a_state_takes_the_groups_of_what_it_follows():
    model = bn.Model(
        groups=["a", "b"],
        compartments={"X": [100, 900]},
        states={
            "later": {"initial": 0, "next": "seen"},
            "seen": {"initial": 0, "next": "seen / 2 + f"},
            "swapped": {"initial": [1, 2], "next": "[swapped['b'], swapped['a']]"},
            "all": {"initial": 0, "next": "all + sum(f)"},
        },
        flows={"f": {"from": "X", "probability": 0.2}},
    )
    result = bn.simulate(model, until=5, runs=40, rng=1)
    seen = result["seen"].values
    assert (seen[:, 1:] == seen[:, :-1] / 2 + result["f"].values[:, 1:]).all()
    assert (result["later"].values[:, 1:] == seen[:, :-1]).all()
    assert (result["all"] == 1000 - result["X"].sum("group")).all()
    assert result["swapped"][0, :3].values.tolist() == [[1, 2], [2, 1], [1, 2]]


def test_a_state_goes_on_after_the_last_move():
    model = bn.Model(
        compartments={"X": 1},
        states={"w": {"initial": 0, "next": "w + 1"}},
        flows={"f": {"from": "X", "probability": 1}},
        outcomes={"w": "final(w)", "peak": "peak(w)", "when": "first(w > 50)"},
    )
    assert bn.simulate(model, until=60, runs=2)["w"][1, -1] == 60
    assert bn.sweep(model, {}, until=60, runs=2).sel(statistic="mean").to_dataarray().values.tolist() == [60, 60, 51]
    with pytest.raises(bn.InputError, match="outcome 'w' keeps changing"):
        bn.sweep(model, {}, runs=2, outcomes="w")


def test_a_flow_that_waits_for_a_state_is_not_over():
    model = bn.Model(
        compartments={"X": 5},
        states={"w": {"initial": 0, "next": "w + 1"}},
        flows={"f": {"from": "X", "probability": "w > 30"}},
    )
    assert bn.simulate(model, runs=2)["time"][-1] == 32


def test_the_likelihood_of_a_random_walk_is_the_kalman_filters():
    """Counts this large make the rounding immaterial."""
    model = bn.Model(
        compartments={"X": 1},
        noise={"e": "normal(0, 100)"},
        states={"w": {"initial": 5000, "next": "w + e"}},
        observations={"y": "rounded_normal(w, 150)"},
    )
    times, counts = np.arange(1, 7), [5100, 4900, 5200, 5350, 5300, 5600]
    exact = stats.multivariate_normal([5000] * 6, 1e4 * np.minimum.outer(times, times) + 150**2 * np.eye(6))
    found = bn.log_likelihood(model, {"t": times, "y": counts}, particles=50_000, rng=1)
    assert abs(found.value - exact.logpdf(counts)) < Z_LIMIT * found.se < 0.06
