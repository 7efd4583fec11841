"""How common a condition is, from the results of a test that errs.

    positives ~ Binomial(tested, prevalence * sensitivity + (1 - prevalence) * (1 - specificity))

The test's two rates are integrated out, one inside the other, for enough prevalences to interpolate between.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy import interpolate, special

from binomia.arrays import Floats
from binomia.checks import number, whole_number
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import Discrete
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, quote

_FLAT = Beta(1, 1)
_POINTS, _WEIGHTS = legendre.leggauss(32)
_DEPTH = 16.0  # powers of e below its peak, at which an integrand is left out
_TOLERANCE = 2e-3  # in the log-likelihood at a cell's middle, before that point is added
_MOST_HALVINGS = 30


def prevalence(
    positives: int,
    tested: int,
    *,
    sensitivity: Beta | float,
    specificity: Beta | float,
    prior: Beta | Mixture = _FLAT,
) -> Discrete:
    """The posterior of the true prevalence, after so many `positives` among those `tested`, on a fine grid.

    `sensitivity` and `specificity` are each a number, if known, or a Beta. For a test that found 103 of 122 known
    cases, the sensitivity is `Beta(1, 1).update(103, 122)`.
    """
    n = whole_number("tested", tested)
    k = whole_number("positives", positives, high=n)
    if _mean("sensitivity", sensitivity) + _mean("specificity", specificity) <= 1:
        raise InputError("sensitivity and specificity must add up to more than 1, or the test is no better than chance")
    if not isinstance(prior, Beta | Mixture) or prior.shape:
        raise InputError(f"prior must be a single Beta or a Mixture, not {quote(prior)}")

    def log_likelihood(logits: Floats) -> Floats:
        ill, well = special.expit([logits, -logits])[..., None, None]

        def given(found: Floats, missed: Floats) -> Floats:
            def given_both(cleared: Floats, alarmed: Floats) -> Floats:
                positive, negative = ill * found[..., None] + well * alarmed, ill * missed[..., None] + well * cleared
                return _log_kernel(k, n - k, positive, negative)

            return _log_average(given_both, specificity, found.shape)

        return _log_average(given, sensitivity, logits.shape)

    curve = _traced(log_likelihood, prior)
    density: Any = SimpleNamespace(logpdf=lambda x: prior.logpdf(x) + curve(special.logit(x).clip(*curve.x[[0, -1]])))
    return Discrete.grid(density)


def _mean(name: str, rate: object) -> float:
    if isinstance(rate, Beta) and not rate.shape:
        if min(rate.alpha, rate.beta) < 0.5:
            raise InputError(f"{name} must have shapes of 0.5 or more, not {rate!r}; if it is known, give a number")
        return rate.mean()
    if not isinstance(rate, int | float | np.number) or not 0 <= number(name, rate) <= 1:
        raise InputError(f"{name} must be a single Beta or a number from 0 to 1, not {quote(rate)}")
    return float(rate)


def _log_kernel(a: float, b: float, x: Floats, y: Floats) -> Floats:
    """The log of x^a y^b, less its greatest value for x + y = 1."""
    terms = (power * np.log(base * ((a + b) / power)) for power, base in [(a, x), (b, y)] if power)
    return sum(terms, np.zeros_like(x))


def _log_average(log_function: Callable[[Floats, Floats], Floats], rate: Any, shape: tuple[int, ...]) -> Floats:
    """The log of the mean of a function of (rate, 1 - rate), up to a constant, for each element of an array.

    The rate is the squared sine of an angle, which makes a Beta smooth at its ends. The rule closes in on where the
    integrand lies, however far the data pull that into the Beta's tail.
    """
    if not isinstance(rate, Beta):
        return log_function(np.full((*shape, 1), float(rate)), np.full((*shape, 1), 1.0 - rate))[..., 0]
    low, high = np.zeros((*shape, 1)), np.full((*shape, 1), np.pi / 2)
    while True:
        width = high - low
        angles = low + width * (1 + _POINTS) / 2
        x, y = np.sin(angles) ** 2, np.cos(angles) ** 2
        logs = log_function(x, y) + _log_kernel(rate.alpha - 0.5, rate.beta - 0.5, x, y)
        top = logs.max(axis=-1, keepdims=True)
        matters, edges = logs >= top - _DEPTH, np.concatenate([low, angles, high], axis=-1)
        low = np.take_along_axis(edges, matters.argmax(axis=-1, keepdims=True), axis=-1)
        high = np.take_along_axis(edges[..., ::-1], matters[..., ::-1].argmax(axis=-1, keepdims=True), axis=-1)
        if ((high - low > 0.6 * width) | (width < 1e-11)).all():
            return np.log(np.exp(logs - top) @ _WEIGHTS * width[..., 0]) + top[..., 0]


def _traced(log_likelihood: Callable[[Floats], Floats], prior: Beta | Mixture) -> interpolate.PchipInterpolator:
    """A curve in the logit, with cells halved until it is right wherever the posterior has weight."""
    logits = np.linspace(-36, 36, 25)
    logs, unsure = log_likelihood(logits), np.ones(len(logits) - 1, bool)
    for _ in range(_MOST_HALVINGS):
        heights = logs + prior.logpdf(special.expit(logits)) + special.log_expit(logits) + special.log_expit(-logits)
        cells = np.flatnonzero(unsure & (np.maximum(heights[:-1], heights[1:]) > heights.max() - 2 * _DEPTH))
        if not cells.size:
            break
        middles = (logits[cells] + logits[cells + 1]) / 2
        found = log_likelihood(middles)
        unsure[cells] = np.abs(found - interpolate.PchipInterpolator(logits, logs)(middles)) > _TOLERANCE
        logits, logs = np.insert(logits, cells + 1, middles), np.insert(logs, cells + 1, found)
        unsure = np.insert(unsure, cells + 1, unsure[cells])
    return interpolate.PchipInterpolator(logits, logs - logs.max())
