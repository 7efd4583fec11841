"""Telling, from a value's graph, that it is 0 for good. Every answer errs towards "it may change"."""

import functools
import math
from typing import NamedTuple

import numpy as np

from binomia.models import graph
from binomia.models.graph import ONE, PAST, TIME, ZERO, Node, apply, where

_RISING = ("add", "min", "max", "round", "floor", "exp", "expm1", "log", "log1p", "sqrt")  # with every argument
_OPPOSITES = {"less": "greater_equal", "less_equal": "greater", "greater": "less_equal", "greater_equal": "less"}


class _Range(NamedTuple):
    """Bounds on a value from now on, while the state stands still. One that is NaN says nothing."""

    low: Node
    high: Node

    @property
    def may_be_true(self) -> Node:
        return self.low | self.high

    @property
    def may_be_false(self) -> Node:
        return apply("not", apply("greater", self.low, 0) | apply("less", self.high, 0))


_ANYTHING = _Range(graph.constant(-math.inf), graph.constant(math.inf))


def may_be_nonzero(value: Node) -> Node:
    """False only where `value` is 0 and will stay so, at every later time, unless the state changes."""
    truths: dict[Node, Node] = {}
    ranges: dict[Node, _Range] = {}
    for node in graph.in_order([value]):
        ranges[node] = _range(node, [ranges[argument] for argument in node.arguments])
        truths[node] = _may_be_nonzero(node, [truths[argument] for argument in node.arguments], ranges)
    return truths[value]


def any_group(truth: Node) -> Node:
    return apply("greater", graph.add_up(truth), 0) if truth.shape else truth


def _may_be_nonzero(node: Node, parts: list[Node], ranges: dict[Node, _Range]) -> Node:
    """Asking it of each factor and term is cheaper than working out a range, and needs no bounds on them."""
    if node.op in ("multiply", "and"):
        return parts[0] & parts[1]
    if node.op in ("add", "or"):
        return parts[0] | parts[1]
    if not node.varies & TIME:
        return apply("not_equal", node, 0)
    if node.op in ("divide", "negate", "expm1", "log1p"):
        return parts[0]
    if node.op == "min" and not (cap := node.arguments[1]).varies and (cap.detail >= 0).all():
        return parts[0]
    if node.op == "variable" and node.varies & PAST:
        return apply("greater", graph.add_up(node, [0]), 0)
    if node.op == "view":
        return graph.take(graph.broadcast(parts[0], node.arguments[0].shape), node.detail)
    if node.op == "join":
        return graph.join([graph.broadcast(part, each.shape) for part, each in zip(parts, node.arguments, strict=True)])
    if node.op == "matvec":
        return apply(
            "greater", graph.along(graph.broadcast(parts[0], node.arguments[0].shape), -1, abs(node.detail)), 0
        )
    if node.op == "where":
        return (parts[0] & parts[1]) | (ranges[node.arguments[0]].may_be_false & parts[2])
    return ranges[node].may_be_true


def _range(node: Node, parts: list[_Range]) -> _Range:
    """Interval arithmetic, with time running from now to infinity."""
    if not node.varies & TIME:
        return _Range(node, node)
    if node.op == "time":
        return _Range(node, _ANYTHING.high)
    if node.op == "within":
        return parts[0]
    if not parts:
        return _ANYTHING
    x, y = parts[0], parts[-1]
    if node.op in _RISING:
        return _Range(*(apply(node.op, *ends) for ends in zip(*parts, strict=True)))
    if node.op == "negate":
        return _Range(-x.high, -x.low)
    if node.op == "subtract":
        return _Range(x.low - y.high, x.high - y.low)
    if node.op == "abs":
        return _Range(_greatest(x.low, -x.high, ZERO), _greatest(-x.low, x.high))
    if node.op == "multiply" or (node.op == "divide" and y.low is y.high):
        corners = [where(a & b if node.op == "multiply" else a, apply(node.op, a, b), 0) for a in x for b in y]
        return _Range(functools.reduce(functools.partial(apply, "min"), corners), _greatest(*corners))
    if node.op in _OPPOSITES:
        worst, best = ((x.high, y.low), (x.low, y.high))[:: 1 if node.op.startswith("less") else -1]
        return _Range(apply(node.op, *worst), apply("not", apply(_OPPOSITES[node.op], *best)))
    if node.op in ("equal", "not_equal"):
        apart = apply("greater", x.low, y.high) | apply("less", x.high, y.low)
        return _Range(ZERO, apply("not", apart)) if node.op == "equal" else _Range(apart, ONE)
    if node.op == "not":
        return _Range(apply("not", x.may_be_true), x.may_be_false)
    if node.op in ("and", "or"):
        surely = apply(node.op, apply("not", x.may_be_false), apply("not", y.may_be_false))
        return _Range(surely, apply(node.op, x.may_be_true, y.may_be_true))
    if node.op == "where":
        lows, highs = (
            (where(x.may_be_true, yes, no), where(x.may_be_false, no, yes)) for yes, no in zip(*parts[1:], strict=True)
        )
        return _Range(apply("min", *lows), apply("max", *highs))
    if node.op == "lookup":
        return _Range(*(_extreme_to_come(node, x.low, extreme) for extreme in (np.minimum, np.maximum)))
    return _ANYTHING


def _greatest(*nodes: Node) -> Node:
    return functools.reduce(functools.partial(apply, "max"), nodes)


def _extreme_to_come(lookup: Node, start: Node, extreme: np.ufunc) -> Node:
    times, values = np.split(lookup.detail, [int(lookup.detail[0]) + 1])
    to_come = extreme.accumulate(values.reshape(-1, len(times))[:, ::-1], axis=1)[:, ::-1]
    return Node("lookup", [start], shape=lookup.shape, varies=TIME, detail=np.r_[times, to_come.ravel()])
