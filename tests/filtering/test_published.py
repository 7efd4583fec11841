"""Two published analyses, with few particles. validation/ repeats them with many."""

import pytest

import binomia as bn

pytestmark = pytest.mark.filterwarnings("ignore:The filter collapsed")


def test_covid_in_italy(published):
    model, data = published.parent / "models/italy_seir.toml", published / "italy_cases_2020.csv"
    assert bn.log_likelihood(model, data, particles=3000, rng=1).value == pytest.approx(-928.22, abs=2.5)


def test_measles_in_london(published):
    """He, Ionides and King (2010) give -3804.9. A filter this small falls short by some tens."""
    model, data = published.parent / "models/measles_london.toml", published / "measles_london.csv"
    assert -3850 < bn.log_likelihood(model, data, particles=400, rng=1).value < -3795


def test_ebola_in_kikwit_runs(published):
    result = bn.simulate(published.parent / "models/ebola_kikwit.toml", until="1995-07-16", runs=50, rng=1)
    assert (result.sizes["time"], result["death"].any()) == (139, True)
