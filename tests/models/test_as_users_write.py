"""Times inside a day, dates in messages, series' files and distributions by label."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import binomia as bn

GROUPS = {"age": ["young", "old"], "dose": ["none", "one", "two"]}


def inflow(count="1", **keys):
    keys = {"dt": 0.5, "time_unit": "day", "start": "2024-12-31", "compartments": {"X": 0}} | keys
    keys.setdefault("flows", {"f": {"to": "X", "count": f"({count}) / dt"}})
    return bn.Model(**{key: value for key, value in keys.items() if value is not None})


def test_times_inside_a_day_have_that_days_date():
    model = inflow("t >= 2025-01-02 12:00")
    halves = bn.simulate(model, until="2025-01-02", every=0.5, runs=1)
    assert list(halves["date"].dt.strftime("%d %H:%M")) == ["31 23:59", "01 12:00", "01 23:59", "02 12:00", "02 23:59"]
    assert halves["f"].values.tolist() == [[0, 0, 0, 0, 1]]
    days = bn.simulate(model, until="2025-01-02", runs=1)
    assert list(days["date"].dt.strftime("%d %H:%M")) == ["31 00:00", "01 00:00", "02 00:00"]
    for time, date in zip(halves["time"].values, halves["date"].values, strict=True):
        assert bn.simulate(model, until=date, runs=1)["time"][-1] == time


@pytest.mark.parametrize("start", ["2024-12-31", None])
def test_rows_with_times_of_day_meet_the_models_dates(start):
    model = inflow("1 + 4 * (t >= 2025-01-02)", start=start, observations={"y": "poisson(f)"})
    rows = pd.DataFrame({"at": pd.date_range("2025-01-01 12:00", periods=4, freq="12h"), "y": [1, 0, 6, 4]})
    expected = stats.poisson.logpmf(rows["y"], [1, 1, 5, 5]).sum()
    assert bn.log_likelihood(model, rows, rng=1).value == pytest.approx(expected)


def test_messages_spell_dates():
    model = inflow("1 - 2 * (t >= switch)", parameters={"switch": "2025-02-01"})
    with pytest.warns(UserWarning, match=r"on 2025-01-05 \(time 5\), runs .* where switch = 2025-01-10"):
        bn.sweep(model, {"switch": ["2025-01-10", "2025-01-20"]}, until="2025-01-05", runs=2)
    with pytest.warns(UserWarning, match=r"on 2025-01-05 \(time 5\), runs"):
        bn.scenarios(model, {"base": {}}, until=5, runs=2)
    with pytest.raises(bn.InputError, match=r"on 2025-01-03 \(time 2\), with switch = 2025-01-03"):
        bn.sweep(model, {"switch": ["2025-01-03"]}, until=5, runs=2)


def test_a_short_series_from_dated_rows_spells_dates():
    from binomia.filtering.observed import read_observed

    model = inflow("n", start=None, series={"n": {}}, observations={"y": "poisson(f)"})
    rows = pd.DataFrame({"date": pd.date_range("2025-01-01", periods=3), "n": 2, "y": 1})
    with pytest.raises(bn.InputError, match=r"from 2025-01-01 to 2025-01-03 .* needed on 2025-01-05"):
        bn.simulate(read_observed(model, rows, None, None)[0], until=5)


def test_a_series_file_may_have_other_columns_but_not_serial_dates(tmp_path):
    path = tmp_path / "n.csv"
    path.write_text("Date,n,remarks\n2025-01-01,1,\n2025-01-02,3,late\n")
    assert bn.simulate(inflow("n", series={"n": path}), until=2, runs=1)["f"].values.tolist() == [[0, 2, 6]]
    path.write_text("date,n\n45658,1\n45659,3\n")
    with pytest.raises(bn.InputError, match="serial number"):
        inflow("n", series={"n": {"file": path, "between": "rows"}})


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: inflow("t >= 2025-1-3"), "flow 'f': write the date 2025-1-3 with all its digits"),
        (lambda: bn.simulate(inflow(), until=9, every="2025-01-03"), "every must be a number"),
        (lambda: inflow("n", series={"n": np.nan}), "series 'n': the value"),
        (lambda: inflow("n", series={"n": pd.DataFrame({"n": [1]})}), "one column of the frame"),
        (lambda: bn.sweep(inflow("n", series={"n": 1}), {"n": [1, 2]}), "'n' is a series"),
        (lambda: inflow("sum(X, dose)", groups=GROUPS), "in quotes"),
        (lambda: inflow("sum(2, 'dose')", groups=GROUPS), "doesn't differ by dose"),
        (lambda: inflow("sum(X['one'], 'dose')", groups=GROUPS), "doesn't differ by dose"),
        (lambda: inflow("p", groups=GROUPS, parameters={"p": {"young": "beta(1, 2)", "old": 1}}), "each must be"),
    ],
)
def test_slips_are_named(attempt, message):
    with pytest.raises(bn.InputError, match=message):
        attempt()


@pytest.mark.parametrize("groups", [GROUPS, GROUPS["age"]])
@pytest.mark.parametrize("way", ["priors", "parameters", "replace", "both"])
def test_each_label_may_have_its_own_distribution(groups, way):
    given, fixed = {"old": "uniform(2, 3)", "young": "beta(1, 2)"}, {"parameters": {"p": {"young": 1, "old": 1}}}
    if way == "replace":
        model = inflow("p", groups=groups, **fixed).replace(p=given)
    else:
        model = inflow(
            "p", groups=groups, **(fixed | {"priors": {"p": given}} if way == "both" else {way: {"p": given}})
        )
    assert pickle.loads(pickle.dumps(model)) == model
    levels = np.array([[0.1, 0.2], [0.75, 0.5]])
    found = model.values_at(model.unknowns, {"p": levels})["p"]
    np.testing.assert_allclose(found, np.c_[1 - np.sqrt(1 - levels[:, 0]), 2 + levels[:, 1]])
    if way != "both":
        drawn = bn.simulate(model, until=1, runs=20, rng=1)["p"]
        assert (drawn[:, 0] < 1).all()
        assert (drawn[:, 1] > 2).all()
