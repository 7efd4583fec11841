"""Simulation-based calibration: if the truth is drawn from the prior, its rank in the posterior must be uniform.

The synthetic outbreaks come from plain NumPy, not from the engine. A right fit fails each check with chance 1e-4.
"""

import functools
import warnings

import numpy as np
import pytest
from calibration import pvalues, rank

import binomia as bn

OUTBREAKS, FALSE_ALARM = 300, 1e-4
PEOPLE, DT, LAST_ROW, HORIZON = 120, 0.5, 8, 11
PRIORS = {"beta": "lognormal(0, 0.4)", "gamma": "gamma(8, 20)", "rho": "beta(6, 3)", "I": "uniform(1.5, 6.5)"}
OBSERVATIONS = {
    "noisy": {"ill": "poisson(rho * I)", "cases": "negative_binomial(rho * infection, 8)"},
    "counted": {"ill": "binomial(I, rho)", "cases": "exactly(infection)"},
}


def outbreak(rng, design):
    truth = {
        "beta": rng.lognormal(0, 0.4),
        "gamma": rng.gamma(8, 1 / 20),
        "rho": rng.beta(6, 3),
        "I": rng.integers(2, 7),
    }
    S, I, rho, rows = PEOPLE, truth["I"], truth["rho"], []
    for _ in range(HORIZON):
        cases = 0
        for _ in range(round(1 / DT)):
            infections = rng.binomial(S, -np.expm1(-truth["beta"] * I / PEOPLE * DT))
            S, I = S - infections, I + infections - rng.binomial(I, truth["gamma"] * DT)
            cases += infections
        if design == "noisy":
            rows.append((rng.poisson(rho * I), rng.negative_binomial(8, 8 / (8 + rho * cases)), S))
        else:
            rows.append((rng.binomial(I, rho), cases, S))
    return truth | {"R0": truth["beta"] / truth["gamma"]}, np.array(rows, float)


@functools.cache
def ranks(design):
    model = bn.Model(
        dt=DT,
        compartments={"S": PEOPLE, "I": 1},
        definitions={"R0": "beta / gamma"},
        flows={
            "infection": {"from": "S", "to": "I", "rate": f"beta * I / {PEOPLE}"},
            "recovery": {"from": "I", "rate": "gamma"},
        },
        observations=OBSERVATIONS[design],
        priors=PRIORS,
    )
    rng, found = np.random.default_rng(1), []
    for seed in range(OUTBREAKS):
        truth, rows = outbreak(rng, design)
        rows[2, 0] = rows[4, 1] = np.nan
        data = {"day": np.arange(1, LAST_ROW + 1), "ill": rows[:LAST_ROW, 0], "cases": rows[:LAST_ROW, 1]}
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            fit = bn.fit(model, data, rng=seed, threads=1)
            future = fit.forecast(until=HORIZON, rng=seed, threads=1)
        each = {name: rank(rng, fit.draws[name], value) for name, value in truth.items()}
        for day in (LAST_ROW + 1, HORIZON):
            for name, value in zip(("ill", "cases", "S"), rows[day - 1], strict=True):
                each[f"{name} on day {day}"] = rank(rng, future[name].sel(time=day), value)
        narrowed = (fit.draws["beta"] + fit.draws["beta"].median()) / 2
        found.append(each | {"converged": fit.converged, "narrowed": rank(rng, narrowed, truth["beta"])})
    return {name: np.array([each[name] for each in found]) for name in found[0]}


FORECASTS = [f"{name} on day {day}" for day in (LAST_ROW + 1, HORIZON) for name in ("ill", "cases", "S")]


@pytest.mark.parametrize("name", [*PRIORS, "R0", *FORECASTS])
@pytest.mark.parametrize("design", OBSERVATIONS)
def test_ranks_are_uniform_and_intervals_cover(design, name):
    values = ranks(design)[name]
    covered = ", ".join(f"{(abs(values - 0.5) < mass / 2).mean():.3f}" for mass in (0.5, 0.9))
    print(f"{design}, {name}: uniformity p = {pvalues(values)[0]:.3f}; 50% and 90% intervals cover {covered}")
    assert min(pvalues(values)) > FALSE_ALARM


@pytest.mark.parametrize("design", OBSERVATIONS)
def test_every_fit_converges(design):
    assert ranks(design)["converged"].all()


@pytest.mark.parametrize("design", OBSERVATIONS)
def test_a_posterior_that_is_too_narrow_would_fail(design):
    assert min(pvalues(ranks(design)["narrowed"])) < FALSE_ALARM
