"""Forecasts by `rt`, with its defaults, beat the hubs' baseline as Italy's first wave falls, and cover the truth."""

from pathlib import Path

import pandas as pd

import binomia as bn

ITALY = Path(__file__).parents[1] / "examples" / "italy_cases_2020.csv"


def test_two_weeks_ahead_from_each_sunday():
    fit = bn.rt(ITALY, generation="gamma(2.5, 0.5)", delay="gamma(4, 0.5)", rng=1)
    sundays = pd.date_range("2020-04-05", "2020-06-14", freq="7D")
    scores = bn.backtest(fit, origins=sundays, horizon=14, period="week", rng=1)
    assert "warning" not in scores
    assert scores["wis"].count() == scores["baseline_wis"].count() == 22
    assert scores["wis"].mean() < 0.8 * scores["baseline_wis"].mean()
    assert scores["covered_90"].mean() >= 0.8
