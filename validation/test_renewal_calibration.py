"""Simulation-based calibration of the renewal model's parameters, and of R and infections through time.

The synthetic series come from plain NumPy, not from the engine. A right fit fails each check with chance 1e-4.
"""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest
from calibration import pvalues, rank
from scipy import stats

import binomia as bn

SERIES, FALSE_ALARM = 120, 1e-4  # series for each scale
SCALES = [3, 100, 3000, 100_000]  # typical infections a day at the start
DAYS, BLANK_DAY, LOOKED_AT = pd.date_range("2024-03-01", periods=30), 12, (1, 10, 20, 30)
# Weights by lag from 0. As lists, they need no discretising.
GENERATION, DELAY = np.array([0, 2, 3, 4, 4, 3, 2, 1, 1]) / 20, np.array([1, 2, 4, 5, 4, 2, 1, 1]) / 20
KNOWN = {"generation_mean": 4, "generation_cv": 0.5, "lead": 3, "imports": 0.05}


def priors(scale):
    """Each as the model writes it, and in SciPy."""
    return {
        "first_R": ("lognormal(0, 0.25)", stats.lognorm(0.25)),
        "walk": ("half_normal(0.05)", stats.halfnorm(scale=0.05)),
        "seed": (f"lognormal({np.log(scale)}, 0.5)", stats.lognorm(0.5, scale=scale)),
        "size": ("lognormal(3.5, 1)", stats.lognorm(1, scale=np.exp(3.5))),
        "by_weekday": ("lognormal(0, 0.2)", stats.lognorm([0.2] * 7)),
    }


def series(rng, scale):
    """The true parameters, and each day's R, infections and cases."""
    truth = {name: law.rvs(random_state=rng) for name, (_, law) in priors(scale).items()}
    R = truth["first_R"] * np.exp(truth["walk"] * rng.standard_normal(len(DAYS)).cumsum())
    spread, size = KNOWN["generation_cv"] ** 2, truth["size"]
    growth = (truth["first_R"] ** spread - 1) / (spread * KNOWN["generation_mean"])
    infections = list(truth["seed"] * np.exp(growth * (np.arange(-len(GENERATION), 0) + KNOWN["lead"])))
    for today in R:
        infections.append(
            rng.poisson(today * (GENERATION[:0:-1] @ infections[1 - len(GENERATION) :]) + KNOWN["imports"])
        )
    reports = np.convolve(infections, DELAY, "valid")[-len(DAYS) :]
    means = truth["by_weekday"][DAYS.day_of_week] / truth["by_weekday"].mean() * reports + 0.001
    cases = rng.negative_binomial(size, size / (size + means)).astype(float)
    cases[BLANK_DAY] = np.nan
    return truth, {"R": R, "infection": infections[-len(DAYS) :]}, cases


@functools.cache
def ranks(scale):
    keys = bn.Model.load("renewal").to_dict()
    keys["parameters"] |= KNOWN | {"generation": GENERATION.tolist(), "delay": DELAY.tolist()}
    model = bn.Model(**keys | {"priors": {name: text for name, (text, _) in priors(scale).items()}})
    rng, found = np.random.default_rng(scale), []
    for seed in range(SERIES):
        truth, hidden, cases = series(rng, scale)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            fit = bn.fit(model, {"date": DAYS, "cases": cases}, cumulative=False, ess=100, rng=seed, threads=1)
            paths = fit.states(list(hidden), runs=200, rng=seed, threads=1)
        truth["by_weekday[0]"] = truth.pop("by_weekday")[0]
        draws = dict(fit.draws) | {"by_weekday[0]": fit.draws["by_weekday"][..., 0]}
        each = {name: rank(rng, draws[name], value) for name, value in truth.items()}
        for name, values in hidden.items():
            each |= {f"{name} on day {day}": rank(rng, paths[name][:, day - 1], values[day - 1]) for day in LOOKED_AT}
        narrowed = (paths["R"][:, 19] + paths["R"][:, 19].median()) / 2
        found.append(each | {"converged": fit.converged, "narrowed": rank(rng, narrowed, hidden["R"][19])})
    return pd.DataFrame(found)


NAMES = ["first_R", "walk", "seed", "size", "by_weekday[0]"]
NAMES += [f"{name} on day {day}" for name in ("R", "infection") for day in LOOKED_AT]


@pytest.mark.parametrize("scale", SCALES)
def test_ranks_are_uniform_and_intervals_cover(scale):
    found = ranks(scale)[NAMES]
    table = pd.DataFrame({f"{mass:.0%} covers": (abs(found - 0.5) < mass / 2).mean() for mass in (0.5, 0.9)})
    table["least p"] = [min(pvalues(found[name].to_numpy())) for name in NAMES]
    print(f"\n{scale:,} a day:\n{table.round(3)}")
    assert table["least p"].min() > FALSE_ALARM


@pytest.mark.parametrize("name", NAMES)
def test_ranks_are_uniform_over_all_the_scales(name):
    assert min(pvalues(np.concatenate([ranks(scale)[name] for scale in SCALES]))) > FALSE_ALARM


@pytest.mark.parametrize("scale", SCALES)
def test_every_fit_converges(scale):
    assert ranks(scale)["converged"].all()


def test_bands_that_are_too_narrow_would_fail():
    assert min(pvalues(np.concatenate([ranks(scale)["narrowed"] for scale in SCALES]))) < FALSE_ALARM
