"""Effective sample sizes and r_hat of draws[chain, draw], from split and rank-normalised chains.

They are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as Stan and ArviZ report them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from binomia.arrays import Floats

Draws = Floats

HIGHEST_R_HAT = 1.01


class Diagnosis(NamedTuple):
    ess: float
    tail_ess: float
    r_hat: float

    def passes(self, ess: float) -> bool:
        return self.least_ess >= ess and self.r_hat < HIGHEST_R_HAT

    @property
    def least_ess(self) -> float:
        return min(self.ess, self.tail_ess)


def distinct_draws(scores: Floats) -> float:
    """The most that scores[..., unknown] can be worth, given how many are copies.

    The usual estimate overlooks copies that fall in the middle of the ranks, and takes draws that are all one for many.
    """
    _, copies = np.unique(scores.sum(axis=-1), return_counts=True)
    return float(copies.sum() ** 2 / (copies**2).sum())


def diagnose(draws: Draws, most: float = math.inf) -> Diagnosis:
    """With effective sizes of at `most`."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    scores = _normal_scores(halves)
    with np.errstate(invalid="ignore"):  # a definition may be infinite
        tails = (_ess((halves <= cut).astype(float)) for cut in np.quantile(draws, [0.05, 0.95]))
        folded = _normal_scores(np.abs(halves - np.median(halves)))
    return Diagnosis(min(_ess(scores), most), min(*tails, most), max(_r_hat(scores), _r_hat(folded)))


def _normal_scores(draws: Draws) -> Draws:
    _, places, copies = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = np.cumsum(copies) - (copies - 1) / 2
    return ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))[places].reshape(draws.shape)


def _r_hat(chains: Draws) -> float:
    if not np.ptp(chains, axis=1).any():
        return math.inf if np.ptp(chains) else 1.0
    within, length = chains.var(axis=1, ddof=1).mean(), chains.shape[1]
    return math.sqrt(chains.mean(axis=1).var(ddof=1) / within + (length - 1) / length)


def _ess(chains: Draws) -> float:
    if not np.ptp(chains):
        return float(chains.size)
    length, means = chains.shape[1], chains.mean(axis=1)
    padded = 2 ** math.ceil(math.log2(2 * length))
    power = (np.abs(np.fft.rfft(chains - means[:, None], padded)) ** 2).mean(axis=0)
    covariances = np.fft.irfft(power)[:length] / length
    correlations = 1 - (covariances[0] * length / (length - 1) - covariances) / (covariances[0] + means.var(ddof=1))
    correlations[0] = 1
    # Geyer's rule: add the lags in pairs for as long as these are positive, and let none exceed the one before.
    pairs = correlations[: (length - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    kept = int(np.argmax(np.append(pairs[:-1] <= 0, True)))
    time = 2 * np.minimum.accumulate(pairs[:kept]).sum() - 1 + max(correlations[2 * kept], 0)
    return float(chains.size / max(time, 1 / math.log10(chains.size)))
