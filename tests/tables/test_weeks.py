import numpy as np
import pandas as pd
import pytest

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
