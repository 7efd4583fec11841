"""The resampling kernel's self-check, against the same step in NumPy."""

from collections.abc import Callable

import numpy as np

from binomia.kernels.simd import WIDTH

_PARTICLES = 75  # several vectors, and part of another


def resamples_rightly(resampling: Callable[..., int]) -> bool:
    """Take two filters, each with one NaN among its log weights, through a row."""
    lanes, uniforms = np.arange(2 * _PARTICLES), np.array([[0.3, 0.8]])
    out = np.zeros(2 * len(lanes) + WIDTH)[:-WIDTH].reshape(2, 1, -1)
    out[:, 0] = np.where(lanes % _PARTICLES == 40, np.nan, lanes * 37 % 101 / -20), lanes
    weights = np.nan_to_num(np.exp(out[0, 0])).reshape(2, -1)
    shares = weights / weights.sum(axis=1, keepdims=True)
    ends = np.floor(shares.cumsum(axis=1) * _PARTICLES + uniforms.T).astype(int)
    squares = (shares**2).sum(axis=1)
    expected = np.column_stack([np.log(weights.mean(axis=1)), 1 / squares, [1, 1], squares])

    state, record = np.zeros((1, len(lanes))), np.zeros((1, *expected.shape))
    families, scratch = np.zeros((3, _PARTICLES + 2), np.uint32), np.zeros(_PARTICLES + WIDTH)
    return (
        resampling(out, state, 0, uniforms, record, families, scratch) == 2
        and np.array_equal(state[0], lanes.repeat(np.diff(ends, prepend=0).ravel()))
        and np.allclose(record[0], expected, rtol=1e-12, atol=0)
    )
