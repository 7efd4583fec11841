"""Outcomes as running variables, so that a run's memory doesn't grow with its length."""

import functools
import math
import operator
from collections.abc import Callable, Iterable

from binomia.engine.dynamics import Dynamics, Moments
from binomia.engine.program import Program
from binomia.engine.stillness import may_be_nonzero
from binomia.models import graph
from binomia.models.graph import ONE, TIME, ZERO, Node, apply, where
from binomia.models.model import Model
from binomia.models.syntax import Expression


@functools.lru_cache(maxsize=8)
def lower_outcomes(
    model: Model, varied: tuple[str, ...], names: tuple[str, ...], *, to_the_end: bool = False
) -> tuple[Dynamics, Program]:
    """The program that reports the named outcomes, and then whether each run is still going.

    With `to_the_end`, a run in which nobody can move is going while an outcome can change: -k for the k-th.
    """
    dynamics, outcomes, unsettled = Dynamics(model, varied), [], ZERO
    for place, name in enumerate(names, 1):
        known = len(dynamics.variables)
        outcomes += track_outcomes(dynamics, [name])
        settled = ZERO if outcomes[-1].varies & TIME else ONE
        settled = functools.reduce(operator.and_, (each.settled for each in dynamics.variables[known:]), settled)
        unsettled = where(settled, unsettled, -place)
    going = where(dynamics.active, 1, unsettled) if to_the_end else dynamics.active
    return dynamics, dynamics.program([*outcomes, going], going=going)


@functools.lru_cache(maxsize=8)
def lower_duration(model: Model) -> tuple[Dynamics, Program]:
    """The program that reports the steps until each run is over, and then whether it is still going."""
    dynamics = Dynamics(model)
    steps = dynamics.carry(ZERO)
    steps.update += dynamics.active
    return dynamics, dynamics.program([steps.node, dynamics.active])


def track_outcomes(dynamics: Dynamics, names: Iterable[str]) -> list[Node]:
    """Add the variables that the named outcomes need, and return the outcomes' values."""
    model = dynamics.model

    def reduce(reduction: str, argument: Expression) -> Node:
        x = dynamics.moments(lambda scope: scope.total(argument))
        if reduction == "final" and model.names_behind([argument]).isdisjoint(model.flows):
            return x.resting
        return _REDUCTIONS[reduction](dynamics, x)

    scope = model.scope(dynamics.parameters)
    return [scope.total(model.outcomes[name], reduce) for name in names]


def _running(dynamics: Dynamics, x: Moments, nothing: float, fold: Callable[[Node, Node, Node], Node]) -> Node:
    """A variable that starts as `nothing`, and takes in x and its time by `fold`, at the start and after each step."""
    variable = dynamics.carry(fold(graph.constant(nothing), x.start, graph.time()))
    now = variable.node
    variable.update = fold(now, x.stepped, graph.time(1))

    def unmoved_by(value: Node) -> Node:
        folded = fold(now, value, graph.constant(math.inf))  # an impossible time shows whether it would stamp a new one
        return apply("equal", folded, now) | (_is_nan(folded) & _is_nan(now))

    if x.resting.varies & TIME:
        by_anything = unmoved_by(graph.constant(math.inf)) & unmoved_by(graph.constant(-math.inf))
        variable.settled = unmoved_by(ZERO) & (apply("not", may_be_nonzero(x.resting)) | by_anything)
    else:
        variable.settled = unmoved_by(x.resting)
    return now


def _is_nan(x: Node) -> Node:
    return apply("not_equal", x, x)


def _peak(dynamics: Dynamics, x: Moments) -> Node:
    return _running(dynamics, x, -math.inf, lambda peak, x, _: apply("max", peak, x))


def _peak_time(dynamics: Dynamics, x: Moments) -> Node:
    peak = _peak(dynamics, x)
    rising = Moments(ONE, apply("greater", x.stepped, peak), apply("greater", x.resting, peak))
    return _last(dynamics, rising)


def _last(dynamics: Dynamics, x: Moments) -> Node:
    return _running(dynamics, x, math.nan, lambda when, x, t: where(x, t, when))


_REDUCTIONS = {
    "final": lambda dynamics, x: _running(dynamics, x, math.nan, lambda _, x, __: x),
    "total": lambda dynamics, x: _running(dynamics, x, 0, lambda total, x, _: total + x),
    "peak": _peak,
    "peak_time": _peak_time,
    "first": lambda dynamics, x: _running(dynamics, x, math.nan, lambda when, x, t: where(_is_nan(when) & x, t, when)),
    "last": _last,
}
