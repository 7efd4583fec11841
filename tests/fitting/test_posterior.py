"""Posteriors against exact ones. Bounds are Z_LIMIT standard errors, taken from the fit's own effective size."""

import _thread
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from goodness import Z_LIMIT
from scipy import stats
from small_outbreaks import INFECTIONS, I, forward, small_sir

import binomia as bn
from binomia.fitting.diagnostics import diagnose

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SCHOOL, COUNTS = "examples/boarding_school.toml", "examples/boarding_school.csv"


def z_score(draws, mean):
    draws = np.asarray(draws, float)
    return abs(draws.mean() - mean) / (draws.std() / np.sqrt(diagnose(draws).ess))


def coin(chance, priors, *, parameters=None):
    """Of 100 people, 30 leave in one step."""
    flows = {"out": {"from": "X", "probability": chance}}
    keys = {"compartments": {"X": 100}, "flows": flows, "observations": {"out": "exactly(out)"}}
    return bn.Model(**keys, priors=priors, parameters=parameters or {}), {"t": [1], "out": [30]}


def assert_follows(draws, law):
    for level in (0.05, 0.5, 0.9):
        assert z_score(draws <= law.ppf(level), level) < Z_LIMIT


def test_parameters_and_end_state_match_the_forward_algorithm():
    times, cases, ill = [1, 2, 4, 5], [1, 2, 3, 0], [2, 3, 4, 2]
    model = small_sir(
        {"cases": "exactly(infection)", "ill": "binomial(I, rho)"}, priors={"a": "uniform(0, 0.3)", "b": "beta(2, 3)"}
    )
    fit = bn.fit(model, {"t": times, "cases": cases, "ill": ill}, gaps="carried", ess=5000, rng=1)
    densities = [(y == INFECTIONS) * stats.binom.pmf(n, I, 0.7) for y, n in zip(cases, ill, strict=True)]
    nodes, weights = np.polynomial.legendre.leggauss(12)
    a, b = 0.15 * (nodes + 1), 0.5 * (nodes + 1)
    joint = np.array([[forward(times, densities, a=x, b=y).sum(axis=0) for y in b] for x in a])
    joint *= np.outer(weights, weights * stats.beta.pdf(b, 2, 3))[..., None]
    joint /= joint.sum()
    exact = {"a": a[:, None, None], "b": b[:, None], "I": I.ravel()}
    drawn = {"a": fit.draws["a"].to_numpy(), "b": fit.draws["b"].to_numpy(), "I": fit.end_states["I.0"][..., 0]}
    assert fit.converged
    for name in exact:
        assert z_score(drawn[name], (joint * exact[name]).sum()) < Z_LIMIT
        assert z_score(drawn[name], (joint * exact[name]).sum() * 1.04) > Z_LIMIT
        assert z_score(drawn[name] * drawn["b"], (joint * exact[name] * exact["b"]).sum()) < Z_LIMIT


def test_an_initial_count_can_have_a_prior():
    ill = [1, 2, 2]
    model = small_sir({"ill": "poisson(I)"}, priors={"I": "uniform(0.5, 2.5)"})
    fit = bn.fit(model, {"t": [1, 2, 3], "ill": ill}, ess=2000, rng=1)
    one, two = (forward([1, 2, 3], [stats.poisson.pmf(y, I) for y in ill], first_cases=n).sum() for n in (1, 2))
    assert set(fit.draws["I"].to_numpy().ravel()) == {1, 2}
    assert z_score(fit.draws["I"] == 1, one / (one + two)) < Z_LIMIT


def test_a_change_point_is_found():
    counts = np.array([4, 6, 5, 7, 9, 12, 10, 11])
    model = bn.Model(
        dt=1,
        compartments={"X": 0},
        flows={"arrival": {"to": "X", "rate": "piecewise(t, [change], [5, 11])"}},
        observations={"y": "exactly(arrival)"},
        priors={"change": "uniform(0, 8)"},
    )
    fit = bn.fit(model, {"t": range(1, 9), "y": counts}, ess=2000, rng=1)
    masses = np.array([stats.poisson.pmf(counts, np.where(np.arange(8) >= k, 11, 5)).prod() for k in range(1, 9)])
    assert z_score(np.ceil(fit.draws["change"]), masses @ np.arange(1, 9) / masses.sum()) < Z_LIMIT


@pytest.mark.parametrize("keys", [{"priors": {"p": "beta(2, 8)"}}, {"priors": {}, "parameters": {"p": bn.Beta(2, 8)}}])
def test_a_prior_or_a_parameter_s_own_distribution_is_updated(keys):
    fit = bn.fit(*coin("p", **keys), ess=2000, rng=1)
    assert (fit.particles, fit.notes) == (1, ())
    assert_follows(fit.draws["p"], stats.beta(32, 78))


