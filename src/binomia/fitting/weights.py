"""The arithmetic of importance weights."""

import math

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats


def relative(log_weights: Floats) -> Floats:
    """The weights, with the largest as 1 unless all are 0."""
    return np.exp(log_weights - max(log_weights.max(initial=-np.inf), -1e300))


def effective_size(log_weights: Floats) -> float:
    weights = relative(log_weights)
    return float(weights.sum() ** 2 / max((weights**2).sum(), 1))


def flattened(log_weights: Floats, effective: float, most: float = 1.0) -> tuple[float, Floats]:
    """The highest power, up to `most`, that leaves the weights this `effective` size; and the weights to that power."""

    def is_even(power: float) -> bool:
        return effective_size(power * log_weights) >= effective

    if is_even(most):
        return most, relative(most * log_weights)
    low, high = math.log(1e-300), math.log(most)
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if is_even(math.exp(middle)) else (low, middle)
    power = math.exp(low)
    return power, relative(power * log_weights)


def resample(weights: Floats, size: int, generator: np.random.Generator) -> NDArray[np.intp]:
    """Systematically, and in order."""
    sums = np.cumsum(weights)
    return np.searchsorted(sums, (np.arange(size) + generator.random()) * (sums[-1] / size * (1 - 2.0**-50)), "right")
