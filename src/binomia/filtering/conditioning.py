"""A model's step given the data: flows that were counted exactly are imposed, and each lane earns a weight."""

import functools
import math
import operator
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from binomia.engine.assembler import Variable
from binomia.engine.dynamics import Chance, total_of
from binomia.engine.requirements import Requirement, check
from binomia.filtering.resuming import Resumable, requirements_of
from binomia.models import graph
from binomia.models.graph import ZERO, Node, apply, where
from binomia.models.model import Model
from binomia.models.observations import FAMILIES, log_binomial


class _Counted(NamedTuple):
    """A column that counts a flow exactly, in one group or in all, and the group whose draw is bent to fit it."""

    column: int
    group: int
    is_total: bool


class Conditioned(Resumable):
    """`log_weight` is the log density of a row, given the lane's path to it; NaN if the lane met a bad value.

    Of C columns, series c is column c at a row's step, and series C + c is the same at the step before. Both are NaN
    elsewhere. The `complete` columns have a count at every step. A bad value in a step is an error unless `lenient`.
    """

    def __init__(self, model: Model, varied: Collection[str], complete: Collection[int], *, lenient: bool) -> None:
        self._counted = _counted_flows(model)
        self._complete, self._lenient = complete, lenient
        self._terms: list[Node] = []
        self._validities: list[Node] = []
        super().__init__(model, varied)
        if self._validities:
            self._terms.append(self._kept(where(functools.reduce(operator.and_, self._validities), 0, math.nan), True))
        self.observed_arguments = self.arguments()
        self.log_weight = total_of([*self._terms, *map(self._log_density, range(len(model.observations)))])

    def is_exact(self) -> bool:
        """Whether no random draw can affect the weight."""
        updates = {variable.node: (variable.update,) for variable in self.variables}
        behind = graph.reachable([self.log_weight], lambda node: updates.get(node, node.arguments))
        return all(node.op != "binomial" for node in behind)

    def require(self, value: Node, requirement: Requirement) -> Node:
        if not (self._lenient and value.varies):
            return super().require(value, requirement)
        valid, tested = _meets(value, requirement)
        self._validities.append(apply("equal", graph.add_up(valid), math.prod(valid.shape)))
        return where(valid, tested, requirement.low)

    def draw(self, flow: str | None, n: Node, chance: Chance) -> Node:
        """At the last step before a row, a counted flow moves whatever its count still lacks."""
        moves = super().draw(flow, n, chance)
        if flow not in self._counted:
            return moves
        shape, counted = self.model.group_shape, self._counted[flow]
        if sum(each.column in self._complete for each in counted) == math.prod(shape):
            moves = graph.broadcast(ZERO, shape)
        self.tallies[flow] = tally = self._until_report(shape)
        for column, group, is_total in counted:
            count = graph.series(len(self.model.observations) + column)
            moved = tally.node + moves
            lacking = count - (graph.add_up(moved) if is_total else graph.pick(moved, group))
            trials = graph.pick(n, group)
            # A count out of reach is clipped, to keep the state sound. The column's own density then rules it out.
            imposed = apply("min", apply("max", graph.pick(moves, group) + lacking, 0), trials)
            here = graph.constant(np.arange(shape[0]) == group) if shape else graph.ONE
            moves = where(here & apply("equal", count, count), imposed, moves)
            hazard = self._kept(graph.pick(chance.hazard, group))
            mass = log_binomial(
                self._kept(imposed), self._kept(trials), -apply("expm1", -hazard), apply("exp", -hazard)
            )
            self._terms.append(_unless_blank(column, mass))
        tally.update += moves
        return moves

    def _exit_order(self, names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: name not in self._counted)

    def _until_report(self, shape: graph.Shape = ()) -> Variable:
        variable = self.carry(ZERO, shape)
        variable.after_report = ZERO
        return variable

    def _kept(self, value: Node, summed: bool = False) -> Node:
        """At a report, `value` as it was in the last step, or its sum over the steps since the report before."""
        variable = self._until_report()
        variable.update = variable.node + value if summed else value
        return variable.node

    def _log_density(self, column: int) -> Node:
        name, observation = list(self.model.observations.items())[column]
        valid, arguments = zip(
            *map(_meets, self.observed_arguments[name], requirements_of(self.model, name)), strict=True
        )
        density = FAMILIES[observation.family].log_density(graph.series(column), *arguments)
        return _unless_blank(column, where(functools.reduce(operator.and_, valid), density, math.nan))


def _unless_blank(column: int, log_density: Node) -> Node:
    count = graph.series(column)
    return where(apply("equal", count, count), log_density, 0)


def _meets(value: Node, requirement: Requirement) -> tuple[Node, Node]:
    """Whether the value meets the requirement, and the value to use if so."""
    for node in check(value, requirement):
        tested, low, high, _ = node.arguments
        return apply("greater_equal", tested, low) & apply("less_equal", tested, high), tested
    return graph.ONE, graph.whole(value) if requirement.whole else value


def _counted_flows(model: Model) -> dict[str, list[_Counted]]:
    """The random flows that some column counts exactly. A total goes last, to a group without a column of its own."""
    columns: dict[str, dict[int | None, int]] = {}
    scope = model.scope({})
    for column, (family, arguments) in enumerate(model.observations.values()):
        expression, group = scope.written_out(arguments[0]), None
        if expression.kind == "pick":
            expression, group = scope.written_out(expression.arguments[0]), model.groups.index(str(expression.head))
        flow = model.flows.get(str(expression.head)) if expression.kind == "name" else None
        if family == "exactly" and flow and flow.kind != "count":
            columns.setdefault(str(expression.head), {}).setdefault(group, column)
    counted = {}
    for name, by_group in columns.items():
        counted[name] = [_Counted(column, group, False) for group, column in by_group.items() if group is not None]
        free = [group for group in range(max(len(model.groups), 1)) if group not in by_group]
        if None in by_group and free:
            counted[name].append(_Counted(by_group[None], free[0], True))
    return counted
