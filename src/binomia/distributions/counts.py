"""Checks on counts of successes and trials, whether single numbers or arrays."""

from typing import Any

import numpy as np

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT, whole_number
from binomia.distributions.arrays import common_shape, first_false, floats, indexed, plain, require, shown
from binomia.errors import InputError

MAX_PREDICTED_TRIALS = 10**7


def _counts(name: str, values: object) -> Floats:
    """Whole numbers from 0 to 1e12, as floats (which hold them exactly), in an array of any shape."""
    array = floats(name, values)
    whole = (array >= 0) & (array <= MAX_COUNT) & (array == np.floor(array))
    require(name, array, whole, f"a whole number from 0 to {MAX_COUNT:,}")
    return array


def successes_and_trials(successes: object, trials: object) -> tuple[Any, Any]:
    """Checked counts with no more successes than trials: two floats, or two float arrays of one shape."""
    k, n = _counts("successes", successes), _counts("trials", trials)
    if not common_shape(successes=k, trials=n) and k <= n:
        return float(k), float(n)
    k, n = np.broadcast_arrays(k, n)
    if (k > n).any():
        index = first_false(k <= n)
        raise InputError(
            f"successes exceed trials: {indexed('successes', index)} is {shown(k[index])}, "
            f"but {indexed('trials', index)} is {shown(n[index])}"
        )
    return k, n


def events_and_exposure(events: object, exposure: object) -> tuple[Any, Any]:
    """Checked counts and the exposure in which they came: two floats, or two float arrays of one shape."""
    k, t = _counts("events", events), floats("exposure", exposure)
    require("exposure", t, (t >= 0) & (t < np.inf), "a finite number of 0 or more")
    common_shape(events=k, exposure=t)
    k, t = np.broadcast_arrays(k, t)
    require("exposure", t, (t > 0) | (k == 0), "above 0 where there are events")
    return plain(k), plain(t)


def future_counts(trials: object) -> Floats:
    """0, 1, ..., `trials`: the values of a predictive distribution."""
    return np.arange(whole_number("trials", trials, high=MAX_PREDICTED_TRIALS) + 1.0)
