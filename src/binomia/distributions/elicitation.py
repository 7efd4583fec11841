"""Finding the Beta that has stated quantiles."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions import tails
from binomia.distributions.arrays import elementwise, floats
from binomia.distributions.quantiles import logit_quantile
from binomia.errors import InputError, quote

_MOST_STEPS = 60
# In normal scores. It lets a stated median be the Beta's 31% or 69% point, and a 5% point its 2% or 13% point.
_WIDEST_MISS = 0.5
# In the logs of the shapes: none, one that moves the quantiles, and one that only draws them together.
_NUDGES = np.array([[0, 0], [1e-6, 0], [1e-5, 1e-5]])


def match_quantiles(quantiles: Mapping[float, float]) -> tuple[float, float]:
    """The (alpha, beta) whose quantiles are nearest, in logit, to those given."""
    q, x = _checked_quantiles(quantiles)
    target = special.logit(x)
    slope, centre = np.polyfit(special.ndtri(q), target, 1)

    # Logit X is roughly normal, with mean log(alpha / beta) and variance 1 / alpha + 1 / beta.
    # Where it is wide, the shapes are small, and go as one over its spread instead.
    wide = max(1, slope)
    logs = np.logaddexp(0, np.array([centre, -centre]) / wide) + np.log(wide / slope**2)
    size = np.inf
    for _ in range(_MOST_STEPS):  # Gauss-Newton: scipy.optimize takes a hundred times as long to import as this to run
        shapes = np.exp(np.clip(logs + _NUDGES, -230, 230))
        here, *nudged = elementwise(logit_quantile, shapes[:, :1], shapes[:, 1:], q)
        if size < 1e-6:
            break
        step = np.linalg.lstsq((nudged - here).T, target - here)[0] @ _NUDGES[1:]
        size = np.abs(step).max()
        logs += step / max(1, size)
    if q.size == 2 and not np.abs(here - target).max() < 1e-6 * slope:
        raise InputError(f"no Beta was found with the quantiles {quote(quantiles)}; give less extreme ones")
    alpha, beta = np.exp(logs)
    reached = elementwise(tails.cdf, alpha, beta, x)
    misses = np.abs(special.ndtri(reached) - special.ndtri(q))
    if not misses.max() <= _WIDEST_MISS:
        at = misses.argmax()
        raise InputError(
            f"no Beta is near the quantiles {quote(quantiles)}: the nearest, Beta({alpha:.3g}, {beta:.3g}), has "
            f"{reached[at]:.3g} of its probability below {x[at]:g}, not {q[at]:g}; give two of them, or use a Mixture"
        )
    return alpha, beta


def _checked_quantiles(quantiles: Mapping[float, float]) -> tuple[Floats, Floats]:
    if not isinstance(quantiles, Mapping) or len(quantiles) < 2:
        raise InputError(
            f"quantiles must map two or more probabilities to values, as in {{0.5: 0.3, 0.9: 0.5}}, "
            f"not {quote(quantiles)}"
        )
    pairs = floats("quantiles", list(quantiles.items()))
    if not ((pairs > 0) & (pairs < 1)).all():
        raise InputError(f"quantiles must have probabilities and values above 0 and below 1, not {quote(quantiles)}")
    q, x = pairs[np.argsort(pairs[:, 0])].T
    if (np.diff(x) <= 0).any():
        raise InputError(f"quantiles must have values that rise with their probabilities, not {quote(quantiles)}")
    return q, x
