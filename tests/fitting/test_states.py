"""Hidden paths, and scenarios from the past. A right result would fail any one comparison with chance 1e-5."""

import functools
from pathlib import Path

import numpy as np
import pytest
from filter_runs import certain, read
from goodness import Z_LIMIT, z_score
from hidden_laws import FIRST_CASES, OUTBREAKS, SUSCEPTIBLES, I, S, forward_backward, kalman, linear, outbreak
from scipy import stats

import binomia as bn
from binomia.forecasting import forecasts, histories

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def worst_z(paths, joint, effective):
    """Among the means of S and I at each row, given joint[row, S, I]."""
    law, scores = joint / joint[0].sum(), []
    for name, counts in (("S", S), ("I", I)):
        mean, square = ((law * counts**power).sum(axis=(1, 2)) for power in (1, 2))
        scores.append(abs(paths[name].mean("run") - mean) / np.sqrt((square - mean**2) / effective))
    return np.max(scores)


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("name", OUTBREAKS)
def test_paths_have_the_forward_backward_algorithms_means(name, guided):
    paths = histories.states(certain(*read(*outbreak(name)), 256, guided=guided), None, 3000, None, 1, 1)
    wrong = forward_backward(name, 1.5 * OUTBREAKS[name][2])
    assert worst_z(paths, forward_backward(name), 3000) < Z_LIMIT < worst_z(paths, wrong, 3000)


@pytest.mark.parametrize("name", ["smooth", "threshold", "dying"])
def test_a_fit_has_the_evidence_and_the_paths_that_quadrature_gives(name):
    nodes, weights = np.polynomial.legendre.leggauss(32)
    parts = np.array([w / 2 * forward_backward(name, 0.15 * (1 + x)) for x, w in zip(nodes, weights, strict=True)])
    fit, joint = bn.fit(*outbreak(name), ess=1000, rng=1), parts.sum(axis=0)
    error = fit.log_evidence.value - np.log(joint[0].sum())
    assert abs(error) < Z_LIMIT * fit.log_evidence.se < abs(error - np.log(1.25))
    paths, wrong = fit.states(runs=2000, rng=1), np.tensordot(1 + nodes, parts, 1)
    effective = 1 / (1 / 2000 + 1 / fit.summary()["ess"].min())
    assert worst_z(paths, joint, effective) < Z_LIMIT < worst_z(paths, wrong, effective)


def test_paths_have_the_kalman_smoothers_means_and_spreads_between_the_rows_too():
    fit, (_, means, sds) = bn.fit(*linear(), ess=2000, rng=1), kalman(0, 100)
    paths = fit.states(runs=2000, every=1, rng=1)
    scores = (np.stack([paths["level"], paths["slope"]], axis=-1) - means[:, :2]) / sds[:, :2]
    limit = Z_LIMIT * np.sqrt(1 / 2000 + 1 / fit.summary()["ess"].min())
    assert abs(scores.mean(axis=0)).max() < limit < abs(scores.mean(axis=0) + 0.2).min()
    assert abs(scores.std(axis=0) - 1).max() < limit / 2**0.5 < abs(1.17 * scores.std(axis=0) - 1).min()


TIMES, CASES = [2, 4, 6, 8, 10], [9, 17, np.nan, 40, 31]


@functools.cache
def counted():
    """A fit of synthetic cases, counted exactly in every fourth step."""
    model = bn.Model(
        dt=0.5,
        time_unit="day",
        start="2024-03-01",
        compartments={"S": 200, "I": 6},
        flows={"infection": {"from": "S", "to": "I", "rate": "beta * I / 200"}, "recovery": {"from": "I", "rate": 0.3}},
        observations={"cases": "exactly(infection)"},
        priors={"beta": "lognormal(-0.4, 0.3)"},
    )
    return bn.fit(model, {"t": TIMES, "cases": CASES}, rng=1)


@pytest.mark.parametrize("every", [0.5, 1, 3, 4, 20])
def test_a_path_is_the_same_however_often_it_is_reported(every):
    finest, paths = (counted().states(runs=40, every=each, rng=1) for each in (0.5, every))
    assert paths["time"].values.tolist() == [*np.arange(every, 10, every), 10]
    assert (paths["I"] == finest["I"].sel(time=paths["time"])).all()
    assert (paths["S"] == 200 - paths["infection"].cumsum("time")).all()
    assert (paths["I"] == 6 + (paths["infection"] - paths["recovery"]).cumsum("time")).all()


def test_paths_hold_the_counts_and_end_as_the_fit_does_whatever_the_threads():
    fit = counted()
    paths = fit.states(rng=1, threads=1)
    assert (paths["infection"].values[:, [0, 1, 3, 4]] == [9, 17, 40, 31]).all()
    assert paths["infection"][:, 2].std() > 1
    assert paths.identical(fit.states(rng=1, threads=3))
    ours, theirs = paths["I"].values[:, -1], fit.end_states["I.0"].ravel()
    error = theirs.std() * np.sqrt(1 / len(ours) + 2 / fit.summary()["ess"].min())
    assert abs(ours.mean() - theirs.mean()) < Z_LIMIT * error < abs(1.08 * ours.mean() - theirs.mean())


