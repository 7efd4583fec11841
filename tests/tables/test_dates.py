from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binomia import InputError, rates
from binomia.tables.reading import open_table
from binomia.tables.writing import TABLE_SUFFIXES, write_table

DAYS = pd.to_datetime(["2024-01-02", "2024-02-29"])


def times(cells, **options):
    return open_table({"t": cells}, **options).times("t")


@pytest.mark.parametrize(
    "form",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d/%m/%y", "%d.%m.%Y", "%d-%b-%y"],
        *["%d%b%Y", "%B %d, %Y", "%a, %d %b %Y", "%G-W%V-%u", "%Y-%m-%dT00:00:00.000+05:30", "%m/%d/%Y 12:00 AM"],
    ],
)
def test_spellings(form):
    np.testing.assert_array_equal(times(DAYS.strftime(form).tolist()), DAYS)


@given(st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=4), st.booleans())
def test_a_column_is_read_rightly_or_refused(days, day_first):
    cells = [day.strftime("%d/%m/%Y" if day_first else "%m/%d/%Y") for day in days]
    expected = np.array(days, "datetime64[D]")
    np.testing.assert_array_equal(times(cells, date_order="dmy" if day_first else "mdy"), expected)
    if any(day.day > 12 for day in days) or all(day.day == day.month for day in days):
        np.testing.assert_array_equal(times(cells), expected)
    else:
        with pytest.raises(InputError, match="set the option date_order to dmy or mdy"):
            times(cells)


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        (["13/01/2024", "01/13/2024"], "row 1, .* another order"),
        (["2024-01-01", "2023-02-29"], "row 1, .* is not a date"),
        (["2024-01-01", "5"], "row 1, .* is not a date"),
        (["2024-01-01", ""], "row 1, .* is blank"),
        (["24-01-15", "24-01-16"], "could be 2015-01-24 or 2024-01-15"),
        ([202452, 202501], "looks like a year and a week"),
        (["3 Jan"], "is not a date"),
    ],
)
def test_refusals(cells, complaint):
    with pytest.raises(InputError, match=complaint):
        times(cells)


def test_times_keep_the_clock_on_which_they_were_written():
    late, expected = pd.to_datetime(["2024-01-02 23:30"]), np.datetime64("2024-01-02T23:30")
    assert times(["2024-01-02T23:30:00-05:00"]) == expected
    assert times(late.tz_localize("America/New_York")) == expected
    zoned = pl.DataFrame({"t": late.to_numpy()}).with_columns(pl.col("t").dt.replace_time_zone("America/New_York"))
    assert open_table(zoned).times("t") == expected


def test_numbers_stay_numbers():
    assert times(["1", "2.5", "-3"]).tolist() == [1, 2.5, -3]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@pytest.mark.parametrize(
    "days",
    [
        np.array(["1665-09-07", "1666-11-01"], "datetime64[s]"),
        np.array(["2400-01-01", "2400-01-02"], "datetime64[s]"),
        np.array(["2024-01-01T10:00:00.25", "2024-01-01T10:00:00.5"], "datetime64[ms]"),
        DAYS.tz_localize("Asia/Tokyo"),
    ],
)
def test_saved_dates_name_the_same_groups(days, suffix, tmp_path):
    data, columns = {"day": days, "k": [1, 2], "n": [5, 6]}, {"successes": "k", "trials": "n", "by": "day"}
    write_table(rates(data, **columns), path := tmp_path / f"rates{suffix}")
    both = rates(data | {"n": [3, 4]}, **columns, previous=path)
    assert both["day"].tolist() == pd.Index(days).tolist()
    assert both["trials"].tolist() == [8, 10]
