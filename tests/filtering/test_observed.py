import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from small_outbreaks import small_sir

import binomia as bn
from binomia.filtering.observed import read_observed
from binomia.tables.calendars import one_time

WEEKLY = small_sir({"ill": "poisson(I)"}, dt="1/7", time_unit="week")


def steps(times, start=None, model=WEEKLY, **options):
    return read_observed(model, {"when": times, "ill": [1] * len(times)}, "when", start, **options)[1].steps.tolist()


def test_every_form_of_the_data_gives_one_answer(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("Weekly returns\n\nDate;ILL\n29/01/2024;4\n22/01/2024;\n15/01/2024;2\n")
    columns = {"date": [datetime.date(2024, 1, day) for day in (15, 22, 29)], "ill": [2, None, 4]}
    forms = [path, columns, pd.DataFrame(columns), pl.DataFrame(columns), {"week": [1, 2, 3], "ill": [2, np.nan, 4]}]
    assert len({bn.log_likelihood(WEEKLY, form, particles=2000, rng=1).value for form in forms}) == 1


def test_dates_start_one_interval_early_unless_told():
    assert steps(["2024-03-03", "2024-03-06", "2024-03-16"]) == [3, 6, 16]
    assert steps(["2024-03-03"]) == [7]
    assert steps([20240303, 20240304], start="1 March 2024") == [2, 3]
    assert steps(["02/03/2024"], start="01/03/2024", date_order="dmy") == [1]
    assert steps(["2024-03-03"], start=pd.Timestamp("2024-02-28")) == [4]


@pytest.mark.parametrize("dates", [["2024-01", "2024-02", "2024-05"], ["2024-01-31", "2024-02-29", "2024-05-31"]])
def test_months_are_the_calendar_s(dates):
    monthly = small_sir({"ill": "poisson(I)"}, time_unit="month")
    _, observed = read_observed(monthly, {"when": dates, "ill": [1, 2, 3]}, None, None)
    assert observed.steps.tolist() == [1, 2, 5]
    ends = np.array(["2024-01-31", "2024-02-29", "2024-05-31"], "datetime64[s]")
    assert (observed.calendar.dates(observed.steps) == ends).all()
    assert one_time("until", "2024-06", observed.calendar) == 6
    assert one_time("until", "2024-W26", observed.calendar) == 6  # which ends on 30 June


@pytest.mark.parametrize("start", [None, "2023-12-31", "2023-12"])
@pytest.mark.parametrize("months", [["2024-01", "2024-02", "2024-03"], ["Jan 2024", "Feb 2024", "Mar 2024"]])
def test_a_month_s_row_counts_its_own_days(months, start):
    assert steps(months, start, small_sir({"ill": "poisson(I)"}, time_unit="day")) == [31, 60, 91]


@pytest.mark.parametrize(
    ("column", "dates", "origin"),
    [
        ("week_start", ["2024-01-01", "2024-01-08", "2024-01-15"], "2023-12-31"),
        ("week_start", ["2024-01-07", "2024-01-14", "2024-01-21"], "2024-01-06"),
        ("date", ["2024-03-01", "2024-04-01", "2024-05-01"], "2024-02-29"),
    ],
)
def test_periods_dated_by_their_first_day_are_refused_until_incidence_redates_them(column, dates, origin):
    model, rows = small_sir({"ill": "poisson(infection)"}, time_unit="day"), {column: dates, "ill": [1, 2, 1]}
    with pytest.raises(bn.InputError, match="by its first day"):
        read_observed(model, rows, None, None)
    _, observed = read_observed(model, bn.incidence(rows, time=column, count="ill"), None, None)
    assert str(observed.calendar) == origin
    assert len(read_observed(model, {"period_end": dates, "ill": [1, 2, 1]}, None, None)[1].steps) == 3


def test_messages_suit_dates():
    with pytest.raises(bn.InputError, match=r"2024-02-01 or 2024-01-02; write it as|2024-01-02 or 2024-02-01; write"):
        bn.simulate(small_sir({}, time_unit="day", start="2024-01-01"), until="01/02/2024")
    rows = {"date": ["2024-01-01", "2024-01-02", "2024-01-03"], "ill": [1, 1, 1]}
    with pytest.raises(bn.InputError, match=r"on 2024-01-03 \(time 3\)"):
        bn.log_likelihood(small_sir({"ill": "poisson(2.5 - t)"}, time_unit="day"), rows, rng=1)


def test_monthly_rows_start_a_calendar_month_early():
    daily = small_sir({"ill": "poisson(I)"}, time_unit="day")
    assert steps(["2025-01-31", "2025-02-28", "2025-03-31"], model=daily) == [31, 59, 90]


def test_a_column_in_another_unit_is_refused():
    with pytest.raises(bn.InputError, match="'Day' counts days, but the model's time is in weeks"):
        read_observed(WEEKLY, {"Day": [1, 2], "ill": [1, 1]}, None, None)


def test_numbers_count_from_the_start():
    assert steps([-1, 1 / 7, 2], start=-2) == [7, 15, 28]


@pytest.mark.parametrize(
    ("times", "start", "message"),
    [
        ([0, 1], None, "row 0, column 'when': 0 is not after the start, 0"),
        ([1, 1.5], None, "row 1, column 'when': 1.5 falls between two steps"),
        ([2, 1, 2], None, "row 2.*time of an earlier row"),
        ([1, np.nan], None, "row 1.*is blank"),
        ([45691, 45698], None, "serial numbers"),
        ([1, 1e15], None, "over 1e9 steps"),
        ([1, 2], "2024-01-01", "start must be a number"),
        (["2024-01-01"], 3, "start must be a date"),
        (["2024-01-01"], "2024-01-01", "is not after the start, 2024-01-01"),
        (["2024-01-01", "2024-01-01"], None, "time of an earlier row"),
    ],
)
def test_bad_times_are_refused(times, start, message):
    with pytest.raises(bn.InputError, match=message):
        steps(times, start)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"when": ["2024-01-01"], "ill": [1]}, "needs time_unit"),
        ({"when": [1], "ill": [1.5]}, "not a whole number"),
        ({"when": [1], "ill": [None]}, "every cell of 'ill' is blank"),
        ({"when": [1], "where": [1], "ill": [1]}, "name the column of times"),
    ],
)
def test_bad_tables_are_refused(data, message):
    with pytest.raises(bn.InputError, match=message):
        bn.log_likelihood(small_sir({"ill": "poisson(I)"}), data)


