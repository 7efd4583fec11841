"""A panel of synthetic towns, each with two parameters of its own and three that all share."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import Case, scaled

import binomia as bn

SHARED, WEEKS = ["illness", "reported", "size"], 14
MODEL = bn.Model(
    dt=1,
    time_unit="day",
    parameters={"beta": 0.4, "imports": 1.0, "illness": 4.0, "reported": 0.4, "size": 20.0},
    compartments={"S": 20_000, "I": 10, "R": 0},
    flows={
        "infection": {"from": "S", "to": "I", "rate": "(beta * I + imports) / 20000"},
        "recovery": {"from": "I", "to": "R", "rate": "1 / illness"},
    },
    observations={"cases": "negative_binomial(reported * infection + 0.1, size)"},
    priors={
        "beta": "lognormal(-0.9, 0.4)",
        "imports": "lognormal(0, 0.7)",
        "illness": "lognormal(1.4, 0.3)",
        "reported": "beta(2, 2)",
        "size": "loguniform(2, 200)",
    },
)


def towns(count):
    rng, tables = np.random.default_rng(1), []
    for town in range(count):
        model = MODEL.replace(beta=rng.lognormal(-0.9, 0.15), imports=rng.lognormal(0, 0.5))
        new = bn.simulate(model, until=7 * WEEKS, every=7, runs=1, rng=rng)["infection"].to_numpy()[0, 1:]
        cases = rng.negative_binomial(20, 20 / (20 + 0.4 * new + 0.1))
        tables.append(pd.DataFrame({"town": town, "day": 7 * np.arange(1, WEEKS + 1), "cases": cases}))
    return pd.concat(tables)


def fit(data):
    with warnings.catch_warnings(action="ignore"):  # a few towns pin down only beta times illness
        assert bn.fit(MODEL, data, by="town", shared=SHARED, rng=1).converged


def panels():
    return partial(fit, towns(20)), scaled(partial(fit, towns(5)), 4)


CASES = [Case("fit, 20 towns that share 3 parameters", "5 towns, in proportion", panels, 0.5, memory_mb=1000)]
