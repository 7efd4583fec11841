"""Dynamics that can be stopped at a row of data, observed, and taken up again from that state."""

from collections.abc import Collection
from typing import Any

import numpy as np

from binomia.arrays import Floats
from binomia.engine.assembler import Variable
from binomia.engine.dynamics import Dynamics
from binomia.engine.requirements import Requirement
from binomia.errors import quote
from binomia.models import graph
from binomia.models.graph import Node
from binomia.models.model import Model
from binomia.models.observations import FAMILIES

STATE = "(state)"  # the input that holds it; not an identifier, so that no parameter has its name


class Resumable(Dynamics):
    """Its lanes start from the input STATE[entry, lane].

    The state is each stage of each compartment, group by group, and then the fractions that `count` flows carry. Saved
    fits hold it in that order. `first_state` is what it would have been at the start.
    """

    def __init__(self, model: Model, varied: Collection[str]) -> None:
        self.tallies: dict[str, Variable] = {}
        super().__init__(model, varied)
        lasting = [variable for variable in self.variables if variable.after_report is None]
        self.state = [variable.node for variable in lasting]
        self.first_state = [graph.broadcast(variable.initial, model.group_shape) for variable in lasting]
        groups = max(len(model.groups), 1)
        self.state_size = len(lasting) * groups
        given = graph.per_run(STATE, (self.state_size,))
        for index, variable in enumerate(lasting):
            variable.initial = Node("view", [given], shape=model.group_shape, detail=index * groups)

    def tally(self, flow: str) -> Variable:
        if flow not in self.tallies:
            self.tallies[flow] = super().tally(flow)
        return self.tallies[flow]

    def arguments(self) -> dict[str, list[Node]]:
        """The arguments of each observation's distribution, at a report."""
        model = self.model
        counts = {name: self.count(name) for name in model.compartments}
        moves = {name: self.tally(name).node for name in model.flows}
        scope = model.scope(self.parameters | counts | moves | {"t": graph.time()})
        return {column: list(map(scope.total, each.arguments)) for column, each in model.observations.items()}


def requirements_of(model: Model, column: str) -> list[Requirement]:
    """What each argument of an observation must be."""
    return [
        Requirement(f"observation {quote(column)}", argument.name, argument.high, argument.low, argument.whole)
        for argument in FAMILIES[model.observations[column].family].arguments
    ]


def checked(values: Floats, requirement: Requirement, times: Any) -> Floats:
    """values[time, lane] as an argument, once they are known to meet the requirement."""
    tested = graph.whole(graph.constant(values)).detail if requirement.whole else values
    bad = ~((requirement.low <= tested) & (tested <= requirement.high))
    if bad.any():
        time, lane = np.unravel_index(bad.argmax(), bad.shape)
        raise requirement.error(float(values[time, lane]), float(times[time]))
    return tested
