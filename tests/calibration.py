"""Ranks of the truth among posterior draws, and tests that they are uniform."""

import numpy as np
from scipy import stats


def rank(rng, draws, truth):
    """Uniform on (0, 1) if `truth` is one more of the draws. Ties are broken at random."""
    draws = np.ravel(draws)
    return ((draws < truth).sum() + rng.random() * (1 + (draws == truth).sum())) / (len(draws) + 1)


def pvalues(values):
    """For uniformity, and for the coverage of the central 50% and 90% intervals."""
    inside = {mass: int((abs(values - 0.5) < mass / 2).sum()) for mass in (0.5, 0.9)}
    coverages = (stats.binomtest(count, len(values), mass).pvalue for mass, count in inside.items())
    return [stats.kstest(values, "uniform").pvalue, *coverages]
