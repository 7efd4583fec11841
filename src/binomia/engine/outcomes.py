"""Outcomes as running variables, so that a run's memory doesn't grow with its length."""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from binomia.engine.process import Process, Variable, variable
from binomia.engine.stillness import any_group, may_be_nonzero
from binomia.models import graph
from binomia.models.graph import ONE, TIME, ZERO, Node, apply, where
from binomia.models.syntax import Expression


class _Course(NamedTuple):
    """An expression's value at the start, after a step, and at present if nobody moves."""

    start: Node
    stepped: Node
    resting: Node


Fold = Callable[[Node, Node, Node], Node]  # from the value so far, x and the time, to the next value

_FOLDS: dict[str, tuple[float, Fold]] = {
    "final": (math.nan, lambda _, x, t: x),
    "total": (0, lambda total, x, t: total + x),
    "peak": (-math.inf, lambda peak, x, t: apply("max", peak, x)),
    "first": (math.nan, lambda when, x, t: where(_is_nan(when) & x, t, when)),
    "last": (math.nan, lambda when, x, t: where(x, t, when)),
}


def with_outcomes(process: Process, names: Iterable[str], *, to_the_end: bool = False) -> Process:
    """Report the named outcomes, and then whether each run is still going.

    With `to_the_end`, a run in which nobody can move is going while an outcome can change: -k for the k-th.
    """
    model, added = process.model, list[Variable]()
    scopes = process.scope("initial"), process.scope("update", process.moves), process.scope()

    def running(reduction: str, x: _Course) -> Node:
        added.append(_running(f"(outcome {len(added)})", x, *_FOLDS[reduction]))
        return added[-1].node

    def reduce(reduction: str, argument: Expression) -> Node:
        x = _Course(*(scope.total(argument) for scope in scopes))
        if reduction == "final" and model.names_behind([argument]).isdisjoint(process.moves):
            return x.resting
        if reduction == "peak_time":  # which is the last time that it passes its peak so far
            peak = running("peak", x)
            return running("last", _Course(ONE, apply("greater", x.stepped, peak), apply("greater", x.resting, peak)))
        return running(reduction, x)

    outcomes, unsettled = [], ZERO
    for place, name in enumerate(names, 1):
        known = len(added)
        outcomes.append(model.scope(process.parameters).total(model.outcomes[name], reduce))
        settled = ZERO if outcomes[-1].varies & TIME else ONE
        unsettled = where(
            functools.reduce(operator.and_, (v.settled for v in added[known:]), settled), unsettled, -place
        )
    going = where(process.going, 1, unsettled) if to_the_end else process.going
    return replace(process.carrying(added), going=going, outputs=(*outcomes, going))


def with_duration(process: Process) -> Process:
    """Report the steps until each run is over and its delays have drained, and then whether it is still going."""
    steps, going = variable("(steps)"), process.going
    for delay in process.model.delays.values():
        going |= any_group(may_be_nonzero(process.idle[delay.name]))
    return replace(process.carrying([Variable(steps, ZERO, steps + going)]), going=going, outputs=(steps, going))


def _running(name: str, x: _Course, nothing: float, fold: Fold) -> Variable:
    """A variable that starts as `nothing`, and takes in x and its time by `fold`, at the start and after each step."""
    now = variable(name)

    def unmoved_by(value: Node) -> Node:
        folded = fold(now, value, graph.constant(math.inf))  # an impossible time shows whether it would stamp a new one
        return apply("equal", folded, now) | (_is_nan(folded) & _is_nan(now))

    if x.resting.varies & TIME:
        by_anything = unmoved_by(graph.constant(math.inf)) & unmoved_by(graph.constant(-math.inf))
        settled = unmoved_by(ZERO) & (apply("not", may_be_nonzero(x.resting)) | by_anything)
    else:
        settled = unmoved_by(x.resting)
    initial = fold(graph.constant(nothing), x.start, graph.time())
    return Variable(now, initial, fold(now, x.stepped, graph.time(1)), settled)


def _is_nan(x: Node) -> Node:
    return apply("not_equal", x, x)
