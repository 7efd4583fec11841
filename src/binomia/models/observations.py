"""The families of observation, each with its density and its sampler.

Densities are graphs, so they run in the kernel. All are built from the Poisson's in its saddle-point form (Loader
2000), which keeps its digits for counts up to 1e12, where differences of log-gammas lose them.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from binomia.models.graph import ZERO, Node, apply, where
from binomia.models.requirements import Requirement


def _deviance(y: Node, mean: Node) -> Node:
    gap = y - mean
    log_ratio = apply("log1p", apply("abs", gap / apply("min", y, mean)))  # the mean may be -0.0
    return y * where(apply("less", gap, 0), -log_ratio, log_ratio) - gap


def log_poisson(y: Node, mean: Node) -> Node:
    """log(mean^y exp(-mean) / y!) for a real y of 0 or more."""
    normaliser = apply("stirling_error", apply("max", y, 1e-300)) + apply("log", y * (2 * math.pi)) * 0.5
    return -where(apply("equal", y, 0), mean, _deviance(y, mean) + normaliser)


def log_binomial(y: Node, n: Node, p: Node, q: Node) -> Node:
    """The binomial's log mass. It takes q = 1 - p too, which the caller may know to more digits."""
    mass = log_poisson(y, n * p) + log_poisson(n - y, n * q) - log_poisson(n, n)
    return where(apply("greater_equal", y, 0) & apply("less_equal", y, n), mass, -math.inf)


def _log_negative_binomial(y: Node, mean: Node, size: Node) -> Node:
    # The last of y + size trials is the size-th success, which leaves a binomial times size / (y + size).
    rate = (y + size) / (mean + size)
    normaliser = apply("stirling_error", y + size) - apply("stirling_error", size) - apply("log1p", y / size) * 0.5
    return log_poisson(y, mean * rate) - _deviance(size, size * rate) + normaliser


def _log_beta_binomial(y: Node, n: Node, p: Node, size: Node) -> Node:
    # It is the law of one negative binomial given its sum with another.
    def part(count: Node, share: Node) -> Node:
        mass = _log_negative_binomial(count, n * share, apply("max", size * share, 1e-200))
        return where(apply("equal", share, 0) & count, -math.inf, mass)

    mass = part(y, p) + part(n - y, 1 - p) - _log_negative_binomial(n, n, size)
    return where(apply("less_equal", y, n), mass, -math.inf)


def log_normal_cdf(z: Node) -> Node:
    log_tail = apply("log", apply("erfcx", z * math.sqrt(0.5)) * 0.5) - z * z * 0.5
    return where(apply("less", z, 0), log_tail, apply("log1p", -apply("exp", log_tail)))


def _log_rounded_normal(y: Node, mean: Node, sd: Node) -> Node:
    """By symmetry the interval is taken to lie below the mean, where its ends' chances keep their digits."""
    centre, sd = where(y, -apply("abs", y - mean), -mean), apply("max", sd, 1e-100)
    high, low = (log_normal_cdf((centre + half) / sd) for half in (0.5, -0.5))
    mass, score = where(y, high + apply("log", -apply("expm1", low - high)), high), centre / sd
    # Where the ends' chances are too close to subtract, the density is flat between them.
    flat = -(score * score * 0.5 + apply("log", sd * math.sqrt(2 * math.pi)))
    mass = where(apply("less", 1 - score, sd * 3e-5) & y, flat, mass)
    return where(apply("less", mass, -1e150), -math.inf, mass)  # as when the sd is 0


def _sample_beta_binomial(rng: np.random.Generator, n: Any, p: Any, size: Any) -> Any:
    shares = rng.beta(np.maximum(p * size, 1e-200), np.maximum((1 - p) * size, 1e-200))
    return rng.spawn(1)[0].binomial(n.astype(np.int64), shares)


def _argument(name: str, high: float = 1e15, **rules: Any) -> Requirement:
    return Requirement("", name, high, **rules)


class Family(NamedTuple):
    """`log_density(y, *arguments)` takes and gives graphs; `sample(generator, *arguments)`, arrays."""

    arguments: tuple[Requirement, ...]
    log_density: Callable[..., Node]
    sample: Callable[..., Any]
    moments: Callable[..., tuple[Node, Node]]  # the mean and the variance
    is_smooth: bool = False  # whether the density is, in its mean, wherever that is positive


FAMILIES = {
    "poisson": Family(
        (_argument("mean"),),
        log_poisson,
        lambda rng, mean: rng.poisson(mean),
        lambda mean: (mean, mean),
        is_smooth=True,
    ),
    "binomial": Family(
        (_argument("number of trials", whole=True), _argument("probability", high=1)),
        lambda y, n, p: log_binomial(y, n, p, 1 - p),
        lambda rng, n, p: rng.binomial(n.astype(np.int64), p),
        lambda n, p: (n * p, n * p * (1 - p)),
    ),
    "negative_binomial": Family(
        (_argument("mean"), _argument("size", low=1e-100, high=1e100)),
        _log_negative_binomial,
        # As a gamma mixture, which stays exact for a huge size. Each stage has its own stream, run by run.
        lambda rng, mean, size: rng.spawn(1)[0].poisson(rng.gamma(size, mean / size)),
        lambda mean, size: (mean, mean + mean * mean / size),
        is_smooth=True,
    ),
    "beta_binomial": Family(
        (
            _argument("number of trials", whole=True),
            _argument("probability", high=1),
            _argument("size", low=1e-100, high=1e100),
        ),
        _log_beta_binomial,
        _sample_beta_binomial,
        lambda n, p, size: (n * p, n * p * (1 - p) * (size + n) / (size + 1)),
    ),
    "rounded_normal": Family(
        (_argument("mean", low=-1e15), _argument("sd")),
        _log_rounded_normal,
        lambda rng, mean, sd: np.maximum(np.floor(rng.normal(mean, sd) + 0.5), 0).astype(np.int64),
        lambda mean, sd: (mean, sd * sd),
    ),
    "exactly": Family(
        (_argument("count", whole=True),),
        lambda y, count: where(apply("equal", y, count), 0, -math.inf),
        lambda rng, count: count.astype(np.int64),
        lambda count: (count, ZERO),
    ),
}
