import pickle
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from goodness import FALSE_ALARM, Z_LIMIT, pvalue_against, z_score
from scipy import stats

import binomia as bn

# Everyone is counted as they leave, so 45 are left, and the posterior of p is Beta(1 + 55, 1 + 125).
LEAVING = {
    "time_unit": "day",
    "parameters": {"seen": 0.5, "n": 100},
    "compartments": {"X": "n", "Y": 0},
    "definitions": {"odds": "p / (1 - p)", "constant": "2 * seen", "share": "X / n"},
    "flows": {"out": {"from": "X", "to": "Y", "probability": "p"}},
    "observations": {"out": "exactly(out)", "Y": "binomial(Y, seen)", "a/b": "poisson(X)"},
    "priors": {"p": "beta(1, 1)"},
}
DATA = {"date": ["2024-02-27", "2024-02-28"], "out": [20, 35], "Y": [9, None], "a/b": [None, 40]}
FORMAT_1 = Path(__file__).with_name("synthetic_fit_format_1.nc")


@pytest.fixture(scope="module")
def fit():
    return bn.fit(bn.Model(**LEAVING), DATA, ess=20_000, rng=2**70)


def test_a_forecast_has_the_predictive_law(fit):
    leavers = fit.forecast(until=3, runs=10_000, rng=1)["out"].sel(time=3)
    assert pvalue_against(leavers, stats.betabinom(45, 56, 126)) > FALSE_ALARM
    assert pvalue_against(leavers, stats.binom(45, 56 / 182)) < FALSE_ALARM


def test_a_forecast_is_like_a_simulation_with_observations(fit):
    future = fit.forecast(until="2024-03-01", runs=2000, rng=1)
    assert list(future) == ["X", "Y", "out", "observed_out", "observed_Y", "a/b"]
    assert future["time"].to_numpy().tolist() == [2, 3, 4]
    assert future["date"][1] == np.datetime64("2024-02-29")
    assert (future["X"].sel(time=2) == 45).all()
    assert (future["X"] + future["Y"] == 100).all()
    assert (future["observed_out"] == future["out"]).all()
    assert z_score(future["observed_Y"] - future["Y"] / 2, 0) < Z_LIMIT
    assert fit.summary().index.tolist() == ["p", "odds"]


def test_a_run_is_the_same_whatever_the_runs_and_threads(fit):
    many = fit.forecast(until=40, runs=30_000, rng=1, threads=2)
    assert many.isel(run=slice(10)).identical(fit.forecast(until=40, runs=10, rng=1, threads=1))


def test_changes_apply_from_the_last_row(fit):
    future = fit.forecast(until=3, changes={"p": 1, "seen": 0}, rng=1).sel(time=3)
    assert (future["out"] == 45).all()
    assert not future["observed_Y"].any()
    drawn = fit.forecast(until=3, runs=5000, changes={"p": bn.Beta(2, 2)}, rng=1)["out"].sel(time=3)
    assert pvalue_against(drawn, stats.betabinom(45, 2, 2)) > FALSE_ALARM


def test_predictions_start_afresh_or_from_the_row_before(fit):
    afresh, ahead = (fit.predict(runs=4000, one_ahead=one_ahead, rng=1)["out"] for one_ahead in (False, True))
    assert pvalue_against(afresh.sel(time=1), stats.betabinom(100, 56, 126)) > FALSE_ALARM
    assert float(afresh.sel(time=2).mean()) == pytest.approx(100 * 56 * 126 / (182 * 183), rel=0.02)
    assert float(ahead.sel(time=2).mean()) == pytest.approx(80 * 56 / 182, rel=0.04)