def test_paths_and_scenarios_begin_from_a_fitted_count():
    model, data = outbreak("smooth")
    fit = bn.fit(bn.Model(**model.to_dict() | {"priors": {"I": "uniform(0.5, 6.5)"}}), data, ess=100, rng=1)
    first, runs = fit.states(runs=fit.draws["I"].size, rng=1).isel(time=0), fit.draws["I"].size
    counts = np.sort(fit.draws["I"].values.ravel())
    np.testing.assert_array_equal(np.sort(first["I"] - first["infection"] + first["recovery"]), counts)
    recoveries = fit.scenarios({"safe": {"a": 0}}, since=0, until=200, runs=runs, rng=1)["recovery"]
    np.testing.assert_array_equal(np.sort(recoveries[0]), counts)


def test_the_paths_of_a_model_without_chance_are_its_runs():
    model = bn.Model(
        compartments={"A": 0},
        states={"x": {"initial": 10, "next": "x * growth"}},
        flows={"added": {"to": "A", "count": 2}},
        observations={"y": "poisson(x)"},
        priors={"growth": "uniform(1, 2)"},
    )
    paths = bn.fit(model, {"t": [1, 2, 3], "y": [16, 21, 35]}, ess=100, rng=1).states(runs=50, rng=1)
    np.testing.assert_allclose(paths["x"], 10 * paths["growth"] ** paths["time"])
    assert (paths["A"] == 2 * paths["time"]).all()


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*_format_1.nc")), ids=lambda path: path.stem)
def test_a_fit_in_format_1_has_paths_and_scenarios_from_the_past(path):
    fit = bn.Fit.load(path)
    paths = fit.states(runs=200, rng=1)
    assert paths["time"].values.tolist() == fit.data.index.tolist()
    for name, compartment in fit.model.compartments.items():
        ours = paths[name].values[:, -1].reshape(200, -1).sum(axis=1)
        theirs = sum(fit.end_states[f"{name}.{stage}"].sum(axis=-1) for stage in range(compartment.stages))
        assert abs(ours.mean() - theirs.mean()) <= Z_LIMIT * theirs.std() * np.sqrt(2 / 200)
    assert fit.scenarios({"same": {}}, since=fit.data.index[0], runs=5, rng=1).sizes == {"scenario": 1, "run": 5}


def test_predictions_that_share_filters_are_like_those_that_do_not(monkeypatch):
    fit = counted()
    many = fit.predict(one_ahead=True, runs=2000, rng=1)["cases"]
    monkeypatch.setattr(forecasts, "_WORK", 0)
    few = fit.predict(one_ahead=True, runs=2000, rng=2)["cases"]
    assert (abs(few.mean("run") - many.mean("run")) < 0.4 * many.std("run")).all()
    assert few.std("run").to_numpy() == pytest.approx(many.std("run").to_numpy(), rel=0.2)


@pytest.mark.parametrize("since", [0, 3, 8])
def test_a_scenario_starts_from_the_hidden_state_given_all_the_rows(since):
    """With certain contact, one step infects all who are left."""
    law = forward_backward("threshold") / forward_backward("threshold")[0].sum()
    expected = (law[since - 1] * S * (I > 0)).sum() if since else SUSCEPTIBLES * (FIRST_CASES > 0)
    fit = bn.fit(*outbreak("threshold", "uniform(0.0799, 0.0801)"), ess=100, rng=1)
    infected = fit.scenarios({"all": {"a": 1}}, since=since, until=since + 1, runs=2000, rng=1)["infection"]
    if since:
        assert z_score(infected, expected) < Z_LIMIT < z_score(infected, 1.1 * expected)
    else:
        assert (infected == expected).all()


def test_a_scenario_since_the_start_is_a_new_outbreak_up_to_the_last_row():
    """Time 0 is the end of the first of March, and a date in `since` means that day's beginning."""
    fit = counted()
    found = fit.scenarios({"slow": {"beta": 0.4}, "none": {"beta": 0}}, since="2024-03-02", rng=1)["infection"]
    expected = bn.simulate(fit.model.replace(beta=0.4), until=10, rng=2)["infection"].sum("time")
    assert stats.ttest_ind(found[0], expected).pvalue > 1e-5 > stats.ttest_ind(found[0], 1.2 * expected).pvalue
    assert not found[1].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"since": each}, "since must be from") for each in (-1, 10.5, "2024-03-01")),
        *(({"since": each}, "since") for each in (0.3, "soon", np.nan, np.inf, [1, 2], True)),
        ({"since": 10}, "until .* must be after since, 2024-03-11"),
        ({"since": 6, "until": 4}, "until .* must be after since, 2024-03-07"),
    ],
)
def test_a_bad_time_is_refused(options, message):
    with pytest.raises(bn.InputError, match=message):
        counted().scenarios({"same": {}}, runs=5, **options)
