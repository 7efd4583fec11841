"""What a row's count covers, in the data and in forecasts. All the data are synthetic."""

import io

import numpy as np
import pandas as pd
import pytest
from goodness import FALSE_ALARM, Z_LIMIT, pvalue_against, z_score
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import binomia as bn
from binomia.filtering.observed import read_observed

pytestmark = pytest.mark.filterwarnings("ignore:The data say little")

DAYS = pd.date_range("2024-01-01", periods=28)  # from a Monday
WEEKDAYS = DAYS[DAYS.day_of_week < 5]


def steady(sick="poisson(r / 10 * arrival)", others=None, **keys):
    """Exactly ten arrivals a day, so r is the reported cases a day."""
    usual = {
        "dt": 1,
        "time_unit": "day",
        "parameters": {"r": 10},
        "compartments": {"A": 0},
        "flows": {"arrival": {"to": "A", "count": 10}},
        "priors": {"r": "loguniform(1, 10000)"},
    }
    return bn.Model(**usual | keys, observations={"sick": sick} | (others or {}))


def rate(model, data, **options):
    return bn.fit(model, data, rng=1, **options).summary().loc["r", "mean"]


def exact(counts, means):
    return pytest.approx(stats.poisson.logpmf(counts, means).sum())


def found(times, counts, model=None, **options):
    return bn.log_likelihood(model or steady(), {"t": times, "sick": counts}, **options).value


def test_a_week_of_daily_reports_is_their_sum():
    model = steady("poisson(r / 10 * arrival * where(t / 7 == floor(t / 7), 0.3, 1))")
    fit = bn.fit(model, {"day": range(1, 29), "sick": ([1000] * 6 + [300]) * 4}, rng=1)
    weekly, daily = (fit.forecast(until=45, every=every, rng=1) for every in (7, None))
    assert weekly["time"].values.tolist() == [28, 35, 42, 45]
    assert weekly["sick"].mean("run").values == pytest.approx([0, 6300, 6300, 3000], rel=0.005)
    assert weekly["sick"].cumsum("time").equals(daily["sick"].cumsum("time").sel(time=weekly["time"]))
    assert (weekly["arrival"] == [0, 70, 70, 30]).all()


def test_a_week_has_the_scatter_of_seven_days_and_a_compartment_is_not_added():
    model = steady("negative_binomial(r / 10 * arrival, 2)", {"all": "exactly(A)"})
    fit = bn.fit(model, {"day": [1, 2, 3], "sick": [9, 14, 6], "all": [10, 20, 30]}, rng=1)
    week = fit.forecast(until=10, every=7, runs=5000, changes={"r": 10}, rng=1).sel(time=10)
    assert pvalue_against(week["sick"], stats.nbinom(14, 2 / 12)) > FALSE_ALARM
    assert pvalue_against(week["sick"], stats.nbinom(2, 2 / 72)) < FALSE_ALARM
    assert (week["all"] == 100).all()


def test_reports_added_by_row_come_from_the_paths_that_are_shown():
    flows = {"arrival": {"to": "A", "rate": "r"}}
    model = steady("exactly(sum(arrival) + 1)", groups=["a", "b"], flows=flows)
    fit = bn.fit(model, {"day": [1, 2], "sick": [5, 3]}, rng=1)
    future = fit.forecast(until=8, every=3, changes={"r": "gamma(2, 1)"}, rng=1).isel(time=[1, 2])
    assert (future["sick"] == future["arrival"].sum("group") + 3).all()


WEEKS = {"day": [7, 14, 21], "sick": [70, 72, 68]}


@pytest.mark.parametrize("sick", ["poisson(r / 10 * arrival)", "binomial(arrival + arrival, min(r / 20, 1))"])
@pytest.mark.parametrize("every", [1, 10])
def test_a_law_that_divides_is_drawn_at_any_interval(sick, every):
    future = bn.fit(steady(sick), WEEKS, rng=1).forecast(until=41, every=every, changes={"r": 10}, rng=1)
    assert z_score(future["sick"][:, 1:].values.ravel(), 10 * every) < Z_LIMIT


@pytest.mark.parametrize("sick", ["negative_binomial(r / 10 * arrival, 50)", "poisson(r / 10 * arrival + 7)"])
def test_any_other_law_keeps_to_whole_rows(sick):
    fit = bn.fit(steady(sick), WEEKS, rng=1)
    daily, weekly = (fit.forecast(until=36, every=every, rng=1)["sick"] for every in (1, None))
    assert daily.dropna("time").equals(weekly.sel(time=[21, 28, 35]))
    with pytest.raises(bn.InputError, match=r"every = 10 would cut across rows.*'sick' only over 7 days"):
        fit.forecast(until=41, every=10)
    assert (fit.scenarios({"as now": {}}, until=31)["arrival"] == 100).all()


