"""The parts of an attempt, against mpmath and SciPy, and single precision against its stated bounds."""

import math

import mpmath
import numba
import numpy as np
import pytest
from llvmlite import ir
from scipy import stats

from binomia.kernels import rough, simd
from binomia.kernels.rejection import attempt, log_mass_ratio, rough_log_mass_ratio, squeeze
from binomia.kernels.simd import WIDTH, floor, fma, load, narrowed, offset, pointer_to, store, where

widened = simd._conversion(simd._FLOATS, simd._SINGLES, ir.IRBuilder.fpext)
LAWS = [(93, 0.5), (1000, 0.0625), (10**6, 0.25), (10**12, 2**-33), (10**12, 0.375)]


def lanewise(function, outputs):
    """`function` of four vectors, as one of four arrays."""
    function = numba.njit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)

    @numba.njit(error_model="numpy")
    def loop(given, out):
        size = given.shape[1]
        for i in range(0, size, WIDTH):
            at = offset(pointer_to(given.ctypes.data), i)
            for row, result in enumerate(function(load(at, 0), load(at, size), load(at, 2 * size), load(at, 3 * size))):
                store(pointer_to(out.ctypes.data), row * size + i, result)

    def call(*arrays):
        given = np.array(np.broadcast_arrays(*arrays), float)
        loop(given, out := np.empty((outputs, given.shape[1])))
        return out

    return call


def _attempts(n, odds, first, second):
    (k, accepted), (squeezed, inside) = attempt(n, odds, first, second), squeeze(n, odds, first)
    return k, where(accepted, 1.0, 0.0), where(inside, squeezed, -1.0)


def _ratios(k, n, p, x):
    estimate, doubt = rough_log_mass_ratio(k, n, p, 1.0 - p)
    exact = log_mass_ratio(k, floor(fma(n, p, p)), n, p, 1.0 - p)
    return exact, widened(estimate), widened(doubt), widened(rough.exp(narrowed(x))), widened(rough.log(narrowed(k)))


attempts, ratios = lanewise(_attempts, 3), lanewise(_ratios, 5)


@pytest.mark.parametrize(("n", "p"), LAWS)
def test_the_ratio_of_masses_keeps_its_digits(n, p):
    sd, mode = math.sqrt(n * p * (1 - p)), math.floor((n + 1) * p)
    ks = np.floor(np.linspace(mode - 12 * sd, mode + 12 * sd, 32)).clip(0, n)
    with mpmath.workdps(40):

        def log_mass(k):
            return k * mpmath.log(mpmath.mpf(p) / (1 - p)) - mpmath.loggamma(k + 1) - mpmath.loggamma(n - k + 1)

        expected = [float(log_mass(int(k)) - log_mass(mode)) for k in ks]
    assert ratios(ks, n, p, 0)[0] == pytest.approx(expected, abs=1e-14 * 12 * sd, rel=0)


def test_the_rough_ratio_is_within_its_doubt_with_room_for_the_height():
    rng, size = np.random.default_rng(1), 2**20
    mean = 46 * 10 ** (10 * rng.random(size) ** 4)
    n = np.where(rng.random(size) < 0.1, 2.0**200, np.ceil(2 * mean * 10 ** (6 * rng.random(size) ** 4)))
    near_the_mean, far = mean + np.sqrt(mean) * rng.standard_t(2, size), 2 ** rng.uniform(-1, 85, size)
    k = np.floor(np.choose(rng.choice(3, size, p=[0.8, 0.1, 0.1]), [near_the_mean, far, n - far])).clip(0, n)
    exact, estimate, doubt, *_ = ratios(k, n, mean / n, 0)
    near = np.maximum(exact, estimate) > -200
    of_height = (5 + 2 * np.abs(exact)) * rough.ROUNDING
    assert (np.abs(estimate - exact) + of_height <= doubt)[near].all()
    assert (estimate + doubt < -120)[~near].all()  # which is below any height
    assert np.median(doubt) < 1e-4


def test_the_rough_functions_are_within_their_bounds():
    rng = np.random.default_rng(2)
    x = (87 * rng.uniform(-1, 1, 2**20) ** 3).astype(np.float32).astype(float)
    y = np.exp(x).astype(np.float32).astype(float)
    *_, exp, log = ratios(y, 1e3, 0.5, x)
    assert (np.abs(exp / np.exp(x) - 1) < (6 + np.abs(x) / 16) * rough.ROUNDING).all()
    assert (np.abs(log - np.log(y)) < (2 + 2 * np.abs(np.log(y))) * rough.ROUNDING).all()


@pytest.mark.parametrize(("n", "p"), LAWS)
def test_each_attempt_is_the_papers(n, p):
    """Hörmann's steps in plain NumPy, with SciPy's masses. No squeeze is used, so this shows that it is sound too."""
    first, second = np.random.default_rng(5).random((2, 2**17))
    sd = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * sd
    a, top, law = -0.0873 + 0.0248 * b + 0.01 * p, 0.92 - 4.2 / b, stats.binom(n, p)
    beside = first / top - 0.93
    u = np.select([first <= 0.86 * top, first >= top], [first / top - 0.43, second - 0.5], beside - np.sign(beside) / 2)
    v, edge = np.where(first >= top, first, second * top), 0.5 - np.abs(u)
    expected = np.floor((2 * a / edge + b) * u + n * p + 0.5)
    is_under = v * (2.83 + 5.1 / b) * sd / (a / edge**2 + b) <= law.pmf(expected) / law.pmf(math.floor((n + 1) * p))

    k, accepted, squeezed = attempts(n, p / (1 - p), first, second)
    assert (accepted == is_under).all()
    assert np.abs(k - expected)[is_under].max() <= (n * p > 1e9)  # where a sum's last place is a thousandth or so
    assert np.mean(k[is_under] == expected[is_under]) > 0.999
    assert (squeezed >= 0).mean() > 0.5
    assert (k == squeezed)[squeezed >= 0].all()


@pytest.mark.parametrize(("n", "p"), [*LAWS, (2 * 10**7, 0.5), (2.0**200, 1e9 / 2**200)])
def test_no_proposal_far_in_the_tails_is_accepted(n, p):
    """These points are too rare to come by chance: each is aimed at a distance from the mean, or from 0 or n."""
    rng, size, mean, sd = np.random.default_rng(6), 2**16, n * p, math.sqrt(n * p * (1 - p))
    distance = 2 ** rng.uniform(0, 70, size)
    aim = np.choose(rng.choice(4, size), [mean - distance, mean + distance, distance - 1, n + 1 - distance]) - mean
    b = 1.15 + 2.53 * sd
    edge = np.clip((-0.0873 + 0.0248 * b + 0.01 * p) / np.maximum(np.abs(aim) - 0.45 * b, 1), 2**-52, 0.4)
    k, accepted, _ = attempts(n, p / (1 - p), 0.92, np.where(aim < 0, edge, 1 - edge))
    assert accepted.any()
    assert np.abs(k - mean)[accepted > 0].max() < 9 * sd
