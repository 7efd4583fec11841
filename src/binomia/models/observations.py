"""The families of observation, each with its density and its sampler.

Densities are graphs, so they run in the kernel. All are built from the Poisson's in its saddle-point form (Loader
2000), which keeps its digits for counts up to 1e12, where differences of log-gammas lose them.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from binomia.models.graph import Node, apply, where
from binomia.models.requirements import Requirement


def log_poisson(y: Node, mean: Node) -> Node:
    """log(mean^y exp(-mean) / y!) for a real y of 0 or more."""
    gap = y - mean
    log_ratio = apply("log1p", apply("abs", gap / apply("min", y, mean)))  # the mean may be -0.0
    deviance = y * where(apply("less", gap, 0), -log_ratio, log_ratio) - gap
    normaliser = apply("stirling_error", apply("max", y, 1e-300)) + apply("log", y * (2 * math.pi)) * 0.5
    return -where(apply("equal", y, 0), mean, deviance + normaliser)


def log_binomial(y: Node, n: Node, p: Node, q: Node) -> Node:
    """The binomial's log mass. It takes q = 1 - p too, which the caller may know to more digits."""
    mass = log_poisson(y, n * p) + log_poisson(n - y, n * q) - log_poisson(n, n)
    return where(apply("greater_equal", y, 0) & apply("less_equal", y, n), mass, -math.inf)


def _log_negative_binomial(y: Node, mean: Node, size: Node) -> Node:
    # The last of y + size trials is the size-th success, which leaves a binomial times size / (y + size).
    rate = (y + size) / (mean + size)
    terms = log_poisson(y, mean * rate) + log_poisson(size, size * rate) - log_poisson(y + size, y + size)
    return terms - apply("log1p", y / size)


def _argument(name: str, high: float = 1e15, **rules: Any) -> Requirement:
    return Requirement("", name, high, **rules)


class Family(NamedTuple):
    """`log_density(y, *arguments)` takes and gives graphs; `sample(generator, *arguments)`, arrays."""

    arguments: tuple[Requirement, ...]
    log_density: Callable[..., Node]
    sample: Callable[..., Any]


FAMILIES = {
    "poisson": Family((_argument("mean"),), log_poisson, lambda rng, mean: rng.poisson(mean)),
    "binomial": Family(
        (_argument("number of trials", whole=True), _argument("probability", high=1)),
        lambda y, n, p: log_binomial(y, n, p, 1 - p),
        lambda rng, n, p: rng.binomial(n.astype(np.int64), p),
    ),
    "negative_binomial": Family(
        (_argument("mean"), _argument("size", low=1e-100, high=1e100)),
        _log_negative_binomial,
        # As a gamma mixture, which stays exact for a huge size. Each stage has its own stream, run by run.
        lambda rng, mean, size: rng.spawn(1)[0].poisson(rng.gamma(size, mean / size)),
    ),
    "exactly": Family(
        (_argument("count", whole=True),),
        lambda y, count: where(apply("equal", y, count), 0, -math.inf),
        lambda rng, count: count.astype(np.int64),
    ),
}
