"""A model's step given the data: flows that were counted exactly are imposed, and each run earns a weight."""

import functools
import math
import operator
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from binomia.arrays import Integers
from binomia.engine import passes
from binomia.engine.building import build
from binomia.engine.process import Process, Variable, variable
from binomia.models import draws, graph, observations
from binomia.models.graph import ONE, ZERO, Node, apply, where
from binomia.models.model import Model


class _Counted(NamedTuple):
    """A column that counts a flow exactly in some groups, and the one of them whose draw is bent to fit it."""

    column: int
    groups: Integers
    bent: int


def conditioned(
    model: Model, varied: Mapping[str, Any] | None, complete: Collection[int], *, start: float, lenient: bool
) -> Process:
    """A process that reports the log density of a row given the run's path to it, which is NaN after a bad value.

    Of C columns, series c is column c at a row's step, and series C + c is the same at the step before. Both are NaN
    elsewhere. The `complete` columns have a count at every step. A bad value in a step is an error unless `lenient`.
    """
    counted = _counted_flows(model)
    process, terms = _imposed(passes.with_tallies(build(model, varied, start=start, first=counted)), counted, complete)
    if lenient:
        process = passes.lenient(process)
        terms.append(process.variables[passes.BROKEN].node)
    for column, (name, arguments) in enumerate(passes.observed_arguments(process).items()):
        pairs = list(zip(model.requirements_of(name), arguments, strict=True))
        valid = functools.reduce(operator.and_, (requirement.is_met(value) for requirement, value in pairs))
        family = observations.FAMILIES[model.observations[name].family]
        density = family.log_density(graph.series(column), *(requirement.rounded(x) for requirement, x in pairs))
        terms.append(_unless_blank(column, where(valid, density, math.nan)))
    return replace(process, going=ONE, outputs=(graph.total_of(terms),))


def _imposed(
    process: Process, counted: dict[str, list[_Counted]], complete: Collection[int]
) -> tuple[Process, list[Node]]:
    """At the last step before a row, a counted flow moves whatever its count still lacks. Each term is a log chance."""
    terms, added = [], list[Variable]()

    def kept(value: Node) -> Node:
        """At a report, `value` as it was in the last step. Densities are dear, and wanted only there."""
        added.append(Variable(variable(f"(kept {len(added)})"), ZERO, value, is_tally=True))
        return added[-1].node

    def impose(_: Node, drawn: Node) -> Node:
        if drawn.op != "draw" or drawn.detail.flow not in counted:
            return drawn
        family, columns, shape = draws.COUNTS[drawn.detail.family], counted[drawn.detail.flow], drawn.shape
        is_known = sum(each.column in complete for each in columns) == math.prod(shape)
        moves = graph.broadcast(ZERO, shape) if is_known else drawn
        for column, groups, bent in columns:
            count = graph.series(len(process.model.observations) + column)
            lacking = count - graph.add_up(graph.take(passes.tallies(process)[drawn.detail.flow] + moves, groups))
            arguments = [graph.take(graph.broadcast(argument, shape), bent) for argument in drawn.arguments]
            # A count out of reach is clipped, to keep the state sound. The column's own density then rules it out.
            imposed = apply("min", apply("max", graph.take(moves, bent) + lacking, 0), family.highest(*arguments))
            here = graph.constant(graph.places(drawn) == bent)
            moves = where(here & apply("equal", count, count), imposed, moves)
            terms.append(_unless_blank(column, family.log_density(*map(kept, [imposed, *arguments]))))
        return moves

    return process.rewritten(impose).carrying(added), terms


def _unless_blank(column: int, log_density: Node) -> Node:
    count = graph.series(column)
    return where(apply("equal", count, count), log_density, 0)


def _counted_flows(model: Model) -> dict[str, list[_Counted]]:
    """The random flows that some column counts exactly. A total follows its parts, and bends a group outside them."""
    columns: dict[str, list[tuple[int, Integers]]] = {}
    scope = model.scope({})
    for column, (family, arguments) in enumerate(model.observations.values()):
        expression, groups = scope.written_out(arguments[0]), graph.places(Node("flow", shape=model.group_shape))
        while expression.kind == "pick":
            axis, place = model.dimensions.find(str(expression.head))
            expression, groups = scope.written_out(expression.arguments[0]), groups.take([place], axis, mode="clip")
        flow = model.flows.get(str(expression.head)) if expression.kind == "name" else None
        if family == "exactly" and flow and flow.kind != "count":
            columns.setdefault(str(expression.head), []).append((column, groups.ravel()))
    counted: dict[str, list[_Counted]] = {name: [] for name in columns}
    for name, found in columns.items():
        settled: set[int] = set()
        for column, groups in sorted(found, key=lambda pair: len(pair[1])):
            if free := [group for group in groups.tolist() if group not in settled]:
                counted[name].append(_Counted(column, groups, free[0]))
                settled.update(groups.tolist())
    return counted