def test_a_discrete_prior():
    prior = bn.Discrete([0.25, 0.3, 0.9], [3, 1, 1])
    fit = bn.fit(*coin("p", {"p": prior}), ess=2000, rng=1)
    assert z_score(fit.draws["p"], prior.update(30, 100).mean()) < Z_LIMIT


def test_separate_peaks_get_their_right_weights_and_a_note():
    fit = bn.fit(*coin("x^2", {"x": "normal(0.1, 0.3)"}), ess=2000, rng=1)
    x = np.linspace(-1, 1, 4000)
    density = stats.norm.pdf(x, 0.1, 0.3) * stats.binom.pmf(30, 100, x**2)
    assert z_score(fit.draws["x"] < 0, density[x < 0].sum() / density.sum()) < Z_LIMIT
    assert "separate peaks" in repr(fit)


def test_what_the_data_can_t_identify_is_noted():
    fit = bn.fit(*coin("p * q", dict.fromkeys("pqr", "lognormal(-1, 1)"), parameters={"r": 1}), rng=1)
    assert fit.converged
    assert "say little about 'r'" in " ".join(fit.notes)
    assert "combinations of 'p' and 'q'" in " ".join(fit.notes)


def test_a_prior_is_cut_off_where_the_model_is_undefined():
    fit = bn.fit(*coin("p", {"p": "uniform(-1, 3)"}), ess=2000, rng=1)
    assert_follows(fit.draws["p"], stats.beta(31, 71))
    assert not fit.notes


def test_a_posterior_that_reaches_impossible_values_is_noted():
    model, _ = coin("p", {"p": "uniform(-1, 3)"})
    with pytest.warns(UserWarning, match="ruled out: flow 'out'.*probability must be from 0 to 1"):
        fit = bn.fit(model, {"t": [1], "out": [0]}, rng=1)
    assert_follows(fit.draws["p"], stats.beta(1, 101))


def test_bad_values_near_the_posterior_are_reported():
    model = small_sir({"ill": "poisson(rho * (I - 2))"}, priors={"rho": "uniform(0, 1)"})
    assert "which changes the model" in bn.fit(model, {"t": [1, 2], "ill": [1, 1]}, rng=1).notes[0]


@pytest.mark.parametrize(
    ("prior", "converged", "message"),
    [
        ("uniform(0, 0.1)", True, "piles up at 0.1"),
        ("normal(0.05, 0.025)", True, "far in the upper tail"),
        ("lognormal(-12, 0.4)", False, "very end of its prior"),
    ],
)
def test_a_prior_that_fights_the_data_is_reported(prior, converged, message):
    fit = bn.fit(*coin("p", {"p": prior}), rng=1)
    assert fit.converged == converged
    assert message in " ".join(fit.notes + fit.problems)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "nothing to fit"),
        ({"priors": {"b": "uniform(2, 3)"}}, "every value drawn from the priors fails.*flow 'recovery'"),
        ({"compartments": {"S": 9, "I": "n", "R": 0}, "priors": {"n": "uniform(1, 5)"}}, r"round\(\)"),
        ({"priors": {"a": "beta(1, 1)"}}, r"row 1 \(t = 2, ill = 13\): no run of the model produced"),
    ],
)
def test_what_can_t_be_fitted_is_refused(keys, message):
    with pytest.raises(bn.InputError, match=message):
        bn.fit(small_sir({"ill": "binomial(I, 0.9)"}, **keys), {"t": [1, 2, 3], "ill": [2, 13, 1]}, rng=1)


def test_a_sliver_of_the_prior_that_can_produce_the_data_is_found():
    model = bn.Model(
        compartments={"X": 0},
        observations={"y": "binomial(round(n), 0.5)", "room": "binomial(max(round(1e6 - n), 0), 0.5)"},
        priors={"n": "uniform(0, 1e6)"},
    )
    rungs = [1e5, 5e5, 9e5, 9.9e5, 9.99e5, 9.999e5]
    fit = bn.fit(model, {"t": range(1, 8), "y": [*rungs, None], "room": [None] * 6 + [90]}, budget=50_000, rng=1)
    assert 999_899.5 <= fit.draws["n"].min() <= fit.draws["n"].max() <= 999_910.5


