"""The families of random draw that a step can make. Each is defined once, here."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from binomia.models import graph
from binomia.models.graph import ONE, RUN, TIME, ZERO, Node, apply, where
from binomia.models.observations import log_binomial, log_normal_cdf, log_poisson
from binomia.models.requirements import Requirement

# A Poisson draw is a binomial one with this many trials: the two laws differ by less than 1e-48.
_POISSON_TRIALS = 2.0**200
_MOST_TILT = 4.0


class Draw(NamedTuple):
    """What a `draw` node is. Its `number` depends only on the model's structure, so scenarios share random numbers."""

    family: str
    number: int
    stride: int  # the most groups that any draw of the model has
    flow: str | None = None  # whose moves it is


class Family(NamedTuple):
    """All but `sample` take and give graphs, and take a draw's arguments after any of their own."""

    lower: Callable[..., Node]  # from the draw's node, to what the kernel can run
    sample: Callable[..., Any]  # from a NumPy generator, on arrays
    mean: Callable[..., Node]
    twin: Callable[..., Node]  # a smooth function of a normal score, with about the draw's mean and variance
    # From the draw's node and a score to aim at: a draw that leans that way, its log weight, and its own score. A
    # family without this is exactly its twin of a normal draw, which can be narrowed as well as shifted.
    tilted: Callable[..., tuple[Node, Node, Node]] | None = None
    arguments: tuple[Requirement, ...] = ()  # only for those that a model can name as noise


class Counts(NamedTuple):
    """What a family needs besides, if its draws are moves that data may count."""

    log_density: Callable[..., Node]
    highest: Callable[..., Node]
    variance: Callable[..., Node]


class Chance(NamedTuple):
    """A probability p in two forms that keep their digits near 0 and near 1: -log(1 - p) and p / (1 - p)."""

    hazard: Node
    odds: Node

    @classmethod
    def from_hazard(cls, hazard: Node) -> "Chance":
        return cls(hazard, apply("expm1", hazard))

    @classmethod
    def from_odds(cls, odds: Node) -> "Chance":
        return cls(apply("log1p", odds), odds)


def draw(identity: Draw, shape: graph.Shape, *arguments: Node) -> Node:
    """A fresh value at each step, for each group. A count that is certain needs no draw."""
    chance = arguments[identity.family == "binomial"]
    if identity.family in COUNTS and (chance.is_(0) or chance.is_(math.inf)):
        return graph.broadcast(ZERO if chance.is_(0) else arguments[0], shape)
    return Node("draw", arguments, shape=shape, varies=RUN | TIME, detail=identity)


def _sampled(sampler: str, node: Node, *operands: Node) -> Node:
    position = node.detail.number * node.detail.stride
    return Node("sample", operands, shape=node.shape, varies=RUN | TIME, detail=(sampler, position))


def _uniform(node: Node) -> Node:
    return graph.uniforms(node.detail.number, node.shape, node.detail.stride)


def _binomial(node: Node, n: Node, hazard: Node, odds: Node) -> Node:
    return _sampled("binomial", node, n, hazard, odds, _uniform(node))


def _factor(z: Node, variance: Node) -> Node:
    """What multiplies a count's mean, or its odds, to move it by z sds. It is exp(z / sd) while that is near 1."""
    half = z / apply("sqrt", variance + 1e-6) * 0.5
    root = apply("abs", half) + apply("sqrt", half * half + 1)
    return where(apply("less", half, 0), ONE / (root * root), root * root)


def _tilt(z: Node, variance: Node) -> Node:
    """The same within bounds, which keep the weights of rare counts bounded too."""
    return apply("min", apply("max", _factor(z, variance), 1 / _MOST_TILT), _MOST_TILT)


def _binomial_variance(n: Node, odds: Node) -> Node:
    return n * odds / ((odds + 1) * (odds + 1))


def _binomial_twin(z: Node, n: Node, hazard: Node, odds: Node) -> Node:
    odds = apply("min", odds, 1e100)
    odds *= _factor(z, _binomial_variance(n, odds))
    return n * odds / (odds + 1)


def _redrawn(node: Node, *arguments: Node) -> Node:
    return Node("draw", arguments, shape=node.shape, varies=node.varies, detail=node.detail)


