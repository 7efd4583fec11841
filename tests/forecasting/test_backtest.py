"""Backtests, on synthetic rows."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import binomia as bn
from binomia.fitting import backtesting

pytestmark = pytest.mark.filterwarnings("ignore:The data (say|pin)", "ignore:NOT CONVERGED")
FORECAST = ["q05", "q25", "median", "q75", "q95"]
MODEL = bn.Model(
    time_unit="day",
    dt=1,
    compartments={"ill": 0},
    parameters={"level": 10},
    series={"tests": {}},
    flows={"onset": {"to": "ill", "count": "10"}},
    observations={"cases": "poisson(level * tests * onset / 10 + 0.1)"},
    priors={"level": "lognormal(2, 1)"},
)
ROWS = pd.DataFrame(
    {"date": pd.date_range("2024-01-01", periods=35), "cases": np.random.default_rng(1).poisson(20, 35), "tests": 2.0}
)
WEEKLY = {"origins": ["2024-01-14", "2024-01-24"], "horizon": 14, "period": "week", "runs": 200, "rng": 1}


def fitted(rows, **options):
    return bn.fit(MODEL, rows, time="date", ess=100, threads=1, **options)


def changed_after(rows, origin):
    later = rows["date"] > origin
    return rows.assign(
        **{x: rows[x].where(~later, rows[x] * 30) for x in rows.columns.intersection(["cases", "tests"])}
    )


@pytest.fixture(scope="module")
def fit():
    return fitted(ROWS, rng=1)


@pytest.fixture(scope="module")
def result(fit):
    return bn.backtest(fit, **WEEKLY, threads=1)


def test_each_whole_period_within_the_horizon_is_scored(result):
    assert list(map(str, result["reference_date"])) == ["2024-01-14"] * 2 + ["2024-01-21"] * 2
    weeks = ROWS["cases"].to_numpy().reshape(5, 7).sum(axis=1)
    assert result["observed"].tolist() == weeks[[2, 3, 3, 4]].tolist()
    assert result["median"].to_numpy() == pytest.approx(140, rel=0.1)
    # One change is known at the first origin, so the baseline is uniform about the second week's count.
    levels = np.array(backtesting.HUB_LEVELS)
    errors = weeks[2] - weeks[1] - abs(weeks[1] - weeks[0]) * (2 * levels - 1)
    assert result["baseline_wis"][0] == pytest.approx(2 * (errors * (levels - (errors < 0))).mean(), rel=1e-3)


def test_later_rows_and_columns_change_nothing(result):
    other = changed_after(ROWS, "2024-01-14").drop([14, 15, 30])
    found = bn.backtest(fitted(other, rng=2, gaps="unobserved"), **WEEKLY, threads=1)
    assert found[FORECAST][:2].equals(result[FORECAST][:2])
    assert (found["median"][3:] > 10 * result["median"][3:]).all()


def test_the_priors_of_rt_know_no_later_rows():
    """Its seed is scaled to the first week, and a weekday that is quiet over all the rows has its prior moved."""
    rows, options = ROWS[["date", "cases"]], {"generation": [0, 0.5, 0.5], "ess": 100, "budget": 200, "threads": 1}
    other = changed_after(rows, "2024-01-05")
    other.loc[other["date"].dt.day_of_week == 6, "cases"] = 0
    fits = [bn.rt(rows, **options, rng=1), bn.rt(other[:28], **options, rng=2).update(other, budget=200, rng=2)]
    assert "weekday_centre" in fits[1].model.parameters
    one, two = (bn.backtest(x, origins="2024-01-05", horizon=3, budget=200, rng=1, threads=1) for x in fits)
    assert one[FORECAST].equals(two[FORECAST])
    assert not one["observed"].equals(two["observed"])
    assert set(one["warning"]) == {"not converged"}


class Pickling(ThreadPoolExecutor):
    def submit(self, *call):
        return super().submit(*pickle.loads(pickle.dumps(call)))


def test_a_forecast_depends_on_neither_the_workers_nor_the_later_origins(fit, result):
    with Pickling(2) as executor:
        assert bn.backtest(fit, **WEEKLY, executor=executor).equals(result)
    assert bn.backtest(fit, **WEEKLY | {"origins": [14]}, threads=2).equals(result[:2])


def test_origins_that_update_each_other_have_the_exact_forecasts():
    """Under a gamma prior the forecast is negative binomial. A quartile's Monte Carlo error is under 0.5 counts."""
    rising = ROWS.assign(cases=ROWS["cases"] + np.arange(35))
    fit = bn.fit(MODEL.replace(level="gamma(2, 0.2)"), rising, time="date", cumulative=False, rng=1)
    found = bn.backtest(fit, origins=range(2, 34, 4), horizon=1, runs=4000, rng=1)
    rows = np.arange(2, 34, 4)[:, None]
    exact = stats.nbinom(2 + rising["cases"].cumsum().to_numpy()[rows - 1], (0.2 + 2 * rows) / (2.2 + 2 * rows))
    assert np.abs(found[["q25", "median", "q75"]] - exact.ppf([0.25, 0.5, 0.75])).max(axis=None) <= 1


