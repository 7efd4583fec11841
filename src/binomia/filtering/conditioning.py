"""A model's step given the data: flows that were counted exactly are imposed, and each run earns a weight."""

import functools
import math
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from binomia.arrays import Floats, Integers
from binomia.engine import passes
from binomia.engine.building import build
from binomia.engine.process import Process, Variable, variable
from binomia.filtering.observed import Observed
from binomia.models import draws, graph, observations
from binomia.models.graph import ONE, ZERO, Node, apply, where
from binomia.models.model import Model

SMOOTH = slice(1, None)
_TRACE = 1e-4  # of a count
_CLEARLY = 3  # a ratio of variances


class _Counted(NamedTuple):
    """A column that counts a flow exactly in some groups, and those whose draws are `free` to be bent to fit it."""

    column: int
    groups: Integers
    free: list[int]


class _Term(NamedTuple):
    """A factor of the weight, in a column: its log, and a smooth stand-in about which `mean` has this `variance`."""

    column: int
    log_density: Node
    smooth: Node
    value: Node
    mean: Node
    variance: Node


def counts_by_step(model: Model, observed: Observed) -> Floats:
    """series[step]: each column at a row's step, each at the step before, and `follows_a_row`. Blanks are NaN."""
    steps, columns = observed.steps, len(model.observations)
    series = np.full((steps[-1] + 1, 2 * columns + 1), np.nan)
    series[steps, :columns] = series[steps - 1, columns:-1] = observed.counts
    series[:, -1] = np.isin(np.arange(len(series)), steps)
    return series


def follows_a_row(model: Model) -> Node:
    return graph.series(2 * len(model.observations))


def conditioned(model: Model, observed: Observed, varied: Mapping[str, Any] | None, *, lenient: bool) -> Process:
    """A process that reports the log density of a row given the run's path to it, which is NaN after a bad value.

    It reads `counts_by_step`. A bad value in a step is an error unless `lenient`. Its other outputs are SMOOTH: a
    stand-in for that density, and then each term's residual and the precision that Gauss-Newton should give it.
    """
    counted, is_filled = _counted_flows(model), ~np.isnan(observed.counts).any(axis=0)
    complete = np.flatnonzero(is_filled).tolist() if observed.steps[-1] == len(observed.steps) else []
    process = passes.with_tallies(build(model, varied, start=observed.start, first=counted))
    process, terms = _imposed(process, counted, complete)
    process = passes.lenient(process) if lenient else process
    for column, (name, arguments) in enumerate(passes.observed_arguments(process).items()):
        terms.append(_observed(column, model, name, arguments))
    broken = [process.variables[passes.BROKEN].node] if lenient else []
    exact, smooth = (
        [unless_blank(each.column, getattr(each, part)) for each in terms] for part in ("log_density", "smooth")
    )
    # The last factor is 1 near the best path. Far from it, it keeps a step in a count's log to about 2.
    parts = (
        unless_blank(column, part)
        for column, _, _, y, mean, variance in terms
        for part in (mean - y, (apply("abs", y) + apply("abs", mean) + 2) / (apply("abs", mean) * 2 + 2) / variance)
    )
    return replace(
        process, going=ONE, outputs=(graph.total_of(exact + broken), graph.total_of(smooth + broken), *parts)
    )


def are_valid(model: Model, observation: str, arguments: list[Node]) -> Node:
    pairs = zip(model.requirements_of(observation), arguments, strict=True)
    return functools.reduce(operator.and_, (requirement.is_met(value) for requirement, value in pairs))


def _observed(column: int, model: Model, name: str, arguments: list[Node]) -> _Term:
    pairs, y = list(zip(model.requirements_of(name), arguments, strict=True)), graph.series(column)
    valid, family = are_valid(model, name, arguments), observations.FAMILIES[model.observations[name].family]
    density = family.log_density(y, *(requirement.rounded(x) for requirement, x in pairs))
    eased = [arguments[0] + _TRACE, *arguments[1:]]
    mean, variance = family.moments(*eased)
    if family.is_smooth:
        smooth = family.log_density(y, *eased)
    else:
        variance += 0.2  # about what a whole number's spread must be, for its density to be a chance
        smooth = ((y - mean) * (y - mean) / variance + apply("log", variance * (2 * math.pi))) * -0.5
    return _Term(column, where(valid, density, math.nan), where(valid, smooth, math.nan), y, mean, variance)


def _imposed(
    process: Process, counted: dict[str, list[_Counted]], complete: Collection[int]
) -> tuple[Process, list[_Term]]:
    """At the last step before a row, a counted flow moves whatever its count still lacks."""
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
        places = graph.constant(graph.places(drawn))
        for column, groups, free in columns:
            count = graph.series(len(process.model.observations) + column)
            lacking = count - graph.add_up(graph.take(passes.tallies(process)[drawn.detail.flow] + moves, groups))
            of_bent = _of_widest(graph.broadcast(family.variance(*drawn.arguments), shape), free)
            arguments = [of_bent(graph.broadcast(argument, shape)) for argument in drawn.arguments]
            # A count out of reach is clipped, to keep the state sound. The column's own density then rules it out.
            imposed = apply("min", apply("max", of_bent(moves) + lacking, 0), family.highest(*arguments))
            here = apply("equal", places, of_bent(places))
            moves = where(here & apply("equal", count, count), imposed, moves)
            k, *arguments = map(kept, [imposed, *arguments])
            density, mean = family.log_density(k, *arguments), draws.FAMILIES[drawn.detail.family].mean(*arguments)
            terms.append(_Term(column, density, density, k, mean, family.variance(*arguments) + _TRACE))
        return moves

    return process.rewritten(impose).carrying(added), terms


def _of_widest(variances: Node, groups: list[int]) -> Callable[[Node], Node]:
    """A function that takes the entry of the group whose draw varies most in this step, and so has most room to bend.

    A later group must be clearly wider, so that runs in like states choose alike, as a guide needs them to.
    """
    widest, are_wider = graph.take(variances, groups[0]), {}
    for group in groups[1:]:
        are_wider[group] = apply("less", widest * _CLEARLY, graph.take(variances, group))
        widest = where(are_wider[group], graph.take(variances, group), widest)

    def entry(node: Node) -> Node:
        found = graph.take(node, groups[0])
        for group, is_wider in are_wider.items():
            found = where(is_wider, graph.take(node, group), found)
        return found

    return entry


def unless_blank(column: int, log_density: Node) -> Node:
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
                counted[name].append(_Counted(column, groups, free))
                settled.update(groups.tolist())
    return counted
