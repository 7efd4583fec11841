from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import nan

import binomia as bn

CASES = {"onset": ["2024-03-04 23:00", "2024-03-01", "2024-03-04"], "role": ["staff", "resident", "resident"]}


def rises(totals, days=None, **options):
    data = {"day": days or range(len(totals)), "total so far": totals}
    return bn.incidence(data, time="day", cumulative="total so far", **options)["total so far"].tolist()


def test_zeros_are_included():
    table = bn.incidence(CASES, time="onset")
    assert table.to_dict("list") == {"onset": pd.date_range("2024-03-01", periods=4).tolist(), "cases": [1, 0, 0, 2]}


@settings(max_examples=40)
@given(
    st.lists(st.dates(date(1968, 1, 1), date(1972, 1, 1)), min_size=1),
    st.sampled_from([("day", "D"), ("week", "W-SUN"), ("month", "ME"), ("quarter", "QE"), ("year", "YE")]),
)
def test_periods_match_pandas(days, periods):
    expected = pd.Series(1, pd.to_datetime(days)).resample(periods[1]).sum()
    table = bn.incidence({"t": days}, time="t", period=periods[0], end=expected.index[-1])
    assert table.to_dict("list") == {"t": expected.index.tolist(), "cases": expected.tolist()}


def test_groups_long_and_wide():
    assert bn.incidence(CASES, time="onset", by="role")["cases"].tolist() == [1, 0, 0, 0, 0, 0, 1, 1]
    wide = bn.incidence(CASES, time="onset", by="role", wide=True).drop(columns="onset")
    assert wide.to_dict("list") == {"cases_resident": [1, 0, 0, 1], "cases_staff": [0, 0, 0, 1]}


@pytest.mark.parametrize(
    ("end", "cases"), [("2024-03-06", [1, 0, 0, 2, 0, 0]), (date(2024, 3, 4), [1, 0, 0, 2]), ("2 March 2024", [1, 0])]
)
def test_end(end, cases):
    assert bn.incidence(CASES, time="onset", end=end)["cases"].tolist() == cases


def test_numbers():
    table = bn.incidence({"t": [0.1, 0.3, 0.39]}, time="t", period=0.1)
    assert table.to_dict("list") == {"t": [0.1, 0.2, 0.3, 0.4], "cases": [1, 0, 1, 1]}
    assert bn.incidence({"day": [1, 7, 8, 14]}, time="day", period="week").to_dict("list") == {
        "day": [7, 14],
        "cases": [2, 2],
    }


def test_a_part_of_a_period_is_not_passed_off_as_a_whole_one():
    weekly = bn.incidence(CASES, time="onset", period="week", end="2024-03-05")
    assert weekly.to_dict("list") == {"onset": pd.to_datetime(["2024-03-03", "2024-03-05"]).tolist(), "cases": [1, 2]}
    assert bn.incidence(CASES, time="onset", period="week")["onset"].iloc[-1] == pd.Timestamp("2024-03-04")
    assert bn.incidence({"day": [1, 7, 9]}, time="day", period=7).to_dict("list") == {"day": [7, 9], "cases": [2, 1]}


@pytest.mark.parametrize(
    ("times", "period", "last"),
    [
        (["2024-01-05", "2024-02-10"], "month", "2024-02-10"),
        (["2024-01", "2024-02"], "month", "2024-02-29"),
        (["2024-01", "2024-05"], "quarter", "2024-05-31"),
        (["2024-W01", "2024-W02"], "week", "2024-01-14"),
    ],
)
def test_a_line_list_runs_to_the_day_week_or_month_of_its_last_case(times, period, last):
    assert bn.incidence({"t": times}, time="t", period=period)["t"].iloc[-1] == pd.Timestamp(last)


def test_a_fit_reads_weekly_counts_over_the_days_that_they_cover():
    flows = {"onset": {"to": "I", "count": "t + 1"}}  # so many cases on each day after the start
    model = bn.Model(time_unit="day", compartments={"I": 0}, flows=flows, observations={"cases": "exactly(onset)"})
    days = pd.date_range("2024-12-30", periods=17).repeat(range(1, 18))
    for period in ("day", "week"):
        counts = bn.incidence({"date": days}, time="date", period=period, end=days[-1])
        for start in ("2024-12-29", None):
            assert bn.log_likelihood(model, counts, start=start, cumulative=False).value == 0


