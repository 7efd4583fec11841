"""Scores of synthetic forecasts."""

import itertools

import numpy as np
import pandas as pd
import pytest

import binomia as bn
from binomia.forecasting.scores import baseline
from binomia.forecasting.submissions import HUB_LEVELS

PARTS = ["wis", "dispersion", "overprediction", "underprediction"]
WEEK = pd.DataFrame({"date": pd.date_range("2024-01-07", periods=7), "cases": [5, 4, 3, 6, 2, 4, 1]})


def forecast(levels=(0.05, 0.25, 0.5, 0.75, 0.95), values=(2, 8, 10, 20, 30), **changes):
    task = {"reference_date": "2024-01-06", "target": "cases", "horizon": 1, "target_end_date": "2024-01-13"}
    return pd.DataFrame(task | {"output_type": "quantile", "output_type_id": levels, "value": values} | changes)


def test_the_score_is_twice_the_mean_pinball_loss():
    (row,) = bn.score(forecast(), WEEK).itertuples()
    assert row.observed == 25
    assert row.wis == pytest.approx(2 * (0.05 * 23 + 0.25 * 17 + 0.5 * 15 + 0.75 * 5 + 0.05 * 5) / 5)
    assert row.dispersion == pytest.approx((0.05 * 28 + 0.25 * 12) / 2.5)
    assert (row.overprediction, row.underprediction) == pytest.approx((0, (5 + 15 / 2) / 2.5))
    assert (row.covered_50, row.covered_90) == (False, True)


def test_shuffled_forecasts_each_get_their_own_pinball_loss():
    generator, levels = np.random.default_rng(1), np.array(HUB_LEVELS)
    values, counts = np.sort(generator.poisson(12, (40, 23))), generator.integers(0, 25, 40)
    truth = pd.DataFrame({"date": "2024-01-13", "town": [f"T{at}" for at in range(40)], "cases": counts})
    table = pd.concat([forecast(levels, each, town=town) for town, each in zip(truth["town"], values, strict=True)])
    scores = bn.score(table.sample(frac=1, random_state=1), truth).set_index("town").loc[truth["town"]]
    errors = counts[:, None] - values
    assert scores["wis"].to_numpy() == pytest.approx(2 * (errors * (levels - (errors < 0))).mean(axis=1))
    assert scores["covered_90"].tolist() == ((values[:, 2] <= counts) & (counts <= values[:, 20])).tolist()
    assert (scores[PARTS] >= 0).all(axis=None)
    assert ((scores["overprediction"] > 0) == (counts < values[:, 11])).all()


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        (WEEK[::-1], {}),
        ({"YEAR": [2024, 2024], "WEEK": [1, 2], "cases": [3, 25]}, {"time": ["YEAR", "WEEK"], "weeks": "mmwr"}),
        (pd.concat([WEEK.assign(age=age) for age in "ab"]), {"time": "date", "where": {"age": "a"}}),
        ({"date": ["2024-01-06", "2024-01-13"], "n": [3, 25]}, {"count": "n"}),
        ({"date": ["2024-01-06", "2024-01-13"], "cases": [100, 125]}, {"cumulative": True}),
        (WEEK.drop(3).replace({"cases": {2: 8}}), {"gaps": "carried"}),
    ],
)
def test_the_truth_may_be_written_in_other_ways(truth, options):
    assert bn.score(forecast(), truth, **options)["observed"].tolist() == [25]


def test_months_and_numbers_are_periods_too():
    days = pd.DataFrame({"date": pd.date_range("2024-01-01", "2024-04-05"), "cases": 1})
    months = forecast(reference_date="2023-12-31", horizon=2, target_end_date="2024-02-29")
    assert bn.score(months, days)["observed"].tolist() == [29]
    assert bn.score(forecast(reference_date=7, target_end_date=14), WEEK.assign(date=range(8, 15)))["observed"][0] == 25


def test_a_period_that_is_not_over_has_no_score():
    scores = bn.score(pd.concat([forecast(), forecast(horizon=2, target_end_date="2024-01-20")]), WEEK)
    assert scores[[*PARTS, "covered_50"]].isna().to_numpy().tolist() == [[False] * 5, [True] * 5]


@pytest.mark.parametrize(
    ("table", "truth", "message"),
    [
        (forecast(), WEEK.drop(3), "no forecast period in whole"),
        (forecast(), WEEK[1:], "no forecast period in whole"),
        (forecast(), WEEK.replace({"cases": {6: None}}), "no forecast period in whole"),
        (forecast(), pd.concat([WEEK, WEEK]), "an earlier row too"),
        (forecast(values=[2, 8, 7, 20, 30]), WEEK, "row 2.* is less than the quantile"),
        (forecast([0.1, 0.5], [1, 2]), WEEK, "don't pair up"),
        (pd.concat([forecast(), forecast()]), WEEK, "there twice"),
        (pd.concat([forecast(town="A"), forecast(town="B")]), WEEK, "town"),
        (forecast(horizon=0, target_end_date="2024-01-06"), WEEK, "set the option period"),
        (forecast(), WEEK.assign(date=range(7)), "both have dates"),
    ],
)
def test_what_cannot_be_scored_is_refused(table, truth, message):
    with pytest.raises(bn.InputError, match=message):
        bn.score(table, truth)


def test_the_baseline_walks_by_past_changes_of_either_sign():
    levels, totals = np.array(HUB_LEVELS), np.array([90, 100, np.nan, 500, 530, np.nan])
    one, two = baseline(np.arange(-5, 1), totals, np.array([0, 1]), levels)
    assert one == pytest.approx(530 + np.interp(levels, [0, 1 / 3, 2 / 3, 1], [-30, -10, 10, 30]), abs=0.01)
    sums = [a + b for a, b in itertools.product(np.linspace(-29.9, 29.9, 300), repeat=2)]  # the steps are uniform
    assert two == pytest.approx(530 + np.quantile(sums, levels), abs=1)
    assert baseline(np.arange(2), np.array([50, 1]), np.array([2]), levels)[0, [0, 11]].tolist() == [0, 1]
