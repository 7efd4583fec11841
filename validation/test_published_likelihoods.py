"""Two likelihoods that others have worked out, each as the mean of several filters."""

import os
from pathlib import Path

import numpy as np
import pytest

import binomia as bn

DATA = Path(os.environ.get("BINOMIA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.mark.skipif(not DATA.is_dir(), reason="the published data sets aren't here; set BINOMIA_TEST_DATA")
@pytest.mark.filterwarnings("ignore:The filter collapsed")
@pytest.mark.parametrize(
    ("model", "data", "particles", "low", "high"),
    [
        ("italy_seir.toml", "italy_cases_2020.csv", 100_000, -928.42, -928.02),
        # He, Ionides and King (2010) give -3804.9, and a separate filter on these files -3799.9 to -3802.1.
        ("measles_london.toml", "measles_london.csv", 10_000, -3805, -3798),
    ],
)
def test_the_likelihood_is_reproduced(model, data, particles, low, high):
    model, data = DATA.parent / "models" / model, DATA / data
    assert (
        low < np.mean([bn.log_likelihood(model, data, particles=particles, rng=seed).value for seed in range(3)]) < high
    )
