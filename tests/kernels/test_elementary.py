import functools

import mpmath
import numpy as np
import pytest
from lanes import in_kernel

from binomia.models.graph import apply
from binomia.models.operators import OPERATORS

RNG = np.random.default_rng(1)
SMALL = 10 ** RNG.uniform(-300, 0, 300) * RNG.choice([-1, 1], 300)
EXPONENTS = np.r_[SMALL, RNG.uniform(-3, 3, 500), RNG.uniform(-707, 709, 500)]
POSITIVE = np.r_[10 ** RNG.uniform(-320, 308, 500), RNG.uniform(0.5, 2, 500), 1 + RNG.normal(0, 1e-9, 100)]
SPECIAL = np.array([0, -0.0, 1, -1, 0.5, 1.5, 2.5, -2.5, 3, 1e-310, 1e300, -1e300, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("exp", EXPONENTS),
        ("expm1", EXPONENTS),
        ("log", POSITIVE),
        ("log1p", np.r_[SMALL, POSITIVE, RNG.uniform(-1, 0, 500)]),
    ],
)
def test_right_to_two_units_in_the_last_place(name, x):
    with mpmath.workdps(40):
        expected = np.array([float(getattr(mpmath, name)(mpmath.mpf(value))) for value in x])
    assert (abs(in_kernel(functools.partial(apply, name), x) - expected) <= 2 * np.spacing(abs(expected))).all()


def test_stirling_error():
    x = np.r_[1:40, 10 ** RNG.uniform(-6, 13, 300)]
    with mpmath.workdps(60):
        exact = [
            mpmath.loggamma(v + 1) - (v + 0.5) * mpmath.log(v) + v - mpmath.log(2 * mpmath.pi) / 2
            for v in map(mpmath.mpf, x)
        ]
    assert in_kernel(functools.partial(apply, "stirling_error"), x) == pytest.approx(
        np.array(exact, float), abs=1e-14, rel=0
    )


@pytest.mark.parametrize("name", sorted(OPERATORS.keys() - {"matmul", "stirling_error"}))
def test_the_kernel_agrees_with_the_operator_table(name):
    arguments = [axis.ravel() for axis in np.meshgrid(*[SPECIAL] * OPERATORS[name].arity)]
    with np.errstate(all="ignore"):
        expected = OPERATORS[name].meaning(*arguments).astype(float)
    np.testing.assert_allclose(in_kernel(functools.partial(apply, name), *arguments), expected, rtol=1e-15)
