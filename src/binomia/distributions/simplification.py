"""The few Betas that are nearest to a mixture of many, by Kullback-Leibler divergence."""

import numpy as np
import scipy  # which loads scipy.optimize on first use
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.quantiles import logit_quantile

_QUANTILES = 12_000  # over all the Betas, so that a narrow one is resolved among the points of a few wide ones
_MOST_POINTS = 600
_LARGEST_LOG_SHAPE = 30.0


def nearest_betas(a: Floats, b: Floats, weights: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """The alpha, beta and weight of each, the heaviest first. No shape is under 1, so their ELIR is finite."""
    scores = np.linspace(-5.5, 5.5, max(16, _QUANTILES // len(a)))
    logits = elementwise(logit_quantile, a[:, None], b[:, None], special.ndtr(scores)).ravel()
    order = np.argsort(logits)
    logits, masses = logits[order], np.outer(weights, special.softmax(-(scores**2) / 2)).ravel()[order]
    # Near neighbours are merged, keeping the two mean logs on which a Beta's likelihood depends.
    starts = np.arange(0, len(logits), 1 + len(logits) // _MOST_POINTS)
    logs = np.add.reduceat(special.log_expit([logits, -logits]) * masses, starts, axis=1)
    masses = np.add.reduceat(masses, starts)
    logs, masses = logs[:, masses > 0] / masses[masses > 0], masses[masses > 0]

    def loss(point: Floats) -> tuple[float, Floats]:
        log_shapes, log_weights = point[:-count].reshape(2, count), special.log_softmax(point[-count:])
        shapes = np.exp(log_shapes)
        joint = shapes.T @ logs + (log_weights - special.betaln(*shapes))[:, None]
        total = np.logaddexp.reduce(joint)
        shares = np.exp(joint - total) * masses
        held = shares.sum(axis=1)
        slopes = shapes * (logs @ shares.T - held * (special.digamma(shapes) - special.digamma(shapes.sum(axis=0))))
        return -total @ masses, -np.append(slopes, held - np.exp(log_weights))

    def matched(share: Floats) -> Floats:
        """The log shapes of the Beta with the mean and variance of this share of the mass."""
        rates = np.exp(logs[0])
        mean = np.average(rates, weights=share)
        strength = mean * (1 - mean) / np.average((rates - mean) ** 2, weights=share) - 1
        return np.log(np.maximum(strength * np.array([mean, 1 - mean]), 1))

    # Heavy tails need Betas inside one another, and separate peaks need them side by side.
    nested = matched(masses)[:, None] + 1.5 * (np.arange(count) - (count - 1) / 2)
    place = (masses.cumsum() - masses / 2) * count - 0.5
    abreast = np.transpose([matched(masses * np.exp(-4 * (place - at) ** 2)) for at in range(count)])
    bounds = [(0.0, _LARGEST_LOG_SHAPE)] * (2 * count) + [(-30.0, 30.0)] * count
    fits = (
        scipy.optimize.minimize(loss, np.append(start, np.zeros(count)), jac=True, bounds=bounds, tol=1e-12)
        for start in (nested.clip(0), abreast)
    )
    best = min(fits, key=lambda fit: fit.fun).x.reshape(3, count)
    best = best[:, np.argsort(-best[2])]
    return np.exp(best[0]), np.exp(best[1]), special.softmax(best[2])