def test_undated_cases():
    with pytest.raises(bn.InputError, match=r"row 1, .* option undated"):
        bn.incidence({"t": [1, None, 2]}, time="t")
    assert bn.incidence({"t": [1, None, 2]}, time="t", undated="drop")["cases"].tolist() == [1, 1]


def test_running_totals_in_any_order_and_by_group():
    assert rises([9, 1, 4, 4], days=[3, 0, 1, 2]) == [1, 3, 0, 5]
    assert rises([1, 4, 4, 9], days=[1, 2, 3, 4], period=2) == [4, 5]
    data = {"t": [1, 1, 2, 2], "g": ["a", "b", "a", "b"], "n": [5, 1, 11, 3]}
    assert bn.incidence(data, time="t", by="g", cumulative="n")["n"].tolist() == [5, 1, 6, 2]


@pytest.mark.parametrize(("totals", "days"), [([1, 3, None, 9, 11], None), ([1, 3, 9, 11], [0, 1, 3, 4])])
def test_a_gap_is_neither_a_zero_nor_a_spike(totals, days):
    with pytest.warns(UserWarning, match="6 of 11 cases fall across gaps"):
        np.testing.assert_array_equal(rises(totals, days), [1, 2, nan, nan, 2])


def test_equal_totals_settle_a_gap_but_nothing_settles_the_future():
    np.testing.assert_array_equal(rises([None, 0, 2, None, 2], end=5), [0, 0, 2, 0, 0, nan])


def test_a_series_that_starts_late():
    with pytest.warns(UserWarning, match="holds every earlier case"):
        assert rises([500, 510]) == [500, 10]


def test_falling_totals():
    with pytest.raises(bn.InputError, match=r"row 2, .* 4 is below the earlier total of 5 in row 1"):
        rises([1, 5, 4, 8])
    assert rises([1, 5, 4, 8], falls="revise") == [1, 3, 0, 4]
    with pytest.warns(UserWarning, match="gaps"):
        np.testing.assert_array_equal(rises([1, 5, 4, 8], falls="skip"), [1, 4, nan, nan])


@pytest.mark.parametrize(
    ("data", "options", "complaint"),
    [
        ({"t": [1, 1], "n": [2, 3]}, {"cumulative": "n"}, "at the same time"),
        ({"t": [1, 2], "n": [2, 3.5]}, {"cumulative": "n"}, "not a whole number"),
        ({"t": [1, 2], "n": [None, None]}, {"cumulative": "n"}, "no count"),
        ({"t": ["01/02/2024"]}, {}, "date_order"),
        ({"t": ["1024-01-01", "2024-01-01"]}, {}, "from 1024-01-01 to 2024-01-01 is 365,244 periods"),
        ({"t": [1]}, {"end": "2024-01-01"}, "end must be a number"),
        ({"t": [1]}, {"end": 0}, "no rows with a time up to 0"),
        ({"t": [1]}, {"period": "fortnight"}, "period must be"),
    ],
)
def test_refusals(data, options, complaint):
    with pytest.raises(bn.InputError, match=complaint):
        bn.incidence(data, time="t", **options)


def test_ebola(published):
    options = {"time": "date", "cumulative": "cases_guinea", "period": "month"}
    path = published / "untidy/ebola_country_timeseries.csv"
    with pytest.raises(bn.InputError, match="'233' is below the earlier total of 236"):
        bn.incidence(path, **options)
    with pytest.warns(UserWarning, match="2,042 of 2,776 cases .* gaps to carried"):  # few reports end a month
        bn.incidence(path, **options, falls="revise")
    table = bn.incidence(path, **options, falls="revise", gaps="carried")
    assert table["date"].tolist() == [*pd.date_range("2014-03-31", "2014-12-31", freq="ME"), pd.Timestamp("2015-01-05")]
    assert table["cases_guinea"].sum() == 2776
    assert table["cases_guinea"].iloc[-1] == 2776 - 2730
