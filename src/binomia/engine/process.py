"""A model's step as an immutable value. Passes take a process and return another, and the assembler makes it run."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from binomia.models import graph
from binomia.models.graph import ONE, RUN, STATE, ZERO, Node
from binomia.models.model import Model
from binomia.models.scope import Scope

Moment = Literal["initial", "node", "update"]  # the start, the present, or the end of this step


class Variable(NamedTuple):
    """What a run carries from step to step. A tally goes back to 0 after each report.

    `settled` says that `update` will never change it again, once nobody can move.
    """

    node: Node
    initial: Node
    update: Node
    settled: Node = ONE
    is_tally: bool = False

    @property
    def name(self) -> str:
        return str(self.node.detail)


def variable(name: str, shape: graph.Shape = (), varies: int = 0) -> Node:
    """The node that stands for a variable's value at the start of a step. One that moves by itself `varies` by TIME."""
    return Node("variable", shape=shape, varies=RUN | STATE | varies, detail=name)


def stages_of(model: Model, compartment: str) -> list[str]:
    """The names of a compartment's variables. Saved fits hold their state under such names."""
    return [f"{compartment}.{stage}" for stage in range(model.compartments[compartment].stages)]


@dataclass(frozen=True)
class Process:
    """Graphs for a start and for one step.

    Step 0 is at the time `start`. `moves` has what comes of a step: each flow's moves, each delay's arrivals and each
    noise. Those that aren't 0 when nobody moves are in `idle` too.

    A run is an error if it fails one of the `checks`. It reports its `outputs`, and may be left behind once it isn't
    `going` and they have settled.
    """

    model: Model
    parameters: Mapping[str, Node] = field(default_factory=dict)
    variables: Mapping[str, Variable] = field(default_factory=dict)
    moves: Mapping[str, Node] = field(default_factory=dict)
    idle: Mapping[str, Node] = field(default_factory=dict)
    checks: tuple[Node, ...] = ()
    going: Node = ONE
    outputs: tuple[Node, ...] = ()
    start: float = 0.0

    def carrying(self, variables: Iterable[Variable]) -> Self:
        """With these variables too, or in place of their namesakes."""
        return replace(self, variables={**self.variables, **{each.name: each for each in variables}})

    def reporting(self, outputs: Iterable[Node]) -> Self:
        return replace(self, outputs=tuple(outputs))

    def rewritten(self, rule: Callable[[Node, Node], Node]) -> Self:
        """With each node replaced by rule(node, the same on its new arguments)."""
        parts = [part for each in self.variables.values() for part in (each.initial, each.update, each.settled)]
        parts += [*self.moves.values(), *self.idle.values()]
        new = graph.rewrite([*parts, *self.checks, self.going, *self.outputs], rule)
        return replace(
            self,
            variables={
                name: each._replace(initial=new[each.initial], update=new[each.update], settled=new[each.settled])
                for name, each in self.variables.items()
            },
            moves={name: new[node] for name, node in self.moves.items()},
            idle={name: new[node] for name, node in self.idle.items()},
            checks=tuple(new[node] for node in self.checks),
            going=new[self.going],
            outputs=tuple(new[node] for node in self.outputs),
        )

    def behind(self, roots: Iterable[Node]) -> set[Node]:
        """Every node that can affect the roots, in this step or an earlier one."""
        sources = {each.node: (each.initial, each.update, each.settled) for each in self.variables.values()}
        return graph.reachable(roots, lambda node: sources.get(node, node.arguments))

    @property
    def state(self) -> dict[str, int]:
        """The variables that outlast a report, with their sizes. They are all that a run's future depends on."""
        return {name: math.prod(each.node.shape) for name, each in self.variables.items() if not each.is_tally}

    @property
    def output_size(self) -> int:
        return sum(math.prod(output.shape) for output in self.outputs)

    def count(self, compartment: str, moment: Moment = "node") -> Node:
        return graph.total_of(getattr(self.variables[name], moment) for name in stages_of(self.model, compartment))

    def scope(self, moment: Moment = "node", moves: Mapping[str, Node] | None = None, *, ended: bool = True) -> Scope:
        """What the model's expressions mean at a moment. By default the `moves` are those of an idle step."""
        model = self.model
        state = {name: self.count(name, moment) for name in model.compartments}
        state |= {name: getattr(self.variables[name], moment) for name in model.states if name in self.variables}
        if moves is None:
            moves = {name: graph.broadcast(ZERO, node.shape) for name, node in self.moves.items()}
            moves |= {} if moment == "initial" else self.idle
        t = graph.constant(self.start) if moment == "initial" else graph.time(steps_ahead=int(moment == "update"))
        return model.scope({**self.parameters, **state, **moves}, t=t, ended=ended)
