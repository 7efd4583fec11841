"""Comparing fits, against the closed forms for Poisson counts with a gamma prior."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import binomia as bn
from binomia.fitting.evidence import LogEvidence

COUNTS = np.array([12, 7, 9, 14, 10, 8, 11, 6])
PRIORS = {"far": (40, 2), "near": (10, 1)}
pytestmark = pytest.mark.filterwarnings("ignore:.*tail of its prior")


def fitted(shape, rate, counts=COUNTS, **options):
    model = bn.Model(
        dt=1,
        compartments={"I": 0},
        flows={"arrival": {"to": "I", "rate": "level"}},
        observations={"cases": "poisson(level)"},
        priors={"level": f"gamma({shape}, {rate})"},
    )
    return bn.fit(model, {"day": np.arange(len(counts)) + 1, "cases": counts}, rng=1, **options)


@pytest.fixture(scope="module")
def fits():
    return {name: fitted(*prior) for name, prior in PRIORS.items()}


def test_evidence_and_scores(fits):
    """False alarms: under 1e-3 in all, at four standard errors."""
    table, scores = bn.compare_fits(fits, rng=1), {}
    assert table.index.tolist() == ["near", "far"]
    for name, (shape, rate) in PRIORS.items():
        shapes, rates = shape + np.cumsum([0, *COUNTS]), rate + np.arange(9)
        evidence = stats.nbinom.logpmf(COUNTS, shapes[:-1], rates[:-1] / (rates[:-1] + 1)).sum()
        scores[name], row = stats.nbinom.logpmf(COUNTS, shapes[-1], rates[-1] / (rates[-1] + 1)), table.loc[name]
        assert abs(row["log_evidence"] - evidence) < 4 * row["log_evidence_se"] < 0.2
        assert abs(row["log_score"] - scores[name].sum()) < 4 * row["log_score_se"] < 0.5
    assert table.loc["near"].filter(like="difference").tolist() == [0, 0, 0]
    spread = np.sqrt(8) * (scores["far"] - scores["near"]).std(ddof=1)
    assert table.loc["far", "log_score_difference_se"] == pytest.approx(spread, rel=0.15)


def test_units_add_up(fits):
    twice = {"town": np.repeat(["a", "b"], 8), "day": np.tile(np.arange(8) + 1, 2), "cases": np.tile(COUNTS, 2)}
    panels = {name: bn.fit(fit.model, twice, by="town", rng=1) for name, fit in fits.items()}
    both, one = (bn.compare_fits(each, rng=1)[["log_evidence", "log_score"]].to_numpy() for each in (panels, fits))
    assert both == pytest.approx(2 * one, rel=0.015)


def test_other_data_are_refused(fits):
    with pytest.raises(bn.InputError, match="different counts"):
        bn.compare_fits(fits | {"reversed": fitted(10, 1, COUNTS[::-1])})
    uneven = bn.fit(fits["near"].model, {"day": [1, 2, 3, 4, 5, 6, 7, 12], "cases": COUNTS}, rng=1)
    with pytest.raises(bn.InputError, match="different times"):
        bn.compare_fits(fits | {"uneven": uneven})
    daily = fits["near"].model.to_dict() | {"time_unit": "day"}
    years = {x: {"date": np.datetime64(x, "D") + np.arange(8), "cases": COUNTS} for x in ("2023", "2024")}
    with pytest.raises(bn.InputError, match="different times"):
        bn.compare_fits({year: bn.fit(bn.Model(**daily), rows, rng=1) for year, rows in years.items()})
    with pytest.raises(bn.InputError, match="by name"):
        bn.compare_fits(list(fits.values()))


def test_doubtful_fits_are_marked(fits):
    old, stopped = replace(fits["near"], log_evidence=LogEvidence()), replace(fits["far"], problems=("It stopped.",))
    with pytest.warns(UserWarning, match="no evidence"), pytest.warns(UserWarning, match="not converged"):
        table = bn.compare_fits({"old": old, "stopped": stopped}, rng=1)
    assert table["warning"].str[:11].to_dict() == {"old": "no evidence", "stopped": "not converg"}
    assert np.isfinite(table["log_score"]).all()
