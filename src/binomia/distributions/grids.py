"""A table of rates as a prior: laying a density on a grid, and weighing each rate by counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import BLOCK, elementwise, first_false, floats, shown, threads_for
from binomia.distributions.logmass import binomial_log_likelihood, choose_remainder
from binomia.distributions.weights import log_of
from binomia.errors import InputError, quote
from binomia.workers import in_pieces

MAX_POINTS = 10**7 + 1

_NEGLIGIBLE = 55.0  # powers of e: even MAX_POINTS terms so far below another add nothing to it
_FEWEST_COUNTS_A_BLOCK = 256


def check_density(density: Any) -> None:
    """Refuse what can't be laid on a grid."""
    is_unfit = getattr(density, "shape", None) or getattr(density, "per_exposure", False)
    if is_unfit or not (callable(density) or hasattr(density, "logpdf")):
        raise InputError(f"density must be a single Beta, a Mixture or a function of the rate, not {quote(density)}")


def log_heights(density: Any, rates: Floats) -> Floats:
    """The log of a distribution's density, or of a function, at evenly spaced `rates`."""
    if hasattr(density, "logpdf"):
        logs = np.array(density.logpdf(rates))
        # An end where the density is infinite stands for the probability within half a step of it.
        step = rates[1]
        for end, tail, edge in ((0, density.cdf, step / 2), (-1, density.sf, 1 - step / 2)):
            if logs[end] == np.inf:
                logs[end] = log_of(tail(edge) / step)
    else:
        logs = log_of(heights(density, rates))
    if logs.max() == -np.inf:
        raise InputError(f"density is 0 at all {rates.size:,} points of the grid; use more points")
    return logs


def all_at_once(function: Any, rates: Floats) -> Floats | None:
    """A function's values at `rates`, or None if it takes one number at a time."""
    try:
        return np.broadcast_to(function(rates.copy()), rates.shape)
    except (TypeError, ValueError):
        return None


def heights(function: Any, rates: Floats) -> Floats:
    """A function's checked values at `rates`."""
    returned = all_at_once(function, rates)
    found = floats("density", [function(rate) for rate in rates.tolist()] if returned is None else returned)
    if found.shape != rates.shape:
        raise InputError(f"density must give one number for each rate, not an array of shape {found.shape[1:]}")
    valid = (found >= 0) & (found < np.inf)
    if not valid.all():
        at = first_false(valid)
        rate = shown(round(rates[at], 30))
        raise InputError(f"density must be finite and 0 or more, but at {rate} it is {shown(found[at])}")
    return found


def log_evidence(rates: Floats, log_prior: Floats, successes: ArrayLike, trials: ArrayLike) -> Floats:
    """The log probability of each pair of counts, which have one shape."""
    k, n = np.ravel(successes), np.ravel(trials)
    result = elementwise(choose_remainder, k, n - k)

    def add_block(at: slice, _: object) -> None:
        result[at] += special.logsumexp(log_prior + binomial_log_likelihood(rates, k[at, None], n[at, None]), axis=1)

    block = max(1, BLOCK // rates.size)
    in_pieces(add_block, k.size, block, threads_for(k.size, block))
    return result.reshape(np.shape(successes))


def log_predictive(rates: Floats, log_prior: Floats, counts: Floats) -> Floats:
    """The log probability of each of `counts` = 0, 1, ..., n successes in n trials."""
    n, result = counts[-1], np.empty_like(counts)

    block = max(_FEWEST_COUNTS_A_BLOCK, int(4 * np.sqrt(n)))
    for start in range(0, counts.size, block):
        k = counts[start : start + block]
        # The log of the ratio of two rates' terms is linear in k, so what is negligible at both ends is so throughout.
        terms = log_prior + binomial_log_likelihood(rates, k[[0, k.size // 2, -1], None], n)
        kept = (terms >= terms[:, terms[1].argmax(), None] - _NEGLIGIBLE).any(axis=0)
        result[start : start + block] = log_evidence(rates[kept], log_prior[kept], k, np.full_like(k, n))
    return result
