"""Passes that simulation, filtering and forecasting share. Each takes a process, and returns another."""

import functools
import itertools
import math
import operator
from collections import defaultdict
from dataclasses import replace

from binomia.engine.process import Process, Variable, variable
from binomia.engine.stillness import any_group
from binomia.models import graph
from binomia.models.graph import ONE, ZERO, Node, apply, where

STATE = "(state)"  # the input that holds it; not an identifier, so that no parameter has its name
BROKEN = "(broken)"


def with_tallies(process: Process) -> Process:
    """Count each flow's moves since the last report, in a variable of the flow's name."""

    def tally(flow: str, moves: Node) -> Variable:
        node = variable(flow, process.model.group_shape)
        return Variable(node, ZERO, node + moves, ONE - any_group(apply("not_equal", node, 0)), is_tally=True)

    return process.carrying(itertools.starmap(tally, process.moves.items()))


def tallies(process: Process) -> dict[str, Node]:
    return {flow: process.variables[flow].node for flow in process.moves}


def trajectories(process: Process) -> list[Node]:
    """The compartments and then the flows, at a report of a process with tallies."""
    return [*map(process.count, process.model.compartments), *tallies(process).values()]


def observed_arguments(process: Process) -> dict[str, list[Node]]:
    """The arguments of each observation's distribution, at a report of a process with tallies."""
    scope = process.scope(moves=tallies(process))
    return {column: list(map(scope.total, each.arguments)) for column, each in process.model.observations.items()}


def resumed(process: Process) -> Process:
    """Start from the input STATE[entry, lane], whose entries are those of `process.state` in order."""
    sizes = process.state
    given, firsts = graph.per_run(STATE, (sum(sizes.values()),)), itertools.accumulate(sizes.values(), initial=0)
    return process.carrying(
        each._replace(initial=Node("view", [given], shape=each.node.shape, detail=first))
        for each, first in zip(map(process.variables.__getitem__, sizes), firsts, strict=False)
    )


def first_state(process: Process) -> Process:
    """A process that only reports this one's state at the start, as `resumed` takes it."""
    kept = map(process.variables.__getitem__, process.state)
    return Process(process.model).reporting(graph.broadcast(each.initial, each.node.shape) for each in kept)


def lenient(process: Process) -> Process:
    """In place of an error, a bad value makes the tally BROKEN NaN, and a harmless value is used instead."""
    requirements, validities = defaultdict(list), []
    for check in process.checks:
        requirements[check.arguments[-1]].append(check.detail)

    def guard(old: Node, value: Node) -> Node:
        for requirement in requirements.get(old, ()):
            valid = requirement.is_met(value)
            validities.append(apply("equal", graph.add_up(valid), math.prod(valid.shape)))
            value = where(valid, value, requirement.low)
        return value

    guarded, broken = replace(process.rewritten(guard), checks=()), variable(BROKEN)
    penalty = where(functools.reduce(operator.and_, validities, ONE), 0, math.nan)
    return guarded.carrying([Variable(broken, ZERO, broken + penalty, is_tally=True)])