@pytest.mark.parametrize(
    "keys", [{}, {"time_unit": "year", "dt": "1/365.25", "flows": {"arrival": {"to": "A", "count": 3652.5}}}]
)
def test_monthly_rows_are_forecast_by_calendar_month(keys, tmp_path):
    ends = pd.date_range("2023-09-30", periods=7, freq="ME")
    fit = bn.fit(steady(**keys), {"date": ends[:4], "sick": 10 * ends.day[:4]}, rng=1)
    assert "4 rows, 1 month apart, from a start at 2023-08-31" in fit.heading()
    fit.save(tmp_path / "fit.nc")
    future = bn.Fit.load(tmp_path / "fit.nc").forecast(until="2024-03-31", rng=1)
    assert (future["date"] == ends[3:]).all()
    assert future["sick"].mean("run").values == pytest.approx([0, 310, 290, 310], rel=0.01)
    assert len(bn.plot.fit(fit)[0].lines[1].get_xdata()) == 3


def test_absent_weekends_are_asked_about():
    data = {"date": WEEKDAYS, "sick": [10] * 20}
    with pytest.raises(bn.InputError, match=r"row 5, column 'sick'.*usually 1 day apart.*option gaps to carried"):
        bn.fit(steady(), data)
    assert rate(steady(), data, gaps="unobserved") == pytest.approx(10, abs=0.15)
    mondays = np.where(WEEKDAYS.day_of_week == 0, 30, 10)
    mondays[0] = 10
    assert rate(steady(), data | {"sick": mondays}, gaps="carried") == pytest.approx(10, abs=0.15)


@pytest.mark.parametrize(
    ("times", "days", "carried"),
    [
        ([7, 14, 35, 42], [7, 7, 7, 7], [7, 7, 21, 7]),
        (["2024-01-05", "2024-01-08", "2024-01-09", "2024-01-10"], [1, 1, 1, 1], [1, 3, 1, 1]),
        (["2024-01-31", "2024-02-29", "2024-04-30", "2024-05-31"], [31, 29, 30, 31], [31, 29, 61, 31]),
    ],
)
def test_other_absent_rows(times, days, carried):
    counts = 10 * np.array(days) + 1
    with pytest.raises(bn.InputError, match="follows absent rows"):
        found(times, counts)
    assert found(times, counts, gaps="unobserved") == exact(counts, 10 * np.array(days))
    assert found(times, counts, gaps="carried") == exact(counts, 10 * np.array(carried))


def test_plain_rows_are_not_asked_about():
    assert found([7, 14, 22, 28, 35], [70] * 5) == exact(70, [70, 70, 80, 60, 70])
    assert found([2, 5, 9, 15, 20], [40] * 5) == exact(40, [20, 30, 40, 60, 50])
    assert found([7, 14, 17], [40] * 3) == exact(40, [70, 70, 30])
    assert found([3, 5, 7, 10, 12, 14], [20] * 6) == exact(20, [30, 20, 20] * 2)
    assert found([1, 2, 3, 5, 6], [9, 9, 9, None, 9]) == exact([9] * 4, 10)
    days = np.delete(np.arange(1, 20), [5, 6])
    assert found(days, 10 * days, steady("poisson(A)")) == exact(10 * days, 10 * days)


def test_the_first_row_after_a_far_start_counts_one_interval_unless_it_stands_out():
    assert found([30, 31, 32], [11, 9, 10]) == exact([11, 9, 10], 10)
    assert found(DAYS[::7], [70] * 4, start="2023-12-22") == exact([70] * 4, 70)
    for times, counts in (([30, 31, 32], [300, 9, 10]), ([30, 32, 35, 39], [30] * 4)):
        with pytest.raises(bn.InputError, match=r"row 0.*comes long after the start.*option gaps"):
            found(times, counts)
    assert found([30, 31, 32], [300, 9, 10], gaps="carried") == exact([300, 9, 10], [300, 10, 10])
    assert found([30, 31, 32], [300, 9, 10], gaps="unobserved") == exact([300, 9, 10], 10)


def test_the_blank_rows_of_gaps_are_not_counted_and_do_not_stretch_the_plot():
    fit = bn.fit(steady(), {"date": WEEKDAYS, "sick": [10] * 20}, start="2023-11-01", gaps="unobserved", rng=1)
    assert "20 rows, mostly 1 day apart" in fit.heading()
    assert bn.plot.fit(fit)[0].get_ylim()[1] < 20


