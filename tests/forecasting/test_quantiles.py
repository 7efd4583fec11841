"""Quantiles for hubs, on synthetic rows."""

import datetime
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from pyarrow import csv, parquet

import binomia as bn

pytestmark = pytest.mark.filterwarnings("ignore:The data (say|pin)", "ignore:NOT CONVERGED")
KEYS = {
    "time_unit": "day",
    "dt": 1,
    "compartments": {"ill": 0},
    "parameters": {"level": 10, "p": 0.5},
    "flows": {"onset": {"to": "ill", "count": "level"}},
    "observations": {"cases": "poisson(p * onset + 0.1)", "beds": "poisson(20 * p)"},
    "priors": {"p": "uniform(0.1, 1)"},
}
DAILY = pd.DataFrame({"date": pd.date_range("2024-02-12", "2024-02-28"), "cases": np.arange(17) % 5 + 3, "beds": 10})
# The schema that the hubverse's hubdata derives for FluSight.
HUB = {
    "reference_date": pa.date32(),
    "target": pa.string(),
    "horizon": pa.int32(),
    "target_end_date": pa.date32(),
    "location": pa.string(),
    "output_type": pa.string(),
    "output_type_id": pa.float64(),
    "value": pa.float64(),
}


def fitted(data, **options):
    return bn.fit(bn.Model(**KEYS), data, ess=100, rng=1, threads=1, cumulative=False, **options)


def certain(fit, until, **options):
    """A forecast in which every row is 100."""
    runs = fit.forecast(until=until, runs=3, rng=1, **options)
    return runs.assign({name: runs[name] * 0 + 100 for name in ("cases", "beds")})


def medians(forecast, target="cases", **options):
    table = bn.quantiles(forecast, levels=0.5, **options)
    return [
        (str(x.reference_date), x.horizon, str(x.target_end_date), x.value)
        for x in table.itertuples()
        if x.target == target
    ]


@pytest.fixture(scope="module")
def fit():
    return fitted(DAILY)


@pytest.fixture(scope="module")
def panel():
    return fitted(pd.concat([DAILY.assign(location="01"), DAILY[2:-4].assign(location="US")]), by="location")


def test_a_part_week_is_completed_with_observed_rows(fit):
    future = certain(fit, "2024-03-12")  # the last row is a Wednesday's, and the last three are 7, 3 and 4
    assert medians(future, period="week") == [
        ("2024-02-25", 1, "2024-03-03", 414),
        ("2024-02-25", 2, "2024-03-10", 700),
    ]
    assert medians(future, "beds", period="week")[0][3] == 430
    assert medians(future, week_ends="saturday")[0] == ("2024-02-24", 1, "2024-03-02", 320)
    assert medians(future, period="week", reference_date="2024-03-02")[0] == ("2024-03-02", 0, "2024-03-02", 320)
    assert medians(future)[:2] == [("2024-02-28", 1, "2024-02-29", 100), ("2024-02-28", 2, "2024-03-01", 100)]


def test_a_period_that_began_before_the_rows_is_left_out(fit):
    with pytest.warns(UserWarning, match="Left out the period to 2024-02-29"):
        assert medians(certain(fit, "2024-04-02"), period="month") == [("2024-01-31", 2, "2024-03-31", 3100)]


def test_each_run_is_summed_first(fit):
    future = fit.forecast(until="2024-03-10", runs=200, rng=1)
    totals = np.sort(future["cases"].to_numpy()[:, -7:].sum(axis=1))
    table = bn.quantiles(future, period="week", levels=[0.901, 0.101]).query("target == 'cases' and horizon == 2")
    assert table["value"].tolist() == [totals[20], totals[180]]


def test_weekly_rows_keep_their_day_and_are_never_cut():
    weekly = fitted(pd.DataFrame({"date": pd.date_range("2024-01-05", periods=5, freq="7D"), "cases": 35, "beds": 10}))
    future = certain(weekly, "2024-02-18")
    expected = [("2024-02-02", 1, "2024-02-09", 100), ("2024-02-02", 2, "2024-02-16", 100)]
    assert medians(future, period="week") == medians(future) == medians(future, "beds") == expected
    assert medians(certain(weekly, "2024-02-18", every=1), "beds") == expected
    for options in ({"week_ends": "saturday"}, {"period": "day"}):
        with pytest.raises(bn.InputError, match="cut across the rows"):
            bn.quantiles(future, **options)