def test_niamey_measles(published):
    """Bjørnstad's (2018) estimates and intervals, which flat priors nearly reproduce."""
    model = bn.Model(
        dt=1,
        parameters={"S0": 7815.8, "beta": 1.8931},
        compartments={"S": "floor(S0 - 22)", "I": 22},
        flows={"infection": {"from": "S", "to": "I", "rate": "beta * I / S0"}, "out": {"from": "I", "probability": 1}},
        observations={"cases": "exactly(infection)"},
        priors={"S0": "uniform(100, 100000)", "beta": "uniform(0, 20)"},
    )
    data = pd.read_csv(published / "niamey_measles_2003.csv")[1:]
    found = bn.log_likelihood(model, data, start=1)
    assert (found.value, found.se) == (pytest.approx(-420.9155, abs=5e-5), 0)
    table = bn.fit(model, data, start=1, ess=4000, rng=1).summary()[["low", "median", "high"]]
    assert table.loc["S0"].tolist() == pytest.approx([7578, 7815.8, 8089], abs=40)
    assert table.loc["beta"].tolist() == pytest.approx([1.821, 1.8931, 1.966], abs=0.012)


@pytest.fixture(scope="module")
def school():
    return bn.fit(SCHOOL, COUNTS, time="day", rng=1, threads=1)


def test_boarding_school(school):
    table = school.summary()
    assert table.index.tolist() == ["beta", "gamma", "rho", "R0"]
    assert table.columns.tolist() == ["mean", "sd", "low", "median", "high", "ess", "r_hat"]
    assert (table["ess"].min() >= 400, table["r_hat"].max() < 1.01, school.converged) == (True, True, True)
    assert (school.draws["R0"] == school.draws["beta"] / school.draws["gamma"]).all()
    # Stan's deterministic SIR has R0 from 2.74 to 3.83; chance and finite steps move ours up.
    assert 2.74 < table.loc["R0", "low"] < 3.83
    for name in ("beta", "gamma", "rho"):  # the example's values are meant to be simulated
        assert abs(school.model.parameters[name] - table.loc[name, "mean"]) < table.loc[name, "sd"] / 2


def test_threads_change_nothing(school):
    again = bn.fit(SCHOOL, COUNTS, time="day", rng=1, threads=3)
    assert again.draws.identical(school.draws)
    np.testing.assert_equal(again.end_states, school.end_states)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_reads_the_draws_and_agrees(school):
    import arviz

    table = school.summary()
    assert table["ess"].tolist() == pytest.approx(arviz.ess(school.draws).to_pandas().tolist(), rel=1e-6)
    assert table["r_hat"].tolist() == pytest.approx(arviz.rhat(school.draws).to_pandas().tolist(), rel=1e-6)
    rng = np.random.default_rng(1)
    for draws in (rng.normal(size=(4, 101)).cumsum(axis=1), rng.poisson(2, (4, 300)) * 1.0, rng.normal(size=(4, 50))):
        theirs = arviz.ess(draws), arviz.ess(draws, method="tail", prob=(0.05, 0.95)), arviz.rhat(draws)
        assert diagnose(draws) == pytest.approx(tuple(map(float, theirs)), rel=0.01)


def test_an_exhausted_budget_shows_everywhere(tmp_path):
    with pytest.warns(UserWarning, match="NOT CONVERGED.*Set the option budget to 50000"):
        bn.fit(SCHOOL, COUNTS, budget=1000, rng=1).save(tmp_path / "fit.nc")
    fit = bn.Fit.load(tmp_path / "fit.nc")
    assert (fit.converged, fit.draws.attrs["converged"]) == (False, 0)
    assert fit.evaluations < 1500
    assert (fit.summary()["warning"] == "not converged").all()
    with pytest.warns(UserWarning, match="NOT CONVERGED"):
        forecast = fit.forecast(until=15, runs=5)
    shown = [repr(fit), fit._repr_html_(), forecast.attrs["warning"], bn.plot.fit(fit)[0].get_title("left")]
    assert all("NOT CONVERGED" in text for text in shown)


@pytest.mark.filterwarnings("ignore:NOT CONVERGED")
@pytest.mark.parametrize("budget", [100, 300, 1000])
def test_a_few_points_are_not_taken_for_many_draws(budget):
    """With such budgets, one point often has all the weight."""
    for seed in range(3):
        fit = bn.fit(SCHOOL, COUNTS, budget=budget, rng=seed)
        _, copies = np.unique(fit.draws["beta"], return_counts=True)
        assert not fit.converged
        assert fit.summary()["ess"].max() <= 1.001 / ((copies / copies.sum()) ** 2).sum()


