"""Checking and normalising the weights of a table or a mixture."""

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import floats, require
from binomia.errors import InputError


def checked_weights(weights: object, count: int, *, of: str) -> Floats:
    """`weights` as floats, one for each of `count` things, none negative and not all zero."""
    array = _one_each("weights", weights, count, of)
    require("weights", array, (array >= 0) & (array < np.inf), "a finite number of 0 or more")
    if not array.any():
        raise InputError("weights must not all be 0")
    return array


def checked_log_weights(log_weights: object, count: int, *, of: str) -> Floats:
    """The same for the logs of weights, where -inf stands for a weight of zero."""
    array = _one_each("log_weights", log_weights, count, of)
    require("log_weights", array, array < np.inf, "a finite number or -inf")
    if array.max() == -np.inf:
        raise InputError("log_weights must not all be -inf")
    return array


def _one_each(name: str, weights: object, count: int, of: str) -> Floats:
    array = floats(name, weights)
    if array.shape != (count,):
        found = array.size if array.ndim == 1 else f"shape {array.shape}"
        raise InputError(f"{name} must have one number for each of the {count:,} {of}, not {found}")
    return array


def normalised(weights: Floats) -> Floats:
    """Weights scaled to add up to 1."""
    with np.errstate(over="ignore"):
        total = weights.sum()
    return weights / total if total < np.inf else normalised(weights * 2.0**-100)


def log_shares(weights: Floats) -> Floats:
    """The logs of the normalised weights, finite even where a share underflows."""
    shares = normalised(weights)
    return np.where(shares > 1e-300, log_of(shares), special.log_softmax(log_of(weights)))


def running_sum(terms: Floats) -> Floats:
    """`cumsum`, with each addition's rounding error recovered (Knuth's two-sum) and added back."""
    sums = np.cumsum(terms)
    added = np.diff(sums)
    sums[1:] += np.cumsum((sums[:-1] - (sums[1:] - added)) + (terms[1:] - added))
    return sums


def log_of(weights: Floats) -> Floats:
    """The log, which is -inf at zero."""
    with np.errstate(divide="ignore"):
        return np.log(weights)
