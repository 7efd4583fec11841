import numpy as np
import pytest

from binomia.distributions.roots import solve_by_secants

ROOTS = np.array([-3.7, -1e-200, 1e-30, 0.3, 1e250])


def test_a_jump_of_any_size_is_found_to_rounding():
    found = solve_by_secants(lambda x, which: np.sign(x - ROOTS[which]), np.full(5, -1e300), 1e300)
    np.testing.assert_allclose(found, ROOTS, rtol=1e-15)


def test_a_smooth_function_takes_few_steps():
    targets, calls = np.array([0.1, 2, 9]), []
    found = solve_by_secants(lambda x, which: calls.append(x) or np.exp(x) - targets[which], np.full(3, -5.0), 5.0)
    np.testing.assert_allclose(found, np.log(targets), rtol=1e-12)
    assert len(calls) < 20


def test_without_a_root_it_gives_the_nearer_limit():
    found = solve_by_secants(lambda x, which: x - np.array([-9, 9])[which], -2.0, 2.0, start=np.zeros(2), scale=1.0)
    assert found == pytest.approx([-2, 2], rel=1e-15)
