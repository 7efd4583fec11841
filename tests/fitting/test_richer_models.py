"""Priors, forecasts and saved fits of models with noise, states, series, delays and dimensions, on synthetic data."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from goodness import Z_LIMIT
from rich_models import DAYS, KEYS
from scipy import stats

import binomia as bn

FUTURE = pd.date_range("2020-03-11", periods=5)
CHANGES = {"visitors": pd.Series(2.0, FUTURE), "tests": pd.Series([0, 10, 0, 1000, 0], FUTURE)}
DATA = pd.DataFrame(
    {"date": DAYS, "cases": [9, 14, 13, 18, 17, 22, 20, 25, 27, 24], "tests": 20, "positive": [1, 0, 2, 1, 3] * 2}
)


def assert_means(fit, exact):
    table = fit.summary().loc[list(exact)]
    assert (abs(table["mean"] - list(exact.values())) < Z_LIMIT * table["sd"] / table["ess"] ** 0.5).all(), table


def test_a_prior_on_a_list_holds_for_each_entry():
    model = bn.Model(
        parameters={"level": [1, 1, 1]},
        compartments={"X": 1},
        observations={"y": "poisson(level[t % 3])", "z": "poisson(spread)"},
        priors={"level": "gamma(2, 0.5)", "spread": "half_normal(2)"},
    )
    fit = bn.fit(model, {"t": [1, 2, 3, 4], "y": [3, 20, 0, 5], "z": [4, None, None, None]}, rng=1)
    grid = np.linspace(0, 15, 1000)
    spread = np.average(grid, weights=stats.halfnorm.pdf(grid, scale=2) * stats.poisson.pmf(4, grid))
    assert_means(fit, {"level[0]": 2 / 1.5, "level[1]": 10 / 2.5, "level[2]": 22 / 1.5, "spread": spread})


def test_a_prior_may_name_other_parameters():
    model = bn.Model(
        groups={"age": ["young", "old"], "dose": ["x", "y"]},
        parameters={"level": {"young": 1, "old": 1}, "shape": 3},
        compartments={"X": 1},
        observations={"a": "poisson(level['young'])", "b": "poisson(level['old'])"},
        priors={"level": "gamma(shape, shape / centre)", "centre": "lognormal(1, 1)"},
    )
    fit, centre = bn.fit(model, {"t": [1], "a": [4], "b": [15]}, rng=1), np.geomspace(0.01, 500, 2000)
    weights = stats.norm.pdf(np.log(centre), 1) * stats.nbinom.pmf([[4], [15]], 3, 3 / (3 + centre)).prod(axis=0)
    exact = {"centre": centre, "level[young]": 7 / (3 / centre + 1), "level[old]": 18 / (3 / centre + 1)}
    assert_means(fit, {name: np.average(each, weights=weights) for name, each in exact.items()})


def test_a_delay_and_a_matrix_may_be_fitted(tmp_path):
    model = bn.Model(
        groups={"age": ["young", "old"], "dose": ["x", "y"]},
        parameters={"C": {"over": ["age", "age"], "values": np.ones((2, 2))}},
        compartments={"A": {"young": 500, "old": 0}},
        flows={"f": {"from": "A", "probability": 1}},
        observations={"y": "poisson(delayed(f, gamma(20, 20 / m)))", "z": "poisson((C @ f)['old'] / 10)"},
        priors={"m": "uniform(2, 30)", "C": "gamma(4, 4)"},
    )
    counts = np.diff(stats.gamma.cdf(np.arange(21) - 0.5, 20, scale=0.4) * 1000).round()
    with pytest.warns(UserWarning, match="say little about 'C"):
        fit = bn.fit(model, {"t": range(1, 21), "y": counts, "z": [300] + [None] * 19}, rng=1)
    assert fit.summary().loc["m", "mean"] == pytest.approx(8, abs=0.05)
    assert_means(fit, {"C[old, young]": 304 / 104, "C[young, old]": 1})
    fit.save(tmp_path / "fit.nc")
    assert bn.Fit.load(tmp_path / "fit.nc").summary().equals(fit.summary())


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    path = tmp_path_factory.mktemp("series") / "visitors.csv"
    pd.DataFrame({"day": DAYS, "visitors": 1}).to_csv(path, index=False)
    series = {"visitors": {"file": path, "between": "linear"}, "tests": {}}
    model = bn.Model(**KEYS | {"series": series, "start": None})
    path.unlink()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The data say little")  # ten rows can't tell a delay
        return bn.fit(model, DATA, ess=100, rng=1)


def test_a_forecast_needs_and_uses_future_values(fit):
    for given, lacking in (("visitors", "tests"), ("tests", "visitors")):
        with pytest.raises(bn.InputError, match=f"series '{lacking}' runs .* changes"):
            fit.forecast(until=FUTURE[-1], changes={given: CHANGES[given]})
    ahead = fit.forecast(until=FUTURE[-1], changes=CHANGES, keep=["tests", "visitors", "S"], runs=200, rng=1)
    assert list(ahead["date"]) == [DAYS[-1], *FUTURE]
    assert ahead["tests"][0].values.tolist() == [20, 0, 10, 0, 1000, 0]
    assert ahead["positive"].any("run").values.tolist() == [True, False, True, False, True, False]
    assert ahead["visitors"][0, -1] == 2
    assert ahead["S"].dims == ("run", "time", "age", "dose")


def test_a_forecast_carries_on_states_and_delays(fit):
    ahead = fit.forecast(until=FUTURE[-1], changes=CHANGES | {"R": 0, "walk": 0, "visitors": 0}, runs=200, rng=1)
    assert not ahead["infection"].any()
    assert (ahead["drift"] == ahead["drift"][:, 0]).all()
    assert ahead["drift"].std() > 0
    assert ahead["cases"][:, 1].mean() > 10 > 2 * ahead["cases"][:, -1].mean() - 10


def test_a_saved_fit_holds_all_that_it_needs(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    options = {"until": FUTURE[-1], "runs": 20, "rng": 1}
    for again in (bn.Fit.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert again.model == fit.model
        assert again.forecast(changes=CHANGES, **options).equals(fit.forecast(changes=CHANGES, **options))
        for one_ahead in (False, True):
            assert again.predict(runs=9, one_ahead=one_ahead, rng=1).equals(
                fit.predict(runs=9, one_ahead=one_ahead, rng=1)
            )
        cases = again.scenarios({"base": CHANGES, "none": CHANGES | {"R": 0, "visitors": 0}}, **options)
        assert cases["infection"].any("run").values.tolist() == [True, False]
        assert cases["R"].dims == ("scenario", "run")


def test_a_fits_model_takes_its_columns_from_new_data(fit):
    other = DATA.assign(tests=500)
    fresh = bn.Model(**fit.model.to_dict() | {"series": fit.model.to_dict()["series"] | {"tests": {}}})
    assert bn.log_likelihood(fit.model, other, particles=100, rng=1) == bn.log_likelihood(
        fresh, other, particles=100, rng=1
    )


def test_a_column_of_the_data_takes_future_values_by_date():
    model = bn.Model(
        time_unit="day",
        series={"tests": {}},
        compartments={"X": 1},
        observations={"positive": "binomial(tests, p)"},
        priors={"p": "beta(1, 1)"},
    )
    fit = bn.fit(model, DATA, time="date", rng=1)
    assert_means(fit, {"p": 15 / 202})
    ahead = fit.forecast(until=FUTURE[-1], changes={"tests": CHANGES["tests"]}, rng=1)
    assert ahead["positive"].mean("run").values[1:] == pytest.approx(CHANGES["tests"] * 15 / 202, rel=0.1)


@pytest.mark.parametrize("start", [None, "2020-02-27"])
def test_a_forecast_of_a_certain_model_is_the_rest_of_its_run(start):
    model = bn.Model(
        dt=0.5,
        time_unit="day",
        start="2020-02-29",
        parameters={"lag": 3},
        series={"level": {"times": ["2020-02-01", "2020-03-11"], "values": [10, 90], "between": "linear"}},
        compartments={"X": "round(level)"},
        states={"sum_of_days": {"initial": 0, "next": "sum_of_days + weekday"}},
        definitions={"late": "delayed(f, gamma(3, 3 / lag))"},
        flows={"f": {"to": "X", "count": "level + late + 9 * (t >= 2020-03-13)", "before": "20 + t / 10"}},
        observations={"positive": "poisson(p)"},
        priors={"p": "gamma(1, 1)"},
    )
    fit, kept = bn.fit(model, DATA, time="date", start=start, ess=100, rng=1), ["X", "sum_of_days", "late"]
    future = pd.Series([50], ["2020-03-20"])
    ahead = fit.forecast(until=FUTURE[-1], changes={"level": future}, keep=kept, runs=2).isel(time=slice(1, None))
    level = pd.Series([10, 90, 50], ["2020-02-01", "2020-03-11", "2020-03-20"])
    whole = bn.simulate(fit.model.replace(level=level), until=FUTURE[-1], keep=kept, runs=2).isel(time=slice(-5, None))
    assert list(ahead["date"]) == list(whole["date"]) == list(FUTURE)
    np.testing.assert_allclose(ahead[kept].to_dataarray(), whole.to_dataarray())


def test_a_forecast_cannot_give_a_state_groups():
    model = bn.Model(
        groups=["a", "b"],
        parameters={"step": 1},
        compartments={"X": 1},
        states={"w": {"initial": 0, "next": "w + step"}},
        observations={"y": "poisson(p)"},
        priors={"p": "gamma(1, 1)"},
    )
    with pytest.raises(bn.InputError, match="the state 'w' other dimensions"):
        bn.fit(model, {"t": [1], "y": [2]}, ess=100, rng=1).forecast(until=3, changes={"step": [1, 2]})
