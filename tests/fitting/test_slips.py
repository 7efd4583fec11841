"""The slips of a weekly routine: the wrong table for an update, and a law misspelt."""

import numpy as np
import pandas as pd
import pytest

import binomia as bn

MODEL = bn.Model(
    time_unit="day",
    dt=1,
    compartments={"I": 0},
    flows={"arrival": {"to": "I", "rate": "level"}},
    observations={"cases": "poisson(level)"},
    priors={"level": "lognormal(3, 1)"},
)
ROWS = pd.DataFrame({"date": pd.date_range("2024-04-20", periods=8), "cases": [12, 7, 9, 14, 10, 8, 11, 6]})
TOWNS = pd.concat([ROWS.assign(town="Bath"), ROWS[2:].assign(town="Hull")])


@pytest.fixture(scope="module")
def early():
    return bn.fit(MODEL, ROWS[:6], rng=1)


@pytest.fixture(scope="module")
def panel():
    return bn.fit(MODEL, TOWNS, by="town", rng=1)


def test_an_update_with_only_the_latest_rows_is_refused(early, panel):
    with pytest.raises(bn.InputError, match="begins after 6 of the 6 rows"):
        early.update(ROWS[6:])
    with pytest.raises(bn.InputError, match=r"Bath.*begins after 6 of the 8 rows"):
        panel.update(TOWNS[TOWNS.index >= 6])
    assert early.update(ROWS[6:], start="2024-04-25", rng=1).data["cases"].tolist() == [11, 6]
    assert len(early.update(ROWS[1:], rng=1).data.dropna()) == 7


def test_an_update_warns_of_an_older_table_or_another_series(early):
    with pytest.warns(UserWarning, match="lacks the last 2"):
        early.update(ROWS[:4], rng=1)
    with pytest.warns(UserWarning, match="another series"):
        early.update(ROWS.assign(cases=5 * ROWS["cases"]), rng=1)


def test_a_panel_s_plot_ends_on_one_date_and_names_its_months(panel):
    bath, hull = bn.plot.fit(panel, until=16)
    assert bath.dataLim.x1 == hull.dataLim.x1 == np.datetime64("2024-05-05").astype(int)
    bath.figure.canvas.draw()
    assert {label.get_text()[-3:] for label in bath.get_xticklabels()} == {"Apr", "May"}


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("gamma(mean=5, sd=2)", "must be .gamma.shape, rate"),
        ("weibull(2, 5)", "must be .gamma.shape, rate"),
        ("0,0.4,0.6", "list of weights"),
        ([0.2, 0.5, 0.3], "put a 0 in front"),
        ("gamma(2, 100)", "mean of 0.02 days"),
        ("lognormal(5, 2)", "has a mean of"),
    ],
)
def test_a_bad_generation_is_explained(law, message):
    with pytest.raises(bn.InputError, match=message):
        bn.rt(ROWS, generation=law)
