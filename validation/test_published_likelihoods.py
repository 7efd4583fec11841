"""Two likelihoods that others have worked out, each as the mean of several filters."""

import numpy as np
import pytest
from published_data import ABSENT, FOLDER, MODELS

import binomia as bn


@pytest.mark.skipif(not FOLDER.is_dir(), reason=ABSENT)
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
    model, data = MODELS / model, FOLDER / data
    assert (
        low < np.mean([bn.log_likelihood(model, data, particles=particles, rng=seed).value for seed in range(3)]) < high
    )
