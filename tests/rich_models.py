"""A synthetic model that uses every kind of key."""

import pandas as pd

DAYS = pd.date_range("2020-03-01", periods=10)
KEYS = {
    "dt": 0.5,
    "time_unit": "day",
    "start": "2020-02-29",
    "groups": {"age": ["young", "old"], "dose": ["none", "one"]},
    "parameters": {
        "R": 1.5,
        "walk": 0.03,
        "lag": 3,
        "closing": "2020-03-08",
        "contacts": {"over": ["age", "age"], "values": [[0.7, 0.3], [0.3, 0.7]]},
        "protection": {"none": 0, "one": 0.5},
        "report": "gamma(4, 4 / lag)",
        "by_weekday": [1, 1, 1, 1, 1, 0.9, 0.9],
    },
    "series": {
        "visitors": {"times": ["2020-03-01", "2020-03-20"], "values": [1, 2], "between": "linear"},
        "tests": {"times": [0, 30], "values": [20, 20]},
    },
    "compartments": {"S": {"none": "round(5000 * visitors)", "one": 0}, "I": {"initial": 10, "stages": 2}},
    "noise": {"shock": "normal(0, 1)", "jolt": "gamma(100, 100)"},
    "states": {"drift": {"initial": 0, "next": "drift + walk * shock"}},
    "definitions": {"force": "R * exp(drift) * (1 - 0.1 * (t >= closing)) * contacts @ sum(I, 'dose') / 4"},
    "flows": {
        "infection": {
            "from": "S",
            "to": "I",
            "rate": "(1 - protection) * (force * jolt + visitors) / 5000",
            "before": 3,
        },
        "recovery": {"from": "I", "rate": 0.25},
        "jab": {"from": "S", "along": "dose", "rate": {"young": 0.001, "old": 0.01}},
    },
    "outcomes": {"reported": "total(delayed(infection, report))", "drift": "final(drift)"},
    "observations": {
        "cases": "rounded_normal(by_weekday[weekday] * delayed(infection, report), 5)",
        "positive": "beta_binomial(tests, 0.07, 50)",
    },
    "priors": {"R": "lognormal(0.4, 0.2)", "lag": "uniform(2, 4)"},
}
