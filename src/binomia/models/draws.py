"""The families of random draw that a step can make. Each is defined once, here."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from binomia.models import graph
from binomia.models.graph import RUN, TIME, ZERO, Node, apply
from binomia.models.observations import log_binomial, log_poisson

# A Poisson draw is a binomial one with this many trials: the two laws differ by less than 1e-48.
_POISSON_TRIALS = 2.0**200


class Draw(NamedTuple):
    """What a `draw` node is. Its `number` depends only on the model's structure, so scenarios share random numbers."""

    family: str
    number: int
    flow: str | None = None  # whose moves it is


class Family(NamedTuple):
    """All but `sample` take and give graphs, and take a draw's arguments after any of their own."""

    lower: Callable[..., Node]  # from the draw's node, to what the kernel can run
    sample: Callable[..., Any]  # from a NumPy generator, on arrays
    log_density: Callable[..., Node]  # at a value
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
    n, chance = arguments[0], arguments[identity.family == "binomial"]
    if chance.is_(0) or chance.is_(math.inf):
        return graph.broadcast(ZERO, shape) if chance.is_(0) else n
    return Node("draw", arguments, shape=shape, varies=RUN | TIME, detail=identity)


def _lower_binomial(node: Node, n: Node, hazard: Node, odds: Node) -> Node:
    arguments = [n, hazard, odds, graph.uniforms(node.detail.number, node.shape)]
    return Node("sample", arguments, shape=node.shape, detail=("binomial", node.detail.number * math.prod(node.shape)))


FAMILIES = {
    "binomial": Family(
        _lower_binomial,
        lambda rng, n, hazard, odds: rng.binomial(n.astype(np.int64), -np.expm1(-hazard)),
        lambda k, n, hazard, odds: log_binomial(k, n, -apply("expm1", -hazard), apply("exp", -hazard)),
        lambda n, hazard, odds: n,
    ),
    "poisson": Family(
        lambda node, mean: _lower_binomial(node, graph.constant(_POISSON_TRIALS), *[mean * (1 / _POISSON_TRIALS)] * 2),
        lambda rng, mean: rng.poisson(mean),
        log_poisson,
        lambda mean: graph.constant(math.inf),
    ),
}