@pytest.mark.filterwarnings("ignore:The data say little")
def test_groups_stages_schedules_and_fractions_carry_on():
    model = bn.Model(
        groups=["a", "b"],
        parameters={"weights": [1, 2]},
        compartments={"E": {"initial": [50, 70], "stages": 2}, "V": 0},
        definitions={"each": "p * weights"},
        flows={
            "onset": {"from": "E", "probability": "where(t == 100 or t == 115, 0.5, 0)"},
            "dose": {"to": "V", "count": "weights / 4"},
        },
        observations={"onsets": "poisson(p * onset + 1)"},
        priors={"p": "beta(1, 1)"},
    )
    fit = bn.fit(model, {"t": [107, 114], "onsets": [1, 1]}, start=100, rng=1)
    future = fit.forecast(until=128, runs=3, rng=1).sel(run=2)
    assert future["time"].to_numpy().tolist() == [114, 121, 128]  # the data's interval, since a flow is counted
    assert future["V"].to_numpy().tolist() == [[3, 7], [5, 10], [7, 14]]
    assert future["onset"].to_numpy().tolist() == [[0, 0], [50, 70], [0, 0]]
    assert fit.summary().index.tolist() == ["p", "each[a]", "each[b]"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": 2}, "must be after the last row's, 2"),
        ({"until": 3.5}, "between two steps"),
        ({"until": "soon"}, "is not a date"),
        ({"until": 3, "changes": {"X": 5}}, "can't affect a forecast"),
        ({"until": 3, "changes": {"n": 5}}, "can't affect a forecast"),
        ({"until": 3, "changes": {"pp": 5}}, "did you mean 'p'"),
        ({"until": 3, "changes": {"seen": 2}}, "observation 'Y'.*probability must be from 0 to 1, not 2"),
        ({"until": 1e8, "runs": 1e6}, "memory"),
    ],
)
def test_bad_forecasts_are_refused(fit, options, message):
    with pytest.raises(bn.InputError, match=message):
        fit.forecast(**options)


def test_a_saved_fit_is_the_same_fit(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for again in (bn.Fit.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert (again.model, again.seed, repr(again)) == (fit.model, 2**70, repr(fit))
        assert again.draws.identical(fit.draws)
        assert again.data.equals(fit.data)
        assert again.forecast(until=5, rng=1).identical(fit.forecast(until=5, rng=1))


def test_format_1_still_opens():
    """The file is a fit of LEAVING to DATA. Never write it again."""
    fit = bn.Fit.load(FORMAT_1)
    assert fit.converged
    assert fit.summary().loc["p", "mean"] == pytest.approx(56 / 182, abs=0.01)
    last = fit.forecast(until="2024-02-29", changes={"p": 1}, runs=1).isel(run=0, time=-1)
    assert (last["time"], last["out"], last["Y"]) == (3, 45, 100)


def test_other_files_are_refused(fit, tmp_path):
    saved = xr.load_dataset(FORMAT_1)
    saved.assign_attrs(binomia_fit_format=3).to_netcdf(tmp_path / "newer.nc")
    saved.drop_attrs().to_netcdf(tmp_path / "foreign.nc")
    saved.isel({"fit.entry": [0]}).to_netcdf(tmp_path / "edited.nc")
    (tmp_path / "cut.nc").write_bytes(FORMAT_1.read_bytes()[:5000])
    (tmp_path / "text.nc").write_text("day,cases")
    expected = {"newer": "format 3, from a newer", "absent": "no such file"}
    for name in ("newer", "absent", "foreign", "edited", "cut", "text"):
        with pytest.raises(bn.InputError, match=expected.get(name, "not a saved fit")):
            bn.Fit.load(tmp_path / f"{name}.nc")
    with pytest.raises(bn.InputError, match=r"must end in.*\.nc"):
        fit.save(tmp_path / "fit.csv")


@pytest.fixture(scope="module")
def weekly():
    model = bn.Model(
        compartments={"A": 0},
        dt=1,
        parameters={"scale": 1},
        flows={"arrival": {"to": "A", "rate": "scale * rate"}},
        observations={"seen": "exactly(arrival)"},
        priors={"rate": "gamma(2, 2)"},
    )
    return bn.fit(model, {"when": [14, 21, 28], "seen": [15, 6, 9]}, gaps="carried", rng=1)


def test_a_forecast_keeps_the_rows_interval_and_leaves_an_unfinished_row_blank(weekly):
    assert weekly.forecast(until=42)["time"].values.tolist() == [28, 35, 42]
    partial = weekly.forecast(until=43)
    assert partial["seen"].isnull().all("run").values.tolist() == [False, False, False, True]
    assert (partial["seen"][:, :3] == partial["arrival"][:, :3]).all()
    assert bn.plot.fit(weekly, forecast=partial)[0].dataLim.xmax == 42


def test_scenarios_of_a_fit_are_paired_totals_from_the_last_row(weekly):
    result = weekly.scenarios({"base": {}, "half": {"scale": 0.5}}, until=42, runs=4000, rng=1)
    assert (result["arrival"][0].values == weekly.forecast(until=42, runs=4000, rng=1)["arrival"].sum("time")).all()
    row = bn.differences(result).iloc[0]
    assert row["difference"] == pytest.approx(-7 * (2 + 30) / (2 + 28), rel=0.05)  # the posterior is gamma(32, 30)
    assert row["sd"] < result["arrival"][0].std()
