"""Planning a study, beside the simulation that one would write with NumPy.

The peer judges each look by a normal approximation, which is the quickest way. A million runs put its answer within
0.001 of its own mean, 19 times in 20.
"""

import numpy as np
from harness import Case, Seconds
from scipy import special

import binomia as bn


def simulated_power(batch, looks, control, treatment, threshold, runs=1_000_000):
    rng, line = np.random.default_rng(1), special.ndtri(threshold)
    x, y, won = np.ones(runs), np.ones(runs), np.zeros(runs, bool)
    for look in range(1, looks + 1):
        x += rng.binomial(batch, control, runs)
        y += rng.binomial(batch, treatment, runs)
        n = look * batch + 2
        won |= y - x > line * np.sqrt((x * (n - x) + y * (n - y)) / (n + 1))
    return won.mean()


def peeking():
    design = {"control": 0.1, "treatment": 0.1, "threshold": 0.95, "looks": 14}
    return lambda: bn.power(14_000, **design), lambda: simulated_power(1000, **design)


def sample_size():
    return lambda: bn.sample_size(control=0.19, treatment=0.20), lambda: Seconds(1)


CASES = [
    Case("power, 14 looks", "1e6 NumPy runs", peeking, target=10),
    Case("sample_size, 19% against 20%", "one second", sample_size),
]
