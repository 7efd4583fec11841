"""Delays in a process: a record of each delayed flow's latest moves, and the weighted sums of it that arrive."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from binomia.arrays import Floats
from binomia.engine.evaluation import evaluate
from binomia.engine.process import Variable, variable
from binomia.errors import quote
from binomia.models import delays, graph, syntax
from binomia.models.checking import law_arguments
from binomia.models.delays import Delay
from binomia.models.graph import PAST, TIME, Node
from binomia.models.laws import Law
from binomia.models.model import Model
from binomia.models.requirements import Require, Requirement

_SAMPLED = 1024  # values of the parameters, to see how long a delay may get


class Arrivals(NamedTuple):
    """A delay's arrivals in a step are `earlier`, and `share` of this step's moves. A flow sees them as `in_step`."""

    earlier: Node
    share: Node
    in_step: Node


class Record:
    """One flow's moves in each of its last steps, the oldest first. It has that many `lags` or, if 0, enough."""

    def __init__(self, model: Model, flow: str, varied: Mapping[str, Any], require: Require, lags: int) -> None:
        self.name, self._model, self._flow, self._require = f"{flow}.past", model, flow, require
        self._parameters, dt = model.parameter_nodes(varied), float(model.dt)
        laws = {
            each: law_arguments(model.scope(self._parameters), each)
            for each in model.delays.values()
            if each.flow == flow
        }
        needs = {delay: _lags_needed(model, varied, delay, arguments) for delay, arguments in laws.items()}
        self._lags = lags or max(1, *needs.values())
        self._node = variable(self.name, (self._lags, *model.group_shape), PAST | TIME)
        self.arrivals = {}
        for delay, arguments in laws.items():
            weights = self._weights(delay, arguments, min(needs[delay], self._lags), dt)
            share, later = (graph.take(weights, graph.places(weights)[part]) for part in (0, slice(1, None)))
            earlier = in_step = self._weighted(later)
            if delay.in_step and delay.family == "list":
                require(share, self._rule("first weight", 0, advice="a flow can't use the moves of its own step"))
            elif delay.in_step:
                later, mean = delays.without_lag_zero(weights)
                require(mean, self._rule("mean in steps", math.inf, 1 - 1e-9, advice="use a smaller dt"))
                in_step = self._weighted(later)
            self.arrivals[delay.name] = Arrivals(earlier, share, in_step)

    def variable(self, moves: Node, start: float) -> Variable:
        model, dt = self._model, float(self._model.dt)
        before, rule = model.flows[self._flow].before, Requirement(f"flow {quote(self._flow)}", "before", 1e15)
        times = (graph.constant(start - lag * dt) for lag in range(self._lags, 0, -1))
        rates = [model.scope({**self._parameters, "t": t}).value(before or syntax.number(0)) for t in times]
        initial = self._require(graph.stack(rates, model.group_shape), rule) * dt
        joined = graph.join([graph.take(self._node, graph.places(self._node)[1:]), moves][self._lags == 1 :])
        return Variable(self._node, initial, graph.take(joined, graph.places(self._node)))

    def _weights(self, delay: Delay, arguments: list[Node], lags: int, dt: float) -> Node:
        """By lag from 0, on an axis in front of the groups'."""
        padding = (1,) * len(self._model.dimensions)
        if delay.family == "list":
            self._require(graph.constant(len(arguments)), self._rule("number of weights", self._lags + 1, 1))
            weights = self._require(
                graph.stack([*arguments, graph.ZERO][: max(len(arguments), 2)], padding), self._rule("weights", 1e100)
            )
            return weights / self._require(graph.add_up(weights, [0]), self._rule("sum of weights", 1e100, 1e-100))
        rules = (rule._replace(place=self._rule("", 0).place) for rule in delays.FAMILIES[delay.family].arguments)
        arguments = [graph.broadcast(self._require(*pair), padding) for pair in zip(arguments, rules, strict=True)]
        weights, lost = delays.discretised(delay.family, dt, lags, arguments)
        advice = (
            "the delay is far longer than its priors, or the fit, allow for"
            if lags < delays.MAX_LAGS
            else "use a longer dt"
        )
        self._require(lost, self._rule(f"share of its mean beyond {lags:,} steps", delays.MOST_LOST, -1, advice=advice))
        return weights

    def _weighted(self, weights: Node) -> Node:
        """The sum of the record with these weights, which begin at lag 1."""
        latest = graph.take(self._node, graph.places(self._node)[::-1][: weights.shape[0]])
        if weights.varies or math.prod(weights.shape) > weights.shape[0]:
            total = graph.add_up(latest * weights, [0])
        else:
            total = graph.along(latest, 0, weights.detail.reshape(1, -1))
        return graph.take(total, graph.places(total)[0])

    def _rule(self, what: str, high: float, low: float = 0, advice: str = "") -> Requirement:
        return Requirement(f"the delay of {quote(self._flow)}", what, high, low, advice=advice)


def _lags_needed(model: Model, varied: Mapping[str, Any], delay: Delay, arguments: list[Node]) -> int:
    if delay.family == "list":
        return len(arguments) - 1
    values = evaluate(arguments, _likely_values(model, varied) if any(each.varies for each in arguments) else {})
    return delays.lags_needed(delay.family, float(model.dt), *values)


def _with_extremes(values: ArrayLike) -> Floats:
    """A third each of the values, their least and their greatest, so that a sample misses no corner of a sweep."""
    return np.append(values, np.repeat([np.min(values), np.max(values)], np.size(values)))


def _likely_values(model: Model, varied: Mapping[str, Any]) -> dict[str, Floats]:
    """Draws of whatever differs between runs, the same each time."""
    generator, varied = np.random.default_rng(0), {**model.drawn, **varied}
    laws = {name: law for name, law in varied.items() if isinstance(law, Law)}
    swept = {
        name: generator.choice(_with_extremes(each), _SAMPLED) for name, each in varied.items() if name not in laws
    }
    levels = {name: generator.random((_SAMPLED, *model.shape_of(name))) for name in laws}
    return swept | model.values_at(laws, levels, swept)