def _score(value: Node, mean: Node, variance: Node) -> Node:
    return (value - mean) / apply("sqrt", variance + 1e-6)


def _tilted_binomial(node: Node, z: Node, n: Node, hazard: Node, odds: Node) -> tuple[Node, Node, Node]:
    odds = apply("min", odds, 1e100)
    variance = _binomial_variance(n, odds)
    tilt = _tilt(z, variance)
    chance = Chance.from_odds(odds * tilt)
    k, mean = _redrawn(node, n, *chance), n * odds / (odds + 1)
    log_weight = n * apply("log1p", odds * (tilt - 1) / (odds + 1)) - k * apply("log", tilt)
    return k, log_weight, _score(k, mean, (variance + _binomial_variance(n, chance.odds)) * 0.5)


def _tilted_poisson(node: Node, z: Node, mean: Node) -> tuple[Node, Node, Node]:
    tilt = _tilt(z, mean)
    k = _redrawn(node, mean * tilt)
    return k, mean * (tilt - 1) - k * apply("log", tilt), _score(k, mean, mean * (tilt + 1) * 0.5)


def _tilted_gamma(node: Node, z: Node, shape: Node, rate: Node) -> tuple[Node, Node, Node]:
    tilt = apply("max", _tilt(z, shape), 0.6)  # at a half, the weights' variance would be infinite
    drawn = _redrawn(node, shape, ONE)
    return drawn * tilt / rate, shape * apply("log", tilt) - (tilt - 1) * drawn, _score(drawn * tilt, shape, shape)


def _real(what: str, low: float = -1e300) -> Requirement:
    return Requirement("", what, 1e300, low)


FAMILIES = {
    "binomial": Family(
        _binomial,
        lambda rng, n, hazard, odds: rng.binomial(n.astype(np.int64), -np.expm1(-hazard)),
        lambda n, hazard, odds: n * -apply("expm1", -hazard),
        _binomial_twin,
        _tilted_binomial,
    ),
    "poisson": Family(
        lambda node, mean: _binomial(node, graph.constant(_POISSON_TRIALS), *[mean * (1 / _POISSON_TRIALS)] * 2),
        lambda rng, mean: rng.poisson(mean),
        lambda mean: mean,
        lambda z, mean: mean * _factor(z, mean),
        _tilted_poisson,
    ),
    "normal": Family(
        lambda node, mean, sd: mean + sd * _sampled("normal", node),
        lambda rng, mean, sd: rng.normal(mean, sd),
        lambda mean, sd: mean,
        lambda z, mean, sd: mean + sd * z,
        arguments=(_real("mean"), _real("sd", 0)),
    ),
    "lognormal": Family(
        lambda node, mean, sd: apply("exp", mean + sd * _sampled("normal", node)),
        lambda rng, mean, sd: rng.lognormal(mean, sd),
        lambda mean, sd: apply("exp", mean + sd * sd * 0.5),
        lambda z, mean, sd: apply("exp", mean + sd * z),
        arguments=(_real("log_mean"), _real("log_sd", 0)),
    ),
    "gamma": Family(
        lambda node, shape, rate: _sampled("gamma", node, shape) / rate,
        lambda rng, shape, rate: rng.gamma(shape) / rate,
        lambda shape, rate: shape / rate,
        lambda z, shape, rate: shape / rate * _factor(z, shape),
        _tilted_gamma,
        (_real("shape", 1e-300), _real("rate", 1e-300)),
    ),
    "uniform": Family(
        lambda node, low, high: low + (high - low) * _uniform(node),
        lambda rng, low, high: low + (high - low) * rng.random(low.shape),
        lambda low, high: (low + high) * 0.5,
        lambda z, low, high: low + (high - low) * apply("exp", log_normal_cdf(z)),
        arguments=(_real("low"), _real("high")),
    ),
}
NOISE = {name: family for name, family in FAMILIES.items() if family.arguments}
COUNTS = {
    "binomial": Counts(
        lambda k, n, hazard, odds: log_binomial(k, n, -apply("expm1", -hazard), apply("exp", -hazard)),
        lambda n, hazard, odds: n,
        lambda n, hazard, odds: _binomial_variance(n, apply("min", odds, 1e100)),
    ),
    "poisson": Counts(log_poisson, lambda mean: graph.constant(math.inf), lambda mean: mean),
}
