"""The families of random draw that a step can make. Each is defined once, here."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from binomia.models import graph
from binomia.models.graph import RUN, TIME, ZERO, Node, apply
from binomia.models.observations import log_binomial, log_poisson
from binomia.models.requirements import Requirement

# A Poisson draw is a binomial one with this many trials: the two laws differ by less than 1e-48.
_POISSON_TRIALS = 2.0**200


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
    arguments: tuple[Requirement, ...] = ()  # only for those that a model can name as noise


class Counts(NamedTuple):
    """What a family needs besides, if its draws are moves that data may count."""

    log_density: Callable[..., Node]
    highest: Callable[..., Node]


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


def _real(what: str, low: float = -1e300) -> Requirement:
    return Requirement("", what, 1e300, low)


FAMILIES = {
    "binomial": Family(
        _binomial,
        lambda rng, n, hazard, odds: rng.binomial(n.astype(np.int64), -np.expm1(-hazard)),
        lambda n, hazard, odds: n * -apply("expm1", -hazard),
    ),
    "poisson": Family(
        lambda node, mean: _binomial(node, graph.constant(_POISSON_TRIALS), *[mean * (1 / _POISSON_TRIALS)] * 2),
        lambda rng, mean: rng.poisson(mean),
        lambda mean: mean,
    ),
    "normal": Family(
        lambda node, mean, sd: mean + sd * _sampled("normal", node),
        lambda rng, mean, sd: rng.normal(mean, sd),
        lambda mean, sd: mean,
        (_real("mean"), _real("sd", 0)),
    ),
    "lognormal": Family(
        lambda node, mean, sd: apply("exp", mean + sd * _sampled("normal", node)),
        lambda rng, mean, sd: rng.lognormal(mean, sd),
        lambda mean, sd: apply("exp", mean + sd * sd * 0.5),
        (_real("log_mean"), _real("log_sd", 0)),
    ),
    "gamma": Family(
        lambda node, shape, rate: _sampled("gamma", node, shape) / rate,
        lambda rng, shape, rate: rng.gamma(shape) / rate,
        lambda shape, rate: shape / rate,
        (_real("shape", 1e-300), _real("rate", 1e-300)),
    ),
    "uniform": Family(
        lambda node, low, high: low + (high - low) * _uniform(node),
        lambda rng, low, high: low + (high - low) * rng.random(low.shape),
        lambda low, high: (low + high) * 0.5,
        (_real("low"), _real("high")),
    ),
}
NOISE = {name: family for name, family in FAMILIES.items() if family.arguments}
COUNTS = {
    "binomial": Counts(
        lambda k, n, hazard, odds: log_binomial(k, n, -apply("expm1", -hazard), apply("exp", -hazard)),
        lambda n, hazard, odds: n,
    ),
    "poisson": Counts(log_poisson, lambda mean: graph.constant(math.inf)),
}
