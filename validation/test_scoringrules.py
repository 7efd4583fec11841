"""Scores agree with those of scoringrules' Numba back end, which is slow to compile. Its NumPy WIS is wrong in 0.10."""

import numpy as np
import pandas as pd
import pytest
import scoringrules

import binomia as bn
from binomia.forecasting.submissions import HUB_LEVELS


def test_the_weighted_interval_score_of_synthetic_forecasts():
    generator, levels, weeks = np.random.default_rng(1), np.array(HUB_LEVELS), np.arange(1, 201)
    values, counts = np.sort(generator.poisson(12, (200, 23))) * 1.0, generator.integers(0, 25, 200) * 1.0
    ends = np.repeat(weeks, 23)
    task = {"reference_date": 0, "target": "cases", "horizon": ends, "target_end_date": ends, "output_type": "quantile"}
    table = pd.DataFrame(task | {"output_type_id": np.tile(levels, 200), "value": values.ravel()})
    median, lower, upper = values[:, 11], values[:, :11], values[:, :11:-1]
    theirs = scoringrules.weighted_interval_score(counts, median, lower, upper, 2 * levels[:11], backend="numba")
    assert bn.score(table, {"week": weeks, "cases": counts})["wis"].to_numpy() == pytest.approx(theirs, rel=1e-12)