@pytest.mark.parametrize(("unit", "dt"), [("year", "1/365.25"), ("month", "12/365.25"), ("quarter", "4/365.25")])
@pytest.mark.parametrize("days", [1, 7, 28])
def test_days_are_equal_in_any_unit(unit, dt, days):
    model, dates = small_sir({"ill": "poisson(I)"}, time_unit=unit, dt=dt), pd.date_range("2023-01-31", "2025-03-31")
    _, observed = read_observed(model, {"when": dates[::days], "ill": [1] * len(dates[::days])}, None, None)
    assert observed.steps.tolist() == list(range(days, len(dates) + days, days))
    assert (observed.calendar.dates(observed.steps * float(model.dt)) == dates[::days]).all()


@pytest.mark.parametrize(
    ("dt", "dates", "expected"),
    [
        ("1/12", ["2023-01-15", "2023-02-15", "2023-03-15"], [1, 2, 3]),
        ("1/120", ["2023-03-28", "2023-04-28", "2023-05-28"], [10, 20, 30]),
        ("1/12", ["2023-01-30", "2023-02-28", "2023-03-30"], [1, 2, 3]),
        ("1/52", ["2023-12-31", "2024-12-31", "2025-12-31"], [52, 104, 156]),
        ("1/365.25", ["2023-12-31", "2024-12-31", "2025-12-31"], [365, 731, 1096]),
        ("1/365.25", ["2023-01-31", "2023-02-28", "2023-03-31"], [31, 59, 90]),
    ],
)
def test_monthly_and_yearly_rows_fit_steps_of_months_or_of_days(dt, dates, expected):
    model = small_sir({"ill": "poisson(I)"}, time_unit="year", dt=dt)
    _, observed = read_observed(model, {"when": dates, "ill": [1, 1, 1]}, None, None)
    assert observed.steps.tolist() == expected
    times = np.arange(2000) * float(model.dt)
    every_step = observed.calendar.dates(times)
    assert (every_step[expected] == np.array(dates, "datetime64[s]")).all()
    assert observed.calendar.times(every_step) == pytest.approx(times, abs=1e-7)


def test_days_that_miss_the_steps_are_told_which_dt_fits():
    with pytest.raises(bn.InputError, match=r'A day is dt = "1/365\.25"'):
        steps(["2024-03-03", "2024-03-10"], model=small_sir({"ill": "poisson(I)"}, time_unit="year", dt="1/372"))


@pytest.mark.parametrize(
    ("unit", "columns"),
    [
        ("week", ["epiweek", "wk", "MMWRweek", "epi_wk", "WkNo", "weeknum", "semana", "KW"]),
        ("month", ["mth", "calmonth"]),
        ("year", ["yr"]),
        ("fortnight", ["biweek"]),
        (None, ["t", "time", "weekday", "day_of_year", "epiday", "moment", "network", "step"]),
    ],
)
def test_a_unit_is_found_however_the_column_spells_it(unit, columns):
    daily = small_sir({"ill": "poisson(I)"}, time_unit="day")
    for column in columns:
        data = {column: [1, 2], "ill": [1, 1]}
        if unit:
            with pytest.raises(bn.InputError, match=f"counts {unit}s, but the model's time is in days"):
                read_observed(daily, data, None, None)
        own = small_sir({"ill": "poisson(I)"}, time_unit=unit or "day")
        assert read_observed(own, data, None, None)[1].steps.tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore:The data say little")
@pytest.mark.parametrize(
    ("keys", "times", "expected"),
    [
        ({"time_unit": "day", "dt": 0.5}, [1, 2, 3], "3 rows, 1 day apart, from"),
        ({"time_unit": "weeks"}, [2, 4, 8], "3 rows, mostly 2 weeks apart, from"),
        ({}, [1, 2, 3], "3 rows, 1 time unit apart, from"),
        ({"time_unit": "year", "dt": "7/365.25"}, ["2024-03-03", "2024-03-10", "2024-03-17"], "rows, 7 days apart"),
    ],
)
def test_the_printout_states_the_spacing_and_its_unit(keys, times, expected):
    model = small_sir({"ill": "poisson(I)"}, priors={"a": "beta(1, 9)"}, **keys)
    assert expected in repr(bn.fit(model, {"when": times, "ill": [2, 2, 1]}, ess=100, rng=1))
