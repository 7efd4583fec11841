"""Fits of synthetic data in format 1, with what the release that wrote them made of each. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import binomia as bn

HERE = Path(__file__).parent
RESULTS = json.loads((HERE / "format_1_results.json").read_text())


@pytest.mark.parametrize("name", RESULTS)
def test_a_fit_in_format_1_opens_whole_and_forecasts_as_it_did(name, tmp_path):
    expected, opened = RESULTS[name], bn.Fit.load(HERE / name)
    opened.save(tmp_path / "again.nc")
    for fit in (opened, bn.Fit.load(tmp_path / "again.nc")):
        assert (fit.model.scheme, fit.gaps, fit.cumulative) == ("euler", "carried", ())
        assert fit.summary()["mean"].to_dict() == pytest.approx(expected["mean"], rel=1e-12)
        np.testing.assert_array_equal(fit.data, np.array(expected["counts"], float))
        assert fit.observed.calendar.dates(fit.data.index.to_numpy()).astype(str).tolist() == expected["dates"]
        future = fit.forecast(until=expected["until"], runs=3, rng=1)
        found = {each: future[each].values.tolist() for each in ["time", *future]}
        found["date"] = future["date"].values.astype("datetime64[s]").astype(str).tolist()
        assert found == expected["forecast"]