@pytest.mark.filterwarnings("ignore:The model can't produce")
def test_origins_that_update_each_other_know_neither_later_rows_nor_the_threads():
    """Eight origins make two rows, and only the last two of them know of the changed counts."""
    model, options = MODEL.replace(tests=2), {"origins": range(4, 34, 4), "horizon": 1, "runs": 200, "rng": 1}
    one, two = (
        bn.fit(model, rows[["date", "cases"]], ess=100, rng=1) for rows in (ROWS, changed_after(ROWS, "2024-01-24"))
    )
    alone = bn.backtest(one, **options, threads=1)
    assert bn.backtest(one, **options, threads=3).equals(alone)
    same = (bn.backtest(two, **options, threads=2)[FORECAST] == alone[FORECAST]).all(axis=1)
    assert same.tolist() == [True] * 6 + [False] * 2


@pytest.mark.parametrize("shared", [None, "level"])
def test_units_are_backtested_once_they_have_begun(shared):
    rows = pd.concat([ROWS.assign(town="A"), ROWS[14:].assign(town="B")])
    options = WEEKLY | {"horizon": 7, "budget": 300, "threads": 1}
    one, two = (
        bn.backtest(fitted(each, by="town", shared=shared, budget=300, rng=1), **options)
        for each in (rows, changed_after(rows, "2024-01-24"))
    )
    assert one["town"].tolist() == ["A", "A", "B"]
    assert one[FORECAST].equals(two[FORECAST])
    assert len(bn.plot.backtest(one).axes) == 4


def test_progress_counts_the_fits(fit, monkeypatch):
    seen = []

    class Watched(backtesting.Progress):
        def update(self, done):
            seen.append(done)

    monkeypatch.setattr(backtesting, "Progress", Watched)
    bn.backtest(fit, **WEEKLY, threads=1)
    assert seen == [1, 2]


def test_the_command_gives_the_same(fit, result, cli, tmp_path, monkeypatch):
    fit.save(saved := tmp_path / "fit.nc")
    given = ("backtest", saved, "--origins", "2024-01-14:2024-01-24:10", "--horizon", 14, "--period", "week")
    status, printed, _ = cli(*given, "--runs", 200, "--seed", 1)
    assert status == 0
    assert pd.read_csv(io.StringIO(printed))["wis"].to_numpy() == pytest.approx(result["wis"].to_numpy())
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "relative_wis" in cli(*given)[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"origins": ["2024-02-04"]}, "before the last row"),
        ({"origins": ["2023-12-01"]}, "no counts by then"),
        ({"origins": []}, "origins must be"),
        ({"horizon": 2}, "a horizon of 2 stops before the first period ends, at 2024-01-21"),
        ({"executor": 2}, "executor must be"),
    ],
)
def test_bad_options_are_refused(fit, options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.backtest(fit, **WEEKLY | options)
