"""A model's step as a graph: its chances, its draws and its new counts."""

import functools
import itertools
import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from binomia.checks import MAX_COUNT
from binomia.engine.assembler import Variable, assemble
from binomia.engine.program import Program
from binomia.engine.requirements import Requirement, check
from binomia.engine.stillness import any_group, may_be_nonzero
from binomia.errors import quote
from binomia.models import graph
from binomia.models.graph import ONE, RUN, STATE, ZERO, Node, apply
from binomia.models.model import Model
from binomia.models.schema import Flow
from binomia.models.scope import Scope

# A Poisson draw is a binomial one with this many trials: the two laws differ by less than 1e-48.
_POISSON_TRIALS = 2.0**200
_MOST_EXACT = 1e15  # inflows may take a count past the limit on input, but not to where floats skip whole numbers
_SLACK = 1e-12  # for sums, such as 0.1 + 0.2 + 0.7, that pass a whole number only by rounding


class Chance(NamedTuple):
    """A probability p as the sampler takes it: -log(1 - p) and p / (1 - p)."""

    hazard: Node
    odds: Node

    @classmethod
    def from_hazard(cls, hazard: Node) -> "Chance":
        return cls(hazard, apply("expm1", hazard))

    @classmethod
    def from_odds(cls, odds: Node) -> "Chance":
        return cls(apply("log1p", odds), odds)


class Moments(NamedTuple):
    """An expression's value at the start, after a step, and at present if nobody moves."""

    start: Node
    stepped: Node
    resting: Node