def test_running_totals_are_asked_about():
    flows = {"infection": {"from": "S", "to": "I", "rate": "r * I / 5000"}, "recovery": {"from": "I", "rate": 0.2}}
    keys = {"compartments": {"S": 4980, "I": 20}, "flows": flows, "priors": {"r": "loguniform(0.1, 2)"}}
    model = steady("negative_binomial(infection + 0.1, 20)", parameters={"r": 0.35}, **keys)
    new = bn.simulate(model, until=30, runs=1, rng=1)["infection"].values[0, 1:]
    totals = {"day": range(1, 31), "sick": new.cumsum()}
    with pytest.raises(bn.InputError, match=r"'sick' never falls.*option cumulative"):
        bn.fit(model, totals)
    fit = bn.fit(model, totals, cumulative=True, rng=1)
    assert fit.data["sick"].tolist() == new.tolist()
    assert fit.summary().loc["r", "mean"] / 0.2 == pytest.approx(1.75, abs=0.15)


def test_only_a_long_column_that_mostly_rises_is_asked_about():
    rising = np.arange(5, 17)
    assert found(range(1, 13), rising, cumulative=False) == exact(rising, 10)
    for counts in (rising[:11], [*rising, 15], [10] * 8 + [11, 12, 13, 14]):
        assert found(range(1, len(counts) + 1), counts) == exact(counts, 10)
    with pytest.raises(bn.InputError, match="never falls"):
        found(range(13, 0, -1), [None, *rising[::-1]])


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(5, 9)), min_size=1, max_size=15))
def test_totals_give_what_their_rises_do_whatever_rows_are_absent(rows):
    gaps, counts = np.array(rows).T
    _, totals = read_observed(steady(), {"t": gaps.cumsum(), "sick": counts.cumsum()}, None, None, cumulative=True)
    assert (totals.steps.tolist(), totals.counts[:, 0].tolist()) == (gaps.cumsum().tolist(), counts.tolist())


def test_a_rise_that_spans_rows_or_began_before_the_start_is_left_out():
    assert found(range(1, 6), [9, 20, None, 41, 49], cumulative=True) == exact([9, 11, 8], 10)
    assert found(DAYS[:3], [500, 511, 520], cumulative=True) == exact([11, 9], 10)
    assert found([50, 51, 52], [500, 511, 520], cumulative=True) == exact([500, 11, 9], [500, 10, 10])
    with pytest.raises(bn.InputError, match="no two running totals"):
        found(range(1, 5), [None, 20, None, 41], cumulative=True)


def test_some_columns_may_be_totals_and_a_fit_remembers_the_choices(tmp_path):
    data = {"t": [1, 2, 3, 5, 6], "sick": [9, 11, 10, 8, 12], "ever": [10, 20, 31, 50, 59]}
    model = steady(others={"ever": "poisson(arrival)"})
    bn.fit(model, data, gaps="unobserved", cumulative="ever", rng=1).save(tmp_path / "fit.nc")
    fit = bn.Fit.load(tmp_path / "fit.nc")
    assert (fit.gaps, fit.cumulative) == ("unobserved", ("ever",))
    np.testing.assert_array_equal(fit.data.T, [[9, 11, 10, np.nan, 8, 12], [10, 10, 11, np.nan, np.nan, 9]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gaps": "zero"}, "gaps must be carried or unobserved"),
        ({"cumulative": 1}, "must be True, False or the names"),
        ({"cumulative": "sik"}, "did you mean 'sick'"),
        ({"cumulative": True}, "row 2, column 'sick'.*totals can't fall"),
        ({"cumulative": True, "model": steady("poisson(A)")}, "the model has none"),
    ],
)
def test_bad_choices_are_refused(options, message):
    with pytest.raises(bn.InputError, match=message):
        found([1, 2, 3], [5, 9, 8], **options)


def test_the_command_line_asks_and_is_answered(cli, tmp_path):
    model, file = tmp_path / "steady.toml", tmp_path / "counts.csv"
    model.write_text(
        'time_unit = "day"\ncompartments = { A = 0 }\nflows.arrival = { to = "A", count = 10 }\n'
        'observations.sick = "poisson(r / 10 * arrival)"\npriors.r = "loguniform(1, 1000)"\n'
    )
    for counts, question, answers in [
        (10, "set --gaps to carried", [["--gaps", "unobserved"]]),
        (10 * WEEKDAYS.day, "set --cumulative", [["--cumulative"], ["--cumulative-column", "sick"]]),
    ]:
        pd.DataFrame({"date": WEEKDAYS, "sick": counts}).to_csv(file, index=False)
        status, _, err = cli("fit", model, file)
        assert (status, question in " ".join(err.split())) == (2, True)
        for answer in answers:
            _, out, _ = cli("fit", model, file, "--seed", 1, *answer)
            assert pd.read_csv(io.StringIO(out))["mean"][0] == pytest.approx(10, abs=0.15)
    assert cli("fit", model, file, "--no-cumulative", "--gaps", "carried", "--seed", 1)[0] == 0
