"""The kinds of array that all layers pass, and memory laid out for vector loads."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

CACHE_LINE = 8  # doubles


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line."""
    raw = np.zeros(size + CACHE_LINE)
    return raw[-raw.ctypes.data // raw.itemsize % CACHE_LINE :][:size]
