"""x^y in the kernel, against mpmath and the platform's pow."""

import math

import mpmath
import numpy as np
from lanes import in_kernel

from binomia.models import graph


def powers(x, y):
    return in_kernel(lambda x, y: graph.apply("power", x, y), x, y)


def test_each_power_is_the_platforms_or_correctly_rounded():
    rng, size = np.random.default_rng(1), 100_000
    x = np.r_[rng.uniform(0, 3, size), np.exp(rng.uniform(-700, 700, size)), 1 + rng.normal(0, 1e-4, size)]
    y = np.r_[rng.normal(0, 4, size), rng.uniform(-1, 1, size), rng.normal(0, 1e5, size)]
    ours = powers(x, y)
    with mpmath.workprec(200):
        for at in np.flatnonzero(ours != list(map(math.pow, x, y))):
            assert ours[at] == float(mpmath.mpf(x[at]) ** mpmath.mpf(y[at]))


def test_whole_and_special_powers_are_exact():
    x, y = np.mgrid[-20:21, 0:12].reshape(2, -1)
    assert powers(x, y).tolist() == (x**y).tolist()
    special = [0.0, -0.0, 1, -1, 4, -4, 0.25, 2.0**-1070, 2.0**1000, math.inf, -math.inf, math.nan]
    x, y = (each.ravel() for each in np.meshgrid(special, [0, 1, -1, 3, 1.5, 1e300, math.inf, -math.inf, math.nan]))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(powers(x, y), x**y)