def test_times_may_be_numbers():
    numbered = fitted(DAILY.assign(date=range(1, 18)))
    assert medians(certain(numbered, 28), period="week") == [("14", 1, "21", 414), ("14", 2, "28", 700)]


def test_units_share_a_reference_date(panel):
    future = certain(panel, "2024-03-03")
    assert medians(future, period="week") == [
        ("2024-02-25", 1, "2024-03-03", 414),
        ("2024-02-25", 0, "2024-02-25", 100 + DAILY["cases"][7:13].sum()),
        ("2024-02-25", 1, "2024-03-03", 700),
    ]
    assert bn.quantiles(future.sel(location="US"))["location"].unique() == ["US"]
    with pytest.raises(bn.InputError, match=r"by run, location and time|with its attributes"):
        bn.quantiles(future.sum("location"))


def test_a_total_adds_up_each_run_before_its_quantiles_are_taken(panel):
    future = panel.forecast(until="2024-03-10", runs=101, rng=1)
    with pytest.warns(UserWarning, match="Left out the period to 2024-02-25 in location 'all'"):
        table = bn.quantiles(future, period="week", levels=[0.05, 0.5, 0.95], total="all")
    rows = table.query("location == 'all' and target == 'cases' and horizon == 2")
    week = future["cases"].where(future["date"] > np.datetime64("2024-03-03")).sum(["time", "location"])
    assert rows["value"].tolist() == np.sort(week)[[5, 50, 95]].tolist()
    with pytest.raises(bn.InputError, match="new label"):
        bn.quantiles(future, total="US")


def test_the_command_adds_a_total(panel, cli, tmp_path):
    panel.save(saved := tmp_path / "fit.nc")
    given = ("forecast", saved, "--until", "2024-03-03", "--runs", 20, "--total", "all")
    assert "2024-03-03,all,quantile,0.5," in cli(*given, "--quantiles")[1]
    assert "--total is for --quantiles" in cli(*given)[2]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_submission_has_the_hubs_columns_types_and_rising_quantiles(panel, cli, tmp_path, suffix):
    panel.save(saved := tmp_path / "fit.nc")
    out = tmp_path / f"submission.{suffix}"
    assert cli("forecast", saved, "--until", "2024-03-16", "--quantiles", "--week-ends", "sat", "-o", out)[0] == 0
    table = (
        parquet.read_table(out)
        if suffix == "parquet"
        else csv.read_csv(out, None, None, csv.ConvertOptions(column_types=HUB))
    )
    assert table.schema.equals(pa.schema(HUB))
    groups = table.to_pandas().groupby(["location", "target", "horizon"])
    assert len(groups) == 2 * 2 * 3
    for (_, _, horizon), rows in groups:
        assert rows["output_type_id"].tolist() == [0.01, 0.025, *(k / 100 for k in range(5, 96, 5)), 0.975, 0.99]
        assert rows["value"].is_monotonic_increasing
        assert set(rows["target_end_date"]) == {datetime.date(2024, 2, 24) + datetime.timedelta(7 * int(horizon))}
    truth = pd.DataFrame({"date": pd.date_range("2024-02-25", periods=7), "location": "01", "cases": 5, "beds": 9})
    truth.to_csv(tmp_path / "truth.csv", index=False)
    scores = pd.read_csv(io.StringIO(cli("score", out, tmp_path / "truth.csv")[1]))
    assert scores["observed"].dropna().tolist() == [35, 63]


def test_a_forecast_in_a_file_keeps_its_rows(fit, cli, tmp_path):
    fit.save(saved := tmp_path / "fit.nc")
    cli("forecast", saved, "--until", "2024-03-10", "--seed", 1, "--out", tmp_path / "runs.nc")
    expected = bn.quantiles(fit.forecast(until="2024-03-10", rng=1), period="week")
    assert bn.quantiles(xr.load_dataset(tmp_path / "runs.nc"), period="week").equals(expected)
    assert "--period is for --quantiles" in cli("forecast", saved, "--until", "2024-03-10", "--period", "week")[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "year"}, "stops before its first period ends, at 2024-12-31"),
        ({"levels": [5, 95]}, "between 0 and 1"),
        ({"target": "flu"}, "names one observation"),
        ({"week_ends": "saturday", "reference_date": "2024-03-01"}, "must be the end of a week"),
    ],
)
def test_bad_options_are_refused(fit, options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.quantiles(certain(fit, "2024-03-12"), **options)
