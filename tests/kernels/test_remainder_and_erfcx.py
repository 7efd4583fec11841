import numpy as np
from lanes import in_kernel
from scipy import special

from binomia.models.graph import apply


def test_erfcx():
    x = np.r_[0, np.linspace(-30, 30, 20_001), np.geomspace(1e-300, 1e300, 2000), np.inf, np.nan]
    np.testing.assert_allclose(in_kernel(lambda x: apply("erfcx", x), x), special.erfcx(abs(x)), rtol=1e-14)


def test_the_remainder_has_the_divisors_sign():
    rng = np.random.default_rng(1)
    values = [0, 1, -1, 7, -7, 0.1, 0.3, 0.7, 365.25, 730.5, -1e-20, 1e12, 1e15 + 1, np.nan]
    x, y = np.hstack([np.reshape(np.meshgrid(values, values[:10]), (2, -1)), rng.normal(size=(2, 5000)) * [[1e4], [1]]])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(in_kernel(lambda x, y: apply("mod", x, y), x, y), x % y)
