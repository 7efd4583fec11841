import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import binomia as bn

START = datetime.date(2020, 2, 23)  # a Sunday


def counting(count, **keys):
    """A model whose flow shows an expression's value in each step."""
    keys = {"time_unit": "day", "start": START, "compartments": {"X": 0}} | keys
    return bn.Model(flows={"f": {"to": "X", "count": f"({count}) / dt"}}, **keys)


def moves(model, until, **options):
    run = bn.simulate(model, until=until, runs=1, **options)["f"][0, 1:]
    return pd.Series(run.values, run["date" if "date" in run.coords else "time"].values)


@pytest.mark.parametrize(("unit", "dt"), [("day", 1), ("week", "1/7"), ("year", "1/365.25"), ("2 weeks", "1/14")])
@pytest.mark.parametrize(
    ("count", "keys"),
    [
        ("t >= 2020-03-06", {}),
        ("piecewise(t, [2020-03-06], [0, 1])", {}),
        ("t >= day", {"parameters": {"day": datetime.date(2020, 3, 6)}}),
        ("t >= day[1]", {"parameters": {"day": ["2020-01-01", pd.Timestamp("2020-03-06")]}}),
        ("s", {"series": {"s": {"times": ["2020-02-24", "2020-03-06", "2020-03-10"], "values": [0, 1, 1]}}}),
    ],
)
def test_a_switch_first_shows_in_the_row_of_its_date(unit, dt, count, keys):
    model = counting(count, time_unit=unit, dt=dt, **keys)
    found = moves(pickle.loads(pickle.dumps(model)), "2020-03-10", every=float(model.dt))
    assert list(found.index[found == 1]) == list(pd.date_range("2020-03-06", "2020-03-10"))


def test_hours_are_instants():
    hours = pd.date_range("2020-02-23T06:00", periods=60, freq="h")
    steps = " + ".join(f"(t >= {hour.isoformat()})" for hour in hours[:30])
    model = counting(f"100 * weekday + {steps}", time_unit="hour", start=hours[0])
    found = moves(model, hours[-1])
    assert list(found.index) == list(hours[1:])
    assert list(found) == list(100 * hours[:-1].day_of_week + np.minimum(np.arange(1, 60), 30))


@pytest.mark.parametrize(("unit", "dt"), [("month", 1), ("year", "1/12")])
def test_months(unit, dt):
    assert moves(counting(1, time_unit=unit, dt=f"{dt} / 2", start="2020-01-31"), "2020-03-31").sum() == 4
    series = {"s": pd.Series(range(1, 13), pd.date_range("2020-01-01", periods=12, freq="MS"))}
    model = counting("s + 100 * (t >= 2020-06-01)", time_unit=unit, dt=dt, start="2019-12-31", series=series)
    found = moves(model, "2020-12-31", every=float(model.dt))
    assert list(found.index) == list(pd.date_range("2020-01-31", periods=12, freq="ME"))
    assert list(found) == [month + 100 * (month >= 6) for month in range(1, 13)]