def test_ctrl_c_stops_a_long_fit(school, request):
    """It would run for minutes. The bound is loose, to hold on a busy machine."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    slow = bn.Model(**school.model.to_dict() | {"dt": 1e-5})
    timer, started = threading.Timer(0.5, _thread.interrupt_main), time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        bn.fit(slow, COUNTS, threads=1)
    assert time.monotonic() - started < 5


def test_a_replaced_value_is_held_fixed():
    """The likelihood is binomial in b * share, so the posterior of b shows which share was used."""
    model = bn.Model(
        parameters={"share": 1},
        compartments={"X": 10_000},
        flows={"out": {"from": "X", "probability": "b * share"}},
        observations={"y": "exactly(out)"},
        priors={"b": "uniform(0, 1)", "share": "uniform(0, 1)", "X": "uniform(5000, 20000)"},
    )
    table = bn.fit(model.replace(share=0.2, X=20_000), {"t": [1], "y": [2000]}, rng=1).summary()
    assert table.index.tolist() == ["b"]
    assert table.loc["b", "mean"] == pytest.approx(0.5, abs=0.003)


def weekly_wave(**keys):
    t = np.arange(1, 121)
    counts = np.random.default_rng(0).poisson(20 * (1 + 0.3 * np.sin(2 * np.pi * t / 7)))
    observations = {"y": "poisson(X * (1 + 0.3 * sin(2 * pi * t / P)))"}
    model = bn.Model(dt=1, compartments={"X": 20}, observations=observations, priors={"P": "uniform(2, 2000)"}, **keys)
    return model, {"t": t, "y": counts}


@pytest.mark.parametrize(("rate", "seeds"), [(0, 8), (1e-4, 2)])
def test_a_narrow_peak_far_out_in_the_prior_is_found(rate, seeds):
    for seed in range(seeds):
        fit = bn.fit(*weekly_wave(flows={"out": {"from": "X", "rate": rate}}), ess=100, rng=seed)
        assert fit.converged
        assert abs(fit.draws["P"] - 7).max() < 0.1


def test_a_row_out_of_reach_is_named_early(monkeypatch):
    monkeypatch.setattr("binomia.fitting.sampling._LAST_CHANCE", 0.002)
    counts = pd.read_csv(COUNTS)
    counts.loc[3, "in_bed"] = 2500
    with pytest.warns(UserWarning, match=r"NOT CONVERGED.*day = 4, in_bed = 2500"):
        fit = bn.fit(SCHOOL, counts, rng=1)
    assert fit.evaluations < 20_000


def test_a_wrong_model_that_the_guide_can_follow_is_given_up(monkeypatch):
    monkeypatch.setattr("binomia.fitting.target._LAST_WORK", 1e9)
    model = bn.Model(
        dt=1,
        time_unit="day",
        compartments={"S": 6e7, "I": 200},
        flows={"infection": {"from": "S", "to": "I", "rate": "beta * I / 6e7"}, "out": {"from": "I", "rate": 0.9}},
        observations={"cases": "poisson(0.9 * infection)"},
        priors={"beta": "loguniform(0.05, 3)"},
    )
    with pytest.warns(UserWarning, match="can't produce these data.*hardest to match.*negative_binomial"):
        fit = bn.fit(model, COUNTS.replace("boarding_school", "italy_cases_2020"), ess=5000, rng=1)
    assert fit.evaluations < 4000


def test_a_wrong_model_is_noted_though_its_fit_converges():
    model = bn.Model(compartments={"X": 0}, observations={"y": "poisson(k)"}, priors={"k": "loguniform(1, 1e4)"})
    with pytest.warns(UserWarning, match="can't produce these data"):
        assert bn.fit(model, {"t": [1, 2, 3], "y": [100, 900, 200]}, rng=1).converged
    assert not bn.fit(model, {"t": [1, 2, 3], "y": [330, 470, 400]}, rng=1).notes


@pytest.mark.parametrize("revised", [False, True])
def test_an_update_agrees_with_a_fresh_fit(school, revised):
    counts = pd.read_csv(COUNTS)
    first = counts[:12].assign(in_bed=counts["in_bed"][:12] + revised)
    updated = bn.fit(SCHOOL, first, rng=2).update(counts, rng=3)
    assert updated.converged
    ours, fresh = updated.summary(), school.summary()
    errors = np.hypot(ours["sd"] / np.sqrt(ours["ess"]), fresh["sd"] / np.sqrt(fresh["ess"]))
    assert ((ours["mean"] - fresh["mean"]).abs() < Z_LIMIT * errors).all()
    error = np.hypot(updated.log_evidence.se, school.log_evidence.se)
    assert abs(updated.log_evidence.value - school.log_evidence.value) < Z_LIMIT * error < 0.5


@pytest.mark.parametrize("failing", [["modes"], ["modes", "importance"]])
def test_tempering_and_chains_take_over_when_quicker_ways_fail(monkeypatch, failing):
    monkeypatch.setattr("binomia.fitting.sampling.find_modes", lambda target: [])
    if "importance" in failing:
        monkeypatch.setattr("binomia.fitting.importance.sample", lambda *_, **__: None)
    fit = bn.fit(*coin("p", {"p": "uniform(-1, 3)"}), ess=2000, rng=1)
    assert fit.converged
    assert_follows(fit.draws["p"], stats.beta(31, 71))
    assert abs(fit.log_evidence.value + np.log(101)) < Z_LIMIT * fit.log_evidence.se < 0.15