class Dynamics:
    """The variables of a model and one step of them. The names in `varied` are inputs, given for each lane."""

    def __init__(self, model: Model, varied: Collection[str] = ()) -> None:
        self.model, self.varied = model, varied
        self.parameters = model.parameter_nodes() | {
            name: graph.broadcast(graph.per_run(name), model.shape_of(name))
            for name in varied
            if name in model.parameters
        }
        self.variables: list[Variable] = []
        self.checks: list[Node] = []
        self.moves: dict[str, Node] = {}
        self._possible_moves: list[Node] = []
        self._draws = itertools.count()

        self._stages = {name: self._compartment(name, name in varied) for name in model.compartments}
        self._in_step = self._scope(lambda stage: stage.node, {})
        for source in model.compartments:
            self._draw_exits(source)
        for name, flow in model.flows.items():
            if flow.kind == "count":
                self._move_count(name, flow)
            elif flow.source is None:
                self._draw_inflow(name)
        for name, flow in model.flows.items():
            if flow.target is not None:
                self._stages[flow.target][0].update += self.moves[name]
        if any(flow.source is None for flow in model.flows.values()):
            for name in model.compartments:
                self.require(self.count(name), Requirement(f"compartment {quote(name)}", "count", _MOST_EXACT))

        nobody = dict.fromkeys(model.flows, graph.broadcast(ZERO, model.group_shape))
        self._scopes = (
            self._scope(lambda stage: stage.initial, nobody),
            self._scope(lambda stage: stage.update, self.moves, steps_ahead=1),
            self._scope(lambda stage: stage.node, nobody),
        )

    def program(self, outputs: Sequence[Node], *, retire: bool = True, going: Node | None = None) -> Program:
        """The program that reports `outputs`. With `retire`, runs leave their block once these can't change.

        `going`, by default `active`, is false once a run may leave.
        """
        return assemble(self.model, outputs, self.variables, self.checks, (going or self.active) if retire else ONE)

    def count(self, compartment: str) -> Node:
        return total_of(stage.node for stage in self._stages[compartment])

    def moments(self, evaluate: Callable[[Scope], Node]) -> Moments:
        return Moments(*map(evaluate, self._scopes))

    def carry(self, initial: Node, shape: graph.Shape = ()) -> Variable:
        """A new variable, which keeps its value until its `update` is set."""
        node = Node("variable", shape=shape, varies=RUN | STATE)
        self.variables.append(Variable(node, initial, node))
        return self.variables[-1]

    def tally(self, flow: str) -> Variable:
        """A flow's moves since the last report."""
        tally = self.carry(ZERO, self.model.group_shape)
        tally.update += self.moves[flow]
        tally.after_report, tally.settled = ZERO, ONE - any_group(apply("not_equal", tally.node, 0))
        return tally

    @functools.cached_property
    def active(self) -> Node:
        """Whether anyone might ever move again."""
        return functools.reduce(operator.or_, map(any_group, self._possible_moves), ZERO)

    def require(self, value: Node, requirement: Requirement) -> Node:
        """`value`, for use only where it meets the requirement; a run in which it doesn't is an error."""
        self.checks += check(value, requirement)
        return graph.whole(value) if requirement.whole else value

    def draw(self, flow: str | None, n: Node, chance: Chance) -> Node:
        """A binomial draw for each group. `flow` is None for a move between stages."""
        # Draws are numbered by the model's structure alone, so scenarios share random numbers draw for draw.
        shape, number = self.model.group_shape, next(self._draws)
        if chance.hazard.is_(0) or chance.hazard.is_(np.inf):
            return graph.broadcast(ZERO, shape) if chance.hazard.is_(0) else n
        arguments = [n, *chance, graph.uniforms(number, shape)]
        return Node("binomial", arguments, shape=shape, detail=number * max(shape, default=1))

    def _scope(self, value_of: Callable[[Variable], Node], moves: dict[str, Node], steps_ahead: int = 0) -> Scope:
        counts = {name: total_of(map(value_of, stages)) for name, stages in self._stages.items()}
        return self.model.scope(self.parameters | counts | moves | {"t": graph.time(steps_ahead)})

    def _compartment(self, name: str, varied: bool) -> list[Variable]:
        initial, stages = self.model.compartments[name]
        given = graph.per_run(name) if varied else self.model.scope(self.parameters).value(initial)
        count = self.require(given, Requirement(f"compartment {quote(name)}", "initial count", MAX_COUNT, whole=True))
        shape = self.model.group_shape
        return [self.carry(graph.broadcast(ZERO if stage else count, shape), shape) for stage in range(stages)]

    def _amount(self, name: str, high: float) -> Node:
        flow = self.model.flows[name]
        return self.require(self._in_step.value(flow.expression), Requirement(f"flow {quote(name)}", flow.kind, high))

    def _exit_order(self, names: list[str]) -> list[str]:
        return names

    def _draw_exits(self, source: str) -> None:
        """One multinomial draw, as a binomial for each exit among those whom the earlier exits left."""
        flows, stages = self.model.flows, self._stages[source]
        names = self._exit_order(
            [name for name in flows if flows[name].source == source and flows[name].kind != "count"]
        )
        if not names:
            return
        advances: list[Node] = []
        if len(names) == 1 and len(stages) == 1:
            hazard = self._hazard(names[0])
            chances, weights = [Chance.from_hazard(hazard)], [hazard]
        else:
            weights, shares, leave, stay = self._competing(source, names)
            if len(stages) > 1:
                what = f"chance of leaving each of its {len(stages)} stages"
                advice = "use a smaller dt or fewer stages"
                leave = self.require(
                    leave * len(stages), Requirement(f"compartment {quote(source)}", what, 1 + _SLACK, advice=advice)
                )
                shares, stay = [share * len(stages) for share in shares], apply("max", 1 - leave, 0)
            advances = [self.draw(None, stage.node, Chance.from_odds(leave / stay)) for stage in stages[:-1]]
            later = list(itertools.accumulate(reversed(shares[1:]), initial=stay))[::-1]
            chances = [Chance.from_odds(share / rest) for share, rest in zip(shares, later, strict=True)]
        last = stages[-1]
        for name, chance in zip(names, chances, strict=True):
            self.moves[name] = self.draw(name, last.update, chance)
            last.update -= self.moves[name]
        for (stage, following), advancing in zip(itertools.pairwise(stages), advances, strict=True):
            stage.update -= advancing
            following.update += advancing
        self._possible_moves.append(may_be_nonzero(self.count(source) * total_of(weights)))

    def _hazard(self, name: str) -> Node:
        """-log of the chance of staying, where a flow is its compartment's only exit."""
        flow = self.model.flows[name]
        if flow.kind == "rate":
            return self._hazard_of_rates(str(flow.source), {name: self._amount(name, np.inf)})
        escape = self._in_step.escape(flow.expression)
        if escape is None or not escape.hazard.varies & STATE:
            return -apply("log1p", -apply("min", self._amount(name, 1 + _SLACK), 1))
        for chance in escape.per_contact:
            self.require(chance, Requirement(f"flow {quote(name)}", "probability for one contact", 1))
        return self.require(escape.hazard, Requirement(f"flow {quote(name)}", "probability", 1, as_hazard=True))

    def _hazard_of_rates(self, source: str, rates: dict[str, Node]) -> Node:
        """-log of the chance of staying, which is (1 - F dt) exp(-V dt) for fixed rates F and others V.

        The first factor makes the mean stay exactly 1 / F, and the second makes escape from infection depend only on
        the total exposure. Together they keep R0 and the final size at any dt. Under "euler", no rate counts as fixed.
        """
        dt, stages = float(self.model.dt), self.model.compartments[source].stages
        fixed = [name for name, rate in rates.items() if self.model.scheme != "euler" and _is_fixed(rate)]
        hazard = total_of([rate for name, rate in rates.items() if name not in fixed] or [ZERO]) * dt
        if not fixed:
            return hazard
        chance = total_of(rates[name] for name in fixed) * dt
        place = f"flow{'s' * (len(fixed) > 1)} {', '.join(map(quote, fixed))}"
        what = "rate times dt" + f" times {stages} stages" * (stages > 1)
        rule = Requirement(place, what, 1 + _SLACK, advice='or scheme = "euler", which lengthens each stay', dt=dt)
        chance = self.require(chance * stages, rule) / stages
        return hazard - apply("log1p", -apply("min", chance, 1))

    def _competing(self, source: str, names: list[str]) -> tuple[list[Node], list[Node], Node, Node]:
        """The exits' rates or probabilities, the chance of taking each, of taking any, and of staying."""
        if self.model.flows[names[0]].kind == "rate":
            rates = [apply("min", self._amount(name, np.inf), 1e300) for name in names]
            total, log_stay = total_of(rates), -self._hazard_of_rates(source, dict(zip(names, rates, strict=True)))
            leave = -apply("expm1", log_stay)
            shares = [leave * (rate / total) for rate in rates] if len(rates) > 1 else [leave]
            return rates, shares, leave, apply("exp", log_stay)
        shares = [self._amount(name, 1 + _SLACK) for name in names]
        place = f"flows {', '.join(map(quote, names))} out of {quote(source)}"
        leave = self.require(total_of(shares), Requirement(place, "sum of probabilities", 1 + _SLACK))
        return shares, shares, leave, apply("max", 1 - leave, 0)

    def _draw_inflow(self, name: str) -> None:
        rate = self._amount(name, MAX_COUNT / float(self.model.dt))
        chance = rate * (float(self.model.dt) / _POISSON_TRIALS)
        self.moves[name] = self.draw(name, graph.constant(_POISSON_TRIALS), Chance(chance, chance))
        self._possible_moves.append(may_be_nonzero(rate))

    def _move_count(self, name: str, flow: Flow) -> None:
        """Move whole people, from the last stage first. Fractions carry forward; doses with no takers don't."""
        amount, dt = self._amount(name, MAX_COUNT / float(self.model.dt)), float(self.model.dt)
        fraction = self.carry(ZERO, self.model.group_shape)
        due = fraction.node + amount * dt
        wanted = apply("floor", due + 1e-9)  # so that ten steps of 0.1 make one
        fraction.update, unmet = due - wanted, wanted
        for stage in reversed(self._stages[flow.source] if flow.source else []):
            taken = apply("min", unmet, stage.update)
            stage.update, unmet = stage.update - taken, unmet - taken
        self.moves[name] = wanted - unmet if flow.source else wanted
        self._possible_moves.append(may_be_nonzero(self.count(flow.source) * amount if flow.source else amount))


def _is_fixed(rate: Node) -> bool:
    """Whether a rate reads the state only in conditions, as where(I > beds, slow, fast) does."""

    def read_as_values(node: Node) -> Sequence[Node]:
        if node.op in graph.TRUTHS or node.op == "lookup":
            return ()
        return node.arguments[1:] if node.op == "where" else node.arguments

    return all(node.op != "variable" for node in graph.reachable([rate], read_as_values))


def total_of(nodes: Iterable[Node]) -> Node:
    """The sum, in pairs, which keeps the graph shallow."""
    terms = list(nodes)
    return terms[0] if len(terms) == 1 else total_of(terms[: len(terms) // 2]) + total_of(terms[len(terms) // 2 :])
