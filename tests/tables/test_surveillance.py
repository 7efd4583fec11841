"""Tables as agencies publish them. The files are synthetic."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import binomia as bn
from binomia.filtering.observed import read_observed
from binomia.simulation.showing import tabular
from binomia.tables.writing import as_frame, write_csv

FILES = Path(__file__).with_name("synthetic")
STEADY = FILES / "steady.toml"
ILL = {"successes": "ill", "trials": "seen"}
TESTED = {"successes": "positive", "trials": "tested"}
YEAR_AND_WEEK = ["YEAR", "WEEK"]


def days(column):
    return column.dt.strftime("%m-%d").tolist()


def daily_rate(data, start=None, time=None, **options):
    observed = read_observed(bn.Model.load(STEADY), data, time, start, **options)[1]
    return (observed.counts[:, 0] / np.diff(observed.steps, prepend=0)).tolist(), observed


def test_counts_in_each_row():
    path = FILES / "counts_per_row.csv"
    assert bn.incidence(path, time="day", count="sick")["sick"].tolist() == [13, 12, 30]
    assert bn.incidence(path, time="day", count=False)["cases"].tolist() == [2, 1, 1]
    for data in (path, {"day": range(10), "grippe": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]}):
        with pytest.raises(bn.InputError, match="seems to hold counts"):
            bn.incidence(data, time="day")


@pytest.mark.parametrize("other", [{"age": [30, 4, 71]}, {"ward": [3, 9, 3]}, {"n": [1, 2, 3]}, {"sick": [1, 0, 1]}])
def test_a_line_list_with_numbers_is_not_asked_about(other):
    assert bn.incidence({"day": [1, 2, 3], **other}, time="day")["cases"].tolist() == [1, 1, 1]


def test_a_blank_count_is_never_a_zero():
    data = {"day": [1, 1, 2, 3], "n": [4, None, None, 2]}
    with pytest.warns(UserWarning, match=r"row 1.*missing to drop"):
        assert_array_equal(bn.incidence(data, time="day", count="n")["n"], [nan, nan, 2])
    assert_array_equal(bn.incidence(data, time="day", count="n", missing="drop")["n"], [4, nan, 2])


@pytest.mark.parametrize("period", ["week", None])
@pytest.mark.parametrize(
    ("name", "time", "ends"),
    [
        ("iso_week_totals", "week", ["03-09", "03-16", "03-23"]),
        ("wednesday_totals", "day", ["03-05", "03-12", "03-19"]),
    ],
)
def test_weekly_totals_keep_their_weeks(name, time, ends, period):
    table = bn.incidence(FILES / f"{name}.csv", time=time, cumulative="sick", period=period)
    assert days(table[time]) == ends
    assert daily_rate(table)[0] == [100] * 3


@pytest.mark.parametrize("start", ["2031-03-02", "2031-W09", None])
def test_a_fit_reads_a_week_as_its_last_day(start):
    rate, observed = daily_rate(FILES / "iso_week_counts.csv", start)
    assert rate == [100] * 3
    assert observed.calendar.spell(21, ended=True) == "2031-03-23"


def test_a_fit_takes_year_week_and_place(tmp_path):
    data = {"YEAR": [2031, 2031, 2032, 2032, None], "WEEK": [52, 53, 1, 1, 2], "sick": [70, 70, 70, 5, 9]}
    data["town"] = list("aaaba")
    options = {"time": YEAR_AND_WEEK, "weeks": "mmwr", "where": {"town": np.str_("a")}, "missing": "drop"}
    fit = bn.fit(STEADY, data, **options, rng=1)
    assert fit.observed.calendar.spell(21, ended=True) == "2032-01-10"
    fit.save(tmp_path / "fit.nc")
    assert bn.Fit.load(tmp_path / "fit.nc").update(data, rng=1).data["sick"].tolist() == [70] * 3


def test_no_rise_is_put_in_a_period_that_it_may_not_belong_to():
    data = {"day": [f"2024-01-{day:02}" for day in (7, 8, 21, 28)], "n": [70, 80, 210, 280]}
    options = {"time": "day", "cumulative": "n", "period": "week"}
    with pytest.warns(UserWarning, match="140 of 280"):
        assert_array_equal(bn.incidence(data, **options)["n"], [70, nan, nan, 70])
    assert bn.incidence(data, **options, gaps="carried")["n"].tolist() == [70, 10, 130, 70]
    data = {"day": ["2024-01-07", "2024-01-14", "2024-01-17"], "n": [70, 140, 170]}
    with pytest.warns(UserWarning, match="30 of 170"):
        assert_array_equal(bn.incidence(data, **options, end="2024-01-21")["n"], [70, 70, nan])


@pytest.mark.parametrize(
    ("times", "period"),
    [
        (["2024-01", "2024-02", "2024-03"], "month"),
        (["2024-01-01 18:00", "2024-01-02 17:00", "2024-01-03 18:00"], "day"),
        (["2024-01-01 10:00", "2024-01-01 11:00", "2024-01-01 12:00"], "hour"),
    ],
)
def test_totals_that_close_their_periods(times, period):
    assert bn.incidence({"t": times, "n": [1, 3, 7]}, time="t", cumulative="n", period=period)["n"].tolist() == [
        1,
        2,
        4,
    ]


def test_weeks_that_end_on_saturday():
    table = bn.incidence(FILES / "sunday_weeks.csv", time="onset", period="week", week_ends="saturday")
    assert (days(table["onset"]), table["cases"].tolist()) == (["03-08", "03-09"], [3, 1])


@pytest.mark.parametrize("options", [{}, {"weeks": "iso"}, {"weeks": "mmwr", "period": "week"}])
def test_rates_along_year_and_week(options):
    rows, options = pd.read_csv(FILES / "year_and_week.csv"), {"time": YEAR_AND_WEEK, **ILL, **options}
    table = bn.rates(rows[::-1], half_life=1, **options)
    assert table["new_successes"].tolist() == [10, 20, 40, 80]
    assert table[["successes", "trials"]].iloc[-1].tolist() == [106.25, 1875]
    carried_on = bn.rates(rows[2:], previous=bn.rates(rows[:2], half_life=1, **options), **options)
    assert carried_on[["WEEK", "successes"]].equals(table[["WEEK", "successes"]])


def test_a_year_a_dash_and_a_week():
    table = bn.incidence(FILES / "year_dash_week.csv", time="year_week", cumulative="sick", period="week")
    assert (days(table["year_week"]), table["sick"].tolist()) == (["01-05", "01-12", "01-19"], [5, 7, 18])
    assert days(bn.incidence({"t": ["2020-51", "2020-53"]}, time="t")["t"]) == ["12-20", "12-27", "01-03"]


@pytest.mark.parametrize(
    ("data", "options", "complaint"),
    [
        ({"t": ["2031-01", "2031-02"]}, {"period": "week"}, "months.*option weeks"),
        ({"t": ["2026-20", "2026-21"]}, {}, "not the same week in every numbering"),
        ({"t": ["2019-20", "2020-21"]}, {}, "not a date"),
        ({"t": ["2031-W10"]}, {"period": "day"}, "can't be split"),
        ({"t": ["2031-W10"]}, {"week_ends": "saturday"}, "can't be split"),
        ({"t": [1]}, {"week_ends": "saturday"}, "needs dates"),
        ({"year": [2031], "week": [1]}, {"time": ["year", "week"]}, "iso .* or mmwr"),
        ({"year": [2031], "day": [1]}, {"time": ["year", "day"], "weeks": "iso"}, "year and then the week"),
        ({"t": [1], "g": ["North"]}, {"where": {"g": "Nroth"}}, "North"),
        ({"t": [1, 2], "g": ["North", "NORTH"]}, {"where": {"g": "North"}}, "spellings"),
        ({"t": [1]}, {"where": "g=North"}, "must be a dict"),
    ],
)
def test_questions(data, options, complaint):
    with pytest.raises(bn.InputError, match=complaint):
        bn.incidence(data, **{"time": "t"} | options)


def test_a_group_that_starts_late_is_counted_as_when_alone():
    path, options = FILES / "late_group.csv", {"time": "day", "cumulative": "sick", "period": "week"}
    with pytest.warns(UserWarning, match="gaps"):  # Ashwick reports only on Mondays
        assert_array_equal(bn.incidence(path, by="town", wide=True, **options)["sick_Brindle"], [nan, 40, 5])
    table = bn.incidence(path, by="town", wide=True, gaps="carried", **options)
    assert (table["sick_Ashwick"].tolist(), table["sick_Ashwick"].dtype) == ([1, 3, 2], np.int64)
    with pytest.warns(UserWarning, match="earlier case"):
        assert bn.incidence(path, where={"town": "Brindle"}, **options)["sick"].tolist() == [40, 5]


def test_a_column_for_each_date():
    path, options = FILES / "dates_as_columns.csv", {"dates": "columns"}
    table = bn.incidence(path, by="town", cumulative=True, wide=True, **options)
    assert days(table.pop("date")) == ["03-03", "03-04", "03-05"]
    assert table.to_dict("list") == {"cases_Ashwick": [1, 3, 5], "cases_Brindle": [0, 2, 5]}
    assert bn.incidence(path, cumulative="sick", **options)["sick"].tolist() == [1, 5, 10]
    assert bn.incidence(path, **options)["cases"].tolist() == [1, 6, 16]
    with pytest.raises(bn.InputError, match="a column for each date"):
        bn.incidence(path, time="day")


def test_rows_with_blanks_can_be_dropped():
    with pytest.raises(bn.InputError, match=r"row 3.*missing to drop"):
        bn.rates(FILES / "missing_trials.csv", **TESTED)
    table = bn.rates(FILES / "missing_trials.csv", **TESTED, missing="drop")
    assert table[["successes", "trials"]].to_numpy().tolist() == [[23, 500]]
    assert bn.rates({"g": ["NA", ""], "x": [1, 0]}, successes="x", by="g", missing="drop")["g"].tolist() == ["NA"]


def test_a_total_under_a_code():
    path = FILES / "coded_total.csv"
    for time in ("day", None):
        with pytest.raises(bn.InputError, match=r"row 5, column 'age'.*totals"):
            bn.rates(path, **TESTED, time=time)
    for options, trials in [({"totals": "drop"}, 400), ({"where": {"age": 0}}, 400), ({"totals": "keep"}, 800)]:
        assert bn.rates(path, **TESTED, time="day", **options)["trials"].iloc[0] == trials
    assert len(bn.rates(path, **TESTED, by="age")) == 4


def test_where_takes_several_values_and_totals():
    data = {"g": ["a", "b", "c", "Total"], "ill": [1, 2, 4, 7], "seen": [9, 9, 9, 27]}
    for wanted, ill in [(["a", "c"], 5), ("Total", 7)]:
        assert bn.rates(data, **ILL, where={"G": wanted})["successes"].tolist() == [ill]


def test_a_category_without_cases_gets_zeros():
    data = pd.DataFrame({"day": [1, 2], "g": pd.Categorical(["c", "a"], list("cba")), "h": ["x", "y"]})
    table = bn.incidence(data, time="day", by="g", wide=True).drop(columns="day")
    assert list(table.to_dict("list").items()) == [("cases_c", [1, 0]), ("cases_b", [0, 0]), ("cases_a", [0, 1])]
    both = bn.incidence(data, time="day", by=["h", "g"], wide=True).drop(columns="day").sum()
    assert both.to_dict() == {"cases_x_c": 1, "cases_x_b": 0, "cases_y_b": 0, "cases_y_a": 1}


def test_nothing_in_a_grouped_table_counts_twice():
    model = bn.Model(
        groups=["young", "old"],
        compartments={"I": 0},
        flows={"onset": {"to": "I", "count": 5}},
        parameters={"p": 1},
        priors={"p": "uniform(0.5, 2)"},
        observations={"cases": "poisson(p * sum(onset))"},
    )
    forecast = bn.fit(model, {"t": [1, 2, 3], "cases": [9, 12, 8]}, rng=1).forecast(until=5, runs=3, rng=1)
    write_csv(as_frame(tabular(forecast)), text := io.StringIO())
    table = pd.read_csv(io.StringIO(text.getvalue()))
    assert any(variable.ndim == 2 for variable in forecast.values())
    for name, variable in forecast.items():
        assert table[name].sum() == variable.sum() > 0


@pytest.mark.parametrize("frequency", ["W-FRI", "MS", "ME", "QE", "YS"])
def test_regular_counts_keep_their_period(frequency):
    data = {"t": pd.date_range("2020-01-01", periods=3, freq=frequency), "n": [5, 0, 2]}
    assert bn.incidence(data, time="t", count="n")["n"].tolist() == [5, 0, 2]


def test_rt_takes_year_week_and_place():
    data = pd.DataFrame({"YEAR": 2025, "WEEK": range(1, 7), "cases": [30, 40, 60, 80, 70, 50], "town": "a"})
    options = {"time": YEAR_AND_WEEK, "weeks": "mmwr", "where": {"town": "a"}}
    fit = bn.rt(data, generation="gamma(2.5, 0.5)", ess=100, rng=1, **options)
    assert fit.observed.calendar.spell(fit.observed.steps[-1] * float(fit.model.dt), ended=True) == "2025-02-08"


def test_no_dated_column_is_passed_over():
    with pytest.raises(bn.InputError, match="date_order"):
        bn.incidence({"1/1/31": [1], "1/2/31": [2], "1/3/31": [3]}, dates="columns")
    weeks = {"2020-12": [1], "2020-13": [2], "2020-14": [4], "Total": [7]}
    assert bn.incidence(weeks, dates="columns")["cases"].tolist() == [1, 2, 4]
    with pytest.raises(bn.InputError, match="'2031-03-32' is not a date"):
        bn.incidence({"2031-03-31": [1], "2031-03-32": [2]}, dates="columns")
    with pytest.raises(bn.InputError, match="did you mean 'town'"):
        bn.incidence(FILES / "dates_as_columns.csv", dates="columns", by="twon")


def test_totals_are_not_added_up_as_new_counts():
    by_date = {"town": ["Ashwick", "Brindle"]} | {f"2031-03-{day:02}": [day**2, day % 3] for day in range(3, 17)}
    options = {"dates": "columns", "by": "town", "period": "week", "where": {"town": "Ashwick"}}
    with pytest.raises(bn.InputError, match="may hold running totals"):
        bn.incidence(by_date, dates="columns", by="town", period="week")
    assert bn.incidence(by_date, cumulative=True, **options)["cases"].tolist() == [81, 175]
    assert bn.incidence(by_date, cumulative=False, **options)["cases"].tolist() == [280, 1211]


@pytest.mark.parametrize(
    "totals",
    [[1, 1, 1, 2, 2, 4, 4, 4, 5, 5, 8, 8, 9, 9, 9, 12], [*range(10, 200, 10), 188, 200, 210]],
    ids=["ties", "correction"],
)
def test_totals_are_asked_about_though_they_stall_or_are_corrected(totals):
    with pytest.raises(bn.InputError, match="may hold running totals"):
        bn.incidence({"day": range(len(totals)), "cases": totals}, time="day", count="cases")


@pytest.mark.parametrize("counts", [[0] * 12 + [1, 2, 2], [3, 2, *range(4, 40)], [*range(10, 200, 10), 188]])
def test_new_counts_that_are_few_or_fall_are_not_asked_about(counts):
    found = bn.incidence({"day": range(len(counts)), "cases": counts}, time="day", count="cases")
    assert found["cases"].tolist() == counts


def test_a_markdown_fence_is_no_group(tmp_path):
    (path := tmp_path / "pasted.csv").write_text("```csv\nplace,2024-03-01,2024-03-02\nA,1,2\nB,3,4\n```\n")
    assert bn.incidence(path, dates="columns", by="place")["cases"].tolist() == [1, 3, 2, 4]


@pytest.mark.parametrize("first", ["2024-01-07", "2024-01-08", "2024-01-10"])
@pytest.mark.parametrize(("name", "heading"), [("week_start", "week_end"), ("Week Commencing", "Week End")])
def test_weeks_named_by_their_start_are_dated_by_their_end(first, name, heading):
    starts = pd.date_range(first, periods=3, freq="7D")
    counted = bn.incidence({name: starts, "n": [2, 0, 1]}, time=name, count="n")
    assert counted.to_dict("list") == {heading: list(starts + pd.Timedelta(days=6)), "n": [2, 0, 1]}
    listed = bn.incidence({name: starts.repeat([2, 0, 1])}, time=name, period="week")
    pd.testing.assert_frame_equal(listed, counted.rename(columns={"n": "cases"}))


@pytest.mark.parametrize(
    "totals",
    [[10 * day if day % 3 else nan for day in range(1, 30)], [6, 2, 12, 0, *range(20, 620, 10), 450, 700]],
    ids=["missing reports", "large corrections"],
)
def test_untidy_totals_are_not_added_up(totals):
    with pytest.raises(bn.InputError, match="may hold running totals"):
        bn.incidence({"day": range(len(totals)), "cases": totals}, time="day", count="cases", period="week")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ([], "set --dates to columns"),
        (["--time", "day"], "set --no-count"),
        (["--time", "day", "--count", "cases"], "set --no-cumulative"),
    ],
)
def test_the_command_advises_in_its_own_spelling(cli, tmp_path, options, advice):
    pd.DataFrame({"day": range(14), "cases": np.arange(14) ** 2}).to_csv(path := tmp_path / "cases.csv", index=False)
    message = cli("incidence", path, *options)[2]
    assert advice in message
    assert "=" not in message


@pytest.mark.parametrize(
    "when",
    [
        {"Month": ["Nov-24", "Dec-24", "Jan-25"]},
        {"report_month": ["11/2024", "12/2024", "1/2025"]},
        {"Year": [2024, 2024, 2025], "Month": [11, 12, 1]},
        {"Year": [2024, 2024, 2025], "Month": ["November", "DEC", "01"]},
    ],
)
def test_months_as_spreadsheets_hold_them(tmp_path, when):
    counts, time = {"ill": [4, 0, 7], "seen": [30, 20, 50]}, list(when)
    pd.DataFrame(when | counts).to_csv(path := tmp_path / "months.csv", index=False)
    clean = {time[-1]: ["2024-11", "2024-12", "2025-01"]} | counts
    assert bn.incidence(path, time=time, count="ill").equals(bn.incidence(clean, time=time[-1], count="ill"))
    found = bn.rates(path, **ILL, time=time, half_life=2 if len(time) == 2 else "2 months")
    assert found.equals(bn.rates(clean, **ILL, time=time[-1], half_life="2 months"))


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ({"date": ["Jan-25"]}, "is not a date"),
        ({"week": ["01/2025"]}, "is not a date"),
        ({"year": [2025], "month": [13]}, "is not a month"),
        ({"year": [2025], "month": [None]}, "is blank"),
    ],
)
def test_what_may_be_no_month_is_refused(when, cause):
    with pytest.raises(bn.InputError, match=cause):
        bn.rates(when | {"ill": [4], "seen": [30]}, **ILL, time=list(when))
