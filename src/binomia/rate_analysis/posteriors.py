"""The posteriors of many groups under one prior, all at once. Counts may be fractions, as faded evidence is."""

import numpy as np
import pandas as pd
from scipy import special

from binomia.arrays import Floats
from binomia.distributions import betabinomial, grids
from binomia.distributions.adaptive import AdaptiveGrid
from binomia.distributions.arrays import BLOCK, for_blocks
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import ROUNDING, Discrete
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, quote
from binomia.rate_analysis.logit import lower_logits

Prior = Beta | Mixture | Discrete


def check_prior(prior: object) -> None:
    if not isinstance(prior, Prior) or (isinstance(prior, Beta) and prior.shape):
        raise InputError(f"prior must be a single Beta, a Mixture or a Discrete, not {quote(prior)}")
    if isinstance(prior, Discrete):
        prior.update(0, 0)  # refuses values that aren't rates


def summarise(prior: Prior, successes: Floats, trials: Floats, mass: float) -> dict[str, Floats]:
    """The columns `mean low high`, and `alpha beta` under a Beta. Groups with equal counts share the work."""
    group, distinct = pd.factorize(successes + 1j * trials)
    k, n = distinct.real.copy(), distinct.imag.copy()
    if isinstance(prior, Beta):
        posterior = Beta(prior.alpha + k, prior.beta + (n - k))
        found = [posterior.mean(), *posterior.interval(mass), posterior.alpha, posterior.beta]
    elif isinstance(prior, AdaptiveGrid):  # each posterior has rates of its own
        rows = [(each.mean(), *each.interval(mass)) for each in map(prior.after, k, n)]
        found = list(np.reshape(rows, (-1, 3)).T)
    else:
        summary, tail = np.empty((3, len(k))), (1 - mass) / 2

        def work(rows: slice) -> None:
            counts = k[rows, None], n[rows, None]
            summary[:, rows] = (
                _on_grid(prior, *counts, tail) if isinstance(prior, Discrete) else _mixed(prior, *counts, tail)
            )

        width = len(prior.values if isinstance(prior, Discrete) else prior.components)
        for_blocks(work, len(k), block=max(1, 4 * BLOCK // width))
        found = list(summary)
    return {name: values[group] for name, values in zip(("mean", "low", "high", "alpha", "beta"), found, strict=False)}


def _on_grid(prior: Discrete, k: Floats, n: Floats, tail: float) -> list[Floats]:
    rates = prior.values.astype(float)
    logs = prior.log_probabilities + grids.log_likelihood(rates, k, n)
    if (impossible := logs.max(axis=1) == -np.inf).any():
        at = impossible.argmax()
        raise InputError(
            f"{k[at, 0]:.15g} successes in {n[at, 0]:.15g} trials are impossible under the prior {prior!r}"
        )
    weights = special.softmax(logs, axis=1)
    low = (weights.cumsum(axis=1) >= tail * (1 - ROUNDING)).argmax(axis=1)
    high = (weights[:, ::-1].cumsum(axis=1) > tail * (1 + ROUNDING)).argmax(axis=1)
    return [(weights * rates).sum(axis=1), rates[low], rates[::-1][high]]


def _mixed(prior: Mixture, k: Floats, n: Floats, tail: float) -> list[Floats]:
    a, b = prior.betas.alpha, prior.betas.beta
    weights = special.softmax(prior.log_weights + betabinomial.log_mass(k, n, a, b), axis=1)
    a, b = a + k, b + (n - k)
    low, high = lower_logits(a, b, weights, tail), -lower_logits(b, a, weights, tail)
    return [(weights * a / (a + b)).sum(axis=1), special.expit(low), special.expit(high)]
