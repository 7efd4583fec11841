import numpy as np
import pandas as pd
import pytest

import binomia as bn

SCHOOL, COUNTS = bn.Model.load("examples/boarding_school.toml"), pd.read_csv("examples/boarding_school.csv")
ARRIVALS = bn.Model(
    dt=1, compartments={"X": 0}, flows={"new": {"to": "X", "rate": 1000}}, observations={"y": "poisson(new)"}
)
SYNTHETIC = {"t": range(1, 9), "y": [1000, 1010, 3000, 990, 9000, 200, 1005, 4000]}


@pytest.mark.filterwarnings("ignore:The filter collapsed")
@pytest.mark.parametrize(
    ("model", "data", "particles"),
    [(SCHOOL, COUNTS, 3000), (SCHOOL.replace(beta=3), COUNTS, 300), (ARRIVALS, SYNTHETIC, 100)],
    ids=["healthy", "strained", "collapsed"],
)
def test_the_error_is_the_spread_between_seeds(model, data, particles):
    """60 seeds give the spread to about 10%, so a true error is rejected about once in 500 times."""
    estimates = [bn.log_likelihood(model, data, particles=particles, rng=seed) for seed in range(60)]
    spread = np.std([each.value for each in estimates], ddof=1)
    assert np.mean([each.se for each in estimates]) == pytest.approx(spread, rel=0.35)


def test_a_collapse_names_its_rows():
    with pytest.warns(UserWarning, match=r"collapsed.*t = 3, y = 3000.*t = 5, y = 9000.*t = 8, y = 4000.*and 1 more"):
        found = bn.log_likelihood(ARRIVALS, SYNTHETIC, particles=100, rng=1)
    assert found.rows.query("effective_particles < 5").index.tolist() == [3, 5, 6, 8]
    assert found.rows["log_likelihood"].sum() == pytest.approx(found.value)
    assert f"standard error {found.se:.0f}," in repr(found)


def test_the_error_is_infinite_if_other_seeds_lose_every_particle():
    model = bn.Model(**ARRIVALS.to_dict() | {"observations": {"y": "exactly(X)"}})
    with pytest.warns(UserWarning, match="t = 1, y = 1000"):
        estimates = [bn.log_likelihood(model, {"t": [1], "y": [1000]}, particles=50, rng=seed) for seed in range(8)]
    assert any(np.isfinite(each.value) for each in estimates)
    assert {each.se for each in estimates} == {np.inf}
