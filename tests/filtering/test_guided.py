"""The guided filter's estimate is unbiased. A right filter would fail any one comparison with chance 1e-5."""

import numpy as np
import pytest
from filter_runs import filtered, read
from goodness import Z_LIMIT, z_score
from hidden_laws import OUTBREAKS, forward_backward, kalman, linear, outbreak
from scipy import stats

import binomia as bn
from binomia.filtering.filters import Filter
from binomia.filtering.twin import Twin

NAN = np.nan


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("name", OUTBREAKS)
def test_a_tiny_outbreak_has_the_forward_algorithms_likelihood(name, guided):
    estimates = filtered(*read(*outbreak(name)), 1024, 64, guided=guided)
    ratios = np.exp(estimates.log_likelihoods) / forward_backward(name)[-1].sum()
    assert z_score(ratios, 1) < Z_LIMIT < z_score(ratios, 1.1)


@pytest.mark.parametrize("name", OUTBREAKS)
def test_so_has_a_lone_guided_particle(name):
    estimates = filtered(*read(*outbreak(name)), 65_536, 1, guided=True)
    ratios = np.exp(estimates.log_likelihoods) / forward_backward(name)[-1].sum()
    assert z_score(ratios, 1) < Z_LIMIT < z_score(ratios, 1.15)


def test_a_linear_model_has_the_kalman_filters_likelihood_and_its_guide_is_perfect():
    (model, observed), exact = read(*linear()), kalman()[0]
    twin = Twin.of(model, observed, model.unknowns)
    assert twin.solve({"drift": np.array([10.0])}, None, tolerance=1e-6).log_likelihood == pytest.approx(
        exact, abs=1e-3
    )
    assert filtered(model, observed, 64, 32, guided=True).log_likelihoods == pytest.approx(exact, abs=5e-3)
    ratios = np.exp(filtered(model, observed, 1024, 1024, guided=False).log_likelihoods - exact)
    assert z_score(ratios, 1) < Z_LIMIT < z_score(ratios, 1.15)


INFECTION = {"from": "S", "to": "I", "rate": "beta * I / 200"}
RECOVERY = {"from": "I", "to": "R", "rate": 0.3}
CASES = [4, 7, 6, 11, 12]


def case(observed="poisson(0.8 * infection)", y=CASES, t=(1, 2, 3, 4, 5), *, start=0, columns=None, **keys):
    """An SIR with these keys added or changed, and synthetic data."""
    usual = {
        "parameters": {"beta": 0.6},
        "priors": {"beta": "lognormal(-0.5, 0.2)"},
        "compartments": {"S": 200, "I": 8, "R": 0},
        "flows": {"infection": INFECTION, "recovery": RECOVERY},
        "observations": {"y": observed},
    }
    keys = {"dt": 1} | keys | {name: each | keys.get(name, {}) for name, each in usual.items()}
    return keys, {"t": list(t), "y": y} | (columns or {}), start


def scaled(factor):
    return {"infection": INFECTION | {"rate": f"{factor} * beta * I / 200"}}


