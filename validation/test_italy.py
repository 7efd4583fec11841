"""R in Italy's first wave agrees with NumPyro's NUTS, on a like model whose infections are not random.

The figures are from 2 chains of 500 draws, whose least effective size was 140. That model fits the growth before the
start apart from the first R, and has other priors on them, which bears only on the first days.
"""

from pathlib import Path

import pytest

import binomia as bn

ITALY = Path(__file__).parents[1] / "examples" / "italy_cases_2020.csv"
NUTS = {  # 5%, 50% and 95%
    "2020-03-02": (1.87, 2.21, 2.60),
    "2020-03-16": (1.04, 1.23, 1.44),
    "2020-04-01": (0.74, 0.88, 1.02),
    "2020-05-01": (0.64, 0.76, 0.89),
}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_R_agrees_with_nuts(seed):
    fit = bn.rt(ITALY, generation="gamma(2.5, 0.5)", delay="gamma(4, 0.5)", rng=seed)
    assert fit.converged
    R = fit.states("R", runs=4000, rng=seed)["R"].swap_dims(time="date").quantile([0.05, 0.5, 0.95], "run")
    # The sd of log R is 0.1, so at 140 draws its 5% point errs by 0.018, and its median by 0.011. Allow 2.7 times that.
    for date, (low, median, high) in NUTS.items():
        found = R.sel(date=date).to_numpy()
        assert found[1] == pytest.approx(median, rel=0.03), date
        assert found[::2] == pytest.approx([low, high], rel=0.05), date
    medians = R.sel(quantile=0.5).to_series()
    assert str(medians.index[medians < 1][0].date()) in ("2020-03-20", "2020-03-21")  # NUTS: the 20th