@pytest.mark.parametrize(("unit", "dt"), [("day", 1), ("day", "1/3"), ("week", "1/7"), ("year", "1/365.25")])
def test_weekday_is_of_the_day_being_simulated_and_of_the_row(unit, dt):
    model = counting("weekday", time_unit=unit, dt=dt, observations={"y": "exactly(weekday)"})
    days = pd.date_range("2020-02-24", periods=400)
    found = moves(model, days[-1], every=float(model.dt))
    assert list(found) == list(np.repeat(days.day_of_week, len(found) // 400))
    assert bn.log_likelihood(model, {"date": days, "y": days.day_of_week}).value == 0


@pytest.mark.parametrize(
    ("own", "given", "first"), [(None, None, 1), (START, None, 10), (START, "2020-02-28", 5), (None, "2020-02-28", 5)]
)
def test_the_start_is_the_options_or_the_models_or_the_datas(own, given, first):
    keys = {"observations": {"x": "exactly(X)", "y": "exactly(t + 100 * weekday + 1000 * (t > 2020-03-05))"}}
    model, days = counting("t >= 2020-03-05", start=own, **keys), pd.date_range("2020-03-04", periods=4)
    data = {"date": days, "x": [0, 1, 2, 3], "y": first + np.arange(4) + 100 * days.day_of_week + [0, 1000, 1000, 1000]}
    assert bn.log_likelihood(model, data, start=given).value == 0


def test_dates_in_priors_sweeps_and_scenarios():
    model = counting("t >= day", priors={"day": "uniform(2020-03-01, 2020-03-05)"})
    assert model.priors["day"].ppf([0, 1]).tolist() == [6, 10]
    with pytest.warns(UserWarning, match="still going"):
        swept = bn.sweep(model, {"day": ["2020-03-01", "2020-03-04"]}, until="2020-03-05", runs=1)
    assert swept["final_X"].sel(statistic="mean").sel(day="2020-03-04") == 2
    with pytest.warns(UserWarning, match="still going"):
        cases = bn.scenarios(model, {"a": {"day": datetime.date(2020, 3, 1)}}, until="2020-03-05", runs=1)
    assert cases["final_X"] == 5


@pytest.mark.parametrize(
    ("count", "keys", "until", "message"),
    [
        ("t > 2020-03-01", {"start": None}, 3, "needs a start"),
        ("weekday", {"start": None}, 3, "weekday, so it needs a start"),
        ("1", {"start": None}, "2020-03-01", "until is a date"),
        ("1", {}, "2020-01-01", "until .*2020-02-23"),
        ("t > 2020-02-30", {}, 3, "flow 'f': .*2020-02-30"),
        ("1", {"start": 5}, 3, "start must be a date"),
        (
            "s",
            {"series": {"s": {"times": [0, 2], "values": [1, 1]}}},
            4,
            r"series 's' runs from .*time 0 to 2\), but .*\(time 3",
        ),
        (
            "s",
            {"series": {"s": {"times": [1, 9], "values": [1, 1]}}},
            4,
            r"series 's' runs from .*time 1 to 9\), but .*\(time 0",
        ),
        ("s", {"series": {"s": {"times": [0, 0], "values": [1, 1]}}}, 4, "series 's': .*twice"),
        ("s", {"series": {"s": {"times": [0, 5], "values": [1]}}}, 4, "series 's': "),
        ("s", {"series": {"s": {"times": [], "values": []}}}, 4, "series 's': "),
        ("s", {"series": {"s": {"file": "absent.csv"}}}, 4, "series 's': .*absent.csv"),
        ("s", {"series": {"s": {"betwen": "step"}}}, 4, "series 's': .*did you mean 'between'"),
        ("s", {"series": {"s": {}}}, 4, "series 's' is a column of the fitted data"),
    ],
)
def test_one_error_names_the_key_and_the_cause(count, keys, until, message):
    with pytest.raises(bn.InputError, match=message):
        moves(counting(count, **keys), until)


@pytest.mark.parametrize(
    ("between", "expected"), [("step", [10, 10, 30, 30, 30, 30, 10]), ("linear", [10, 20, 30, 25, 20, 15, 10])]
)
def test_a_series_is_read_from_beside_the_model_and_then_held(tmp_path, between, expected):
    (tmp_path / "doses.csv").write_text("day,given,other\n2020-02-26,30,0\n2020-02-24,10,0\n2020-03-01,10,0\n")
    (tmp_path / "model.toml").write_text(
        'time_unit = "day"\nstart = 2020-02-23\ncompartments = { X = 0 }\nflows.f = { to = "X", count = "s" }\n'
        f'series.s = {{ file = "doses.csv", time = "day", column = "given", between = "{between}" }}'
    )
    model = bn.Model.load(tmp_path / "model.toml")
    (tmp_path / "doses.csv").unlink()
    assert list(moves(pickle.loads(pickle.dumps(model)), "2020-03-01")) == expected
    with pytest.raises(bn.InputError, match="series 's' runs from 2020-02-24 to 2020-03-01"):
        moves(model, "2020-03-02")
    with pytest.raises(bn.InputError, match=r"model.toml: series 's': .*doses.csv"):
        bn.Model.load(tmp_path / "model.toml")


def test_runs_may_end_before_a_series_does():
    model = bn.Model(
        series={"p": {"times": [0, 3, 20], "values": [0, 1, 1]}},
        compartments={"A": 5},
        flows={"f": {"from": "A", "probability": "p"}},
    )
    assert bn.simulate(model, runs=2)["time"][-1] == 4
    with pytest.raises(bn.InputError, match="series 'p' runs from 0 to 20"):
        bn.simulate(model.replace(p=pd.Series([0.001, 0.001], [0, 20])), runs=2, rng=1)


def test_a_series_may_be_a_column_of_the_data():
    model = counting(
        "doses",
        dt=0.5,
        series={"tests": {}, "doses": {"column": "Doses given"}},
        start=None,
        observations={"y": "binomial(tests, 0.3)", "x": "exactly(X)"},
    )
    data = {
        "t": [3, 1, 2, 4],
        "tests": [30, 10, None, 0],
        "y": [9, 2, None, 0],
        "Doses given": [4, 1, 2, 8],
        "x": [14, 2, 6, 30],
    }
    assert bn.log_likelihood(model, data).value == pytest.approx(stats.binom.logpmf([9, 2], [30, 10], 0.3).sum())
    with pytest.raises(bn.InputError, match="is blank, but the model needs the series 'tests'"):
        bn.log_likelihood(model, data | {"y": [9, 2, 1, 0]})
    with pytest.raises(bn.InputError, match="tests"):
        bn.log_likelihood(model, {key: each for key, each in data.items() if key != "tests"}, time="t")
