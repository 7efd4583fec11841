"""The boarding-school fit converges from vague priors for ten seeds in ten, and always to one posterior."""

from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

import binomia as bn

EXAMPLES = Path(__file__).parents[1] / "examples"
VAGUE = {"beta": "uniform(0, 20)", "gamma": "uniform(0, 4)", "rho": "uniform(0, 1)"}
VARIANTS = {
    "as shipped": {},
    "flat priors": {"priors": VAGUE},
    "four parameters": {
        "priors": VAGUE | {"size": "loguniform(0.1, 1000)"},
        "observations": {"in_bed": "negative_binomial(rho * I, size)"},
    },
}


@pytest.mark.filterwarnings("ignore:.*piles up")
@pytest.mark.parametrize("variant", VARIANTS)
def test_ten_seeds_in_ten(variant):
    model = bn.Model(**bn.Model.load(EXAMPLES / "boarding_school.toml").to_dict() | VARIANTS[variant])
    table = pd.concat(bn.fit(model, EXAMPLES / "boarding_school.csv", rng=seed).summary() for seed in range(1, 11))
    print(f"{variant}: least ESS {table['ess'].min():.0f}, highest r_hat {table['r_hat'].max():.4f}")
    assert table["ess"].min() >= 400
    assert table["r_hat"].max() < 1.01
    # The seeds' means differ by no more than their effective sizes allow. False alarms: 1e-5 for each name.
    squares = (
        (table["mean"] - table["mean"].groupby("parameter").transform("mean")) ** 2 * table["ess"] / table["sd"] ** 2
    )
    assert squares.groupby("parameter").sum().max() < stats.chi2.isf(1e-5, 9)
