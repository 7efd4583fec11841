import numpy as np
import pandas as pd
import pytest

import binomia as bn
from binomia.errors import InputError
from binomia.tables.periods import Period

DAYS = pd.date_range("1990-01-01", "2060-12-31")


@pytest.mark.parametrize("day", ["monday", "Tuesday", "wed", "thursday", "friday", "SATURDAY", "sunday"])
def test_weeks_end_on_the_day_given_as_in_pandas(day):
    week = Period.parse("week", day)
    ends = week.end(week.index(DAYS.to_numpy("datetime64[s]")), dates=True)
    assert np.array_equal(ends, DAYS.to_period(f"W-{day[:3].upper()}").end_time.normalize())


@pytest.mark.parametrize(
    ("period", "day", "cause"), [("month", "sunday", "whole weeks"), ("week", "satday", "saturday")]
)
def test_a_bad_end_of_the_week_is_refused(period, day, cause):
    with pytest.raises(InputError, match=cause):
        Period.parse(period, day)


@pytest.mark.parametrize(("weeks", "last_day"), [("iso", "SUN"), ("mmwr", "SAT")])
def test_every_week_from_1990_to_2060(weeks, last_day):
    """By definition, a week belongs to the year that holds four of its days, and so its middle one."""
    days = pd.Series(1, DAYS).resample(f"W-{last_day}").sum()
    middle = days.index - pd.Timedelta(days=3)
    table = pd.DataFrame({"year": middle.year, "week": (middle.day_of_year - 1) // 7 + 1, "n": days.to_numpy()})
    if weeks == "iso":
        assert np.array_equal(table[["year", "week"]], days.index.isocalendar()[["year", "week"]])
    expected = [days.index.tolist(), days.tolist()]
    assert list(bn.incidence(table, time=["year", "week"], weeks=weeks, count="n").to_dict("list").values()) == expected
    for spelling in ("{}-W{:02}", "{}W{}", "{}-{:02}", "{}{:02}"):
        labelled = table.assign(t=list(map(spelling.format, table["year"], table["week"])))
        assert list(bn.incidence(labelled, time="t", weeks=weeks, count="n").to_dict("list").values()) == expected
    counted = bn.incidence({"t": DAYS}, time="t", week_ends=last_day, end=days.index[-1])
    assert list(counted.to_dict("list").values()) == expected
    for year in set(range(1990, 2061)) - set(table["year"][table["week"] == 53]):
        with pytest.raises(InputError, match="not one of that year's"):
            bn.incidence({"year": [year], "week": [53]}, time=["year", "week"], weeks=weeks)
