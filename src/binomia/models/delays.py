"""The law of a delay, as weights by step.

A delay of x steps is shared between the two nearest lags so as to keep its mean. Each weight is then a second
difference of E(X - x)+, which has a closed form for both families.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from binomia.arrays import Floats
from binomia.models import graph
from binomia.models.graph import Node, apply
from binomia.models.requirements import Requirement
from binomia.models.syntax import Expression

MAX_LAGS = 5_000
MOST_LOST = 0.01  # of the mean, beyond the last lag
_AIM = 1e-4


class Delay(NamedTuple):
    """One use of delayed(). Its `family` is in FAMILIES, or is "list". A flow or noise that uses it is `in_step`."""

    name: str
    flow: str
    family: str
    arguments: tuple[Expression, ...]
    in_step: bool


def _gamma_excess(x: Any, shape: Any, rate: Any) -> Any:
    return shape / rate * scipy.special.gammaincc(shape + 1, rate * x) - x * scipy.special.gammaincc(shape, rate * x)


def _lognormal_excess(x: Any, mean: Any, sd: Any) -> Any:
    score = (mean - np.log(x)) / sd
    return np.exp(mean + sd**2 / 2) * scipy.special.ndtr(score + sd) - x * scipy.special.ndtr(score)


class _Family(NamedTuple):
    arguments: tuple[Requirement, Requirement]
    excess: Callable[..., Any]


def _positive(what: str) -> Requirement:
    return Requirement("", what, 1e100, 1e-100)


FAMILIES = {
    "gamma": _Family((_positive("shape"), _positive("rate")), _gamma_excess),
    "lognormal": _Family((Requirement("", "log_mean", 100, -100), _positive("log_sd")), _lognormal_excess),
}


def lags_needed(family: str, dt: float, first: Floats, second: Floats) -> int:
    """Enough to hold all but a sliver of the mean, at each of these arguments."""
    excess, low, high = FAMILIES[family].excess, 1, MAX_LAGS
    with np.errstate(all="ignore"):
        while low < high:
            middle = (low + high) // 2
            too_few = np.any(excess(middle * dt, first, second) > _AIM * excess(0.0, first, second))
            low, high = (middle + 1, high) if too_few else (low, middle)
    return low


def discretised(family: str, dt: float, lags: int, arguments: list[Node]) -> tuple[Node, Node]:
    """The weights of lags 0 to `lags`, on a first axis, and the share of the mean that lies beyond them."""
    table = graph.hosted(functools.partial(_weights, family, dt, lags), arguments, lags + 2)
    return graph.take(table, graph.places(table)[:-1]), graph.take(table, graph.places(table)[-1])


def without_lag_zero(weights: Node) -> tuple[Node, Node]:
    """The weights of lags 1 and up, with the same mass and mean; and that mean, which must be 1 or more.

    Moving lag 0 to lag 1 raises the mean, so just enough of every other weight is moved there too.
    """
    places = graph.places(weights)
    now, later = graph.take(weights, places[0]), graph.take(weights, places[1:])
    beyond = graph.take(graph.along(later, 0, np.arange(len(places) - 1.0)[None]), places[0])
    kept = later * apply("max", 1 - now / beyond, 0)
    lacking = 1 - graph.take(graph.add_up(kept, [0]), places[0])
    is_first = graph.constant((places[1:] < 2 * math.prod(now.shape)).astype(float))
    return kept + is_first * apply("max", lacking, 0), beyond + 1 - now


def _weights(family: str, dt: float, lags: int, first: Floats, second: Floats) -> Floats:
    """For flat arrays of arguments, most of which may repeat."""
    (first, second), repeats = np.unique([first, second], axis=1, return_inverse=True)
    with np.errstate(all="ignore"):
        excess = FAMILIES[family].excess(np.arange(lags + 1.0)[:, None] * dt, first, second) / dt
        longer = np.vstack([np.ones_like(first), -np.diff(excess, axis=0), np.zeros_like(first)])
        return np.vstack([np.maximum(-np.diff(longer, axis=0), 0), excess[-1] / excess[0]])[:, repeats.ravel()]