FEATURES = {
    "euler": case(scheme="euler"),
    "competing flows": case(
        "poisson(death)",
        [1, 3, 1, 4, 3],
        flows={"death": {"from": "I", "rate": 0.15}, "jab": {"from": "S", "rate": 0.02}},
    ),
    "stages": case("poisson(recovery)", [0, 0, 5, 5, 6], compartments={"I": {"initial": 8, "stages": 3}}),
    "Poisson inflow": case(flows={"imported": {"to": "I", "rate": 1.5}}),
    "count flows": case(
        flows={"jab": {"from": "S", "count": "0.3 * I"}, "late": {"to": "V", "count": "0.4 * (t > 2)"}},
        compartments={"V": 0},
    ),
    "normal noise and a state": case(
        noise={"shock": "normal(0, 0.2)"}, states={"x": {"initial": 0, "next": "x + shock"}}, flows=scaled("exp(x)")
    ),
    "lognormal noise": case(noise={"x": "lognormal(0, 0.4)"}, flows=scaled("x")),
    "gamma noise": case(noise={"x": "gamma(2, 2)"}, flows=scaled("x")),
    "uniform noise": case(noise={"x": "uniform(0.2, 1.8)"}, flows=scaled("x")),
    "noise in an observation": case(
        "poisson(share * infection)", noise={"x": "gamma(5, 6)"}, states={"share": {"initial": 1, "next": "x"}}
    ),
    "noise that reads noise": case(noise={"x": "gamma(4, 4 / u)", "u": "uniform(0.5, 1.5)"}, flows=scaled("x")),
    "groups": case(
        "poisson(infection['b'])",
        groups=["a", "b"],
        parameters={"contacts": [[0.5, 0.2], [0.4, 0.7]]},
        flows={"infection": INFECTION | {"rate": "beta * contacts @ I / 200"}},
    ),
    "dimensions": case(
        "negative_binomial(0.2 * sum(infection), 20)",
        groups={"age": ["young", "old"], "dose": ["none", "one"]},
        flows={"jab": {"from": "S", "along": "dose", "rate": 0.05}},
    ),
    "delay": case("poisson(delayed(infection, [1, 2, 1]))", [1, 4, 7, 6, 10]),
    "fitted delay": case(
        "poisson(delayed(infection, gamma(4, 4 / lag)))",
        [3, 4, 7, 6, 10],
        parameters={"lag": 1.5},
        priors={"lag": "uniform(1, 2)"},
        flows={"infection": {"to": "I", "rate": "2 * beta * delayed(infection, [0, 1, 1])", "before": 4}},
    ),
    "short steps": case(dt="1/3"),
    "uneven and blank rows": case(y=[4, NAN, 17, NAN, 30], t=[1, 2, 4, 5, 8]),
    "blank cells": case(
        y=[4, NAN, 6, 11, NAN], observations={"ill": "poisson(I)"}, columns={"ill": [NAN, 14, 16, NAN, 27]}
    ),
    "exact flow": case("exactly(infection)"),
    "exact flow, short steps and a blank": case("exactly(infection)", [4, 7, NAN, 11, 12], dt=0.5),
    "exact flow in one group": case("exactly(infection['b'])", groups=["a", "b"]),
    "exact total of groups": case("exactly(infection)", [9, 13, 14, 19, 22], groups=["a", "b"]),
    "exact total, with the bent group changing": case(
        "exactly(infection)", [5, 7, 8, 11, 12], groups=["a", "b"], compartments={"S": [60, 180]}
    ),
    "exact inflow": case("exactly(born)", [2, 4, 3, 6, 5], flows={"born": {"to": "I", "rate": "0.2 * I"}}),
    "exact compartment": case("exactly(I)", [10, 14, 16, 21, 25]),
    "binomial": case("binomial(infection, 0.8)"),
    "beta-binomial": case("beta_binomial(I, 0.4, 30)"),
    "series from data": case(
        "binomial(tests, I / 200)",
        [3, 5, 2, 9, 8],
        series={"tests": {"column": "tests"}, "open": {"column": "open"}},
        flows=scaled("open"),
        columns={"tests": [50, 80, 30, 90, 60], "open": [1, 1.3, 0.7, 1, 1]},
    ),
    "draws that don't matter": case(
        noise={"x": "normal(0, 1)"}, flows={"death": {"from": "R", "rate": 0.1}, "born": {"to": "R", "rate": 3}}
    ),
    "a later start": case(
        "poisson(infection * t / 16)", t=[11.5, 12.5, 13.5, 14.5, 15.5], start=10.5, flows=scaled("(1 + sin(t) / 3)")
    ),
    "bad values": case(noise={"x": "normal(1, 0.6)"}, flows=scaled("x")),
}


def feature(name):
    keys, data, start = FEATURES[name]
    return read(bn.Model(**keys), data, start)


@pytest.mark.parametrize("name", FEATURES)
def test_the_guided_filter_agrees_with_the_bootstrap_filter(name):
    model, observed = feature(name)
    inputs = {each: np.full(96, float(model.parameters[each])) for each in model.unknowns}
    blind = Filter(model, observed, model.unknowns, lenient=True).run(inputs, 2048, np.random.default_rng(1), 1)
    guided = filtered(model, observed, 512, 128, guided=True)
    ours, theirs = (np.exp(each.log_likelihoods - blind.log_likelihoods.max()) for each in (guided, blind))
    error, wrong = np.hypot(stats.sem(ours), stats.sem(theirs)), 1.25 if name == "exact compartment" else 1.1
    assert abs(ours.mean() - theirs.mean()) < Z_LIMIT * error < abs(ours.mean() - wrong * theirs.mean())
    # A twin that went astray would leave the estimate unbiased, but useless.
    guesses = Twin.of(model, observed, model.unknowns).solve(inputs, None).log_likelihood
    assert np.ptp(guesses) == 0
    assert abs(guesses[0] - blind.log_likelihoods.mean()) < 1


@pytest.mark.parametrize("name", ["fitted delay", "dimensions", "short steps"])
def test_threads_and_batches_change_nothing(name):
    model, observed = feature(name)
    twin, rng = Twin.of(model, observed, model.unknowns), np.random.default_rng(1)
    filter_ = Filter(model, observed, twin=twin, traced=True)
    inputs = {each: model.parameters[each] * rng.uniform(0.7, 1.3, 70) for each in model.unknowns}
    results = []
    for twin.lanes, threads in ((96, 1), (32, 3), (1, 2)):
        results.append(filter_.run(inputs, 32, np.random.default_rng(1), threads, paths=2))
    for result in results[1:]:
        np.testing.assert_equal(tuple(result), tuple(results[0]))
