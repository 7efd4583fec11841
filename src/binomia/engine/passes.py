"""Passes that simulation, filtering and forecasting share. Each takes a process, and returns another."""

import functools
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from binomia.engine.process import Process, Variable, variable
from binomia.engine.stillness import any_group, may_be_nonzero
from binomia.models import graph
from binomia.models.draws import FAMILIES
from binomia.models.graph import ONE, ZERO, Node, apply, where

STATE = "(state)"  # the input that holds it; not an identifier, so that no parameter has its name
BROKEN = "(broken)"


def with_tallies(process: Process) -> Process:
    """Add up each flow's moves, and each delay's arrivals, since the last report. Noise keeps its latest value."""

    def tally(name: str, moves: Node) -> Variable:
        node = variable(f"{name}.tally", moves.shape)
        resting = may_be_nonzero(process.idle[name]) if name in process.idle else ZERO
        settled = ONE - any_group(apply("not_equal", node, 0) | resting)
        return Variable(node, ZERO, moves if name in process.model.noise else node + moves, settled, is_tally=True)

    return process.carrying(itertools.starmap(tally, process.moves.items()))


def tallies(process: Process) -> dict[str, Node]:
    return {name: process.variables[f"{name}.tally"].node for name in process.moves}


def cleared(process: Process, when: Node, suffix: str = "") -> Process:
    """Tallies go back to 0 as a step begins in which `when` holds, not at each report. Their names gain `suffix`."""
    old = [each for each in process.variables.values() if each.is_tally]
    new = {each.node: variable(each.name + suffix, each.node.shape) for each in old}
    reported = graph.rewrite(process.outputs, lambda old, node: new.get(old, node))
    updated = process.rewritten(
        lambda old, node: graph.broadcast(where(when, 0, new[old]), old.shape) if old in new else node
    )
    kept = {name: each for name, each in updated.variables.items() if not each.is_tally}
    renamed = (
        each._replace(node=new[each.node], is_tally=False) for each in updated.variables.values() if each.is_tally
    )
    return replace(updated, variables=kept).carrying(renamed).reporting(map(reported.__getitem__, process.outputs))


def at_means(process: Process, families: Collection[str] = FAMILIES) -> Process:
    """With each draw of these families replaced by its mean."""

    def mean(_: Node, node: Node) -> Node:
        if node.op != "draw" or node.detail.family not in families:
            return node
        return graph.broadcast(FAMILIES[node.detail.family].mean(*node.arguments), node.shape)

    return process.rewritten(mean)


def observed_arguments(process: Process) -> dict[str, list[Node]]:
    """The arguments of each observation's distribution, at a report of a process with tallies."""
    scope = process.scope(moves=tallies(process))
    return {column: list(map(scope.total, each.arguments)) for column, each in process.model.observations.items()}


def resumed(process: Process) -> Process:
    """Start from the input STATE[lane, entry], whose entries are those of `process.state` in order."""
    sizes = process.state
    given, firsts = graph.per_run(STATE, (sum(sizes.values()),)), itertools.accumulate(sizes.values(), initial=0)
    return process.carrying(
        each._replace(initial=graph.take(given, first + graph.places(each.node)))
        for each, first in zip(map(process.variables.__getitem__, sizes), firsts, strict=False)
    )


def first_state(process: Process) -> Process:
    """A process that only reports this one's state at the start, as `resumed` takes it."""
    kept = map(process.variables.__getitem__, process.state)
    return Process(process.model, start=process.start).reporting(
        graph.broadcast(each.initial, each.node.shape) for each in kept
    )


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
